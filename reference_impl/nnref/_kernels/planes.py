"""Whole planes: reducing them, and reading and writing them by flat indices that lie inside."""

import math

import numpy as np

from nnref import _dtypes
from nnref._dtypes import Array
from nnref._shapes import Shape

_BLOCK_ELEMENTS = 50_000
# Past this length NumPy's pairwise sum is clearly more accurate than a product with ones.
_LONGEST_PRODUCT = 2**14


def total(x: Array, dims: Shape) -> Array:
    """The sum over `dims`, which are kept."""
    wide, rank = _dtypes.accumulator(x.dtype), len(dims)
    if x.dtype.kind == "f" and x.flags.c_contiguous and dims and dims[0] == x.ndim - rank:
        rows = _rows(x, rank)
        if rows.shape[1] <= _LONGEST_PRODUCT:
            sums: Array = rows @ np.ones(rows.shape[1], wide)
            return sums.reshape(x.shape[:-rank] + (1,) * rank)
    return np.asarray(x.sum(dims, wide, keepdims=True))


def maximum(x: Array, rank: int) -> tuple[Array, Array]:
    """The largest element of each plane, and its flat index."""
    rows, shape = _rows(x, rank), x.shape[:-rank] + (1,) * rank
    indices = rows.argmax(1)
    values = rows[np.arange(len(rows)), indices]
    spoiled = np.isnan(values)  # NumPy finds the first NaN, and the last must win
    indices[spoiled] = rows.shape[1] - 1 - rows[spoiled, ::-1].argmax(1)
    return values.reshape(shape), indices.reshape(shape)


def gather(x: Array, indices: Array, rank: int) -> Array:
    return np.take_along_axis(_rows(x, rank), _rows(indices, rank), 1).reshape(indices.shape)


def scatter(x: Array, indices: Array, plane: Shape, *, add: bool) -> Array:
    """Put `x` into planes of zeros. Elements with one index are added, or else the last wins."""
    rank, size = len(plane), math.prod(plane)
    result = np.empty(x.shape[:-rank] + plane, x.dtype)
    values, places, rows = _rows(x, rank), _rows(indices, rank), _rows(result, rank)
    step = max(1, _BLOCK_ELEMENTS // max(1, values.shape[1]))
    offsets = np.arange(min(step, len(rows)))[:, None] * size
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        rows[block] = 0  # now, so that the block is in the cache for the writes
        # NumPy's fast path takes one-dimensional arguments only.
        flat = (places[block] + offsets[: len(rows) - start]).ravel()
        if add:
            np.add.at(rows[block].ravel(), flat, values[block].ravel())
        else:
            rows[block].ravel()[flat] = values[block].ravel()
    return result


def _rows(x: Array, rank: int) -> Array:
    return x.reshape(math.prod(x.shape[:-rank]), math.prod(x.shape[-rank:]))
