"""Which Python files a folder stands for."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pathspec import GitIgnoreSpec

from nncheck.commands.settings import Settings
from nncheck.findings import shown_path

_OF_TOOLS = frozenset({
    ".bzr", ".direnv", ".eggs", ".git", ".hg", ".ipynb_checkpoints", ".mypy_cache",
    ".nncheck_cache", ".nox", ".pyenv", ".pytest_cache", ".ruff_cache", ".svn", ".tox", ".venv",
    "__pycache__", "__pypackages__", "buck-out", "node_modules", "site-packages",
})  # fmt: skip
_OFTEN_OUTPUT = frozenset({"_build", "dist", "venv"})
"""Projects also give these names to folders of their own code."""
_SUFFIXES = (".py", ".pyw", ".ipynb")
_SUBMODULE_MODE = "160000"
_OF_ANOTHER_CHECKOUT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
"""git sets these for its hooks, and they would lead away from a submodule."""
_MOST_NAMED = 5
_Rules = tuple[tuple[Path, GitIgnoreSpec], ...]


@dataclass(frozen=True, slots=True)
class _Place:
    """What decides about the entries of a folder."""

    ignored: _Rules = ()
    in_checkout: bool = False
    tracked: frozenset[Path] | None = None
    """The Python files that git tracks, and the folders on the way. None if git did not say."""
    only_tracked: bool = False
    """The folder is one to leave out, but for what git tracks in it."""


@dataclass
class Search:
    """One search of folders. `errors` gets a line for each folder that cannot be read."""

    settings: Settings
    errors: list[str]
    _excluded: _Rules = field(init=False)
    _passed_over: dict[str, set[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._excluded = ((self.settings.root, _spec(self.settings.exclude)),)

    def is_excluded(self, file: Path) -> bool:
        return _matches(file, False, self._excluded)

    def under(self, folder: Path) -> Iterator[Path]:
        top = next((f for f in (folder, *folder.parents) if _has(f, ".git")), None)
        above = [f for f in reversed(folder.parents) if f.is_relative_to(top or self.settings.root)]
        rules = tuple(rule for f in above for rule in _own_rules(f))
        place = self._checkout(top) if top and top != folder else _Place()
        is_ignored = _matches(folder, True, rules)  # a folder that is named is wanted
        return self._walk(folder, place if is_ignored else replace(place, ignored=rules))

    def remarks(self) -> Iterator[str]:
        """What was passed over that may be the project's own code, though no setting says so."""
        for reason, paths in self._passed_over.items():
            more = f" and {len(paths) - _MOST_NAMED} more" * (len(paths) > _MOST_NAMED)
            yield f"{reason}: {', '.join(sorted(paths)[:_MOST_NAMED])}{more}"

    def pass_over(self, path: Path, reason: str) -> None:
        self._passed_over.setdefault(reason, set()).add(shown_path(path))

    def _checkout(self, top: Path) -> _Place:
        try:
            return _Place(in_checkout=True, tracked=_tracked(top))
        except (OSError, subprocess.CalledProcessError):
            self.pass_over(top, "git cannot say what it tracks, so .gitignore is not applied in")
            return _Place(in_checkout=True)

    def _walk(self, folder: Path, place: _Place) -> Iterator[Path]:
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            self.errors.append(f"cannot read {shown_path(folder)}: {error.strerror}")
            return
        if any(entry.name == ".git" for entry in entries):
            place = self._checkout(folder)
        place = replace(place, ignored=place.ignored + _own_rules(folder))
        for entry in entries:
            is_folder = entry.is_dir()
            if not (is_folder or entry.name.lower().endswith(_SUFFIXES)):
                continue
            path = Path(entry.path)
            if _matches(path, is_folder, self._excluded):
                continue
            if (inner := self._admitted(path, is_folder, place)) is None:
                continue
            if is_folder and not entry.is_symlink():
                yield from self._walk(path, inner)
            elif is_folder:
                if _holds_python(path) and not path.resolve().is_relative_to(self.settings.root):
                    self.pass_over(path, "not checked, as a link that leaves the project")
            elif entry.is_file():
                yield path

    def _admitted(self, path: Path, is_folder: bool, place: _Place) -> _Place | None:
        """What holds inside an entry, or None if it is left out."""
        is_left_out = place.only_tracked or (is_folder and _is_made_by_a_tool(path))
        if not is_left_out and not _matches(path, is_folder, place.ignored):
            return place
        if place.tracked is not None:
            return replace(place, only_tracked=True) if path in place.tracked else None
        if is_left_out:
            return None
        # Only git knows whether a pattern such as `models/` is meant for this entry.
        if place.in_checkout or _is_in_package(path):
            return replace(place, ignored=())
        self.pass_over(path, "not checked, as .gitignore matches it outside a git checkout")
        return None


def _tracked(top: Path) -> frozenset[Path]:
    # A repository's own settings can name a program as its monitor, and `check` runs none.
    command = ["git", "-c", "core.fsmonitor=", "ls-files", "--stage", "-z"]
    environment = {k: v for k, v in os.environ.items() if k not in _OF_ANOTHER_CHECKOUT}
    listed = subprocess.run(command, cwd=top, env=environment, capture_output=True, check=True)
    tracked = {top}
    for line in os.fsdecode(listed.stdout).split("\0"):
        if line.lower().endswith(_SUFFIXES) or line.startswith(_SUBMODULE_MODE):
            path = top / line.partition("\t")[2]
            while path not in tracked:
                tracked.add(path)
                path = path.parent
    return frozenset(tracked)


def _has(folder: Path, name: str) -> bool:
    return os.path.exists(folder / name)  # noqa: PTH110 - unlike Path's, it never raises


def _is_in_package(path: Path) -> bool:
    return _has(path, "__init__.py") or _has(path.parent, "__init__.py")


def _holds_python(folder: Path) -> bool:
    return any(folder.glob("*.py"))


def _is_made_by_a_tool(folder: Path) -> bool:
    if folder.name in _OF_TOOLS:
        return True
    if _has(folder, "pyvenv.cfg") or _has(folder, "conda-meta"):
        return True
    return folder.name in _OFTEN_OUTPUT and not (_holds_python(folder) or _is_in_package(folder))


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
        return ()
    return ((folder, _spec(text.splitlines())),)


def _matches(path: Path, is_folder: bool, rules: _Rules) -> bool:
    for folder, spec in reversed(rules):
        if spec.patterns and path.is_relative_to(folder):
            verdict = spec.check_file(path.relative_to(folder).as_posix() + "/" * is_folder).include
            if verdict is not None:
                return verdict
    return False
