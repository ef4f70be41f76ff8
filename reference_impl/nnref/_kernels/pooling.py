"""Maxima and averages over windows, at any rank.

A box is reduced one axis at a time, by combining strided slices, so a kernel of k x k costs 2k
passes and no padded copy. Planes go through in blocks small enough to stay in the cache.
Arrays are (batch, channel, *plane) or (channel, *plane).
"""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from nnref import _dtypes
from nnref._dtypes import Array, DType
from nnref._indexing import Key
from nnref._kernels.windows import Windows
from nnref._shapes import Shape

_BLOCK_ELEMENTS = 200_000
# A NumPy call costs about as much as this many elements, so a piece should not be smaller.
_PIECE_ELEMENTS = 2_000


def maximum(x: Array, axes: Sequence[Windows]) -> Array:
    """The largest element of each window: NaN if there is one, the lowest value if it is empty."""
    result = _allocate(x, _counts(axes), x.dtype)
    for block in _blocks(x, axes):
        result[block] = _reduce(np.maximum, _lowest(x.dtype), x[block], axes)
    return result


def maximum_with_indices(
    x: Array, axes: Sequence[Windows], picks: Sequence[Array] | None = None
) -> tuple[Array, Array]:
    """Also each winner's flat index in its plane; the plane's size for an empty window.

    `picks` keeps, on each axis, only some windows, which differ from plane to plane.
    """
    counts = _counts(axes) if picks is None else tuple(pick.shape[-1] for pick in picks)
    values, indices = _allocate(x, counts, x.dtype), _allocate(x, counts, _dtypes.int64)
    for block in _blocks(x, axes):
        kept = None if picks is None else [pick[block] for pick in picks]
        values[block], indices[block] = _winners(x[block], axes, kept)
    return values, indices


def average(x: Array, axes: Sequence[Windows], divisor: Array) -> Array:
    """The sum of each window over its entry in `divisor`. Integers round towards zero."""
    result = _allocate(x, _counts(axes), x.dtype)
    wide = _dtypes.accumulator(x.dtype)
    divisor = divisor.astype(wide)
    for block in _blocks(x, axes):
        total = _reduce(np.add, 0, x[block].astype(wide, copy=False), axes)
        if wide.kind == "i":
            result[block] = (total - np.fmod(total, divisor)) // divisor
        else:
            np.divide(total, divisor, out=result[block])
    return result


def spread(cotangent: Array, shape: Shape, axes: Sequence[Windows], divisor: Array) -> Array:
    """The transpose of `average`: hand each window's share to every element in it."""
    result = _allocate(cotangent, shape[-len(axes) :], cotangent.dtype)
    divisor = divisor.astype(_dtypes.accumulator(cotangent.dtype))
    for block in _blocks(result, axes):
        shares = cotangent[block] / divisor
        for axis in range(-1, -len(axes) - 1, -1):
            parts = ((to, shares[_along(axis, source)]) for source, to in axes[axis].pieces)
            shares = _fold(np.add, 0, parts, _resized(shares, axis, shape[axis]), axis)
        result[block] = shares
    return result


def _reduce(combine: np.ufunc, identity: float, x: Array, axes: Sequence[Windows]) -> Array:
    # The outermost axis goes first: its slices are long runs, and it shrinks the rest of the work.
    for axis, windows in enumerate(axes, -len(axes)):
        x = _reduce_axis(combine, identity, x, axis, windows)
    return x


def _reduce_axis(
    combine: np.ufunc, identity: float, x: Array, axis: int, windows: Windows
) -> Array:
    parts = ((to, x[_along(axis, source)]) for to, source in windows.pieces)
    return _fold(combine, identity, parts, _resized(x, axis, windows.count), axis)


def _winners(x: Array, axes: Sequence[Windows], picks: list[Array] | None) -> tuple[Array, Array]:
    """Find maxima and their indices without a branch for each element.

    Every element gets a priority that encodes its index: higher for an earlier number, and higher
    still for a later NaN. A window's winner is the highest priority among those equal to its
    maximum. Zero stands for no element.
    """
    plane = x.shape[-len(axes) :]
    size = math.prod(plane)
    priority: Array = np.arange(size, 0, -1, dtype=np.min_scalar_type(2 * size + 1)).reshape(plane)
    has_nan = bool(np.isnan(x.max()))
    if has_nan:
        priority = np.where(np.isnan(x), 2 * size + 1 - priority, priority)
    for axis, windows in enumerate(axes, -len(axes)):
        best = _reduce_axis(np.maximum, _lowest(x.dtype), x, axis, windows)
        parts = []
        for to, source in windows.pieces:
            candidates = x[_along(axis, source)]
            wins = candidates == best[_along(axis, to)]
            if has_nan:
                wins |= np.isnan(candidates)
            parts.append((to, wins * priority[_along(axis, source)]))
        x, priority = best, _fold(np.maximum, 0, parts, np.empty_like(best, priority.dtype), axis)
        if picks is not None:
            pick = np.expand_dims(picks[axis], [a for a in range(-len(axes), 0) if a != axis])
            x, priority = (
                np.take_along_axis(x, pick, axis),
                np.take_along_axis(priority, pick, axis),
            )
    if has_nan:
        priority = np.where(priority > size, 2 * size + 1 - priority, priority)
    return x, size - priority


def _fold(
    combine: np.ufunc, identity: float, parts: Iterable[tuple[slice, Array]], out: Array, axis: int
) -> Array:
    """Combine each part into its slice of `out`. A part longer than its slice is reduced first."""
    out.fill(identity)
    for where, part in parts:
        target = out[_along(axis, where)]
        if part.shape[axis] > target.shape[axis]:
            part = combine.reduce(part, axis, keepdims=True)
        combine(target, part, out=target)
    return out


def _blocks(x: Array, axes: Sequence[Windows]) -> Iterator[tuple[slice, ...]]:
    """Cut `x` into groups of whole planes."""
    if x.size == 0 or 0 in _counts(axes):
        return
    elements = max(_BLOCK_ELEMENTS, _PIECE_ELEMENTS * sum(len(axis.pieces) for axis in axes))
    step = max(1, elements // math.prod(x.shape[-len(axes) :]))
    channels = x.shape[-len(axes) - 1]
    groups = [slice(start, start + step) for start in range(0, channels, step)]
    if x.ndim == len(axes) + 1:
        yield from zip(groups, strict=True)
    elif len(groups) == 1 or _is_channels_last(x, len(axes)):
        step = max(1, step // channels)
        yield from ((slice(start, start + step),) for start in range(0, len(x), step))
    else:
        yield from ((slice(n, n + 1), group) for n in range(len(x)) for group in groups)


def _allocate(x: Array, plane: Shape, dtype: DType) -> Array:
    """Room for new planes: channels-last if `x` is, and otherwise in row-major order."""
    lead = x.shape[: -len(plane)]
    if _is_channels_last(x, len(plane)):
        return np.moveaxis(np.empty((lead[0], *plane, lead[1]), dtype), -1, 1)
    return np.empty(lead + plane, dtype)


def _is_channels_last(x: Array, rank: int) -> bool:
    return x.ndim == rank + 2 > 3 and x.shape[1] > 1 and x.strides[1] == x.itemsize < x.strides[-1]


def _resized(x: Array, axis: int, length: int) -> Array:
    shape = list(x.shape)
    shape[axis] = length
    return np.empty_like(x, shape=shape)


def _along(axis: int, part: slice) -> Key:
    """The key that slices one axis, counted from the end."""
    return (..., part, *[slice(None)] * (-axis - 1))


def _counts(axes: Sequence[Windows]) -> Shape:
    return tuple(axis.count for axis in axes)


def _lowest(dtype: DType) -> float:
    return -math.inf if dtype.kind == "f" else int(np.iinfo(dtype).min)
