"""Tell whether a tensor has been written, with no operator that the program could see."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from nncheck.facts.runtime import TENSORS
from nncheck.runtime.fingerprint import is_one_of
from nncheck.runtime.frameworks import unnoticed

_MOST_TENSORS = 64
_BYTES_AT_EACH_END = 1 << 16

Mark: TypeAlias = tuple[int | None, bytes | None]
"""A tensor's version and some of its bytes, each where it can be had."""


def tensors_in(value: object, depth: int = 2) -> Iterator[object]:
    if depth and type(value) in (list, tuple, dict):
        assert isinstance(value, list | tuple | dict)
        for item in list(value.values() if isinstance(value, dict) else value)[:_MOST_TENSORS]:
            yield from tensors_in(item, depth - 1)
    elif is_one_of(type(value), TENSORS):
        yield value


def mark_of(tensor: object) -> Mark:
    """The bytes show what the version does not count: `.data`, `.numpy()` and inference mode."""
    version = sample = None
    with unnoticed():
        with suppress(RuntimeError):  # made in inference mode
            version = object.__getattribute__(tensor, "_version")
        with suppress(RuntimeError):  # it has no storage, as under `vmap`
            sample = _sample(tensor)
    return version, sample


def is_changed(before: Mark, after: Mark) -> bool:
    return any(None not in pair and pair[0] != pair[1] for pair in zip(before, after, strict=True))


def _sample(tensor: Any) -> bytes | None:  # Any: torch's or nnref's Tensor
    # A subclass may have a pointer that leads nowhere.
    plain = type(tensor).__module__ in ("torch", "torch.nn.parameter")
    if not (plain and tensor.is_cpu and not tensor.is_nested):
        return None
    storage, width = tensor.untyped_storage(), tensor.element_size()
    size = _span(tensor.shape, tensor.stride()) * width
    # A storage can be resized under its tensor.
    if (
        not (size and storage.data_ptr())
        or tensor.storage_offset() * width + size > storage.nbytes()
    ):
        return None
    start = tensor.data_ptr()
    if size <= 2 * _BYTES_AT_EACH_END:
        return ctypes.string_at(start, size)
    ends = (start, start + size - _BYTES_AT_EACH_END)
    return b"".join(ctypes.string_at(each, _BYTES_AT_EACH_END) for each in ends)


def _span(shape: Sequence[int], strides: Sequence[int]) -> int:
    """How many places in memory the elements fill. 0 if there are gaps, which others may write."""
    span = 1
    for stride, count in sorted(zip(strides, shape, strict=True)):
        if count == 0 or (count > 1 and stride > span):
            return 0
        span += (count - 1) * stride
    return span
