"""Where the windows of a pooling lie along one axis. All output-size arithmetic is here."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnref._dtypes import Array

# Fewer taps than this are faster one by one than reduced as a group.
_SMALLEST_GROUP = 128
# On a small input, laying out the windows would cost more than pooling, so they are cached.
_MOST_WINDOWS_KEPT = 32
_MOST_PLACES_KEPT = 100_000


class Tap(NamedTuple):
    """A row for each window, with one place on the axis, or several if the windows are long."""

    places: Array
    # The rows and columns, if any, where a window has run out and only repeats its last place.
    absent: tuple[Array, ...]


@dataclass(frozen=True)
class Windows:
    """Window `i` holds `sizes[i]` elements of an axis, `step` apart, from `starts[i]` on.

    Padding is never built: a window that reaches into it just holds fewer elements.
    """

    length: int
    starts: Array
    sizes: Array
    step: int = 1

    @property
    def count(self) -> int:
        return len(self.sizes)

    @functools.cached_property
    def overlap(self) -> float:
        """The size of all the taps together, relative to the axis."""
        return int(self.sizes.max()) * self.count / self.length

    @functools.cached_property
    def are_tiles(self) -> bool:
        """Whether the windows are equal, and hold each element once and in order."""
        size, spare = divmod(self.length, self.count)
        in_order = np.array_equal(self.starts, np.arange(self.count) * size)
        return self.step == 1 and spare == 0 and in_order and bool((self.sizes == size).all())

    def taps(self) -> Iterable[Tap]:
        """The first element of every window, then the second, and so on."""
        return self._kept_taps or self._make_taps()

    @functools.cached_property
    def _kept_taps(self) -> list[Tap]:
        return list(self._make_taps()) if self.overlap * self.length <= _MOST_PLACES_KEPT else []

    def _make_taps(self) -> Iterator[Tap]:
        longest = max(1, int(self.sizes.max()))
        group = min(longest, self.length // self.count)
        group = group if group >= _SMALLEST_GROUP else 1
        starts, sizes, shortest = self.starts[:, None], self.sizes[:, None], self.sizes.min()
        for first in range(0, longest, group):
            taps = np.arange(first, min(first + group, longest))
            if taps[-1] < shortest:
                yield Tap(starts + taps * self.step, ())
            else:
                places = starts + np.minimum(taps, sizes - 1) * self.step
                yield Tap(places, np.nonzero(taps >= sizes))

    @functools.cached_property
    def transposed(self) -> "Windows":
        """For each element, the run of windows that hold it. The step must be 1."""
        elements = np.arange(self.length)
        first = np.searchsorted(self.starts + self.sizes, elements, "right")
        return Windows(self.count, first, np.searchsorted(self.starts, elements, "right") - first)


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


@functools.lru_cache(_MOST_WINDOWS_KEPT)
def sliding(
    length: int, kernel: int, stride: int, padding: int, dilation: int, ceil_mode: bool
) -> Windows:
    """Equal windows at equal steps."""
    count = count_windows(length, kernel, stride, padding, dilation, ceil_mode)
    starts = np.arange(count) * stride - padding
    skipped, kept = (np.clip(-((starts - edge) // dilation), 0, kernel) for edge in (0, length))
    return Windows(length, starts + skipped * dilation, kept - skipped, dilation)


def padded_sizes(windows: Windows, kernel: int, stride: int, padding: int) -> Array:
    """The sizes of sliding windows with the padding counted. `ceil_mode` may overhang even that."""
    return np.minimum(kernel, windows.length + 2 * padding - np.arange(windows.count) * stride)


@functools.lru_cache(_MOST_WINDOWS_KEPT)
def adaptive(length: int, count: int) -> Windows:
    """`count` windows that cover the axis as evenly as whole elements can."""
    edges = np.arange(count + 1) * length
    starts, stops = edges[:-1] // count, -(-edges[1:] // count)
    return Windows(length, starts, stops - starts)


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
