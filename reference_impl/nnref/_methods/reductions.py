"""Sums and extremes over dimensions."""

import math
from collections.abc import Callable
from typing import NamedTuple, overload

import numpy as np

from nnref import _dtypes, _shapes
from nnref._dtypes import Array
from nnref._shapes import Ints
from nnref._tensor import Tensor, wrap
from nnref.autograd import table


class Selection(NamedTuple):
    values: Tensor
    indices: Tensor


def sum(input: Tensor, dim: Ints | None = None, keepdim: bool = False) -> Tensor:
    source = input if _dtypes.is_differentiable(input.dtype) else input.long()
    return table.Sum(_shapes.axes(dim, input.ndim), keepdim)(source)


def mean(input: Tensor, dim: Ints | None = None, keepdim: bool = False) -> Tensor:
    if not _dtypes.is_differentiable(input.dtype):
        raise RuntimeError(f"mean takes a floating-point or complex tensor, not {input.dtype}")
    count = math.prod(input.shape[dim] for dim in _shapes.axes(dim, input.ndim))
    return (input.to(_dtypes.accumulator(input.dtype)).sum(dim, keepdim) / count).to(input.dtype)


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
def max(input: Tensor) -> Tensor: ...
@overload
def max(input: Tensor, dim: int, keepdim: bool = False) -> Selection: ...
def max(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor | Selection:
    return input.amax() if dim is None else _select(np.argmax, input, dim, keepdim)


@overload
def min(input: Tensor) -> Tensor: ...
@overload
def min(input: Tensor, dim: int, keepdim: bool = False) -> Selection: ...
def min(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor | Selection:
    return input.amin() if dim is None else _select(np.argmin, input, dim, keepdim)


def all(input: Tensor) -> Tensor:
    return wrap(input._data.all())


def any(input: Tensor) -> Tensor:
    return wrap(input._data.any())


def log_softmax(input: Tensor, dim: int) -> Tensor:
    shifted = _below_maximum(input, dim)
    return shifted - shifted.exp().sum(dim, keepdim=True).log()


def softmax(input: Tensor, dim: int) -> Tensor:
    powers = _below_maximum(input, dim).exp()
    return powers / powers.sum(dim, keepdim=True)


def _extreme(choose: np.ufunc, x: Tensor, dim: Ints | None, keepdim: bool) -> Tensor:
    dims = _shapes.axes(dim, x.ndim)
    result = table.Extreme(choose, dims)(x)
    return result if keepdim else result.reshape(_shapes.without(x.shape, dims))


def _below_maximum(x: Tensor, dim: int) -> Tensor:
    """`x` shifted so that its exponential cannot overflow, which a softmax does not notice."""
    return x - x.detach().amax(dim, keepdim=True) if x.numel() else x


def _position(find: Callable[..., Array], x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    if x.is_complex():
        raise RuntimeError("complex numbers have no order")
    axis = None if dim is None or x.ndim == 0 else x._axis(dim)
    if (x.numel() if axis is None else x.shape[axis]) == 0:
        raise IndexError(f"shape {list(x.shape)} has no elements to choose from")
    return wrap(find(x._data, axis, keepdims=keepdim))


def _select(find: Callable[..., Array], x: Tensor, dim: int, keepdim: bool) -> Selection:
    """The first extreme along `dim`, which alone gets the derivative."""
    indices = _position(find, x, dim, keepdim=True)
    grid = np.indices(indices.shape, sparse=True)
    values = x[tuple(indices if axis == x._axis(dim) else grid[axis] for axis in range(x.ndim))]
    if keepdim:
        return Selection(values, indices)
    return Selection(values.squeeze(dim), indices.squeeze(dim))
