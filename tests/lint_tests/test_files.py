"""Finding files, reading them, and refusing those that cannot be checked."""

import argparse
import ast
import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import pytest

from nncheck.source import tree
from nncheck.source.file import SourceFile
from nncheck.source.parsing import dump_tree, load_tree, parse

FAULTY = "def f(x: int = 0.5): return x"


def test_ignored_and_excluded_files(lint):
    lint.project.write("pyproject.toml", '[tool.nncheck]\nexclude = ["vendor", "*_pb2.py"]')
    lint.project.write(".gitignore", "/out/\ndraft*.py\n")
    lint.project.write("lib/.gitignore", "!draft_kept.py\n")
    lint.project.write("env/pyvenv.cfg", "")
    left_out = ["out/a.py", "lib/draft.py", "lib/vendor/a.py", "a_pb2.py", "env/a.py", ".venv/a.py"]
    for name in [*left_out, "lib/draft_kept.py", "lib/out/a.py"]:
        lint.module(FAULTY, name)
    kept = ["lib/draft_kept.py", "lib/out/a.py"]
    assert [path for path, *_ in lint.found()] == [path for path, *_ in lint.found("lib")] == kept
    assert len(lint.found(*left_out)) == len(left_out)
    excluded = ["lib/vendor/a.py", "a_pb2.py"]
    assert [path for path, *_ in lint.found("--force-exclude", *excluded, *kept)] == kept
    code, out, _ = lint.run("check", "--force-exclude", *excluded)
    assert (code, "leaves out every file" in out) == (0, True)


@pytest.mark.parametrize("folder", [".venv", "venv", ".conda"])
def test_the_projects_packages_are_found_from_another_environment(lint, monkeypatch, folder):
    monkeypatch.setenv("CONDA_PREFIX", str(lint.project.root / ".conda"))
    monkeypatch.setenv("VIRTUAL_ENV", str(lint.project.root / "hook"))
    lint.module("def pair(x): return x, x", f"{folder}/lib/python3.11/site-packages/shelf.py")
    lint.module("from shelf import pair\ndef f(x) -> Tensor: return pair(x)")
    assert lint.found() == [("net.py", "annotation-return", "error")]


def test_a_comment_on_a_class_line_covers_the_class(lint):
    lint.module('''
        class Outer(nn.Module):
            class Quiet(nn.Module):  # nncheck: ignore[annotation]
                """Its text can go left.
        class"""
        # So can a comment.
                def forward(self, x: int = 0.5): pass
            def forward(self, x: int = 0.5): pass  # error: annotation-argument
        class Other(nn.Module):  # nncheck: ignore[script]
            def forward(self, x: int = 0.5): pass  # error: annotation-argument
        class Last(  # nncheck: ignore
            nn.Module
        ):
            def forward(self, x: int = 0.5): pass''')
    lint.assert_marks()


def test_progress_shows_only_on_a_terminal(lint):
    lint.module(FAULTY)
    assert lint.run("check", "--no-cache")[2] == ""
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "nncheck", "check"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, env={"TERM": "xterm"})
    shown = os.read(screen, 1000)
    os.close(screen), os.close(terminal)
    assert shown.endswith(b"Checked 1 of 1 file\r\x1b[K\r")


def test_nothing_to_check_is_no_verdict(lint):
    lint.project.write("model.json", "{}")
    assert [lint.run("check", *paths)[0] for paths in ([], ["absent.py"], ["model.json"])] == [
        2
    ] * 3


BAD_FILES = {
    "line 2: ": b"a = 1\ndef (:\n",
    "cannot be decoded": b"a = 1\nb = 2\nc = '\xff'\n",
    "null bytes": b"a = 1\0\n",
    "larger than": b"a = 1\n" * 400_000,
    "250,000 items": b"a = [" + b"1, " * 600_000 + b"]",
    "nested more than": b"a = " + b"(" * 50_000 + b")" * 50_000,
    "are chained": b"a = " + b"f(1, 2) + " * 50_000 + b"1",
    "branches are chained": b"if a: pass\n" + b"elif a: pass\n" * 20_000,
    "operations or": b"a = " + b"lambda b, c: " * 20_000 + b"1",
    "500 operations": b"a = " + b"1 + \\\r\n" * 20_000 + b"1",
    "or branches": b"a = " + b"lambda b=1, c=2: " * 20_000 + b"1",
    "more than 500": b"a = (1" + b"\n if b else 1" * 20_000 + b")",
    "operations": b"a = f'{" + b"-" * 100_000 + b"1}'",
}


@pytest.mark.parametrize("reason", BAD_FILES)
def test_a_bad_file_costs_only_its_own_verdict(lint, reason):
    lint.module(FAULTY)
    (lint.project.root / "bad.py").write_bytes(BAD_FILES[reason])
    report = lint.report()
    assert (report["exit"], len(report["findings"])) == (2, 1)
    [error] = report["errors"]
    assert error.startswith("cannot check bad.py: ")
    assert reason in error
    assert lint.report("net.py")["exit"] == 1


def test_code_just_within_the_limits(lint):
    chain, nest = " + ".join(["x"] * 480), "(" * 58 + "x" + ",)[0]" * 58
    lint.module(
        "@torch.jit.script\ndef f(x) -> str:\n  x = "
        f"{nest}\n  return {chain}  # error: script-return"
    )
    lint.assert_marks()


def test_branches_of_different_statements_are_no_chain(lint):
    lint.project.write("net.py", "if a: pass\nelif b: pass\n" * 600)
    assert lint.report()["exit"] == 0


def test_columns_count_characters(lint):
    lint.project.write("net.py", "import torch\ndef größe(ä: 'int' = 0.5): pass")
    [finding] = lint.report()["findings"]
    assert (finding["column"], finding["end_column"], finding["symbol"]) == (14, 19, "größe")


@pytest.mark.parametrize("module", [argparse, dataclasses])
def test_offsets_agree_with_pythons_own(module):
    file = SourceFile(Path(module.__file__))
    body = load_tree(dump_tree(parse(file.text)))
    ours = {(*file.position(n.start), *file.position(n.end)) for n in tree.walk(*body)}
    pending = [ast.parse(file.text)]
    for node in pending:
        if not isinstance(
            node, ast.JoinedStr | ast.Raise | ast.Match
        ):  # not all of their parts are kept
            pending += (
                node.body if isinstance(node, ast.ExceptHandler) else ast.iter_child_nodes(node)
            )
        if isinstance(node, ast.Call | ast.Name | ast.BinOp | ast.Return | ast.Subscript):
            assert (
                node.lineno,
                node.col_offset + 1,
                node.end_lineno,
                node.end_col_offset + 1,
            ) in ours
