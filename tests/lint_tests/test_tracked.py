"""What git tracks is checked, and what is left out unasked is named."""

import subprocess

import pytest

FAULTY = "def f(x: int = 0.5): return x"
OWN = [
    "models/vit/net.py",
    "pkg/_build/net.py",
    "pkg/dist/__init__.py",
    "pkg/local_net.py",
    "pkg/models/deep/größe.py",
    "venv/__init__.py",
]
MADE = ["dist/pkg-1.0/net.py", "env/lib/net.py", "node_modules/tool/net.py"]


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def commit(folder, *paths):
    git(folder, "init")
    git(folder, "add", "--force", *paths)
    git(folder, "commit", "--message", "files")


def checked(lint, *arguments):
    return [path for path, *_ in lint.found(*arguments)]


@pytest.fixture
def tree(lint):
    lint.project.write(".gitignore", "models/\nlocal_*.py\n")
    lint.project.write("pkg/__init__.py", "")
    lint.project.write("env/pyvenv.cfg", "")
    for name in OWN + MADE:
        lint.module(FAULTY, name)
    return lint.project.root


def test_tracked_files_are_checked_wherever_they_are(lint, tree):
    lint.module(FAULTY, "models/downloaded.py")
    commit(tree, *OWN, "node_modules")
    assert checked(lint) == sorted([*OWN, "node_modules/tool/net.py"])
    assert checked(lint, "pkg") == [name for name in OWN if name.startswith("pkg")]
    assert (
        checked(lint, "--exclude", "pkg", "--exclude", "*models*", "--exclude", "tool") == OWN[-1:]
    )
    assert "pkg/models/deep" in lint.run("effects", "pkg")[1]


def test_a_worktree_and_a_submodule_under_a_hook(lint, tree, monkeypatch):
    lint.module(FAULTY, "models/shared/out/net.py")
    lint.module(FAULTY, "models/shared/out/untracked.py")
    lint.project.write("models/shared/.gitignore", "out/")
    commit(tree / "models/shared", "out/net.py")
    commit(tree, ".gitignore", "models/shared", *OWN)
    git(tree, "worktree", "add", "--detach", "venv/second")
    monkeypatch.setenv("GIT_DIR", str(tree / ".git"))
    assert checked(lint, "models/shared") == ["models/shared/out/net.py"]
    assert "models/shared/out/net.py" in checked(lint)
    assert checked(lint, "venv/second") == [f"venv/second/{name}" for name in OWN]


def test_without_git_no_pattern_is_trusted(lint, tree, monkeypatch):
    commit(tree, *OWN)
    monkeypatch.setenv("PATH", "")
    assert checked(lint) == OWN
    assert ".gitignore is not applied" in lint.run("check")[1]


def test_outside_a_checkout_packages_are_checked_and_the_rest_is_named(lint, tree):
    assert checked(lint) == OWN[1:]
    assert "outside a git checkout: models\n" in lint.run("check")[1]


def test_links_are_named(lint, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "net.py").touch()
    lint.module("", "lib/net.py")
    (lint.project.root / "shared").symlink_to(outside)
    (lint.project.root / "same").symlink_to("lib")
    output = lint.run("check")[1]
    assert "leaves the project: shared\n" in output
    assert "not checked" not in lint.run("check", "--exclude", "shared")[1]
