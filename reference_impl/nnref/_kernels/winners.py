"""The maximum of each window together with its flat index in the plane.

Among equal numbers the first wins, and among NaNs the last. Both methods take a block, write the
indices to `out`, and return the maxima.
"""

import itertools
import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from nnref._dtypes import Array
from nnref._kernels.blocks import is_channels_last
from nnref._kernels.boxes import Axes
from nnref._kernels.windows import Windows

# Values, and if indices are wanted, their priorities. Those may be the same for every plane.
_Ranked: TypeAlias = list[Array]

# `argmax` is vectorised from this many elements on.
_SHORTEST_ROW = 32
# Copying a box of several axes to a row pays from this many elements on, in runs of this many.
_SMALLEST_BOX, _SHORTEST_RUN = 400, 10
# Windows are copied out together up to this many elements, where they can be.
_MOST_COPIED = 2**21


def are_long(x: Array, axes: Axes) -> bool:
    """Whether `by_rows` is the better method."""
    volume = math.prod([windows.longest for windows in axes])
    if volume < _SHORTEST_ROW or is_channels_last(x, len(axes)):
        return False
    if all(windows.is_whole for windows in axes):
        return True
    last = axes[-1]
    if last.longest < _SHORTEST_RUN or last.step > 1 or last.longest < volume < _SMALLEST_BOX:
        return False
    # Overlaps are copied, and each shape of window takes calls of its own.
    overlap = math.prod([windows.elements / windows.length for windows in axes])
    return overlap <= 4 and all(windows.shortest and len(windows.groups) <= 4 for windows in axes)


def by_rows(block: Array, axes: Axes, out: Array) -> Array:
    """Copy each window into a row of its own, for `argmax`. Windows of one shape go together."""
    if all(windows.is_whole for windows in axes):
        best, out.ravel()[:] = _row_maxima(block.reshape(len(block), -1))
        return best
    x, values = block[..., 0], np.empty(out.shape[:-1], block.dtype)
    plane, (across, *strides) = x.shape[1:], x.strides
    steps = [windows.step * stride for windows, stride in zip(axes, strides, strict=True)]
    # With the planes after the windows, one look-up copies a window from every plane.
    maxima, indices = np.moveaxis(values, 0, -1), np.moveaxis(out[..., 0], 0, -1)
    for box in itertools.product(*([group.size for group in w.groups] for w in axes)):
        sized = list(zip(axes, box, strict=True))
        which = np.ix_(*(np.flatnonzero(windows.sizes == size) for windows, size in sized))
        starts = tuple(windows.starts[own] for windows, own in zip(axes, which, strict=True))
        taps = np.ix_(*(np.arange(size) * windows.step for windows, size in sized))
        room = [windows.length - (size - 1) * windows.step for windows, size in sized]
        everywhere = np.ndarray((*room, len(x), *box), x.dtype, x, 0, (*strides, across, *steps))
        best, places = _row_maxima(everywhere[starts].reshape(-1, math.prod(box)))
        firsts = np.ravel_multi_index(starts, plane)[..., None]
        shape = *firsts.shape[:-1], len(x)
        maxima[which] = best.reshape(shape)
        indices[which] = firsts + np.ravel_multi_index(taps, plane).take(places).reshape(shape)
    return values


def _row_maxima(rows: Array) -> tuple[Array, Array]:
    places = rows.argmax(1)
    best = rows.take(places + np.arange(0, rows.size, rows.shape[1]))
    if rows.dtype.kind == "f" and (spoiled := np.isnan(best)).any():  # `argmax` finds the first
        places[spoiled] = rows.shape[1] - 1 - rows[spoiled, ::-1].argmax(1)
    return best, places


def by_priority(block: Array, axes: Axes, out: Array | None, starts: Sequence[Array] = ()) -> Array:
    """Reduce one axis at a time, without a branch for each element.

    Every element gets a priority that encodes its index: higher for an earlier number, and higher
    still for a later NaN. A window's winner is the highest priority among the elements that equal
    its maximum. With `starts`, each plane has its own for each axis, in place of those in `axes`.
    """
    size, shape = math.prod(block.shape[1:-1]), list(block.shape)
    mirror = 2 * size + 1
    has_nan = out is not None and block.dtype.kind == "f" and bool(np.isnan(block.max()))
    ranked = [block]
    if out is not None:
        priority = np.arange(size, 0, -1, dtype=np.min_scalar_type(mirror))
        priority = (priority.repeat(shape[-1]) if shape[-1] > 1 else priority).reshape(shape[1:])
        ranked.append(
            np.where(np.isnan(block), mirror - priority, priority) if has_nan else priority
        )
    for axis, windows in enumerate(axes, 1):
        rows = [array.reshape(-1, windows.length, math.prod(shape[axis + 1 :])) for array in ranked]
        ranked = _along(rows, windows, starts[axis - 1] if starts else None, has_nan)
    if out is not None:
        priority = ranked[1].reshape(out.shape)
        out[...] = size - (
            np.where(priority > size, mirror - priority, priority) if has_nan else priority
        )
    return ranked[0]


def _along(ranked: _Ranked, windows: Windows, starts: Array | None, has_nan: bool) -> _Ranked:
    outer, _, inner = ranked[0].shape
    longest = max(1, windows.longest)
    step = max(1, _MOST_COPIED // (outer * windows.count * inner))
    best: _Ranked = []
    for first in range(0, longest, step):
        taps = np.arange(first, min(first + step, longest))[:, None]
        if starts is None:
            places = windows.places(taps)
            stacks = [_stack(array, places) for array in ranked]
        else:
            places = starts[..., 0].repeat(outer // len(starts), 0) + taps[..., None]
            stacks = [_stack_own(array, places) for array in ranked]
        found = _first_maxima(stacks, has_nan)
        if best:
            found = _first_maxima(
                [np.stack(pair) for pair in zip(best, found, strict=True)], has_nan
            )
        best = found
    return best


def _stack(x: Array, places: Array) -> Array:
    """(taps, outer, windows, inner), from a row of places for each tap."""
    stack = np.empty((len(places), len(x), places.shape[1], x.shape[2]), x.dtype)
    if len(x) == 1:
        x.take(places, 1, stack.swapaxes(0, 1), "clip")
    else:
        for tap, out in zip(places, stack, strict=True):
            x.take(tap, 1, out, "clip")  # only an empty window names a place outside
    return stack


def _stack_own(x: Array, places: Array) -> Array:
    """The same, from places that differ for each of `outer`."""
    firsts = np.arange(len(x))[:, None] * x.shape[1]
    return np.take(x.reshape(-1, x.shape[2]), np.asarray(places + firsts), 0, mode="wrap")


def _first_maxima(stacks: _Ranked, has_nan: bool) -> _Ranked:
    values, *priorities = stacks
    best = _highest(values)
    if not priorities:
        return [best]
    wins = values == best
    if has_nan:
        wins |= np.isnan(values)
    return [best, _highest(wins.view(np.uint8) * priorities[0])]


def _highest(stack: Array) -> Array:
    """`reduce` would begin with a copy."""
    return np.asarray(np.maximum(*stack) if len(stack) == 2 else np.maximum.reduce(stack))
