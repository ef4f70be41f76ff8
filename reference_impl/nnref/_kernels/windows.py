"""Where the windows of a pooling lie along one axis. All output-size arithmetic is here."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnref._dtypes import Array

# From this many taps for each window of a run, one reduction a window beats one pass a tap.
_LONG_WINDOW = 8


class Piece(NamedTuple):
    """Some elements of an axis, and the windows that they belong to.

    Either the slices are equally long and pair off, or `outputs` is a single window.
    """

    outputs: slice
    inputs: slice


@dataclass(frozen=True)
class Windows:
    """The windows along an axis. Between them, `pieces` name each element of each window once."""

    pieces: tuple[Piece, ...]
    # For each window, the number of elements in it, and the same with padding counted.
    sizes: Array
    padded_sizes: Array

    @property
    def count(self) -> int:
        return len(self.sizes)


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


@functools.lru_cache(maxsize=64)
def sliding(
    length: int, kernel: int, stride: int, padding: int, dilation: int, ceil_mode: bool
) -> Windows:
    """Equal windows at equal steps. Padding is never built: it is the taps that are left out."""
    count = count_windows(length, kernel, stride, padding, dilation, ceil_mode)
    starts = np.arange(count) * stride - padding

    def taps_before(limit: int) -> Array:
        return np.clip(-((starts - limit) // dilation), 0, kernel)

    pieces = _run(range(count), length, -padding, kernel, stride, dilation)
    sizes = taps_before(length) - taps_before(0)
    return Windows(tuple(pieces), sizes, taps_before(length + padding))


@functools.lru_cache(maxsize=64)
def adaptive(length: int, count: int) -> Windows:
    """`count` windows that cover the axis as evenly as whole elements can."""
    edges = np.arange(count + 1) * length
    starts, stops = edges[:-1] // count, -(-edges[1:] // count)
    sizes = stops - starts
    # The pattern repeats, so windows a period apart form a run of equal windows at equal steps.
    repeats = math.gcd(length, count)
    period, stride = count // repeats, length // repeats
    pieces: list[Piece] = []
    for phase in range(period):
        outputs = range(phase, count, period)
        pieces += _run(outputs, length, int(starts[phase]), int(sizes[phase]), stride, 1)
    return Windows(tuple(pieces), sizes, sizes)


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


def _run(
    outputs: range, length: int, start: int, kernel: int, stride: int, dilation: int
) -> list[Piece]:
    """The pieces of equal windows, the first at `start`, cut to an axis of `length`."""
    pieces = []
    if kernel >= _LONG_WINDOW * len(outputs):
        for number, output in enumerate(outputs):
            _, inputs = _inside(start + number * stride, dilation, kernel, length)
            pieces.append((range(output, output + 1), inputs))
    else:
        for tap in range(kernel):
            kept, inputs = _inside(start + tap * dilation, stride, len(outputs), length)
            pieces.append((outputs[kept], inputs))
    pieces.sort(key=lambda piece: -len(piece[0]))  # those that reach every window come first
    return [Piece(_slice(windows), _slice(inputs)) for windows, inputs in pieces if inputs]


def _inside(start: int, step: int, count: int, length: int) -> tuple[slice, range]:
    """Which of `count` evenly spaced positions lie in [0, length), and those positions."""
    kept = slice(max(0, -(start // step)), max(0, -((start - length) // step)))
    return kept, range(start, start + count * step, step)[kept]


def _slice(positions: range) -> slice:
    return slice(positions.start, positions.stop, positions.step)
