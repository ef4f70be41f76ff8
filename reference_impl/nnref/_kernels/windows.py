"""Where the windows of a pooling lie along one axis. All output-size arithmetic is here."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnref._dtypes import Array

# On a small input, laying out the windows would cost more than pooling, so they are cached.
MOST_KEPT = 32


class Group(NamedTuple):
    """The windows of one size: which they are, and where they start. A slice, if one will do."""

    size: int
    total: int
    which: slice | Array
    starts: slice | Array

    @property
    def is_even(self) -> bool:
        return isinstance(self.which, slice) and isinstance(self.starts, slice)

    def of(self, x: Array, step: int) -> Array:
        """(outer, windows, size, inner) from a contiguous (outer, length, inner).

        It is a view if the starts are evenly spaced, or else a copy.
        """
        outer, length, inner = x.shape
        row = inner * x.itemsize
        shape = outer, length - (self.size - 1) * step, self.size, inner
        everywhere = np.ndarray(shape, x.dtype, x, 0, (length * row, row, step * row, x.itemsize))
        return everywhere[:, self.starts]


@dataclass(frozen=True, eq=False)
class Windows:
    """Window `i` holds `sizes[i]` elements of an axis, `step` apart, from `starts[i]` on.

    Padding is never built: a window that reaches into it just holds fewer elements.
    """

    length: int
    starts: Array
    sizes: Array
    step: int = 1

    @functools.cached_property
    def count(self) -> int:
        return len(self.sizes)

    @functools.cached_property
    def longest(self) -> int:
        return int(self.sizes.max(initial=0))

    @functools.cached_property
    def shortest(self) -> int:
        return int(self.sizes.min(initial=self.length))

    @functools.cached_property
    def elements(self) -> int:
        return int(self.sizes.sum())

    @functools.cached_property
    def is_whole(self) -> bool:
        """Whether there is one window, which holds the whole axis."""
        return self.count == 1 and self.longest == self.length

    @functools.cached_property
    def are_apart(self) -> bool:
        """Whether each window holds something, and ends before the next one starts."""
        lasts = self.places(self.longest)
        return self.shortest > 0 and bool((lasts[:-1] < self.starts[1:]).all())

    @functools.cached_property
    def groups(self) -> list[Group]:
        """The most common size comes first."""
        groups = []
        for size in np.unique(self.sizes).tolist():
            which = np.flatnonzero(self.sizes == size)
            groups.append(Group(size, len(which), _sliced(which), _sliced(self.starts[which])))
        return sorted(groups, key=lambda group: (-group.total, -group.size))

    @functools.cached_property
    def uncommon(self) -> tuple[Array, Windows]:
        """Which windows are not of the most common size, and those windows."""
        which = np.flatnonzero(self.sizes != self.groups[0].size)
        return which, Windows(self.length, self.starts[which], self.sizes[which], self.step)

    def places(self, taps: int | Array) -> Array:
        """The element of each window that has this number. A short window repeats its last."""
        return np.asarray(self.starts + np.minimum(taps, self.sizes - 1) * self.step)

    def matrix(self) -> Array:
        """A row for each window, which is true at its elements."""
        offsets = np.arange(self.length) - self.starts[:, None]
        inside = (offsets >= 0) & (offsets < self.sizes[:, None] * self.step)
        return np.asarray(inside & (offsets % self.step == 0))

    @functools.cached_property
    def transposed(self) -> Windows:
        """For each element, the run of windows that hold it. The step must be 1."""
        elements = np.arange(self.length)
        first = np.searchsorted(self.starts + self.sizes, elements, "right")
        return Windows(self.count, first, np.searchsorted(self.starts, elements, "right") - first)


class Slab(NamedTuple):
    """Some windows in a row, as if the `elements` that they hold were the whole axis."""

    which: slice
    elements: slice
    windows: Windows


@functools.lru_cache(MOST_KEPT)
def slabs(windows: Windows, count: int) -> list[Slab]:
    """Cut the windows into about `count` slabs, or fewer if they would overlap too much."""
    count = min(count, windows.length // (4 * max(1, windows.longest) * windows.step))
    if count <= 1 or (windows.step > 1 and windows.shortest == 0):
        return [Slab(slice(None), slice(0, None), windows)]
    found, known = [], dict[bytes, Windows]()
    for first in range(0, windows.count, size := -(-windows.count // count)):
        which = slice(first, first + size)
        starts, sizes = windows.starts[which], windows.sizes[which]
        low = min(int(starts.min()), windows.length - 1)
        high = max(int((starts + (sizes - 1) * windows.step).max()), low) + 1
        part = Windows(high - low, starts - low, sizes, windows.step)
        # Equal slabs share one object, and so one plan.
        part = known.setdefault(part.starts.tobytes() + sizes.tobytes(), part)
        found.append(Slab(which, slice(low, high), part))
    return found


def _sliced(places: Array) -> slice | Array:
    first, last = int(places[0]), int(places[-1])
    step = int(places[1]) - first if len(places) > 1 else 1
    return slice(first, last + 1, step) if step > 0 and (np.diff(places) == step).all() else places


def count_windows(
    length: int, kernel: int, stride: int, padding: int, dilation: int, ceil_mode: bool
) -> int:
    room = length + 2 * padding - dilation * (kernel - 1) - 1
    if not ceil_mode:
        return room // stride + 1
    count = -(-room // stride) + 1
    # Rounding up adds no window that would start past the input.
    return count - ((count - 1) * stride >= length + padding)


def unpooled_length(count: int, kernel: int, stride: int, padding: int) -> int:
    """The shortest axis that holds `count` windows."""
    return (count - 1) * stride + kernel - 2 * padding


@functools.lru_cache(MOST_KEPT)
def sliding(
    length: int, kernel: int, stride: int, padding: int, dilation: int, ceil_mode: bool
) -> Windows:
    """Equal windows at equal steps."""
    count = count_windows(length, kernel, stride, padding, dilation, ceil_mode)
    starts = np.arange(count) * stride - padding
    skipped, kept = (np.clip(-((starts - edge) // dilation), 0, kernel) for edge in (0, length))
    return Windows(length, starts + skipped * dilation, kept - skipped, dilation)


@functools.lru_cache(MOST_KEPT)
def padded(windows: Windows, kernel: int, stride: int, padding: int) -> Windows:
    """Sliding windows with the padding counted as elements. `ceil_mode` may overhang even that."""
    starts, length = np.arange(windows.count) * stride, windows.length + 2 * padding
    return Windows(length, starts, np.minimum(kernel, length - starts))


def volumes(axes: Sequence[Windows]) -> Array:
    """How many elements each window of a plane holds, or one number if they all hold as many."""
    if all(windows.shortest == windows.longest for windows in axes):
        return np.asarray(math.prod([windows.longest for windows in axes]))
    return np.asarray(functools.reduce(np.multiply.outer, [windows.sizes for windows in axes]))


@functools.lru_cache(MOST_KEPT)
def adaptive(length: int, count: int) -> Windows:
    """`count` windows that cover the axis as evenly as whole elements can."""
    edges = np.arange(count + 1) * length
    starts, stops = edges[:-1] // count, -(-edges[1:] // count)
    return Windows(length, starts, stops - starts)


def fractional(length: int, kernel: int, count: int) -> Windows:
    """The sizes of fractional windows. Each plane has its own starts."""
    return Windows(length, np.zeros(count, np.int64), np.full(count, kernel))


def fractional_starts(length: int, kernel: int, count: int, samples: Array) -> Array:
    """Where each plane's windows start, from one sample in [0, 1) a plane.

    The arithmetic is in the samples' precision, which decides some of the roundings.
    """
    samples = samples[..., None]
    number = samples.dtype.type
    step = number(length - kernel) / number(max(count - 1, 1))
    places = np.arange(count).astype(samples.dtype) + samples
    starts: Array = (places * step).astype(np.int64) - (samples * step).astype(np.int64)
    starts[..., -1:] = length - kernel
    return np.clip(starts, 0, length - kernel)
