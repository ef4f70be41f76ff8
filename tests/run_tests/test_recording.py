"""Which calls and which configurations are replayed."""

import re

import pytest

from tests.run_tests import marks


def concise(project, *flags):
    done = project.nncheck("run", "--script", "--format", "concise", *flags, "model.py")
    text = done.stdout + done.stderr
    found = re.findall(r"^model.py:(\d+):\d+: error\[([\w-]+)\]", text, re.MULTILINE)
    return [(int(line), code) for line, code in found], text


def test_keeps_a_late_call_whose_sizes_are_new(project):
    project.write(
        "model.py",
        """
        import torch
        from torch import Tensor, jit, nn

        class LastBatch(nn.Module):
            def forward(self, x):
                return x + 1 if jit.is_scripting() and x.size(0) == 1 else x

        class Longer(nn.Module):
            def forward(self, x):
                return x + 1 if jit.is_scripting() and x.size(1) == 9 else x

        class ManyParts(nn.Module):
            def forward(self, parts: list[Tensor]):
                return parts[0] + 1 if jit.is_scripting() and len(parts) == 30 else parts[0]

        for module in (LastBatch(), Longer()):
            for shape in [(4, 3)] * 50 + [(size, 3) for size in range(40, 0, -1)] + [(4, 9)]:
                module(torch.ones(shape))
        parts = ManyParts()
        for length in [20] * 50 + [30]:
            parts([torch.ones(2)] * length)
        """,
    )
    found = marks.found(project.report("run", "--script", "model.py"))
    assert found == [(line, "script-mismatch") for line in (6, 10, 14)]


PATHS = """
import torch
from torch import jit, nn

class Block(nn.Module):
    def __init__(self, width: int):
        super().__init__()
        self.width, self.weight = width, nn.Parameter(torch.ones(width))

    def forward(self, x):
        y = x + int(jit.is_scripting()) if self.width == 30 else x
        return y * self.weight.sum()

class Hidden(nn.Module):
    def __init__(self, width: int):
        super().__init__()
        self.width = width

    def forward(self, x):
        return x + int(jit.is_scripting()) * (self.width // 40)

class Broken(nn.Module):
    def __init__(self):
        super().__init__()
        self.children_ = nn.ModuleList(Block(width) for width in range(50, 60))

    def forward(self, x):
        return [child(x) for child in self.children_], {1}

for width in range(2, 42):
    Block(width)(torch.ones(2)), Hidden(width)(torch.ones(2))
Broken()(torch.ones(2))
"""


def test_replays_one_configuration_for_each_path_and_counts_the_rest(project):
    project.write("model.py", PATHS)
    found, text = concise(project)
    assert found == [(10, "script-mismatch"), (27, "script-compile")]
    assert "not checked" not in text
    assert f"skipped {38 + 39 + 10} configurations" in text


@pytest.mark.slow
def test_thorough_replays_all(project):
    project.write("model.py", PATHS.replace("range(2, 42)", "(2, 40)"))
    found, text = concise(project, "--thorough")
    assert found == [(19, "script-mismatch"), (27, "script-compile")]
    assert "skipped" not in text


def test_files_of_repeats_go_while_the_program_runs_and_come_back_if_needed(project):
    project.write(
        "model.py",
        """
        import json, os, pathlib, torch
        from torch import jit, nn

        class Block(nn.Module):
            def __init__(self, width: int):
                super().__init__()
                self.width, self.last = width, 0

            def forward(self, x):
                changed = self.last > 0 and self.last != x.size(0)
                self.last = x.size(0)
                return x + int(jit.is_scripting()) if changed else x

        class Shipped(Block):
            def forward(self, x):
                return x + int(jit.is_scripting()) if x.dim() == 2 else x

        blocks = [Block(width) for width in range(2, 102)]
        for block in blocks:
            block(torch.ones(4))
        journal = pathlib.Path(json.loads(os.environ["NNCHECK_PLAN"])["journal"])
        print(len(list(journal.glob("*/*/module"))))
        blocks[5](torch.ones(3))

        twins = [jit.script(Shipped(width)) for width in range(2, 22)]
        twins[5](torch.ones(1, 1))
        """,
    )
    report = project.report("run", "--script", "model.py")
    assert int(report["stdout"].split()[0]) < 20
    assert marks.found(report) == [(12, "script-mismatch"), (16, "script-mismatch")]


def test_a_configuration_that_crashes_hides_no_other(project):
    project.write(
        "model.py",
        """
        import os, torch

        class Block(torch.nn.Module):
            def __init__(self, width):
                super().__init__()
                self.width, self.program = width, os.getpid()

            @torch.jit.ignore
            def fail_in_a_copy(self) -> None:
                if self.program != os.getpid():
                    os.abort()

            def forward(self, x):
                if self.width == 3:
                    self.fail_in_a_copy()
                return x + int(torch.jit.is_scripting()) if self.width == 5 else x

        for width in range(2, 7):
            Block(width)(torch.ones(2))
        """,
    )
    found, text = concise(project, "--ignore", "script-save")
    assert found == [(16, "script-mismatch")]
    assert "SIGABRT" in text
    assert "skipped 2 configurations" in text


def test_layers_that_a_library_never_calls_get_no_line(project, tmp_path_factory):
    outside = tmp_path_factory.mktemp("site")
    (outside / "library.py").write_text(
        "from torch import nn\n"
        "class Spare(nn.Module):\n"
        "    def forward(self, x): return x\n"
        "class Raises(nn.Module):\n"
        "    def forward(self, x): return x if x.dim() else x[0]\n"
        "class Used(nn.Module):\n"
        "    def forward(self, x): return x\n"
        "SPARE = Spare()\n"
    )
    project.write(
        "model.py",
        f"""
        import contextlib, sys, torch
        sys.path.append({str(outside)!r})
        import library

        class Own(torch.nn.Module):
            def forward(self, x):
                return x

        Own(), library.Used()(torch.ones(1))
        with contextlib.suppress(IndexError):
            library.Raises()(torch.ones(()))
        """,
    )
    report = project.report("run", "--script", "--include", "library", "model.py")
    assert set(marks.unchecked(report)) == {"`Own` under TorchScript", "`Raises` under TorchScript"}


@pytest.mark.slow
def test_a_large_module_keeps_its_writes_its_ties_and_its_gradients(project):
    path = project.write(
        "model.py",
        """
        import torch
        from torch import jit, nn

        class Tied(nn.Module):
            def __init__(self):
                super().__init__()
                self.layers = nn.Sequential(*(nn.Linear(2048, 2048) for _ in range(10)))
                self.layers[1].weight = self.layers[0].weight

            def forward(self, x):
                if not torch.is_grad_enabled():
                    self.layers[0].weight[0].add_(1)
                return self.layers(x)

        class Detaches(Tied):
            def forward(self, x):  # expect: script-mismatch
                for index, layer in enumerate(self.layers):
                    x = layer(x.detach() if jit.is_scripting() and index == 1 else x)
                return x

        tied, x = Tied(), torch.ones(1, 2048)
        with torch.no_grad():
            tied(x), tied(x)
        Detaches()(x)
        """,
    )
    report = project.report("run", "--script", "model.py")
    assert (marks.found(report), report["unchecked"]) == (marks.expected(path), [])
