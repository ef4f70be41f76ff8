"""Find the files to check, the files around them that matter, and where imports come from."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from nncheck.commands.settings import Settings, UsageError
from nncheck.findings import shown_path
from nncheck.source.file import SourceError
from nncheck.source.store import Sources

_SKIPPED = frozenset({
    ".bzr", ".direnv", ".eggs", ".git", ".hg", ".ipynb_checkpoints", ".mypy_cache",
    ".nncheck_cache", ".nox", ".pyenv", ".pytest_cache", ".ruff_cache", ".svn", ".tox", ".venv",
    "__pycache__", "__pypackages__", "_build", "buck-out", "dist", "node_modules", "site-packages",
    "venv",
})  # fmt: skip
_IMPORT = re.compile(
    rb"\b(?:from[ \t]+(\.*)[^\r\n]*?)?\bimport\b[ \t]*(?:\([^)]*\)|(?:\\\r?\n|[^\r\n])*)"
)
_Rules = list[tuple[Path, GitIgnoreSpec]]


def find_files(paths: Sequence[Path], settings: Settings, errors: list[str]) -> list[Path]:
    """The Python files among and under some paths.

    One that is named is left out only under `force_exclude`.
    """
    excluded = [(settings.root, _spec(settings.exclude))]
    found: set[Path] = set()
    for path in paths:
        if path.is_dir():
            found.update(_walk(path, _inherited_rules(path, settings.root), excluded, errors))
        elif settings.force_exclude and _is_ignored(path, "", excluded):
            continue
        elif path.is_file() and path.suffix in (".py", ".pyi", ".pyw", ""):
            found.add(path)
        elif path.exists():  # a notebook, for one, would parse as a dict and pass
            errors.append(f"cannot check {shown_path(path)}: it is not a Python source file")
        else:
            raise UsageError(f"{shown_path(path)}: no such file or folder")
    return sorted(found)


def importers(targets: Sequence[Path], others: Iterable[Path], sources: Sources) -> list[Path]:
    """Those of `others` that may import one of `targets`, however indirectly. Judged by words."""
    mentioning: dict[str, list[Path]] = {}
    for path in others:
        with suppress(SourceError):
            for statement in _IMPORT.finditer(sources.file(path).data):
                words = re.findall(r"\w+", statement[0].decode(errors="replace"))
                packages = [folder.name for folder in path.parents[: len(statement[1] or b"")]]
                for word in {*words, *packages}:
                    mentioning.setdefault(word, []).append(path)
    found, pending = set[Path](), list(targets)
    for path in pending:
        # A submodule can be reached as an attribute of a package that is imported.
        packages = [f.name for f in path.parents if sources.state(f / "__init__.py")]
        for word in (path.stem, path.parent.name, *packages):
            new = set(mentioning.pop(word, ())) - found
            found |= new
            pending += new
    return sorted(found)


def import_folders(root: Path, files: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The folders that hold the project's packages, and those that hold installed ones."""
    # Both: under pre-commit the active environment is the hook's, which lacks the project's needs.
    libraries = [
        folder
        for environment in filter(None, (os.environ.get("VIRTUAL_ENV"), str(root / ".venv")))
        for pattern in ("lib/python*/site-packages", "Lib/site-packages")
        for folder in sorted(Path(environment).glob(pattern))
    ]
    libraries += [Path(entry).absolute() for entry in sys.path if entry]
    roots = [root, root / "src"]
    holders = {folder for file in files for folder in file.parents}
    # What is checked is the user's own, wherever it is.
    roots += [folder for folder in libraries if folder in holders and folder not in root.parents]
    return list(dict.fromkeys(roots)), [
        f for f in dict.fromkeys(libraries) if f not in roots and f.is_dir()
    ]


def _spec(lines: Iterable[str]) -> GitIgnoreSpec:
    """A line that is no pattern matches nothing, as in git."""
    spec = GitIgnoreSpec([])
    for line in lines:
        with suppress(ValueError):
            spec += GitIgnoreSpec.from_lines([line])
    return spec


def _own_rules(folder: Path) -> _Rules:
    try:
        text = (folder / ".gitignore").read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return []
    return [(folder, _spec(text.splitlines()))]


def _inherited_rules(folder: Path, root: Path) -> _Rules:
    """Those of the folders above, up to the top of the repository or else of the project."""
    top = next((f for f in (folder, *folder.parents) if (f / ".git").exists()), root)
    above = [f for f in reversed(folder.parents) if f.is_relative_to(top)]
    rules = [rule for f in above for rule in _own_rules(f)]
    return [] if _is_ignored(folder, "/", rules) else rules  # a folder that is named is wanted


def _is_ignored(path: Path, ending: str, rules: _Rules) -> bool:
    for folder, spec in reversed(rules):
        if spec.patterns and path.is_relative_to(folder):
            verdict = spec.check_file(path.relative_to(folder).as_posix() + ending).include
            if verdict is not None:
                return verdict
    return False


def _walk(folder: Path, ignored: _Rules, excluded: _Rules, errors: list[str]) -> Iterator[Path]:
    ignored = ignored + _own_rules(folder)
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        errors.append(f"cannot read {shown_path(folder)}: {error.strerror}")
        return
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        if not (entry.name not in _SKIPPED if is_folder else entry.name.endswith(".py")):
            continue
        path, ending = Path(entry.path), "/" * is_folder
        if _is_ignored(path, ending, ignored) or _is_ignored(path, ending, excluded):
            continue
        if not is_folder:
            yield from [path] * entry.is_file()
        elif not (path / "pyvenv.cfg").exists():
            yield from _walk(path, ignored, excluded, errors)
