"""Storing a state dict as a NumPy `.npz` archive: one array a key, and no pickled code."""

import os
import shutil
import zipfile
import zlib
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO, TypeAlias

import numpy as np

from nnref._creation import tensor
from nnref._tensor import Tensor, require_tensor

File: TypeAlias = str | os.PathLike[str] | BinaryIO


def save(obj: Mapping[str, object], f: File) -> None:
    """Write a mapping from names to tensors. If that fails, a file at that path is left whole."""
    if not isinstance(obj, Mapping):
        raise TypeError(f"save takes a state dict, not {type(obj).__name__}: pass its state_dict()")
    if not isinstance(f, str | os.PathLike) or (Path(f).exists() and not Path(f).is_file()):
        _write(obj, f)  # a stream or a device, which cannot be swapped for a new file
        return
    path = Path(f).resolve()
    draft = path.parent.resolve(strict=True) / f".{path.name}.{os.getpid()}.tmp"
    try:
        draft.touch()
        if path.exists():
            shutil.copymode(path, draft)
        _write(obj, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _write(obj: Mapping[str, object], f: File) -> None:
    # `np.savez` would take the keys "file" and "allow_pickle" for its own parameters.
    with zipfile.ZipFile(f, "w") as archive:
        for key, value in obj.items():
            if not isinstance(key, str):
                raise TypeError(f"the keys of a state dict are strings, not {key!r}")
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, require_tensor(repr(key), value)._data)


def load(f: File) -> OrderedDict[str, Tensor]:
    """Read what `save` or `np.savez` wrote."""
    state: OrderedDict[str, Tensor] = OrderedDict()
    try:
        with zipfile.ZipFile(f) as archive:
            for name in archive.namelist():
                with archive.open(name) as member:
                    state[name.removesuffix(".npy")] = tensor(np.lib.format.read_array(member))
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise ValueError(
            f"{f} is not an .npz archive of numeric arrays ({error}). For a torch checkpoint, "
            "load it with torch and write its tensors with numpy.savez"
        ) from error
    return state
