"""`nncheck check - --stdin-filename PATH`."""

import io
import json
import sys

import pytest

NET = b"""\
from torch import Tensor, nn
from .sizes import WIDTH


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.one = nn.Linear(4, WIDTH)
        self.two = nn.Linear(16, 2)

    def forward(self, x: Tensor) -> Tensor:
        return self.two(self.one(x))
"""
SILENCED = NET.replace(b"(x))", b"(x))  # nncheck: ignore")
FIXABLE = b"""\
from torch import Tensor, nn


class Pair(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x, x
"""
FIXED = b"from typing import Tuple\n" + FIXABLE.replace(b"-> Tensor", b"-> Tuple[Tensor, Tensor]")


@pytest.fixture
def pipe(lint, monkeypatch):
    lint.project.write("pkg/__init__.py", "")
    lint.project.write("pkg/sizes.py", "WIDTH = 8")

    def run(data, *arguments, name="pkg/net.py"):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return lint.run("check", "-", *(["--stdin-filename", name] if name else []), *arguments)

    return run


def test_it_gives_the_report_that_the_file_would(pipe, lint):
    piped = pipe(NET)
    (lint.project.root / "pkg/net.py").write_bytes(NET)
    assert piped == lint.run("check", "pkg/net.py")
    assert "return self.two(self.one(x))" in piped[1]


@pytest.mark.parametrize("flags", [(), ("--baseline", "known.json")])
def test_the_text_on_disk_counts_for_nothing(pipe, lint, flags):
    path = lint.project.root / "pkg/net.py"
    path.write_bytes(SILENCED)
    lint.run("check", "--baseline", "known.json", "--update-baseline")
    assert pipe(NET, *flags)[0] == 1
    assert lint.run("check", *flags)[0] == 0
    path.write_bytes(NET)
    assert pipe(SILENCED, *flags)[0] == 0


def test_a_notebook_without_a_name_is_read_as_one(pipe):
    cell = {"cell_type": "code", "source": FIXABLE.decode()}
    code, out, _ = pipe(json.dumps({"cells": [cell]}).encode(), name=None)
    assert code == 1
    assert out.startswith("<stdin>.ipynb:cell 1:5:")


def test_it_needs_no_name(pipe):
    report = json.loads(pipe(FIXABLE, "--format", "json", name=None)[1])
    assert [(f["path"], f["code"]) for f in report["findings"]] == [
        ("<stdin>", "annotation-return")
    ]


@pytest.mark.parametrize(
    "saved", [lambda d: d, lambda d: b"\xef\xbb\xbf" + d.replace(b"\n", b"\r\n")]
)
def test_fix_prints_the_text_and_writes_no_file(pipe, lint, saved):
    path = lint.project.write("pkg/net.py", "on_disk = 1\n")
    code, out, err = pipe(saved(FIXABLE), "--fix")
    assert (code, out.encode()) == (0, saved(FIXED))
    assert "made 1 fix" in err
    assert path.read_text() == "on_disk = 1\n"


@pytest.mark.parametrize(
    ("data", "flags", "code", "words"),
    [
        (b"def f(:\n", [], 2, "line 1"),
        (b"#" * 2_000_001, [], 2, "larger than"),
        (FIXABLE, ["--force-exclude", "--exclude", "pkg"], 0, "leaves out"),
    ],
    ids=["syntax", "size", "excluded"],
)
def test_fix_gives_back_a_text_that_it_does_not_check(pipe, data, flags, code, words):
    done = pipe(data, "--fix", *flags)
    assert done[:2] == (code, data.decode())
    assert words in done[2]


def test_diff_names_the_file(pipe):
    code, out, _ = pipe(FIXABLE, "--diff")
    assert code == 1
    assert out.startswith("--- pkg/net.py\n")


@pytest.mark.parametrize(
    ("flags", "name", "words"),
    [
        (["--update-baseline", "--baseline", "b.json"], "a.py", "needs the files"),
        ([], "pkg", "is a folder"),
        ([], "notes.txt", "not a Python source file"),
    ],
)
def test_bad_usage_is_refused(pipe, flags, name, words):
    code, out, err = pipe(NET, *flags, name=name)
    assert code == 2
    assert words in out + err


def test_other_paths_are_refused(lint):
    assert "together with other paths" in lint.run("check", "-", ".")[2]
