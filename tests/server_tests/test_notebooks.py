"""Notebooks in `nncheck server`, sent as the protocol's notebook documents."""

import json

import pytest

from tests.server_tests.client import Notebook
from tests.server_tests.samples import GOOD_NET, MISMATCH, NET, PAIR

IMPORTS, _, CLASS = GOOD_NET.partition("\n\n\n")
CALL = "!nvidia-smi\n%time _ = '😀'; y = Net().one(torch.ones(2, 5))"
IGNORE = "nncheck: Ignore shape-mismatch on this line"
FIX = "nncheck: Replace `Tensor` with `Tuple[Tensor, Tensor]`"


@pytest.fixture
def opened(editor, project):
    notebooks = []

    def open_notebook(*texts):
        notebooks.append(Notebook(editor, project.root / "train.ipynb", texts))
        return notebooks[-1]

    yield open_notebook
    for notebook in notebooks:
        notebook.close()


def test_a_finding_and_its_notes_are_in_their_cells(editor, opened):
    notebook = opened("# Title\n1 +", f"%matplotlib inline\n{IMPORTS}", CLASS, CALL)
    _, imports, net, call = notebook.cells
    [found] = editor.diagnostics(call)
    assert editor.text_in(call, found.range) == "Net().one(torch.ones(2, 5))"
    notes = [note.location for note in found.related_information]
    assert (net, "nn.Linear(4, 8)") in [(at.uri, editor.text_in(at.uri, at.range)) for at in notes]
    assert editor.codes(imports) == editor.codes(net) == []

    notebook.edit(net, "(4, 8)", "(5, 8)")
    editor.await_codes(call, [])
    assert editor.hinted(call)[0].startswith("%time _ = '😀'; y{: (2, 8)} = ")
    assert "hidden{: (..., 8)} = self.one(x)" in editor.hinted(net)
    assert "(2, 8) float32" in editor.hover(call, "y =")

    notebook.edit(call, "(2, 5)", "(2, 6)")
    assert editor.codes(call) == MISMATCH
    notebook.close()
    editor.await_codes(call, [])


def test_cells_are_added_moved_and_deleted(editor, opened):
    notebook = opened("# Title", IMPORTS, "width = 3", "nn.Linear(4, 8)(torch.ones(width))")
    *_, wrong, call = notebook.cells
    assert editor.codes(call) == MISMATCH
    right = notebook.insert(3, "width = 4")
    editor.await_codes(call, [])
    notebook.splice(2, 2, [right, wrong])
    editor.await_codes(call, MISMATCH)
    notebook.splice(0, 5, [])
    editor.until(lambda: not editor.published[call].diagnostics)
    assert editor.codes(notebook.insert(0, NET)) == MISMATCH


def test_a_cell_that_stops_parsing_counts_as_it_last_did(editor, opened):
    notebook = opened(IMPORTS, CLASS, CALL)
    _, net, call = notebook.cells
    assert editor.codes(call) == MISMATCH
    notebook.edit(net, "class", "\n\nclas")
    [notice] = editor.diagnostics(net)
    assert "earlier version" in notice.message
    assert editor.text_in(net, notice.range) == "clas Net(nn.Module):"
    assert editor.hover(net, "hidden") is None
    notebook.edit(call, "(2, 5)", "(2, 7)")
    [found] = editor.diagnostics(call)
    assert "7" in found.message
    assert editor.text_in(net, found.related_information[0].location.range) == "nn.Linear(4, 8)"
    assert IGNORE in editor.actions(call, "Net()")
    assert "(2, 7)" in editor.hover(call, "ones")


def test_a_cell_that_is_not_checked_says_why(editor, opened):
    _, broken, foreign = opened(NET, "x = 1\ndef f(:", "%%sql\nselect 1").cells
    [notice] = editor.diagnostics(broken)
    assert notice.message.startswith("Not checked: this cell")
    assert editor.text_in(broken, notice.range) == "def f(:"
    assert "%%sql" in editor.diagnostics(foreign)[0].message


def test_a_notebook_that_is_too_large_says_so(editor, opened):
    first, _ = opened("x = 1", "#" * 2_000_001).cells
    assert "larger than" in editor.diagnostics(first)[0].message


def test_ignore_keeps_a_magic(editor, opened):
    notebook = opened(IMPORTS, CLASS, CALL)
    call = notebook.cells[2]
    silenced = f"{CALL}  # nncheck: ignore[shape-mismatch]"
    assert editor.applied(editor.actions(call, "Net()")[IGNORE]) == {call: silenced}
    notebook.edit(call, CALL, silenced)
    assert editor.codes(call) == []


def test_a_fix_may_change_several_cells(editor, opened):
    notebook = opened("# Title", *PAIR.split("\n\n\n"))
    title, _, pair = notebook.cells
    fixed = editor.applied(editor.actions(pair, "-> Tensor")[FIX])
    assert "-> Tuple[Tensor, Tensor]:" in fixed[pair]
    assert "".join(fixed.values()).count("from typing import Tuple") == 1
    [on_saving] = editor.actions(title, only=["notebook.source.fixAll"]).values()
    assert (on_saving.kind, editor.applied(on_saving)) == ("notebook.source.fixAll.nncheck", fixed)
    assert (editor.hover(title, "Title"), editor.hinted(title)) == (None, [])


def test_the_open_notebook_counts_in_place_of_the_saved_one(editor, project, opened):
    lax = GOOD_NET.replace("self.two(hidden)", "self.two(hidden) if (lambda: 1)() else x")
    texts = ["import torch\nfrom net import Net", "torch.jit.script(Net())"]
    cells = [{"cell_type": "code", "source": text} for text in texts]
    project.write("train.ipynb", json.dumps({"nbformat": 4, "cells": cells}, indent=1))
    uri = editor.open(project.write("net.py", lax))
    editor.await_codes(uri, ["script-syntax"])
    notebook = opened(*texts)
    notebook.edit(notebook.cells[1], "torch.jit.script", "")
    editor.await_codes(uri, [])
