"""`--export` exports with the sizes that the program used, and as the program itself does."""

import re

import pytest

from tests.run_tests import marks


@pytest.fixture(scope="module")
def sizes(shared_project):
    marks.install(shared_project, "export_sizes.py")
    return shared_project.report("run", "--export", "export_sizes.py")


@pytest.fixture(scope="module")
def state(shared_project):
    marks.install(shared_project, "export_state.py")
    return shared_project.report("run", "--export", "export_state.py")


def texts(report, name):
    found = (each for each in report["findings"] if each["symbol"] == f"{name}.forward")
    return " ".join(f"{each['message']} {each['hint']}" for each in found)


def test_sizes_give_the_marked_lines_and_no_others(sizes):
    assert marks.found(sizes) == marks.expected(marks.PROGRAMS / "export_sizes.py")
    assert sizes["unchecked"] == []


def test_state_and_own_exports_give_the_marked_lines_and_no_others(state):
    assert marks.found(state) == marks.expected(marks.PROGRAMS / "export_state.py")
    assert state["unchecked"] == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("FixesBoth", "`len(x)` fixes `x.size(0)`, which was 2, 3 and 4 `len` gives"),
        ("FixesBoth", "fixes `x.size(1)`, which was 5 and 7 Drop `int()`"),
        ("Narrows", "the condition `x.size(1) > 5` narrows `x.size(1)`, which was 3 and 7"),
        ("Iterates", "the loop over `x` fixes `x.size(0)`, which was 1 and 3"),
        ("UsesNumpy", "fails on a dynamic `x.size(1)`, which was 2 and 3"),
        ("SkipsOne", "differs from eager when `x.size(0)` is 1"),
        ("FailingParent", "the condition `count > 100` depends on the values of a tensor"),
        ("Selects", "`len(chosen)` depends on a size that the values of a tensor decide"),
    ],
)
def test_a_message_names_the_construct_the_axis_and_its_sizes(sizes, name, text):
    assert text in texts(sizes, name)


def test_a_note_shows_where_a_value_is_read(sizes):
    note = marks.about(sizes, "FailingParent.forward")["notes"][0]
    assert ".item()" in marks.line("export_sizes.py", note["line"])


def test_no_symbol_of_torch_s_is_shown(sizes, state):
    assert not re.search(r"\b(s|u|zuf)\d+\b", str([sizes["findings"], state["findings"]]))


def test_names_the_axes_that_were_not_tried(sizes):
    (line,) = re.findall("note: axes that never varied.*", sizes["stdout"] + sizes["stderr"])
    assert "`Narrows` (axis 0 of `x`)" in line
    assert "could not be tried" not in sizes["stdout"] + sizes["stderr"]


def test_names_what_export_fixes_without_a_finding(state):
    notes = "\n".join(state["remarks"])
    assert "that export fixes: `LeavesItToTorch` (`x.size(0)`)\n" in notes
    assert "passed as tensors: `TakesAPosition` (`start`)" in notes
    assert re.search("sizes never varied, so that export fixed them: .*`Caches`", notes)


def test_names_the_attribute_whose_update_is_lost(state):
    for name, attribute in (
        ("WritesAConstant", "slots"),
        ("Remembers", "scale"),
        ("WarmsUp", "step"),
    ):
        assert f"`self.{attribute}`" in texts(state, name)


@pytest.mark.slow
def test_a_slow_dynamic_export_is_no_hang(project):
    project.write(
        "model.py",
        """
        import time, torch

        class Slow(torch.nn.Module):
            def forward(self, x):
                while isinstance(x.size(1), torch.SymInt):
                    time.sleep(0.1)
                    x = x + 0
                return x * len(x)

        slow = Slow()
        slow(torch.ones(2, 4)), slow(torch.ones(3, 4)), slow(torch.ones(2, 5))
        """,
    )
    report = project.report("run", "--export", "--replay-timeout", "20", "model.py")
    assert "export-crash" not in {code for _, code in marks.found(report)}
    assert re.search("longer `replay-timeout`.*x.size.1", report["stdout"] + report["stderr"])
