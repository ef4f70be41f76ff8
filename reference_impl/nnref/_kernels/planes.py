"""Reading and writing planes by flat index. Every index must lie in its plane."""

import math

import numpy as np

from nnref._dtypes import Array
from nnref._shapes import Shape

_BLOCK_ELEMENTS = 50_000


def gather(x: Array, indices: Array, rank: int) -> Array:
    return np.take_along_axis(_rows(x, rank), _rows(indices, rank), 1).reshape(indices.shape)


def scatter(x: Array, indices: Array, plane: Shape, *, add: bool) -> Array:
    """Put `x` into planes of zeros. Elements with one index are added, or else the last wins."""
    rank, size = len(plane), math.prod(plane)
    result = np.zeros(x.shape[:-rank] + plane, x.dtype)
    values, places, rows = _rows(x, rank), _rows(indices, rank), _rows(result, rank)
    step = max(1, _BLOCK_ELEMENTS // max(1, values.shape[1]))
    offsets = np.arange(min(step, len(rows)))[:, None] * size
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        # NumPy's fast path takes one-dimensional arguments only.
        flat = (places[block] + offsets[: len(rows) - start]).ravel()
        if add:
            np.add.at(rows[block].ravel(), flat, values[block].ravel())
        else:
            rows[block].ravel()[flat] = values[block].ravel()
    return result


def _rows(x: Array, rank: int) -> Array:
    return x.reshape(math.prod(x.shape[:-rank]), math.prod(x.shape[-rank:]))
