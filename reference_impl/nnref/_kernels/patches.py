"""Copying out every window of a padded batch, and adding such copies back."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nnref._dtypes import Array
from nnref._keys import Key
from nnref._shapes import Shape


class Geometry(NamedTuple):
    kernel: Shape
    stride: Shape
    dilation: Shape
    counts: Shape


def unfold(x: Array, geometry: Geometry) -> Array:
    """From (batch, channel, *plane) to (batch, channel, *kernel, *counts)."""
    result = np.empty((*x.shape[:2], *geometry.kernel, *geometry.counts), x.dtype)
    for tap, source in _taps(geometry):
        result[tap] = x[source]
    return result


def fold(patches: Array, shape: Shape, geometry: Geometry) -> Array:
    """The transpose of `unfold`."""
    result = np.zeros(shape, patches.dtype)
    for tap, source in _taps(geometry):
        result[source] += patches[tap]
    return result


def _taps(geometry: Geometry) -> Iterator[tuple[Key, Key]]:
    """Each place in the kernel, and the elements that it meets."""
    kernel, strides, dilations, counts = geometry
    for tap in np.ndindex(kernel):
        source = (
            slice(place * dilation, place * dilation + count * stride, stride)
            for place, stride, dilation, count in zip(tap, strides, dilations, counts, strict=True)
        )
        yield (slice(None), slice(None), *tap), (..., *source)
