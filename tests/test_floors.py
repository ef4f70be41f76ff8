"""The oldest supported versions: declared, documented, and refused with one line."""

import os
import re
import tomllib
from pathlib import Path

import pytest

from nncheck.facts.floors import FLOORS, refusal

ROOT = Path(__file__).parents[1]


def test_the_table_is_what_is_declared_and_documented():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [declared["dependencies"], *declared["optional-dependencies"].values()]
    assert dict(item.split(">=") for group in groups for item in group if ">=" in item) == FLOORS
    page = (ROOT / "docs/versions.md").read_text()
    assert dict(re.findall(r"^\| ([a-z-]+) \| ([\d.]+) \|", page, re.M)) == FLOORS


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("torch", "2.6.0+cu124", "2.7.0a0+git1234"),
        ("torch", "1.13.1", "2.10.0"),
        ("mypy", "1.20.0", "2.0.0+dev.abc"),
        ("libcst", "1.8", "1.10"),
        ("pluggy", "1.0.0.dev0", "unknown"),
    ],
)
def test_versions_compare_by_their_numbers(name, old, new):
    assert refusal(name, old).endswith(f"{name} {FLOORS[name]} or later, but {old} is installed")
    assert refusal(name, new) is None


def with_release(project, name, version):
    """An environment in which a package's record names an old release."""
    record = f"Name: {name}\nVersion: {version}\n"
    project.write(f"old/{name}-{version}.dist-info/METADATA", record)
    paths = [str(project.root / "old"), *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


@pytest.mark.parametrize("command", ["check", "effects"])
def test_an_old_libcst_is_refused(project, command):
    project.write("net.py", "x = 1")
    done = project.nncheck(command, "net.py", env=with_release(project, "libcst", "1.8.0"))
    assert done.returncode == 2
    assert done.stdout + done.stderr == f"nncheck: error: {refusal('libcst', '1.8.0')}\n"


def test_an_old_pluggy_stops_only_a_session_that_asks_for_nncheck(project):
    project.write("test_it.py", "def test_it(): pass")
    environment = with_release(project, "pluggy", "1.0.0")
    assert project.python("-m", "pytest", env=environment).returncode == 0
    done = project.python("-m", "pytest", "--nncheck", env=environment)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert done.stderr.strip() == f"ERROR: {refusal('pluggy', '1.0.0')}"


def test_an_old_mypy_is_refused(project):
    project.write("mypy.ini", "[mypy]\nplugins = nncheck.mypy")
    program = "import mypy.version as v, mypy.main; v.__version__ = '1.15.0'; mypy.main.main()"
    done = project.python("-c", program, "-c", "pass")
    assert done.returncode == 2
    assert refusal("mypy", "1.15.0") in done.stderr.splitlines()[0]
