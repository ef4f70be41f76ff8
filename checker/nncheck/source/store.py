"""The files at one moment: each is read once, and parsed only if the cache lacks its tree."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

from nncheck.source import pieces, tree
from nncheck.source.cache import Cache
from nncheck.source.file import SourceError, SourceFile
from nncheck.source.notebook import read_source
from nncheck.source.parsing import dump_tree, load_tree, parse
from nncheck.source.workers import in_workers, with_room, worker_count

FOLDER = "folder"
_BYTES_FOR_A_WORKER = 300_000

Pace: TypeAlias = Callable[[Iterable[bytes | None], int], Iterable[bytes | None]]
Notes: TypeAlias = dict[tree.Definition | None, dict[object, Any]]
"""What has been worked out from each definition in a tree, and under None from its top level."""


class Parsed:
    """A file's layout and tree, which is loaded from its stored form when it is first needed."""

    def __init__(self, source: SourceFile | bytes) -> None:
        self._stored = b""
        self.notes: Notes = {}
        if isinstance(source, bytes):
            self._stored, self.layout = source, source[: source.index(b"\n")].decode()
        else:
            self.body = parse(source.code)
            self.layout = pieces.lay_out(source, self.body)

    def stored(self) -> bytes:
        self._stored = self._stored or b"%s\n%s" % (self.layout.encode(), dump_tree(self.body))
        return self._stored

    @cached_property
    def body(self) -> list[tree.Stmt]:
        return load_tree(self._stored.partition(b"\n")[2])

    @cached_property
    def definitions(self) -> list[tuple[str, tree.Definition]]:
        return list(pieces.definitions(self.body))

    def unload(self) -> None:
        """Free the tree, if it can be loaded again."""
        for name in ("body", "definitions") if self._stored else ():
            vars(self).pop(name, None)
        self.notes = {}

    def take_read(self) -> list[str]:
        """The pieces whose statements anyone has asked for since the last call."""
        read = [(name, node) for name, node in self.definitions if node.was_read]
        for _, node in read:
            node.was_read = False
        return [pieces.TOP, *(name for name, _ in read)]


class Sources:
    """`texts` stands in for what some files hold, such as after fixes that are not yet written."""

    def __init__(self, cache: Cache, texts: Mapping[Path, SourceFile] | None = None) -> None:
        self._cache = cache
        self._files: dict[Path, SourceFile] = dict(texts or {})
        self._states: dict[Path, str] = {}
        self._parsed: dict[Path, Parsed | str] = {}
        """A string says why a file has no tree."""

    def after(self, changes: Mapping[Path, SourceFile | None]) -> "Sources":
        """The files at a later moment. For None, what is at or under a path is read anew."""

        def is_kept(path: Path) -> bool:
            return path not in changes and changes.keys().isdisjoint(path.parents)

        files = {path: file for path, file in self._files.items() if is_kept(path)}
        later = Sources(self._cache, files | {path: f for path, f in changes.items() if f})
        later._parsed = {path: parsed for path, parsed in self._parsed.items() if path in files}
        return later

    def holds(self, path: Path) -> bool:
        """Whether it has a text for the path, even if there is no such file."""
        return path in self._files

    def seen(self) -> dict[Path, str]:
        """The state of each path that has been looked at."""
        return {path: self.state(path) for path in (*self._files, *self._states)}

    def file(self, path: Path) -> SourceFile:
        """Raises SourceError."""
        if path not in self._files:
            self._files[path] = read_source(path)
        return self._files[path]

    def state(self, path: Path) -> str:
        """Differs whenever what is at a path does, also between nothing, a folder and a file."""
        if (state := self._states.get(path)) is None:
            # Unlike Path's, these never raise.
            if path in self._files or os.path.isfile(path):  # noqa: PTH113
                try:
                    state = self.file(path).digest
                except SourceError as error:
                    state = str(error)
            else:
                state = FOLDER if os.path.isdir(path) else ""  # noqa: PTH112
            self._states[path] = state
        return state

    def parsed(self, path: Path) -> Parsed:
        """Raises SourceError."""
        if path not in self._parsed and not self._load(file := self.file(path)):
            try:
                self._parsed[path] = made = Parsed(file)
            except SourceError as error:
                self._parsed[path] = str(error)
            else:
                if self._cache.is_written:
                    self._cache.write(str(path), file.digest, made.stored())
        if isinstance(parsed := self._parsed[path], str):
            raise SourceError(parsed)
        return parsed

    def tree(self, path: Path) -> list[tree.Stmt]:
        """A file's statements, which all who ask share. Raises SourceError."""
        return self.parsed(path).body

    def prepare(self, paths: Iterable[Path], pace: Pace = lambda forms, total: forms) -> None:
        """Parse files that will be needed on several cores, if there is enough to do.

        `pace` passes on the results as they come, given their number.
        """
        files = []
        for path in paths:
            with suppress(SourceError):
                if path not in self._parsed and not self._load(self.file(path)):
                    files.append(self.file(path))
        workers = worker_count(sum(len(file.data) for file in files) // _BYTES_FOR_A_WORKER)
        # Whatever the workers leave undone, `parsed` does when it is asked.
        forms = pace(in_workers(_stored_form, files, workers), len(files))
        for data, file in zip(forms, files, strict=False):
            if data is not None:
                self._parsed[file.path] = Parsed(data)
                self._cache.write(str(file.path), file.digest, data)

    def _load(self, file: SourceFile) -> bool:
        if data := self._cache.read(str(file.path), file.digest):
            self._parsed[file.path] = Parsed(data)
        return bool(data)


def _stored_form(file: SourceFile) -> bytes | None:
    with suppress(SourceError):
        return with_room(lambda: Parsed(file).stored())
    return None
