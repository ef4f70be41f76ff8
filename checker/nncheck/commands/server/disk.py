"""Notice which files have changed on disk. Many editors do not tell."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from nncheck.source.cache import Cache
from nncheck.source.store import Sources


class Disk:
    def __init__(self) -> None:
        self._stamps: dict[Path, object] = {}

    def touched(self, paths: Iterable[Path]) -> list[Path]:
        """Those that are new to it, or may have changed since it was last asked about them."""
        stamps = {path: _stamp(path) for path in paths}
        found = [path for path, stamp in stamps.items() if self._stamps.get(path) != stamp]
        self._stamps = stamps
        return found

    def changed(self, sources: Sources, unsaved: Collection[Path]) -> list[Path]:
        """The paths at which there is no longer what `sources` has seen."""
        seen, now = sources.seen(), Sources(Cache(None))
        touched = self.touched(path for path in seen if path not in unsaved)
        return [path for path in touched if now.state(path) != seen[path]]


def _stamp(path: Path) -> object:
    try:
        status = os.stat(path)  # noqa: PTH116 - quicker, and there are thousands
    except (OSError, ValueError):
        return ()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
