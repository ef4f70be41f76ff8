"""Max pooling. Among equal numbers the first wins; among NaNs the last."""

import functools
import math
from collections.abc import Sequence
from typing import Literal, TypeAlias, overload

import numpy as np

from nnref import _dtypes
from nnref._dtypes import Array
from nnref._kernels import pooling
from nnref._kernels.boxes import Axes
from nnref._shapes import Ints
from nnref._tensor import Tensor, require_tensor, wrap
from nnref.autograd import table, views
from nnref.autograd.rules import is_recorded
from nnref.nn.functional import _arguments

Pair: TypeAlias = tuple[Tensor, Tensor]


def pool_maxima(
    input: Tensor, axes: Axes, return_indices: bool, starts: Sequence[Array] = ()
) -> Tensor | Pair:
    """The core of plain, adaptive and fractional max pooling. Only the last has `starts`."""
    has_empty_window = any(axis.shortest == 0 for axis in axes)
    if return_indices and has_empty_window:
        raise RuntimeError(
            f"a window lies wholly in the padding of {input._summary()}, so its maximum has no "
            "index: lower the padding or the dilation"
        )
    needs_indices = return_indices or _is_differentiated(input)
    if starts:
        values, indices = pooling.fractional_maximum(
            input._data, axes, starts, with_indices=needs_indices
        )
    elif needs_indices:
        values, indices = pooling.maximum_with_indices(input._data, axes)
    else:
        values = pooling.maximum(input._data, axes)
    if needs_indices:
        winners = wrap(indices)
        distinct = not starts and all(axis.are_apart for axis in axes)
        output = table.Gather(len(axes), distinct).attach(values, input, winners)
        if return_indices:
            return output, winners
    else:
        output = wrap(values)
    if not has_empty_window:
        return output
    empty = functools.reduce(np.logical_or.outer, [axis.sizes == 0 for axis in axes])
    lowest = -math.inf if input.is_floating_point() else np.iinfo(input.dtype).min
    return output.where(wrap(~empty), lowest)


def _is_differentiated(input: Tensor) -> bool:
    return is_recorded([input]) or views.tangent(input) is not None


def _max_pool(
    rank: int,
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
    return_indices: bool,
) -> Tensor | Pair:
    require_tensor("input", input)
    window = _arguments.Window.read(rank, kernel_size, stride, padding, dilation, ceil_mode)
    _arguments.check_shape(input, rank)
    axes = window.over(input)
    floats_only = rank == 1 and not return_indices
    _arguments.check_dtype(input, _dtypes.FLOATS + (() if floats_only else _dtypes.INTEGERS))
    return pool_maxima(input, axes, return_indices)


# fmt: off
@overload
def max_pool1d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0,
               dilation: Ints = 1, ceil_mode: bool = False,
               return_indices: Literal[False] = False) -> Tensor: ...
@overload
def max_pool1d(input: Tensor, kernel_size: Ints, stride: Ints | None, padding: Ints, dilation: Ints,
               ceil_mode: bool, return_indices: Literal[True]) -> Pair: ...
@overload
def max_pool1d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0,
               dilation: Ints = 1, ceil_mode: bool = False, *,
               return_indices: Literal[True]) -> Pair: ...
@overload
def max_pool1d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0,
               dilation: Ints = 1, ceil_mode: bool = False,
               return_indices: bool = False) -> Tensor | Pair: ...
def max_pool1d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0,
               dilation: Ints = 1, ceil_mode: bool = False,
               return_indices: bool = False) -> Tensor | Pair:
    """The maximum of each window over length, and on request its flat index."""
    return _max_pool(1, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def max_pool1d_with_indices(input: Tensor, kernel_size: Ints, stride: Ints | None = None,
                            padding: Ints = 0, dilation: Ints = 1, ceil_mode: bool = False,
                            return_indices: bool = False) -> Pair:
    return max_pool1d(input, kernel_size, stride, padding, dilation, ceil_mode, True)


@overload
def max_pool2d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0,
               dilation: Ints = 1, ceil_mode: bool = False,
               return_indices: Literal[False] = False) -> Tensor: ...
@overload
def max_pool2d(input: Tensor, kernel_size: Ints, stride: Ints | None, padding: Ints, dilation: Ints,
               ceil_mode: bool, return_indices: Literal[True]) -> Pair: ...
@overload
def max_pool2d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0,
               dilation: Ints = 1, ceil_mode: bool = False, *,
               return_indices: Literal[True]) -> Pair: ...
@overload
def max_pool2d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0,
               dilation: Ints = 1, ceil_mode: bool = False,
               return_indices: bool = False) -> Tensor | Pair: ...
def max_pool2d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0,
               dilation: Ints = 1, ceil_mode: bool = False,
               return_indices: bool = False) -> Tensor | Pair:
    """The maximum of each window over height and width, and on request its flat index."""
    return _max_pool(2, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def max_pool2d_with_indices(input: Tensor, kernel_size: Ints, stride: Ints | None = None,
                            padding: Ints = 0, dilation: Ints = 1, ceil_mode: bool = False,
                            return_indices: bool = False) -> Pair:
    return max_pool2d(input, kernel_size, stride, padding, dilation, ceil_mode, True)


@overload
def max_pool3d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0,
               dilation: Ints = 1, ceil_mode: bool = False,
               return_indices: Literal[False] = False) -> Tensor: ...
@overload
def max_pool3d(input: Tensor, kernel_size: Ints, stride: Ints | None, padding: Ints, dilation: Ints,
               ceil_mode: bool, return_indices: Literal[True]) -> Pair: ...
@overload
def max_pool3d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0,
               dilation: Ints = 1, ceil_mode: bool = False, *,
               return_indices: Literal[True]) -> Pair: ...
@overload
def max_pool3d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0,
               dilation: Ints = 1, ceil_mode: bool = False,
               return_indices: bool = False) -> Tensor | Pair: ...
def max_pool3d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0,
               dilation: Ints = 1, ceil_mode: bool = False,
               return_indices: bool = False) -> Tensor | Pair:
    """The maximum of each window over depth, height and width, and on request its flat index."""
    return _max_pool(3, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def max_pool3d_with_indices(input: Tensor, kernel_size: Ints, stride: Ints | None = None,
                            padding: Ints = 0, dilation: Ints = 1, ceil_mode: bool = False,
                            return_indices: bool = False) -> Pair:
    return max_pool3d(input, kernel_size, stride, padding, dilation, ceil_mode, True)
# fmt: on
