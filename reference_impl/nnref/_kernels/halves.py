"""Half precision, for which NumPy has only slow loops."""

import functools

import numpy as np

from nnref._dtypes import Array

_MAGNITUDE = 0x7FFF
_INFINITY = 0x7C00


def widened(x: Array) -> Array:
    """`x`, or if it is in half precision, a copy in single precision."""
    return _singles().take(x.view(np.uint16), mode="wrap") if x.dtype == np.float16 else x


@functools.cache
def _singles() -> Array:
    with np.errstate(all="ignore"):
        return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


def comparable(x: Array) -> Array:
    """`x`, or in place of halves, values in the same order that are faster to compare."""
    if x.dtype != np.float16:
        return x
    bits = x.view(np.int16)
    magnitudes = bits & _MAGNITUDE
    if magnitudes.max() > _INFINITY:  # a NaN, which no integer compares like
        return widened(x)
    magnitudes *= (bits >> 15) | 1
    return magnitudes


def restore(values: Array, out: Array) -> None:
    """Write some of the values from `comparable` to `out`, which has the original type."""
    if out.dtype == np.float16 and values.dtype == np.int16:
        values = (abs(values) | (values & ~_MAGNITUDE)).view(np.float16)
    if values is not out:
        out[...] = values.reshape(out.shape)
