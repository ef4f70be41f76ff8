"""Sums and extremes over dimensions."""

import math
from collections.abc import Callable
from typing import overload

import numpy as np

from nnref import _dtypes, _shapes
from nnref import _operands as operands
from nnref._dtypes import Array, DType
from nnref._shapes import Ints, Shape
from nnref._signatures import Selection
from nnref._tensor import Tensor, wrap
from nnref.autograd import table


def sum(
    input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    if dtype is None:
        dtype = input.dtype if _dtypes.is_differentiable(input.dtype) else _dtypes.int64
    return table.Sum(_shapes.axes(dim, input.ndim), keepdim)(input.to(dtype))


def mean(
    input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    source = operands.inexact("mean", input if dtype is None else input.to(dtype))
    dims = _shapes.axes(dim, source.ndim)
    return table.Sum(dims, keepdim, math.prod([source._data.shape[axis] for axis in dims]))(source)


def sum_to_size(input: Tensor, *size: Ints) -> Tensor:
    """Undo broadcasting, by summing what it repeated."""
    shape = _shapes.unpack(size)
    if shape == input._data.shape:
        return input
    _shapes.expanded(shape, input.shape)
    padded = (1,) * (input.ndim - len(shape)) + shape
    return input.sum([dim for dim, size in enumerate(padded) if size == 1]).reshape(shape)


def amax(input: Tensor, dim: Ints | None = None, keepdim: bool = False) -> Tensor:
    return _extreme(np.maximum, input, dim, keepdim)


def amin(input: Tensor, dim: Ints | None = None, keepdim: bool = False) -> Tensor:
    return _extreme(np.minimum, input, dim, keepdim)


def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return _position(np.argmax, input, dim, keepdim)


def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return _position(np.argmin, input, dim, keepdim)


@overload
def max(input: Tensor, dim: Tensor | None = None, /) -> Tensor: ...
@overload
def max(input: Tensor, dim: int, keepdim: bool = False) -> Selection[Tensor]: ...
def max(
    input: Tensor, dim: Tensor | int | None = None, keepdim: bool = False
) -> Tensor | Selection[Tensor]:
    """The largest element: of all, along a dimension, or of each pair with a second tensor."""
    if isinstance(dim, Tensor):
        return input.maximum(dim)
    return _overall(np.maximum, input) if dim is None else _select(np.argmax, input, dim, keepdim)


@overload
def min(input: Tensor, dim: Tensor | None = None, /) -> Tensor: ...
@overload
def min(input: Tensor, dim: int, keepdim: bool = False) -> Selection[Tensor]: ...
def min(
    input: Tensor, dim: Tensor | int | None = None, keepdim: bool = False
) -> Tensor | Selection[Tensor]:
    """Like `max`."""
    if isinstance(dim, Tensor):
        return input.minimum(dim)
    return _overall(np.minimum, input) if dim is None else _select(np.argmin, input, dim, keepdim)


def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Selection[Tensor]:
    """The `k` largest or smallest along `dim`. They always come sorted, with NaN as the largest."""
    axis, values = input._axis(dim), np.atleast_1d(input._data)
    if input.dtype.kind in "bc" or not 0 <= _shapes.integer("k", k) <= values.shape[axis]:
        raise RuntimeError(f"dimension {dim} of {input._summary()} has no top {k}")
    if largest:  # sorted from the back, so that the first of equals still comes first
        from_back = np.argsort(np.flip(values, axis), axis, "stable")
        order = values.shape[axis] - 1 - np.flip(from_back, axis)
    else:
        order = np.argsort(values, axis, "stable")
    places = order.take(range(k), axis)
    indices = wrap(places if input.ndim else np.zeros((), np.int64))
    return Selection(input.gather(dim, indices), indices)


def all(input: Tensor, dim: Ints | None = None, keepdim: bool = False) -> Tensor:
    return _truth(np.logical_and, input, dim, keepdim)


def any(input: Tensor, dim: Ints | None = None, keepdim: bool = False) -> Tensor:
    return _truth(np.logical_or, input, dim, keepdim)


def _truth(join: np.ufunc, x: Tensor, dim: Ints | None, keepdim: bool) -> Tensor:
    dims = _shapes.axes(dim, x.ndim, empty_is_all=False)
    result = wrap(join.reduce(x._data.astype(bool), dims, keepdims=keepdim)).contiguous()
    return result.to(x.dtype) if x.dtype == _dtypes.uint8 else result


def _extreme(choose: np.ufunc, x: Tensor, dim: Ints | None, keepdim: bool) -> Tensor:
    dims = _shapes.axes(dim, x.ndim)
    if dim is not None:
        _check_choice(x, dims)
    result = table.Extreme(choose, dims)(x)
    return result if keepdim else result.reshape(_shapes.without(x.shape, dims))


def _overall(choose: np.ufunc, x: Tensor) -> Tensor:
    return table.Extreme(choose, tuple(range(x.ndim)), nans_tie=True)(x).reshape(())


def _check_choice(x: Tensor, dims: Shape) -> None:
    if _shapes.count(x.shape, dims) == 0:
        raise IndexError(f"shape {list(x.shape)} has no elements to choose from")


def _position(find: Callable[..., Array], x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    axis = None if dim is None else x._axis(dim)
    _check_choice(x, _shapes.axes(axis, x.ndim))
    return wrap(find(_dtypes.ordered(x._data), axis if x.ndim else None, keepdims=keepdim))


def _select(find: Callable[..., Array], x: Tensor, dim: int, keepdim: bool) -> Selection[Tensor]:
    """The first extreme along `dim`, which alone gets the derivative."""
    indices = _position(find, x, dim, keepdim=True)
    values = x.gather(dim, indices)
    if keepdim:
        return Selection(values, indices)
    return Selection(values.squeeze(dim), indices.squeeze(dim))
