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
QUICK_START = str(Path(__file__).with_name("quick_start"))
LONGEST_FIRST = ("typing_tests", "tracing_tests", "run_tests", "gate_tests", "tests")


def pytest_collection_modifyitems(items):
    """Short files come last, so that no process is left to finish a long one alone."""
    ranks = {folder: rank for rank, folder in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: ranks.get(item.path.parent.name, len(ranks)))


@pytest.fixture(scope="session", autouse=True)
def _environment_of_children():
    with pytest.MonkeyPatch.context() as patch:
        # Tests compare folders, and rewrite files more quickly than Python's cache can tell.
        patch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        patch.setenv("PYTEST_ADDOPTS", "-p no:hypothesispytest -p no:jaxtyping")
        patch.setenv("PYTHONPATH", QUICK_START, prepend=os.pathsep)
        yield


@pytest.fixture(scope="module")
def usual_collector():
    """For tests of how a program ends or frees its objects: they do without `quick_start`."""
    paths = [path for path in os.environ["PYTHONPATH"].split(os.pathsep) if path != QUICK_START]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.pathsep.join(paths)) if paths else patch.delenv("PYTHONPATH")
        yield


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
