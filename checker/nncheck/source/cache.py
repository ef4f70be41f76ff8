"""The cache folder: entries that are data only, checked when read, and replaced at one stroke."""

import hashlib
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_WITHOUT_EFFECT = {"__pycache__", "mypy", "runtime"}


@cache
def _program_stamp() -> bytes:
    """Changes with nncheck's own code and tables, so that no entry outlives them."""
    digest = hashlib.sha256(sys.version.encode())
    for folder, inner, names in os.walk(Path(__file__).parents[1]):
        inner[:] = sorted(set(inner) - _WITHOUT_EFFECT)
        for name in sorted(name for name in names if name.endswith((".py", ".json"))):
            digest.update(Path(folder, name).read_bytes())
    return digest.digest()


@dataclass(frozen=True, slots=True)
class Cache:
    """An entry has a `name`, and holds for one `version` of what it was computed from.

    Without a folder, or with one that cannot be written, nothing is kept.
    """

    folder: Path | None
    is_read_only: bool = False

    @property
    def is_written(self) -> bool:
        return self.folder is not None and not self.is_read_only

    def read(self, name: str, version: str) -> bytes | None:
        if self.folder is None:
            return None
        try:
            stored = (self.folder / _file_name(name)).read_bytes()
        except OSError:
            return None
        seal, data = stored[:32], stored[32:]
        return data if seal == _seal(name, version, data) else None

    def write(self, name: str, version: str, data: bytes) -> None:
        if self.folder is None or self.is_read_only:
            return
        with suppress(OSError):
            self.folder.mkdir(exist_ok=True)
            with suppress(FileExistsError), (self.folder / ".gitignore").open("x") as ignore:
                ignore.write("*\n")
            draft = self.folder / f"draft-{os.urandom(16).hex()}"
            try:
                draft.write_bytes(_seal(name, version, data) + data)
                draft.replace(self.folder / _file_name(name))
            finally:
                draft.unlink(missing_ok=True)


def _file_name(name: str) -> str:
    return hashlib.sha256(ascii(name).encode()).hexdigest()[:32]


def _seal(name: str, version: str, data: bytes) -> bytes:
    return hashlib.sha256(_program_stamp() + ascii((name, version)).encode() + data).digest()
