"""The largest and smallest elements of a tensor, and where they are."""

from collections.abc import Callable

import numpy as np

from nnref import _shapes
from nnref._dtypes import Array
from nnref._shapes import Ints
from nnref._tensor import Selection, Tensor, wrap
from nnref.autograd import table


def extreme(choose: np.ufunc, x: Tensor, dim: Ints | None, keepdim: bool) -> Tensor:
    dims = _shapes.axes(dim, x.ndim)
    result = table.Extreme(choose, dims)(x)
    return result if keepdim else result.reshape(_shapes.without(x.shape, dims))


def below_maximum(x: Tensor, dim: int) -> Tensor:
    """`x` shifted so that its exponential cannot overflow, which a softmax does not notice."""
    return x - x.detach().amax(dim, keepdim=True) if x.numel() else x


def position(find: Callable[..., Array], x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    if x.is_complex():
        raise RuntimeError("complex numbers have no order")
    axis = None if dim is None or x.ndim == 0 else x._axis(dim)
    if (x.numel() if axis is None else x.shape[axis]) == 0:
        raise IndexError(f"shape {list(x.shape)} has no elements to choose from")
    return wrap(find(x._data, axis, keepdims=keepdim))


def select(find: Callable[..., Array], x: Tensor, dim: int, keepdim: bool) -> Selection:
    """The first extreme along `dim`, which alone gets the derivative."""
    indices = position(find, x, dim, keepdim=True)
    grid = np.indices(indices.shape, sparse=True)
    values = x[tuple(indices if axis == x._axis(dim) else grid[axis] for axis in range(x.ndim))]
    if keepdim:
        return Selection(values, indices)
    return Selection(values.squeeze(dim), indices.squeeze(dim))
