"""Pooling of whole batches, at any rank, in parts that stay in the cache."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nnref import _dtypes
from nnref._dtypes import Array, DType
from nnref._kernels import boxes, halves, winners
from nnref._kernels.blocks import Blocks
from nnref._kernels.boxes import Axes
from nnref._kernels.windows import Slab, slabs


class _Part(NamedTuple):
    """A block of planes, or a slab of one large plane, with its windows and its results."""

    x: Array
    axes: Axes
    outs: list[Array]
    slab: Slab


class _Job:
    """The results of one pooling, and the parts in which they are computed."""

    def __init__(self, x: Array, axes: Axes, *dtypes: DType) -> None:
        self._x, self._axes = x, axes
        self.blocks = Blocks(x, len(axes), _volume(axes) * _dtypes.accumulator(x.dtype).itemsize)
        counts = [windows.count for windows in axes]
        self.results = [self.blocks.allocate(counts, dtype) for dtype in dtypes]

    def __iter__(self) -> Iterator[_Part]:
        first, *rest = self._axes
        for block, *outs in self.blocks.of(self._x, *self.results):
            for slab in slabs(first, self.blocks.excess):
                parts = [out[:, slab.which] for out in outs]
                yield _Part(block[:, slab.elements], (slab.windows, *rest), parts, slab)

    def fold(self, combine: np.ufunc, values: Array, part: _Part, out: Array) -> Array:
        """Fold `values`, which stand for `part.x`: into `out`, if that has their type."""
        out = out if out.dtype == values.dtype else np.empty(out.shape, values.dtype)
        boxes.fold(combine, values, part.axes, self.blocks.outer, out)
        return out


def maximum(x: Array, axes: Axes) -> Array:
    """The largest element of each window, or NaN if it holds one."""
    if all(windows.is_whole for windows in axes) and winners.are_long(x, axes):
        return maximum_with_indices(x, axes)[0]  # NumPy finds the place faster than the value
    job = _Job(x, axes, x.dtype)
    for part in job:
        [out] = part.outs
        halves.restore(job.fold(np.maximum, halves.comparable(part.x), part, out), out)
    return job.results[0]


def maximum_with_indices(x: Array, axes: Axes) -> tuple[Array, Array]:
    """Also each winner's flat index in its plane."""
    find = winners.by_rows if winners.are_long(x, axes) else winners.by_priority
    job = _Job(x, axes, x.dtype, _dtypes.int64)
    for part in job:
        out, indices = part.outs
        halves.restore(find(halves.comparable(part.x), part.axes, indices), out)
        if skipped := part.slab.elements.start:
            indices += skipped * math.prod(windows.length for windows in axes[1:])
    return job.results[0], job.results[1]


def fractional_maximum(
    x: Array, axes: Axes, starts: Sequence[Array], *, with_indices: bool
) -> tuple[Array, Array]:
    """The same for windows that start elsewhere in each plane. Indices are found on request."""
    blocks = Blocks(x, len(axes), 2 * _volume(axes) * x.itemsize, row_major=True)
    counts = [windows.count for windows in axes]
    values, indices = blocks.allocate(counts, x.dtype), blocks.allocate(counts, _dtypes.int64)
    for block, *own, out, places in blocks.of(x, *starts, values, indices):
        wanted = places if with_indices else None
        halves.restore(winners.by_priority(halves.comparable(block), axes, wanted, own), out)
    return values, indices


def average(x: Array, axes: Axes, divisor: Array) -> Array:
    """The sum of each window over its entry in `divisor`. Integers round towards zero."""
    job = _Job(x, axes, x.dtype)
    divisors = _per_block(divisor, x.dtype)
    for part in job:
        [out], own = part.outs, divisors[part.slab.which] if divisors.ndim else divisors
        total = job.fold(np.add, halves.widened(part.x), part, out)
        if x.dtype.kind == "i":  # `//` rounds down, so raise what is negative first
            total += (total >> 63) & (abs(own) - 1)
            np.multiply(total // abs(own), np.sign(own), out=out)
        else:
            halves.restore(np.divide(total, own, out=total), out)
    return job.results[0]


def spread(cotangent: Array, axes: Axes, divisor: Array) -> Array:
    """The transpose of `average`: each element sums the shares of the windows that hold it."""
    holders = tuple(windows.transposed for windows in axes)
    job = _Job(cotangent, holders, cotangent.dtype)
    if cotangent.size == 0:
        return np.zeros_like(job.results[0])
    divisors = _per_block(divisor, cotangent.dtype)
    for part in job:
        [out], own = part.outs, divisors[part.slab.elements] if divisors.ndim else divisors
        shares = halves.widened(part.x) / own
        if out.dtype == np.float16 and all(windows.longest == 1 for windows in holders):
            # Nothing is added, so round the few shares and copy their bits.
            shares, out = shares.astype(out.dtype).view(np.int16), out.view(np.int16)
        halves.restore(job.fold(np.add, shares, part, out), out)
    return job.results[0]


def _volume(axes: Axes) -> int:
    """The most elements that a plane has on its way."""
    return math.prod([max(windows.length, windows.count) for windows in axes])


def _per_block(divisor: Array, dtype: DType) -> Array:
    """The divisor in a shape that broadcasts against a block."""
    divisor = divisor.astype(_dtypes.accumulator(dtype))
    return divisor[..., None] if divisor.ndim else divisor
