"""Run `nncheck check` in this process, on a scratch project."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from nncheck.cli import main

HEAD = """\
from typing import Final, List, Optional, Sequence, Tuple
import torch
import torch.nn.functional as F
from torch import Tensor, nn
"""


class Linter:
    def __init__(self, project, capture):
        self.project = project
        self._capture = capture

    def module(self, source, name="net.py"):
        """Write a file after the usual imports."""
        path = self.project.write(name, source)
        path.write_text(HEAD + path.read_text(encoding="utf-8"), encoding="utf-8")
        return path

    def run(self, *arguments):
        code = main(list(arguments))
        captured = self._capture.readouterr()
        return code, captured.out, captured.err

    def report(self, *arguments):
        code, out, _ = self.run("check", "--format", "json", *arguments)
        return json.loads(out) | {"exit": code}

    def found(self, *arguments):
        return [(f["path"], f["code"], f["severity"]) for f in self.report(*arguments)["findings"]]

    def assert_marks(self, *arguments):
        """The findings are exactly those that comments such as `# error: code` stand for."""
        marks = {
            (path.relative_to(self.project.root).as_posix(), number, *mark.groups())
            for path in self.project.root.rglob("*.py")
            for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
            if (mark := re.search(r"# (error|warning): (\S+)", line))
        }
        report = self.report("--ignore", "alias", *arguments)
        assert report["errors"] == []
        assert {
            (f["path"], f["line"], f["severity"], f["code"]) for f in report["findings"]
        } == marks


@pytest.fixture
def lint(project, capsys, monkeypatch):
    monkeypatch.chdir(project.root)
    return Linter(project, capsys)


@pytest.fixture
def torch_verdicts():
    """For each Python file in a folder, what running it with real torch raises, or None."""

    def run(folder):
        oracle = Path(__file__).with_name("compiler_oracle.py")
        subprocess.run([sys.executable, oracle, folder], check=True, capture_output=True)
        return json.loads((folder / "verdicts.json").read_text())

    return run
