"""Keep little of a large module's copies in a replay's memory at any one time.

They are mapped from their files, so a page that was only read can be dropped, and read again.
"""

import ctypes
import mmap
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_GROWTH = 128 << 20
_SECONDS_APART = 0.01
_PRESENT, _OF_A_FILE = 1 << 63, 1 << 61  # in an entry of /proc/self/pagemap
_ENTRY_BYTES = 8


class _Residency:
    def __init__(self) -> None:
        self._files: set[str] = set()
        self._lowest = 0

    def add(self, file: Path) -> None:
        self._files.add(str(file.resolve()))

    def relieve(self) -> None:
        """Cheap unless the process has grown. No other thread may be writing to a copy."""
        if self._files and sys.platform == "linux":
            with suppress(OSError, ImportError):
                self._lowest = min(self._lowest, size := _resident())
                if size - self._lowest > _GROWTH:
                    self._drop()
                    self._lowest = _resident()

    @contextmanager
    def relieving(self) -> Iterator[None]:
        """Relieve between the operators of code that calls no hook, like a compiled backward."""
        if not self._files:
            yield
            return
        before = signal.signal(signal.SIGVTALRM, lambda *_: self.relieve())
        signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS_APART, _SECONDS_APART)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(signal.SIGVTALRM, before or signal.SIG_DFL)

    def _drop(self) -> None:
        for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
            span, *_, name = line.split(maxsplit=5)
            if name in self._files:
                _drop_unwritten(*(int(each, 16) for each in span.split("-")))


def _resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def _drop_unwritten(start: int, stop: int) -> None:
    """A page that has been written is the process's own, and no longer the file's."""
    import numpy

    with Path("/proc/self/pagemap").open("rb") as table:
        table.seek(start // mmap.PAGESIZE * _ENTRY_BYTES)
        entries = table.read((stop - start) // mmap.PAGESIZE * _ENTRY_BYTES)
    wanted = numpy.uint64(_PRESENT | _OF_A_FILE)
    unwritten = numpy.frombuffer(entries, numpy.uint64) & wanted == wanted
    edges = numpy.flatnonzero(numpy.diff(unwritten, prepend=False, append=False)) * mmap.PAGESIZE
    advise = ctypes.CDLL(None).madvise
    for first, end in edges.reshape(-1, 2).tolist():
        advise(ctypes.c_void_p(start + first), ctypes.c_size_t(end - first), mmap.MADV_DONTNEED)


residency = _Residency()
