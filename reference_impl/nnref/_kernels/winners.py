"""The maximum of each window together with its flat index in the plane.

Among equal numbers the first wins, and among NaNs the last. Both methods take a block, write the
indices to `out`, and return the maxima.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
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
# Taps are copied out together up to this many elements, and as many as a byte can count.
_MOST_COPIED, _MOST_TAPS = 2**21, 255
# A row of this many bytes is read where it lies, and this many elements are worth a slice.
_LONG_ROW, _LONG_SLICE = 200, 40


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
    if out is None:
        return _reduced([block], axes, starts, has_nan=False)[0]
    size = math.prod(block.shape[1:-1])
    mirror = 2 * size + 1
    priority = np.arange(size, 0, -1, dtype=np.min_scalar_type(mirror))
    if block.shape[-1] > 1:
        priority = priority.repeat(block.shape[-1])
    best, highest = _reduced([block, priority], axes, starts, has_nan=False)
    if block.dtype.kind == "f" and np.isnan(best.max()):
        priority = priority.reshape(block.shape[1:])
        priority = np.where(np.isnan(block), mirror - priority, priority)
        best, highest = _reduced([block, priority], axes, starts, has_nan=True)
        highest = np.where(highest > size, mirror - highest, highest)
    out[...] = (size - highest).reshape(out.shape)
    return best


def _reduced(ranked: _Ranked, axes: Axes, starts: Sequence[Array], *, has_nan: bool) -> _Ranked:
    shape = ranked[0].shape
    for axis, windows in enumerate(axes, 1):
        rows = [array.reshape(-1, windows.length, math.prod(shape[axis + 1 :])) for array in ranked]
        # Until an axis is reduced, priorities fall evenly along it.
        step = min(windows.step, windows.length)
        fall = 0 if has_nan or axis > 1 else math.prod(shape[2:-1]) * step
        ranked = _along(rows, windows, starts[axis - 1] if starts else None, fall, has_nan)
    return ranked


def _along(
    ranked: _Ranked, windows: Windows, starts: Array | None, fall: int, has_nan: bool
) -> _Ranked:
    """`fall` is how much lower each tap's priority is than the one before, or 0 if that varies."""
    values, *priorities = ranked
    outer, _, inner = values.shape
    step = min(_MOST_TAPS, max(1, _MOST_COPIED // (outer * windows.count * inner)))
    stack: Callable[[Array, range], Array] = functools.partial(_stack, windows)
    if starts is not None:
        firsts = np.arange(outer).reshape(len(starts), -1, 1) * windows.length
        stack = functools.partial(_stack_own, (firsts + starts.swapaxes(1, 2)).reshape(outer, -1))
    best: _Ranked = []
    every_tap = range(max(1, windows.longest))
    for taps in (every_tap[first : first + step] for first in every_tap[::step]):
        if priorities and fall:
            found = _first_in_line(stack(values, taps), stack(priorities[0], taps[:1])[0], fall)
        else:
            found = _first_maxima([stack(array, taps) for array in ranked], has_nan)
        if best:
            pairs = [np.stack(pair) for pair in zip(best, found, strict=True)]
            found = _first_maxima(pairs, has_nan)
        best = found
    return best


def _stack(windows: Windows, x: Array, taps: range) -> Array:
    """(taps, outer, windows, inner): these elements of each window."""
    main, row = windows.groups[0], x.shape[2] * x.itemsize
    is_sliced = main.is_even and main.size == windows.longest > 0
    if is_sliced and main.total == windows.count and row >= _LONG_ROW:
        return main.of(x, windows.step).transpose(2, 0, 1, 3)[taps.start : taps.stop]
    stack = np.empty((len(taps), len(x), windows.count, x.shape[2]), x.dtype)
    if is_sliced and x.shape[2] == 1 and main.total >= _LONG_SLICE:
        whole = main.of(x, windows.step).transpose(2, 0, 1, 3)
        stack[:, :, main.which] = whole[taps.start : taps.stop]
        others, rest = windows.uncommon
        if rest.count:
            stack[:, :, others] = _stack(rest, x, taps)
    elif len(x) == 1:
        x.take(_places(windows, taps), 1, stack.swapaxes(0, 1), "clip")
    else:
        for places, out in zip(_places(windows, taps), stack, strict=True):
            x.take(places, 1, out, "clip")  # only an empty window names a place outside
    return stack


def _places(windows: Windows, taps: range) -> Array:
    return windows.places(np.arange(taps.start, taps.stop)[:, None])


def _stack_own(firsts: Array, x: Array, taps: range) -> Array:
    """The same, for windows that start at these rows of the whole block."""
    rows = x.reshape(-1, x.shape[2])
    if len(x) < len(firsts):  # one plane stands for all
        firsts = firsts - np.arange(len(firsts))[:, None] * len(rows)
    stack = np.empty((len(taps), *firsts.shape, x.shape[2]), x.dtype)
    for tap, out in zip(taps, stack, strict=True):
        rows[tap:].take(firsts, 0, out, "clip")
    return stack


def _first_maxima(stacks: _Ranked, has_nan: bool) -> _Ranked:
    values, *priorities = stacks
    best = _highest(values)
    if not priorities:
        return [best]
    wins = np.equal(values, best, order="C")
    if has_nan:
        wins |= np.isnan(values)
    return [best, _highest(wins.view(np.uint8) * priorities[0])]


def _first_in_line(values: Array, first: Array, fall: int) -> _Ranked:
    """The same from the priorities of the `first` tap alone. Taps are ranked in single bytes."""
    ranks = np.arange(len(values), 0, -1, dtype=np.uint8).reshape(-1, 1, 1, 1)
    best, rank = _first_maxima([values, ranks], has_nan=False)
    return [best, first - (len(values) - rank) * first.dtype.type(fall)]


def _highest(stack: Array) -> Array:
    """`reduce` would begin with a copy."""
    if not 2 <= len(stack) <= 4:
        return np.asarray(np.maximum.reduce(stack))
    best: Array = np.maximum(stack[0], stack[1])
    for more in stack[2:]:
        np.maximum(best, more, out=best)
    return best
