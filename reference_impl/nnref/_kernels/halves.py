"""Half precision, for which NumPy has only slow loops."""

import functools

import numpy as np

from nnref._dtypes import Array

_MAGNITUDE = 0x7FFF
_INFINITY = 0x7C00
_SINGLE_EXPONENT = 0x7F800000
# The difference between the two biases, the 13 added and the leading 1, in a half's 16 bits.
_EXPONENT_OFFSET = ((127 - 15 + 13 + 1) << 10) & 0xFFFF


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
    """Write what was computed from `widened` or `comparable` to `out`, of the original type."""
    if out.dtype == np.float16 and values.dtype == np.int16:
        values = np.bitwise_or(abs(values), values & ~_MAGNITUDE).view(np.float16)
    elif out.dtype == np.float16:
        values = _narrowed(values)
    if values is not out:
        out[...] = values.reshape(out.shape)


def _narrowed(singles: Array) -> Array:
    """`singles.astype(np.float16)`, in half the time."""
    sizes = abs(singles)
    if not sizes.max() < np.finfo(np.float16).max:
        return singles.astype(np.float16)
    # Adding 2**13 times a number's power of two rounds away the 13 bits that a half lacks. What
    # is left at the low end is the half's significand, whose leading 1 raises the exponent by one.
    powers = np.maximum(sizes, np.finfo(np.float16).smallest_normal).view(np.int32)
    powers &= _SINGLE_EXPONENT
    powers += 13 << 23
    sizes += powers.view(np.float32)
    powers >>= 13
    powers += sizes.view(np.int32)
    bits: Array = powers.astype(np.uint16)
    bits -= _EXPONENT_OFFSET
    bits |= np.signbit(singles) * np.uint16(_MAGNITUDE + 1)
    return bits.view(np.float16)
