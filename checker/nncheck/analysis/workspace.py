"""The result for each file, kept until something that it rests on changes.

A result rests on the pieces of files that were read for it (see `source/pieces.py`), and on what
kind of thing is at each path where an import was sought. If those pieces only move, it moves too.

This module stays light: a run that finds everything in the cache imports no analysis.
"""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeAlias, TypeVar

from nncheck.source.cache import Cache
from nncheck.source.file import SourceError, SourceFile
from nncheck.source.pieces import TOP, Shift
from nncheck.source.store import FOLDER, Sources

WHOLE = "*"
"""In place of a piece: every byte of a file."""

Needs: TypeAlias = Mapping[str, Sequence[str]]
"""For each path, the pieces that were read there. Without any, only its kind matters."""


class Result(Protocol):
    """A dataclass, whose fields are data or dataclasses."""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self: ...

    def moved(self, path: str, shift: Shift) -> Self:
        """With its places in one file shifted. Raises LookupError if one cannot be."""


_Result = TypeVar("_Result", bound=Result)


@dataclass(frozen=True, slots=True)
class Task(Generic[_Result]):
    """What is worked out. The cache has an entry for each `name`, good for one `version`."""

    name: str
    version: str
    kind: type[_Result]


class _Seen(NamedTuple):
    """A path as the results know it. It has a `layout` if any of them read pieces of it."""

    state: str
    layout: str = ""


class Workspace:
    """It sees each file as it first read it. A new one finds out what has changed on disk."""

    def __init__(self, cache: Cache) -> None:
        self.sources = Sources(cache)
        self._cache = cache
        self._task: Task[Any] | None = None
        self._seen: dict[str, _Seen] = {}
        self._entries: dict[str, tuple[Any, Needs]] = {}  # Any: the task's kind of result

    def after(self, changes: Mapping[Path, SourceFile | None]) -> "Workspace":
        """The workspace once some files hold these texts; for None, whatever is on disk, if any."""
        later = copy(self)
        later.sources = self.sources.after(changes)
        later._seen, later._entries = dict(self._seen), dict(self._entries)
        return later

    def results(
        self,
        task: Task[_Result],
        files: Sequence[Path],
        work: Callable[[list[Path]], Iterable[tuple[Path, _Result, Needs]]],
    ) -> dict[Path, _Result]:
        """Each file's result. `work` gets the files that have none."""
        if task != self._task:
            self._load(task)
        has_changed = self._catch_up(set(map(str, files)))
        if missing := [file for file in files if str(file) not in self._entries]:
            for file, result, needs in work(missing):
                for path, pieces in needs.items():
                    if path not in self._seen or (TOP in pieces and not self._seen[path].layout):
                        self._seen[path] = self._look(Path(path), TOP in pieces)
                self._entries[str(file)] = result, needs
        if has_changed or missing:
            self._save(task)
        return {file: self._entries[str(file)][0] for file in files}

    def _look(self, path: Path, wants_layout: bool) -> _Seen:
        with suppress(SourceError):
            if wants_layout:
                return _Seen(self.sources.state(path), self.sources.parsed(path).layout)
        return _Seen(self.sources.state(path))

    def _catch_up(self, wanted: Collection[str]) -> bool:
        """Drop or move the results that rest on a changed path. Whether there is such a path."""
        changed = [p for p, seen in self._seen.items() if self.sources.state(Path(p)) != seen.state]
        # To keep results that nobody asks for is not worth parsing a file.
        asked = [needs for file, (_, needs) in self._entries.items() if file in wanted]
        parsed = {path for path in changed if any(TOP in needs.get(path, ()) for needs in asked)}
        self.sources.prepare(map(Path, sorted(parsed)))
        for path in changed:
            old, new = self._seen[path], self._look(Path(path), path in parsed)
            shift = Shift(old.layout, new.layout) if old.layout and new.layout else None
            is_alike = _kind(old.state) == _kind(new.state)
            entries = {}
            for file, (result, needs) in self._entries.items():
                if path not in needs or (is_alike and not needs[path]):
                    entries[file] = result, needs
                elif shift and shift.same.issuperset(needs[path]):
                    with suppress(LookupError):
                        entries[file] = result.moved(path, shift), needs
            self._entries, self._seen[path] = entries, new
        return bool(changed)

    def _load(self, task: Task[Any]) -> None:
        paths, seen, entries = json.loads(self._cache.read(task.name, task.version) or "[[],[],{}]")
        self._task = task
        self._seen = {path: _Seen(*fields) for path, fields in zip(paths, seen, strict=True)}
        self._entries = {
            file: (task.kind.from_json(data), {paths[n]: pieces for n, pieces in needs})
            for file, (data, needs) in entries.items()
        }

    def _save(self, task: Task[Any]) -> None:
        numbers: dict[str, int] = {}
        entries = {
            file: (result, [(numbers.setdefault(p, len(numbers)), n) for p, n in needs.items()])
            for file, (result, needs) in self._entries.items()
        }
        self._seen = {path: self._seen[path] for path in numbers}
        if self._cache.is_written:
            whole = list(self._seen), list(self._seen.values()), entries
            text = json.dumps(whole, default=_fields, separators=(",", ":"), check_circular=False)
            self._cache.write(task.name, task.version, text.encode())


def _kind(state: str) -> str:
    return state if state in ("", FOLDER) else "file"


def _fields(record: Any) -> dict[str, object]:
    return {name: getattr(record, name) for name in record.__match_args__}
