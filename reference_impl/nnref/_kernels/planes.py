"""Whole planes: reducing them, and reading and writing them by flat indices that lie inside."""

import functools
import math
from collections.abc import Iterator

import numpy as np

from nnref import _dtypes
from nnref._dtypes import Array
from nnref._kernels import halves
from nnref._kernels.blocks import BLOCK_BYTES, Blocks, is_channels_last
from nnref._shapes import Shape

# Past this length a product with ones is clearly less accurate than a pairwise sum.
_LONGEST_PRODUCT = 2**14
# With this many indices a plane, a call for each plane costs less than joining the planes.
_FEWEST_ALONE = 4000


def total(x: Array, dims: Shape) -> Array:
    """The sum over `dims`, which are kept."""
    wide, rank = _dtypes.accumulator(x.dtype), len(dims)
    are_last = x.size and dims and dims[0] == x.ndim - rank
    is_in_rows = are_last and (x.flags.c_contiguous or is_channels_last(x, rank))
    if not (is_in_rows and x.dtype.kind == "f"):
        return np.asarray(x.sum(dims, wide, keepdims=True))
    size = math.prod(x.shape[-rank:])
    if x.dtype == wide and x.flags.c_contiguous:
        return _sums(x.reshape(-1, size)).reshape(x.shape[:-rank] + (1,) * rank)
    blocks = Blocks(x, rank, size * wide.itemsize)
    result = blocks.allocate((1,) * rank, wide)
    for block, out in blocks.of(x, result):
        rows = halves.widened(block).reshape(-1, size, blocks.inner).swapaxes(1, 2)
        out[...] = _sums(rows if blocks.inner > 1 else rows[:, 0]).reshape(out.shape)
    return result


def _sums(rows: Array) -> Array:
    """Along the last dimension, by BLAS. A long row is added up in pieces."""
    length = rows.shape[-1]
    if length <= _LONGEST_PRODUCT:
        return np.asarray(rows @ np.ones(length, rows.dtype))
    pieces = 4 * length // _LONGEST_PRODUCT
    end = length - length % pieces
    stacked = rows[..., :end].reshape(*rows.shape[:-1], pieces, -1)
    stacked = stacked.transpose(-2, *range(rows.ndim - 1), -1)  # a matrix for each piece
    exact = _sums(stacked).sum(0, np.float64) + rows[..., end:].sum(-1)
    return np.asarray(exact, rows.dtype)


def gather(x: Array, indices: Array, rank: int) -> Array:
    blocks = _blocks(x, indices, x.shape[-rank:], x.itemsize)
    result = blocks.allocate(indices.shape[-rank:], x.dtype)
    for block, places, out in _joined(blocks, x, indices, result, math.prod(x.shape[-rank:])):
        block.take(places, out=out, mode="wrap")  # which is faster than checking
    return result


def scatter(x: Array, indices: Array, plane: Shape, *, add: bool) -> Array:
    """Put `x` into planes of zeros. Elements with one index are added, or else the last wins."""
    blocks = _blocks(indices, indices, plane, x.itemsize)
    result = blocks.allocate(plane, x.dtype)
    for block, places, out in _joined(blocks, x, indices, result, math.prod(plane)):
        out.view(np.uint8).fill(0)  # now, so that the block is in the cache for the writes
        if not add:
            out[places] = block
        elif x.dtype == np.float16 and 4 * block.size > out.size:  # adding halves is slow
            np.add.at(sums := np.zeros(out.size, np.float32), places, halves.widened(block))
            halves.restore(sums, out)
        else:
            np.add.at(out, places, block)
    return result


def _blocks(like: Array, indices: Array, plane: Shape, itemsize: int) -> Blocks:
    count = math.prod(indices.shape[-len(plane) :])
    work = math.prod(plane) * itemsize + count * (itemsize + 3 * indices.itemsize)
    return Blocks(like, len(plane), max(work, BLOCK_BYTES) if count >= _FEWEST_ALONE else work)


def _joined(
    blocks: Blocks, x: Array, indices: Array, result: Array, size: int
) -> Iterator[tuple[Array, Array, Array]]:
    """Flat blocks, as NumPy's fast paths need. Indices then count from the start of the block."""
    offsets = room = None
    for block, places, out in blocks.of(x, indices, result):
        count, flat = places[0].size // blocks.inner, places.ravel()
        if blocks.outer * blocks.inner > 1:
            if offsets is None or room is None:
                make = _kept_offsets if 8 * flat.size <= BLOCK_BYTES else _offsets
                offsets = make(blocks.outer, count, blocks.inner, size)
                room = np.empty_like(offsets)
            if blocks.inner > 1:
                flat = np.multiply(flat, blocks.inner, out=room[: flat.size])
            flat = np.add(flat, offsets[: flat.size], out=room[: flat.size])
        yield block.ravel(), flat, out.ravel()


def _offsets(outer: int, count: int, inner: int, size: int) -> Array:
    firsts = np.arange(outer)[:, None, None] * (size * inner) + np.arange(inner)
    return firsts.repeat(count, 1).ravel()


# For one block, making these takes as long as the scatter.
_kept_offsets = functools.lru_cache(8)(_offsets)
