"""`nncheck annotate --shapes` writes axes that hold for every call, not only for those of a run."""

import inspect
import re
import runpy
import sys
import typing
from pathlib import Path

import jaxtyping
import pytest
import torch

PROGRAM = (Path(__file__).parent / "programs" / "axes.txt").read_text()
_METHOD = re.compile(r"\nclass (\w+)\b.*?\n    #([^\n]*)\n    def (\w+\(.*?:)(?=\n)", re.DOTALL)
_ARRAY = re.compile(r'(\w+)\[Tensor, ("[^"]*")\]')


def wanted(text):
    return {name: comment.strip() for name, comment, _ in _METHOD.findall(text)}


def written(text):
    return {
        name: ", ".join(map(" ".join, _ARRAY.findall(signature)))
        for name, _, signature in _METHOD.findall(text)
    }


@pytest.fixture(scope="module")
def annotated(shared_project):
    """From a run in which all sizes are 4."""
    path = shared_project.write("model.py", PROGRAM)
    done = shared_project.nncheck("annotate", "--shapes", "model.py", "1")
    assert done.returncode == 0, done.stderr
    assert "list it as a dependency" in done.stderr
    return path


def test_writes_the_axes_that_the_code_shows(annotated):
    assert len(wanted(PROGRAM)) == PROGRAM.count("\n    #")
    assert written(annotated.read_text()) == wanted(PROGRAM)


def _fits(value, annotation):
    if isinstance(value, tuple):
        return all(map(_fits, value, annotation.__args__))
    options = typing.get_args(annotation) or annotation
    return not isinstance(value, torch.Tensor) or isinstance(value, options)


def test_jaxtyping_accepts_calls_that_the_run_did_not_make(annotated, monkeypatch):
    verdicts = {}

    def judge(module, arguments, result):
        if type(module).__module__ == "__main__":
            signature = inspect.signature(module.forward)
            pairs = [
                *zip(arguments, (p.annotation for p in signature.parameters.values()), strict=False)
            ]
            with jaxtyping.jaxtyped("context"):
                holds = all(
                    _fits(*pair) for pair in (*pairs, (result, signature.return_annotation))
                )
            verdicts.setdefault(type(module).__name__, set()).add(holds)

    monkeypatch.setattr(sys, "argv", ["model.py", "3"])
    with torch.nn.modules.module.register_module_forward_hook(judge):
        runpy.run_path(str(annotated), run_name="__main__")
    assert {name: verdicts[name] for name in wanted(PROGRAM)} == {
        n: {True} for n in wanted(PROGRAM)
    }


def test_the_import_stands_among_those_of_libraries(annotated):
    imports = "import rearrange\nfrom jaxtyping import Bool, Float, Int, Shaped\nfrom torch import"
    assert imports in annotated.read_text()


def test_check_holds_the_axes(annotated, project):
    project.write("model.py", annotated.read_text())
    project.write("wrong.py", annotated.read_text().replace("x[:, 1:]", "x[:, 1:, None]"))
    findings = project.report("check")["findings"]
    assert [(each["path"], each["code"]) for each in findings] == [
        ("wrong.py", "annotation-return")
    ]


@pytest.mark.slow
def test_run_holds_the_axes_and_a_second_pass_changes_nothing(annotated, project):
    project.write("model.py", annotated.read_text())
    assert project.nncheck("annotate", "--shapes", "--diff", "model.py", "1").returncode == 0
    project.write("model.py", annotated.read_text().replace("x[:, 1:]", "x[:, 2:]"))
    (finding,) = project.report("run", "model.py", "3")["findings"]
    assert "Cropping.forward" in finding["message"]


SMALL = """
import torch
from torch import nn


class {name}(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.linear = nn.Linear(dim, 1)

    def forward(self, x):
        {first}
        return self.linear(x)
"""


@pytest.mark.slow
def test_leaves_out_what_is_scripted_or_patched(project):
    bodies = {"Plain": "pass", "Scripted": "pass", "Patched": "pass"}
    paths = {n: project.write(f"{n}.py", SMALL.format(name=n, first=f)) for n, f in bodies.items()}
    provided = SMALL.format(name="Provided", first="assert not torch.jit.is_scripting()")
    paths["Provided"] = project.write("library/__init__.py", provided)
    project.write(
        "main.py",
        """
        import torch
        from library import Provided
        from Patched import Patched
        from Plain import Plain
        from Scripted import Scripted

        patched = Patched(2)
        vars(patched)["_modules"]["linear"] = torch.nn.Linear(2, 3)
        for model in (Plain(2), Scripted(2), patched, Provided(2)):
            model(torch.ones(2))
        torch.jit.script(Scripted(2))
        """,
    )

    def with_axes():
        return {name for name, path in paths.items() if "jaxtyping" in path.read_text()}

    done = project.nncheck("annotate", "--shapes", "main.py")
    assert with_axes() == {"Plain"}
    assert "in the run, its result was not what the source shows" in done.stderr
    assert "has `torch.jit.is_scripting`. If nobody scripts this package" in done.stderr
    done = project.nncheck("annotate", "--shapes", "--no-script", "main.py")
    assert (done.returncode, with_axes()) == (0, {"Plain", "Provided"})


def test_static_keeps_a_package_scriptable(project):
    project.write("library/__init__.py", "")
    paths = {
        "loose": project.write("loose.py", SMALL.format(name="Loose", first="pass")),
        "compiles": project.write("library/a.py", SMALL.format(name="Compiles", first="pass")),
        "never": project.write("library/b.py", SMALL.format(name="Never", first="import math")),
    }

    def with_axes():
        axes = 'Float[torch.Tensor, "*batch dim"]'
        return {name for name, path in paths.items() if axes in path.read_text()}

    done = project.nncheck("annotate", "--static", "--shapes")
    assert (done.returncode, with_axes()) == (0, {"loose", "never"})
    assert "The users of `library` may script it" in done.stderr
    project.nncheck("annotate", "--static", "--shapes", "--no-script")
    assert with_axes() == {*paths}


@pytest.mark.slow
def test_static_axes_hold_in_a_run_and_a_second_pass_changes_nothing(project):
    path = project.write("model.py", PROGRAM)
    assert project.nncheck("annotate", "--static", "--shapes").returncode == 0
    any_rank = {"Joining": 'Float "*batch dim height width", Float "*batch _ _ width"'}
    assert written(path.read_text()) == wanted(PROGRAM) | any_rank
    assert project.nncheck("annotate", "--static", "--shapes", "--diff").returncode == 0
    assert project.report("run", "model.py", "3")["findings"] == []


HELPED = """
import torch
from torch import nn


def pooled(x: torch.Tensor) -> torch.Tensor:
    b, n, d = x.shape
    return x.mean(1)


class Model(nn.Module):
    def forward(self, x):
        return pooled(x)


Model()(torch.ones(2, 3, 4))
{last}
"""
UNSEEN = "torch.jit.script(vars()['model'.title()]())"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "last"),
    [
        ("--static", UNSEEN),
        ("--static --script", ""),
        ("--static", "torch.jit.script(Model())"),
        ("", UNSEEN),
    ],
)
def test_a_function_that_scripted_code_may_call_gets_none(project, options, last):
    path = project.write("model.py", HELPED.format(last=last))
    done = project.nncheck("annotate", "--shapes", *options.split(), "model.py")
    assert "TorchScript cannot read axes" in done.stderr
    assert "jaxtyping" not in path.read_text()


@pytest.mark.slow
def test_no_script_overrules_a_call_that_may_script_anything(project):
    path = project.write("model.py", HELPED.format(last=UNSEEN))
    done = project.nncheck("annotate", "--static", "--shapes", "--diff")
    line = path.read_text().splitlines().index(UNSEEN) + 1
    assert f"model.py:{line} may script any of them" in done.stderr
    project.nncheck("annotate", "--static", "--shapes", "--no-script")
    assert 'x: Shaped[torch.Tensor, "b n d"]' in path.read_text()


SHARING = """
from torch import Tensor, nn

class Sharing(nn.Module):
    def __init__(self, dim, out):
        super().__init__()
        self.linear = nn.Linear(dim, out)
"""
CHEAP = """
    def {name}(self, x: Tensor) -> Tensor:
        {first}
        return self.linear(x)
"""
LOOP = "for _ in range(80):\n            for _ in range(80):\n                pass"


def _axes_of_methods(project, **firsts):
    methods = (CHEAP.format(name=name, first=first) for name, first in firsts.items())
    path = project.write("model.py", SHARING + "".join(methods))
    assert project.nncheck("annotate", "--static", "--shapes").returncode == 0
    methods = (each.partition("(") for each in path.read_text().split("def ")[2:])
    return {name: [axes for _, axes in _ARRAY.findall(rest)] for name, _, rest in methods}


def test_methods_share_an_instance_but_not_what_they_learn_or_their_steps(project):
    narrow = "assert self.linear.out_features == 3"
    axes = _axes_of_methods(project, narrow=narrow, costly=LOOP, wide="pass", forward=LOOP)
    assert axes["narrow"] == ['"*batch dim"', '"*batch 3"']
    assert axes["wide"] == axes["forward"] == ['"*batch dim"', '"*batch out"']
    assert axes["costly"] == []
