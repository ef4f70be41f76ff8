"""Maxima and averages over windows, at any rank.

A box is reduced one axis at a time, so a kernel of k x k costs 2k passes. Each pass takes one
element of every window into a contiguous array, which NumPy combines much faster than short
strided rows. Planes go through in blocks small enough to stay in the cache.

Arrays are (batch, channel, *plane) or (channel, *plane).
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from nnref import _dtypes
from nnref._dtypes import Array, DType
from nnref._kernels.windows import Windows
from nnref._keys import Key

_BLOCK_ELEMENTS = 620_000
# Taking taps is the largest cost, so those needed twice are kept, up to this many blocks of them.
_MOST_OVERLAP = 3


def maximum(x: Array, axes: Sequence[Windows]) -> Array:
    """The largest element of each window, or NaN if it holds one."""
    layout = _Layout(x, len(axes))
    result = layout.allocate([windows.count for windows in axes], x.dtype)
    for block, out in layout.blocks(x, result):
        for axis, windows in enumerate(axes, layout.first_axis):
            block = _fold(np.maximum, _taps_of(block, axis, windows), axis)
        out[...] = block
    return result


def maximum_with_indices(
    x: Array, axes: Sequence[Windows], picks: Sequence[Array] = ()
) -> tuple[Array, Array]:
    """Also each winner's flat index in its plane.

    `picks` keeps only some windows of each axis, which differ from plane to plane.
    """
    layout = _Layout(x, len(axes))
    counts = [pick.shape[-1] for pick in picks] or [windows.count for windows in axes]
    values, indices = layout.allocate(counts, x.dtype), layout.allocate(counts, _dtypes.int64)
    plane = range(-len(axes), 0)
    picks = [
        np.expand_dims(pick, [a for a in plane if a != plane[i]]) for i, pick in enumerate(picks)
    ]
    for block, out, places, *kept in layout.blocks(x, values, indices, *picks):
        out[...], places[...] = _winners(block, layout.first_axis, axes, kept)
    return values, indices


def average(x: Array, axes: Sequence[Windows], divisor: Array) -> Array:
    """The sum of each window over its entry in `divisor`. Integers round towards zero."""
    layout = _Layout(x, len(axes))
    result = layout.allocate([windows.count for windows in axes], x.dtype)
    divisor = layout.per_plane(divisor).astype(_dtypes.accumulator(x.dtype))
    for block, out in layout.blocks(x, result):
        total = block.astype(divisor.dtype, copy=False)
        for axis, windows in enumerate(axes, layout.first_axis):
            total = _sums(total, axis, windows)
        if x.dtype.kind == "i":
            out[...] = (total - np.fmod(total, divisor)) // divisor
        else:
            np.divide(total, divisor, out=out)
    return result


def spread(cotangent: Array, axes: Sequence[Windows], divisor: Array) -> Array:
    """The transpose of `average`: each element sums the shares of the windows that hold it."""
    layout = _Layout(cotangent, len(axes))
    result = layout.allocate([windows.length for windows in axes], cotangent.dtype)
    if cotangent.size == 0:
        return np.zeros_like(result)
    divisor = layout.per_plane(divisor).astype(_dtypes.accumulator(cotangent.dtype))
    holders = list(enumerate([windows.transposed for windows in axes], layout.first_axis))
    for block, out in layout.blocks(cotangent, result):
        shares = block / divisor
        for axis, windows in reversed(holders):  # the last axis is slowest: do it while it is small
            shares = _sums(shares, axis, windows)
        out[...] = shares
    return result


def _sums(x: Array, axis: int, windows: Windows) -> Array:
    if not (windows.are_tiles and x.dtype.kind == "f"):
        return _fold(np.add, _taps_of(x, axis, windows, zero_absent=True), axis)
    # Tiles are a reshape away, and a product with ones adds them without a copy.
    ones, rest = np.ones(windows.sizes[0], x.dtype), x.shape[x.ndim + axis + 1 :]
    tiles = x.reshape(-1, len(ones), math.prod(rest))
    sums: Array = ones @ tiles if rest else tiles[..., 0] @ ones
    return sums.reshape(*x.shape[:axis], windows.count, *rest)


def _winners(
    x: Array, first_axis: int, axes: Sequence[Windows], picks: Sequence[Array]
) -> tuple[Array, Array]:
    """Find maxima and their indices without a branch for each element.

    Every element gets a priority that encodes its index: higher for an earlier number, and higher
    still for a later NaN. A window's winner is the highest priority among the elements that equal
    its maximum.
    """
    plane = [windows.length for windows in axes]
    size = math.prod(plane)
    mirror = 2 * size + 1
    priority: Array = np.arange(size, 0, -1, dtype=np.min_scalar_type(mirror))
    priority = priority.reshape(plane + [1] * (-first_axis - len(axes)))
    has_nan = False
    for axis, windows in enumerate(axes, first_axis):
        kept = list(_taps_of(x, axis, windows)) if windows.overlap <= _MOST_OVERLAP else []
        best = _fold(np.maximum, kept or _taps_of(x, axis, windows), axis)
        if axis == first_axis and (has_nan := np.isnan(best.max())):
            priority = np.where(np.isnan(x), mirror - priority, priority)
        goal = np.expand_dims(best, axis)
        wins = (
            (part == goal) | np.isnan(part) if has_nan else part == goal
            for part in kept or _taps_of(x, axis, windows)
        )
        claims = map(np.multiply, wins, _taps_of(priority, axis, windows))
        x, priority = best, _fold(np.maximum, claims, axis)
        if picks:
            pick = picks[axis - first_axis]
            x, priority = (np.take_along_axis(array, pick, axis) for array in (x, priority))
    if has_nan:
        priority = np.where(priority > size, mirror - priority, priority)
    return x, size - priority


def _taps_of(
    x: Array, axis: int, windows: Windows, *, zero_absent: bool = False
) -> Iterator[Array]:
    """Copies of the elements of each tap. `axis` holds its columns, after one axis of windows."""
    for places, absent in windows.taps():
        # Only an empty window names a place outside the axis. Clipping is faster than checking too.
        part = x.take(places, axis, mode="clip")
        if zero_absent and absent:
            key: Key = (..., *absent, *[slice(None)] * (-axis - 1))
            part[key] = 0
        yield part


def _fold(combine: np.ufunc, parts: Iterable[Array], axis: int) -> Array:
    """Combine all the taps of each window."""
    columns = (p.squeeze(axis) if p.shape[axis] == 1 else combine.reduce(p, axis) for p in parts)
    result: Array = next(columns)
    for number, column in enumerate(columns):
        result = combine(result, column, out=result if number else None)  # the parts stay whole
    return result


class _Layout:
    """Where the channels of an array lie in memory. Results and blocks keep that order."""

    def __init__(self, x: Array, rank: int) -> None:
        self._lead = x.shape[:-rank]
        self._channels_last = x.ndim == rank + 2 > 3 and x.strides[1] == x.itemsize < x.strides[-1]
        # The first axis of a plane in a block, counted from the end.
        self.first_axis = -rank - self._channels_last

    def allocate(self, plane: Sequence[int], dtype: DType) -> Array:
        if self._channels_last:
            return np.moveaxis(np.empty((self._lead[0], *plane, self._lead[1]), dtype), -1, 1)
        return np.empty((*self._lead, *plane), dtype)

    def per_plane(self, array: Array) -> Array:
        """Shape an array that is the same for every plane to broadcast against a block."""
        return array[..., None] if self._channels_last else array

    def blocks(self, x: Array, result: Array, *others: Array) -> Iterator[list[Array]]:
        """Cut arrays into the same groups of whole planes. Those of `x` are made contiguous."""
        if result.size == 0:
            return
        for key in self._groups(max(x.size, result.size) // math.prod(self._lead)):
            parts = [array[key] for array in (x, result, *others)]
            if self._channels_last:
                parts = [np.moveaxis(part, 1, -1) for part in parts]
            yield [np.ascontiguousarray(parts[0]), *parts[1:]]

    def _groups(self, plane_size: int) -> list[tuple[slice, ...]]:
        planes, channels = max(1, _BLOCK_ELEMENTS // plane_size), self._lead[-1]
        groups = _slices(channels, planes)
        if len(self._lead) == 1:
            return [(group,) for group in groups]
        samples = _slices(self._lead[0], max(1, planes // channels))
        return list(itertools.product(samples, groups))


def _slices(length: int, step: int) -> list[slice]:
    return [slice(start, start + step) for start in range(0, length, step)]
