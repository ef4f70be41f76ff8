"""What `annotate` writes still imports, means what was seen, and has no text of the run."""

import pytest

FILES = {
    "buffers.py": r"""
        # coding: ascii
        from dataclasses import dataclass

        import nnref
        from nnref import nn


        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("lambda", nnref.ones(1))
                self.register_buffer("None", nnref.ones(1))
                self.register_buffer("a: int = 1 #", nnref.ones(1))
                self.register_buffer("__private", nnref.ones(1))
                self.register_buffer("\ufb01t", nnref.ones(1))
                self.register_buffer("\xe9", nnref.ones(1))
                self.register_buffer("nn", nnref.ones(1))
                self.register_buffer("match", nnref.ones(1))
                self.register_buffer("cache", nnref.ones(1))

            def forward(self, table):
                return table

            def clear(self):
                self.cache = None


        @dataclass(eq=False)
        class Record(nn.Module):
            size: int = 1

            def __post_init__(self):
                super().__init__()
                self.register_buffer("mean", nnref.ones(1))


        Net()({"hunter" + "2": "swordfish"[::-1]}), Record()
    """,
    "other.py": "class Config: pass\nclass Options: pass\ndef Union(): pass",
    "namesakes.py": """
        import other
        from other import Options
        from nnref import nn

        class Config: pass

        class Net(nn.Module):
            def forward(self, theirs, ours):
                return 1

        class Shadowing(nn.Module):
            Options = 1

            def forward(self, options):
                return 1

        Net()(other.Config(), Config()), Shadowing()(Options())
    """,
    "late.py": """
        from nnref import nn

        class Net(nn.Module):
            def forward(self, later, size=None):
                return 1

            def pick(self, both=False):
                return (1, 1) if both else 1

        from typing import Optional, overload

        class Later: pass

        Net()(Later(), 1), Net().pick(), Net().pick(True)
    """,
    "deleted.py": """
        import nnref
        from nnref import nn

        class Gone: pass

        x, gone = nnref.ones(1), Gone()
        del nnref, Gone

        class Net(nn.Module):
            def forward(self, x):
                return 1

            def other(self, gone):
                return 1

        Net()(x), Net().other(gone)
    """,
    "starred.py": """
        from ast import *
        from other import *
        from nnref import nn

        class Net(nn.Module):
            def forward(self, sizes):
                sizes.append(1)
                return 1

            def either(self, size):
                return 1

        Net()([1]), Net().either(1), Net().either("")
    """,
    "aliased.py": """
        from nnref import nn

        Size = "int"

        class Net(nn.Module):
            def forward(self, size: Size, name: str | None = None) -> None:
                pass

        Net()(None)
    """,
    "decorated.py": """
        import functools
        from nnref import nn

        def enforced(function):
            assert not function.__annotations__
            return function

        def passing(function):
            return functools.wraps(function)(lambda *args: function(*args))

        class Net(nn.Module):
            @enforced
            def strict(self, size):
                return size

            @passing
            def forward(self, size):
                return size

        Net().strict(1), Net()(1)
    """,
    "many.py": """
        import itertools
        from nnref import nn

        class Net(nn.Module):
            def forward(self, flags):
                return 1

        net = Net()
        for flags in itertools.product((True, False), repeat=10):
            net(flags)
        net("late")
    """,
}


@pytest.fixture(scope="module")
def annotated(shared_project):
    paths = {name: shared_project.write(name, text) for name, text in FILES.items()}
    shared_project.write("main.py", f"import {', '.join(name[:-3] for name in FILES)}")
    done = shared_project.nncheck("annotate", "main.py")
    assert done.returncode == 0, done.stderr
    return {name[:-3]: path.read_text() for name, path in paths.items()} | {"said": done.stderr}


def test_all_still_runs_and_is_true(shared_project, annotated):
    report = shared_project.report("run", "main.py")
    assert (report["errors"], report["findings"]) == ([], [])


def test_only_plain_names_of_buffers_become_code(annotated):
    declared = annotated["buffers"].split("(nn.Module):\n")[1].split("\n\n")[0]
    assert declared == "    match: nnref.Tensor\n    cache: Optional[nnref.Tensor]"
    assert annotated["said"].count("its name cannot be written as code") == 6
    assert "mean:" not in annotated["buffers"]


def test_no_string_of_the_run_is_written_or_printed(annotated):
    assert "table: Dict[str, str]" in annotated["buffers"]
    for text in ("hunter2", "hsifdrows"):
        assert text not in annotated["buffers"] + annotated["said"]


@pytest.mark.parametrize(
    ("file", "written"),
    [
        ("namesakes", "(self, theirs, ours: Config)"),
        ("namesakes", "(self, options)"),
        ("late", 'later: "Later", size: "Optional[int]" = None'),
        ("late", "def pick(self, both=False):"),
        ("deleted", "(self, x):"),
        ("deleted", "(self, gone) -> int:"),
        ("starred", "(self, sizes):"),
        ("starred", "(self, size):"),
        ("aliased", 'size: "Size | None"'),
        ("decorated", "strict(self, size):"),
        ("decorated", "forward(self, size: int) -> int:"),
        ("many", "(self, flags):"),
    ],
)
def test_names_mean_the_type_where_they_stand(annotated, file, written):
    assert written in annotated[file]
