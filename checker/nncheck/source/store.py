"""The files of one run: each is read once, and parsed only if the cache lacks its tree."""

import os
from collections.abc import Iterable
from concurrent import futures
from contextlib import suppress
from pathlib import Path

from nncheck.source import tree
from nncheck.source.cache import Cache
from nncheck.source.file import SourceError, SourceFile
from nncheck.source.parsing import dump_tree, load_tree, parse, require_parser
from nncheck.source.workers import ignore_interrupts, with_room, worker_count

_BYTES_FOR_A_WORKER = 300_000


class Sources:
    """`texts` stands in for what some files hold, such as after fixes that are not yet written."""

    def __init__(self, cache: Cache, texts: dict[Path, SourceFile] | None = None) -> None:
        require_parser()
        self._cache = cache
        self._files: dict[Path, SourceFile] = dict(texts or {})
        self._stored: dict[Path, bytes] = {}

    def file(self, path: Path) -> SourceFile:
        """Raises SourceError."""
        if path not in self._files:
            self._files[path] = SourceFile(path)
        return self._files[path]

    def state(self, path: Path) -> str:
        """Differs whenever what is at a path does, also between nothing, a folder and a file."""
        if not os.path.isfile(path):  # noqa: PTH113 - unlike Path's, it never raises
            return "folder" if os.path.isdir(path) else ""  # noqa: PTH112
        try:
            return self.file(path).digest
        except SourceError as error:
            return str(error)

    def tree(self, path: Path) -> list[tree.Stmt]:
        """A new copy of a file's statements. Raises SourceError."""
        file = self.file(path)
        if data := self._stored.pop(path, None) or self._cache.read(str(path), file.digest):
            return load_tree(data)
        body = parse(file.text)
        self._cache.write(str(path), file.digest, dump_tree(body))
        return body

    def prepare(self, paths: Iterable[Path]) -> None:
        """Parse files that will be needed on several cores, if there is enough to do."""
        files = []
        for path in paths:
            with suppress(SourceError):
                if self._cache.read(str(path), self.file(path).digest) is None:
                    files.append(self.file(path))
        size = sum(len(file.data) for file in files)
        workers = worker_count(size // _BYTES_FOR_A_WORKER)
        if workers < 2:
            return
        # Whatever the workers leave undone, `tree` does when it is asked.
        with (
            suppress(OSError, futures.BrokenExecutor),
            futures.ProcessPoolExecutor(workers, initializer=ignore_interrupts) as pool,
        ):
            for file, data in zip(files, pool.map(_parsed, files, chunksize=4), strict=True):
                if data is not None:
                    self._stored[file.path] = data
                    self._cache.write(str(file.path), file.digest, data)


def _parsed(file: SourceFile) -> bytes | None:
    with suppress(SourceError):
        return with_room(lambda: dump_tree(parse(file.text)))
    return None
