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
    assert "add it to the project's dependencies" in done.stderr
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
