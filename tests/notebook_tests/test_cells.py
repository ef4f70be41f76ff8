"""Cells as one module, without a file."""

from pathlib import Path

import pytest

from nncheck.source.cells import Cells
from nncheck.source.editing import Edit, apply_edits
from nncheck.source.file import SourceError


def test_places_and_edits_lead_back_to_their_cell():
    file = Cells(Path("untitled"), ["!pip install x\na = 1", None, "%time b = a\nc = b\n"])
    at = file.text.index("c = b")
    span = file.span(at, at + 1)
    assert (span.cell.number, span.line, span.column, span.cell.code) == (3, 2, 1, "c = b")
    assert file.in_cell(at) == (3, 12)
    assert file.offset(3, 12) == at
    changed = file.holding(apply_edits(file, [Edit(at, at + 1, "d: int")]))
    assert changed.cells == ("!pip install x\na = 1", None, "%time b = a\nd: int = b\n")


@pytest.mark.parametrize("edit", [Edit(0, 0, "import a\n"), Edit(30, 40, ""), Edit(25, 25, "(")])
def test_an_edit_may_not_leave_or_break_its_cell(edit):
    with pytest.raises(SourceError):
        apply_edits(Cells(Path("untitled"), ["a = 123456", "b = 2"]), [edit])
