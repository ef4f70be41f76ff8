"""Tell whether a tensor has been written, with no operator that the program could see."""

import ctypes
import zlib
from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum
from itertools import islice
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from nncheck.facts.runtime import TENSORS
from nncheck.runtime.fingerprint import is_one_of
from nncheck.runtime.torch_state import unnoticed

_MOST_TENSORS = 64
_BYTES_AT_EACH_END = 1 << 16
_tensor_classes: WeakKeyDictionary[type, bool] = WeakKeyDictionary()

Mark: TypeAlias = tuple[int | None, bytes | None, int | None]
"""A tensor's version, some of its bytes and a checksum of all, each where it was taken."""


class Depth(IntEnum):
    """How much of a tensor is read."""

    VERSION = 0
    ENDS = 1
    WHOLE = 2


def tensors_in(value: object, depth: int = 2) -> Sequence[object]:
    """Containers are read through their base class, so that no code of the user's runs."""
    cls = type(value)
    if not issubclass(cls, (list, tuple, dict)):
        return (value,) if _is_tensor(cls) else ()
    base = dict if issubclass(cls, dict) else list if issubclass(cls, list) else tuple
    items = getattr(base, "values" if base is dict else "__iter__")(value) if depth else ()
    return [each for item in islice(items, _MOST_TENSORS) for each in tensors_in(item, depth - 1)]


def _is_tensor(cls: type) -> bool:
    if (known := _tensor_classes.get(cls)) is None:
        known = _tensor_classes[cls] = is_one_of(cls, TENSORS)
    return known


def mark_of(tensor: object, depth: Depth) -> Mark:
    """The bytes show what the version does not count: `.data`, `.numpy()` and inference mode."""
    with unnoticed():
        try:
            version = object.__getattribute__(tensor, "_version")
        except RuntimeError:  # made in inference mode
            version = None
        if depth:
            with suppress(RuntimeError):  # it has no storage, as under `vmap`
                return version, *_contents(tensor, depth is Depth.WHOLE)
    return version, None, None


def is_changed(before: Mark, after: Mark) -> bool:
    return before != after and any(
        None not in pair and pair[0] != pair[1] for pair in zip(before, after, strict=True)
    )


def _contents(tensor: Any, whole: bool) -> tuple[bytes | None, int | None]:  # Any: a Tensor
    # A subclass may have a pointer that leads nowhere.
    plain = type(tensor).__module__ in ("torch", "torch.nn.parameter")
    if not (plain and tensor.is_cpu and not tensor.is_nested and tensor.numel()):
        return None, None
    storage, width = tensor.untyped_storage(), tensor.element_size()
    pairs = zip(tensor.stride(), tensor.shape, strict=True)
    axes = [(stride * width, count) for stride, count in pairs if stride and count > 1]
    size, has_gaps = _span(axes, width)
    # A storage can be resized under its tensor.
    if not storage.data_ptr() or tensor.storage_offset() * width + size > storage.nbytes():
        return None, None
    start, small = tensor.data_ptr(), size <= 2 * _BYTES_AT_EACH_END
    if small and not has_gaps:
        return ctypes.string_at(start, size), None
    memory = memoryview((ctypes.c_char * size).from_address(start))
    if has_gaps:  # which others may write
        return None, zlib.crc32(_gathered(memory, axes, width)) if small or whole else None
    ends = b"".join((memory[:_BYTES_AT_EACH_END], memory[-_BYTES_AT_EACH_END:]))
    return ends, zlib.crc32(memory) if whole else None


def _span(axes: Sequence[tuple[int, int]], width: int) -> tuple[int, bool]:
    """The bytes from the first element to the last, and whether any are not the tensor's."""
    span, has_gaps = width, False
    for stride, count in sorted(axes):
        has_gaps |= stride > span
        span += (count - 1) * stride
    return span, has_gaps


def _gathered(memory: memoryview, axes: Sequence[tuple[int, int]], width: int) -> bytes:
    import numpy  # torch has loaded it

    strides, shape = zip(*axes, (1, width), strict=True)
    return numpy.ndarray(shape, numpy.uint8, memory, strides=strides).tobytes()
