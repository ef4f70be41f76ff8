"""Questions about how arrays lie in memory."""

import copy

import numpy as np
from numpy.lib.array_utils import byte_bounds

from nnref._dtypes import Array, DType


def repeats_elements(array: Array) -> bool:
    """Whether several elements are one memory location, as after `expand`."""
    return array.size > 0 and 0 in _steps(array)


def same_layout(first: Array, second: Array) -> bool:
    if (first.shape, first.dtype) != (second.shape, second.dtype):
        return False
    return first.strides == second.strides or _steps(first) == _steps(second)


def overlap_partly(first: Array, second: Array) -> bool:
    """Whether two gapless arrays share memory other than element for element."""
    if not (np.may_share_memory(first, second) and _is_dense(first) and _is_dense(second)):
        return False
    return (byte_bounds(first), _steps(first)) != (byte_bounds(second), _steps(second))


def laid_over(array: Array, values: Array) -> Array:
    """Flat `values` in the shape of `array`, in the order in which its elements lie in memory."""
    order = np.argsort(np.negative(array.strides), kind="stable")
    return values.reshape([array.shape[axis] for axis in order]).transpose(np.argsort(order))


def blank_like(array: Array, dtype: DType) -> Array:
    """New memory in the layout of `array`, without its gaps and repeats."""
    return np.empty_like(array, dtype, "C" if repeats_elements(array) else "K")


def deep_copy(array: Array, memo: dict[int, object]) -> Array:
    """Copy `array`. Views of one buffer that are copied with one `memo` stay views of one."""
    owner = owner_of(array)
    if owner is None:
        return array.copy(order="K")
    return same_place(array, owner, copy.deepcopy(owner, memo).ravel(order="K"))


def owner_of(array: Array) -> Array | None:
    """The array without gaps whose memory holds the elements of `array`, if there is one."""
    owner = array.base if isinstance(array.base, np.ndarray) else array
    return owner if array.size and owner.flags.forc else None


def same_place(array: Array, owner: Array, buffer: Array) -> Array:
    """The view of `buffer`, a flat copy of `owner`, that `array` is of `owner`."""
    offset = array.ctypes.data - owner.ctypes.data
    return np.ndarray(array.shape, array.dtype, buffer, offset, array.strides)


def _steps(array: Array) -> list[int]:
    """The strides that matter: that of a dimension of length one is arbitrary."""
    return [stride for stride, size in zip(array.strides, array.shape, strict=True) if size > 1]


def _is_dense(array: Array) -> bool:
    low, high = byte_bounds(array)
    return high - low == array.nbytes
