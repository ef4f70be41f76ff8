"""Modules that run under `torch.compile`."""

import pytest

from tests.run_tests import marks


@pytest.fixture(scope="module")
def report(shared_project):
    marks.install(shared_project, "compiled.py")
    return shared_project.report("run", "--baseline", "b.json", "--update-baseline", "compiled.py")


def test_annotations_are_judged_and_the_graphs_stay_the_same(project):
    path = marks.install(project, "compiled.py")
    report = project.report("run", "compiled.py")
    assert report["errors"] == []
    assert marks.found(report) == marks.expected(path)
    assert report["unchecked"] == report["uncalled"] == []
    assert report["stdout"] == project.python("compiled.py").stdout


@pytest.mark.slow
def test_a_baseline_holds_the_contracts(shared_project, report):
    assert report["exit"] == 0
    stored = (shared_project.root / "b.json").read_text()
    assert '"forward(x: Tensor, scale: float)": [\n          "Tensor"' in stored
    assert "Any" not in stored


@pytest.mark.slow
def test_what_dynamo_does_not_know_is_named_and_a_call_that_raises_does_not_count(project):
    project.write(
        "model.py",
        """
        import contextlib, numpy, torch

        class Net(torch.nn.Module):
            def forward(self, x: torch.Tensor) -> numpy.ndarray:
                return (x + 1).numpy()

        class Strict(torch.nn.Module):
            def forward(self, x: torch.Tensor, size: int) -> torch.Tensor:
                if not isinstance(size, int):
                    raise TypeError
                return x * size

        torch.compile(Net(), backend="eager")(torch.ones(1))
        strict = torch.compile(Strict(), backend="eager")
        with contextlib.suppress(TypeError):
            strict(torch.ones(1), "wrong")
        strict(torch.ones(1), 2)
        """,
    )
    report = project.report("run", "model.py")
    assert report["findings"] == []
    assert "torch.compile does not know" in marks.unchecked(report)["part of `Net.forward`"]


def test_annotate_writes_what_was_traced_whole_and_names_the_rest(project):
    project.write(
        "model.py",
        """
        import torch

        class Whole(torch.nn.Module):
            def forward(self, x, k):
                return x * k

        class Split(torch.nn.Module):
            def forward(self, x):
                return x + 1 if x.sum() > 0 else x

        torch.compile(Whole(), backend="eager")(torch.ones(1), 0.5)
        torch.compile(Split(), backend="eager")(torch.ones(1))
        """,
    )
    done = project.nncheck("annotate", "--diff", "model.py")
    assert "+    def forward(self, x: torch.Tensor, k: float) -> torch.Tensor:" in done.stdout
    assert "`Split.forward`: not annotated" in done.stderr
