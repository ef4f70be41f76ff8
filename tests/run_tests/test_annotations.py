"""`nncheck run` holds values to annotations."""

import pytest

from tests.run_tests import marks


@pytest.fixture(scope="module")
def report(shared_project):
    marks.install(shared_project, "annotations.py")
    shared_project.write("typing_only.py", "import typing\nMode = typing.Literal['max', 'mean']")
    return shared_project.report("run", "annotations.py")


def test_reports_the_marked_lines_and_no_others(report):
    assert marks.found(report) == marks.expected(marks.PROGRAMS / "annotations.py")
    assert report["exit"] == 1


def test_says_what_was_seen_and_from_which_call(report):
    finding = marks.about(report, "Results.pair")
    assert finding["message"] == (
        "The result of `Results.pair` is annotated `Tensor`, "
        "but it returned `tuple[Tensor, Tensor]`"
    )
    (note,) = finding["notes"]
    assert note["message"] == "called here, as `pair(x: Tensor)`"
    assert marks.line("annotations.py", note["line"]).startswith("results.pair(x)")


@pytest.mark.parametrize(
    ("symbol", "text"),
    [
        ("Results.nested", "dict[str, list[tuple[Tensor, int]]]"),
        ("Größe.forward", "int"),
        ("Attributes.history", "list[float]"),
        ("Forms.misspelt", '"Tensr"'),
    ],
)
def test_points_at_the_annotation(report, symbol, text):
    finding = marks.about(report, symbol)
    line = marks.line("annotations.py", finding["line"])
    assert line[finding["column"] - 1 : finding["end_column"] - 1] == text


def test_gives_the_axes_that_were_bound(report):
    assert marks.about(report, "Shaped.axes")["message"].endswith("where a = 2 and b = 3")


def test_names_an_annotation_that_cannot_be_loaded(report):
    reason = marks.unchecked(report)["annotation `Config` of `Forms.half_known`"]
    assert reason == "`Config` cannot be loaded at run time"


def test_names_values_past_the_bounds(project):
    project.write(
        "big.py",
        """
        from nnref import nn

        class Big(nn.Module):
            def forward(self, items: list[int]) -> None: ...
            def deep(self, items: list) -> None: ...

        Big()([1] * 100_001 + [None])
        shared = ()
        for _ in range(5000):
            shared = (shared, shared)
        Big().deep([shared])
        """,
    )
    report = project.report("run", "big.py")
    assert set(marks.unchecked(report)) == {"part of `Big.forward`", "part of `Big.deep`"}


def test_judges_the_arguments_of_the_call_that_ended_the_program(project):
    project.write(
        "crash.py",
        """
        from nnref import nn

        class Scale(nn.Module):
            def forward(self, factor: int) -> int:
                return factor * 2

        Scale()(None)
        """,
    )
    report = project.report("run", "crash.py")
    assert marks.found(report) == [(4, "annotation-argument")]
    assert (report["exit"], report["errors"]) == (2, ["the program failed with exit code 1"])
