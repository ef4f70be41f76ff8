"""Change what a file holds, and nothing else about it, so that no failure loses its contents."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import BinaryIO

from nncheck.findings import shown_path


def replace_file(path: Path, data: bytes, old: bytes | None) -> None:
    """Change a file that still holds `old`, or with None create one. Raises OSError.

    Only its contents change: it keeps its links, owner, permissions and extended attributes.
    """
    target = path.resolve()
    # The superuser may write to any file, but its mode still says what its owner wants.
    if old is not None and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        raise OSError("it is read-only")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".nncheck-") as folder:
        draft = Path(folder, "draft")
        with draft.open("wb", buffering=0) as stream:
            _rewrite(stream, data)
        held = target.read_bytes() if target.exists() else None
        if held == data:
            return  # it was written under another of its names
        if held != old:
            raise OSError("it has changed since it was read")
        if old is None or _can_stand_in(draft, target):
            draft.replace(target)
            return
    _overwrite(target, data, old)


def _can_stand_in(draft: Path, target: Path) -> bool:
    """Give a draft the attributes of a file, and say whether nothing then tells them apart."""
    if sys.platform != "linux":  # elsewhere Python cannot read all that a file carries
        return False
    try:
        os.chown(draft, target.stat().st_uid, target.stat().st_gid)
        shutil.copystat(target, draft)
        draft.touch()
        return _attributes(draft) == _attributes(target)
    except OSError:
        return False


def _attributes(path: Path) -> object:
    status = path.stat()
    extended = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_dev, status.st_nlink, status.st_uid, status.st_gid, status.st_mode, extended


def _overwrite(target: Path, data: bytes, old: bytes) -> None:
    """Write into the file itself. A copy lies beside it for as long as it may be incomplete."""
    descriptor, name = tempfile.mkstemp(".orig", f"{target.name}.", target.parent)
    is_whole = True
    try:
        with os.fdopen(descriptor, "wb", buffering=0) as copy:
            _rewrite(copy, old)
        with target.open("r+b", buffering=0) as stream:
            is_whole = False
            try:
                _rewrite(stream, data)
            except BaseException:  # a full disk, or Ctrl-C
                _rewrite(stream, old)
                is_whole = True
                raise
            is_whole = True
    except OSError as error:
        if is_whole:
            raise
        raise OSError(f"{error.strerror}; its old contents are in {shown_path(name)}") from error
    finally:
        if is_whole:
            Path(name).unlink()


def _rewrite(stream: BinaryIO, data: bytes) -> None:
    """The file is cut only at the end, so the old contents always fit in the space that it has."""
    padded = data.ljust(stream.seek(0, os.SEEK_END), b"\n")  # so that no old tail ever follows it
    stream.seek(0)
    while stream.tell() < len(padded):
        stream.write(padded[stream.tell() :])
    stream.truncate(len(data))
    os.fsync(stream.fileno())  # or a power cut could leave an empty file under the name
