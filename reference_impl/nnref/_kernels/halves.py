"""Half precision, for which NumPy has only slow loops."""

import numpy as np

from nnref._dtypes import Array

_MAGNITUDE = 0x7FFF
_INFINITY = 0x7C00
_SINGLE_EXPONENT = 0x7F800000
_REPEATED_SIGNS = 0x70000000
_REBIAS = np.float32(2.0 ** (127 - 15))
_SUBNORMAL = np.finfo(np.float32).smallest_subnormal
# Below this many elements, NumPy's one slow loop beats several fast ones.
_FEWEST = 5000
# The difference between the two biases, the 13 added and the leading 1, in a half's 16 bits.
_EXPONENT_OFFSET = ((127 - 15 + 13 + 1) << 10) & 0xFFFF


def widened(x: Array) -> Array:
    """`x`, or if it is in half precision, a copy in single precision."""
    if x.dtype != np.float16:
        return x
    bits = x.view(np.int16)
    # A library in the process may have told the processor to read subnormal numbers as zero.
    if x.size < _FEWEST or (bits & _MAGNITUDE).max() >= _INFINITY or not _SUBNORMAL * _REBIAS:
        return x.astype(np.float32)
    # In a single's places, a half's sign, exponent and significand are its value over `_REBIAS`.
    moved = bits.astype(np.int32)
    moved <<= 13
    moved &= ~_REPEATED_SIGNS
    singles = moved.view(np.float32)
    singles *= _REBIAS
    return singles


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
    if singles.size < _FEWEST or not sizes.max() < np.finfo(np.float16).max:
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
