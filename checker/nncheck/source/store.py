"""The files of one run: each is read once, and parsed only if the cache lacks its tree."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent import futures
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from nncheck.source import tree
from nncheck.source.cache import Cache
from nncheck.source.file import SourceError, SourceFile
from nncheck.source.parsing import dump_tree, load_tree, parse

_Result = TypeVar("_Result")
_BYTES_FOR_A_WORKER = 300_000
_MOST_WORKERS = 8


def with_room(work: Callable[[], _Result]) -> _Result:
    """Do recursive work on a stack that is deep enough for any file within the limits.

    The collector rests meanwhile: trees live to the end, and scanning them doubles the time.
    """
    outcome: futures.Future[_Result] = futures.Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    limit, stack, collecting = sys.getrecursionlimit(), threading.stack_size(), gc.isenabled()
    sys.setrecursionlimit(20_000)
    threading.stack_size(255 << 20)
    gc.disable()
    try:
        threading.Thread(target=run, daemon=True).start()
        return outcome.result()
    except KeyboardInterrupt:
        import multiprocessing  # a warm run has no other use for it

        for worker in multiprocessing.active_children():
            worker.kill()
        raise
    finally:
        sys.setrecursionlimit(limit)
        threading.stack_size(stack)
        if collecting:
            gc.enable()


def worker_count(wanted: int) -> int:
    """A container or `taskset` may allow far fewer cores than the machine has."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(cores or 1, _MOST_WORKERS, wanted)


def ignore_interrupts() -> None:
    """For a worker. Its parent ends it on Ctrl-C, and speaks for both."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


class Sources:
    """`texts` stands in for what some files hold, such as after fixes that are not yet written."""

    def __init__(self, cache: Cache, texts: dict[Path, SourceFile] | None = None) -> None:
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
