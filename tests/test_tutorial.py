"""The README's example and the tutorial, followed as a reader would, give what they show."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def blocks(name):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / name).read_text(encoding="utf-8"), re.S)


def commands(block):
    return [each.split("\n", 1) for each in re.split(r"^\$ ", block, flags=re.M)[1:]]


def run(project, command):
    words = shlex.split(command)
    return subprocess.run(
        words if words[0] == "grep" else [sys.executable, "-m", *words],
        cwd=project.root,
        env=os.environ | {"COLUMNS": "100"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def save(project, language, block):
    """A block starts with a comment that names its file. It adds to that file, or edits it."""
    title, *lines = block.splitlines(keepends=True)
    path = project.root / title.removeprefix("# ").strip()
    text = path.read_text() if path.exists() else ""
    if language == "diff":
        old, new = ("".join(line[1:] for line in lines if line[0] == sign) for sign in "-+")
        assert old in text
        path.write_text(text.replace(old, new))
    else:
        path.write_text(text + block)


def follow_tutorial(project, skipped=()):
    for language, block in blocks("docs/tutorial.md"):
        if language in ("python", "toml", "diff"):
            save(project, language, block)
        for command, shown in commands(block) if language == "console" else ():
            if (command.startswith("mypy") and "mypy" in skipped) or command in skipped:
                continue
            done = run(project, command)
            assert doctest.OutputChecker().check_output(shown, done.stdout, doctest.ELLIPSIS), (
                f"$ {command}\n{done.stdout}"
            )
            assert done.returncode == ("error" in shown), f"$ {command}\n{done.stdout}"


def test_the_tutorial_without_its_slowest_commands(project):
    follow_tutorial(project, ["mypy", "pytest --nncheck-update-baseline", "pytest --nncheck"])


@pytest.mark.slow
def test_the_whole_tutorial(project):
    follow_tutorial(project)


def test_the_readme_shows_the_example_and_its_finding(project):
    shutil.copytree(ROOT / "examples", project.root / "examples")
    (_, source), (_, session), *_ = blocks("README.md")
    [(command, shown)] = commands(session)
    assert source in (project.root / command.split()[-1]).read_text()
    done = run(project, command)
    assert done.returncode == 1
    assert done.stdout.startswith(shown)


@pytest.mark.slow
def test_the_demo_shows_four_kinds_of_mistake(project):
    shutil.copytree(ROOT / "examples", project.root / "examples")
    shown = re.findall(r'^show ".*" (.*)', (ROOT / "scripts/demo").read_text(), re.M)
    reports = [project.report(*arguments.split()) for arguments in shown]
    assert [[finding["code"] for finding in report["findings"]] for report in reports] == [
        ["shape-mismatch"],
        ["annotation-return"],
        ["compile-break"],
        ["script-compile"],
    ]
