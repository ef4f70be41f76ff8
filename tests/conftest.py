"""A scratch project in which tests run the real `nncheck` command."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")


@dataclass
class Project:
    root: Path

    def write(self, name, source):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source).lstrip("\n"), encoding="utf-8")
        return path

    def python(self, *arguments, **options):
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=self.root, capture_output=True, text=True, **options)

    def nncheck(self, *arguments, **options):
        return self.python("-m", "nncheck", *arguments, **options)

    def report(self, command, *arguments):
        """The JSON report of a command, with its exit code, output and errors added."""
        output = self.root / "report.json"
        output.unlink(missing_ok=True)
        done = self.nncheck(command, "--format", "json", "--output", output.name, *arguments)
        assert output.exists(), done.stderr
        extras = {"exit": done.returncode, "stdout": done.stdout, "stderr": done.stderr}
        return json.loads(output.read_text()) | extras


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    """One project for all tests of a file, for programs that are slow to start."""
    return Project(tmp_path_factory.mktemp("project"))
