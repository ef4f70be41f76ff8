"""Memory formats: the orders in which the dimensions of a tensor can lie in memory."""

import enum

import numpy as np

from nnref._dtypes import Array
from nnref._shapes import Shape


class memory_format(enum.Enum):
    contiguous_format = enum.auto()
    channels_last = enum.auto()
    channels_last_3d = enum.auto()
    preserve_format = enum.auto()

    def __repr__(self) -> str:
        return f"nnref.{self.name}"

    __str__ = __repr__


contiguous_format = memory_format.contiguous_format
channels_last = memory_format.channels_last
channels_last_3d = memory_format.channels_last_3d
preserve_format = memory_format.preserve_format

_DIMENSIONS = {channels_last: 4, channels_last_3d: 5}


def order(wanted: memory_format, ndim: int) -> Shape | None:
    """The dimensions from the outermost in memory to the innermost. None keeps them as they are."""
    if not isinstance(wanted, memory_format):
        raise TypeError(f"memory_format must be one such as nnref.channels_last, not {wanted!r}")
    if wanted not in _DIMENSIONS:
        return None if wanted is preserve_format else tuple(range(ndim))
    if ndim != _DIMENSIONS[wanted]:
        raise RuntimeError(f"{wanted} is for {_DIMENSIONS[wanted]} dimensions, not {ndim}")
    return (0, *range(2, ndim), 1)


def has(array: Array, wanted: memory_format) -> bool:
    """Whether `array` lies in this format without gaps."""
    if _DIMENSIONS.get(wanted, array.ndim) != array.ndim:
        return False
    return array.transpose(order(wanted, array.ndim) or range(array.ndim)).flags.c_contiguous


def nearest(array: Array) -> memory_format:
    """The format that `to` takes an array to be in: row-major, unless it is channels-last."""
    found = (last for last in _DIMENSIONS if has(array, last) and not array.flags.c_contiguous)
    return next(found, contiguous_format)


def arranged(array: Array, dims: Shape) -> Array:
    """`array` with its dimensions in this order in memory. It is copied only if they are not."""
    return np.asarray(array.transpose(dims), order="C").transpose(np.argsort(dims))
