"""Storing a state dict as a NumPy `.npz` archive: one array a key, and no pickled code."""

import base64
import io
import json
import os
import shutil
import uuid
import zipfile
import zlib
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

import numpy as np

from nnref import _dtypes
from nnref._creation import tensor
from nnref._dtypes import Device
from nnref._tensor import Tensor, require_tensor

File: TypeAlias = str | os.PathLike[str] | BinaryIO

# What zipfile and NumPy raise for bytes that they cannot read.
_UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)
_DIRECTORY_ENTRY = b"PK\x01\x02"
_METADATA_MARK = b"nnref-metadata:"
_LONGEST_COMMENT = 65_535


def save(obj: Mapping[str, object], f: File) -> None:
    """Write a mapping from names to tensors. If that fails, a file at that path is left whole."""
    if not isinstance(obj, Mapping):
        raise TypeError(f"save takes a state dict, not {type(obj).__name__}: pass its state_dict()")
    if not isinstance(f, str | os.PathLike):
        _send(obj, f)
    elif Path(f).exists() and not Path(f).is_file():  # a pipe or a device
        with Path(f).open("wb") as stream:
            _send(obj, stream)
    else:
        _replace(obj, Path(f).resolve())


def _send(obj: Mapping[str, object], stream: BinaryIO) -> None:
    """zipfile completes an archive after an error too, and that must not pass for the state."""
    draft = io.BytesIO()
    _write(obj, draft)
    draft.seek(0)
    shutil.copyfileobj(draft, stream)


def _replace(obj: Mapping[str, object], path: Path) -> None:
    draft = path.parent.resolve(strict=True) / f".{uuid.uuid4().hex}.tmp"
    try:
        draft.touch()
        if path.exists():
            with suppress(PermissionError, AttributeError):  # Windows has no `chown`
                os.chown(draft, -1, path.stat().st_gid)
                os.chown(draft, path.stat().st_uid, -1)
            shutil.copymode(path, draft)
        with draft.open("wb") as stream:
            _write(obj, stream)
            stream.flush()
            os.fsync(stream)  # a full disk may show only now
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _write(obj: Mapping[str, object], stream: BinaryIO) -> None:
    comment = _comment(getattr(obj, "_metadata", None))
    # `np.savez` would take the keys "file" and "allow_pickle" for its own parameters.
    try:
        with zipfile.ZipFile(stream, "w") as archive:
            archive.comment = comment
            for key, value in obj.items():
                if not isinstance(key, str) or "\0" in key:  # a name in a zip ends at a NUL
                    raise TypeError(f"a state dict's keys are strings with no NUL, not {key!r}")
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, require_tensor(repr(key), value)._data)
    except ValueError as error:
        # Ctrl-C may leave a member half open, and zipfile's complaint about that would hide it.
        if isinstance(error.__context__, KeyboardInterrupt):
            raise error.__context__ from None
        raise


def _comment(metadata: object) -> bytes:
    """Each module's version, by which it tells an old state. NumPy passes over a zip's comment."""
    if not metadata:
        return b""
    text = json.dumps(metadata)
    if json.loads(text) != metadata:
        raise TypeError("a state dict's `_metadata` holds only what JSON keeps, such as lists")
    comment = _METADATA_MARK + base64.b64encode(zlib.compress(text.encode()))
    if len(comment) > _LONGEST_COMMENT:
        raise ValueError("the state dict's `_metadata` is too large to store")
    return comment


def load(
    f: File, map_location: Device | None = None, *, weights_only: bool = True
) -> OrderedDict[str, Tensor]:
    """Read what `save` or `np.savez` wrote. No code is run, whatever `weights_only` says."""
    _dtypes.require_cpu(map_location)
    if isinstance(f, str | os.PathLike):
        with Path(f).open("rb") as stream:
            return load(stream)
    try:
        return _read(f)
    except _UNREADABLE as error:
        raise ValueError(
            f"{getattr(f, 'name', 'the stream')} is not an .npz archive of numeric arrays, or is "
            f"damaged ({error}). For a torch checkpoint, load it with torch and write its tensors "
            "with numpy.savez"
        ) from error


def _read(stream: BinaryIO) -> OrderedDict[str, Tensor]:
    state: OrderedDict[str, Tensor] = OrderedDict()
    with zipfile.ZipFile(stream) as archive:
        # NumPy reads only as far as a header says, so it may never reach the checksum.
        if (damaged := archive.testzip()) is not None:
            raise ValueError(f"{damaged} fails its check")
        for entry in archive.infolist():
            # The directory has no checksum, and one wrong length makes an entry swallow the next.
            if _DIRECTORY_ENTRY in entry.comment:
                raise ValueError(f"the entries after {entry.filename} are lost")
            with archive.open(entry) as member:
                array = np.lib.format.read_array(member)
            state[entry.filename.removesuffix(".npy")] = tensor(array)
        if archive.comment.startswith(_METADATA_MARK):
            packed = base64.b64decode(archive.comment.removeprefix(_METADATA_MARK))
            vars(state)["_metadata"] = OrderedDict(json.loads(zlib.decompress(packed)))
    return state
