"""Random numbers. From one seed they are those of torch's CPU generator, up to rounding."""

import math

import numpy as np

from nnref import _dtypes, _memory
from nnref._dtypes import Array, DType
from nnref._shapes import Shape

__all__ = ["manual_seed"]

_BLOCK = 16  # normal numbers are made in blocks, if there are enough for one
_twister = np.random.RandomState()
_spare_normals: list[float] = []


def manual_seed(seed: int) -> None:
    _twister.seed(seed & 0xFFFFFFFF)
    _spare_normals.clear()


def uniform(shape: Shape, dtype: DType, low: float = 0.0, high: float = 1.0) -> Array:
    """Numbers in [low, high)."""
    if low > high:
        raise RuntimeError(f"the lower bound {low} is above the upper bound {high}")
    start, stop = dtype.type(low), dtype.type(high)
    fractions = _fractions(math.prod(shape), dtype).astype(np.float64)  # to round only once
    values: Array = (fractions * (stop - start) + start).astype(dtype)
    values[values == stop] = start
    return values.reshape(shape)


def normal(
    shape: Shape, dtype: DType, mean: float = 0.0, std: float = 1.0, *, singly: bool = False
) -> Array:
    if std < 0:
        raise RuntimeError(f"a standard deviation cannot be {std}")
    count = math.prod(shape)
    if singly or count < _BLOCK:
        values = np.array([_one_normal() for _ in range(count)])
    else:
        whole = count - count % _BLOCK
        # torch draws for the last, partial block twice, except in half precision.
        values = np.resize(_fractions(whole if dtype == _dtypes.float16 else count, dtype), count)
        values[:whole] = _box_muller(values[:whole])
        if whole < count:
            values[-_BLOCK:] = _box_muller(_fractions(_BLOCK, dtype))
    result: Array = (values * std + mean).astype(_floating(dtype))
    return result.reshape(shape)


def uniform_like(array: Array, low: float = 0.0, high: float = 1.0) -> Array:
    return _memory.laid_over(array, uniform((array.size,), array.dtype, low, high))


def normal_like(array: Array, mean: float = 0.0, std: float = 1.0) -> Array:
    values = normal((array.size,), array.dtype, mean, std, singly=not array.flags.c_contiguous)
    return _memory.laid_over(array, values)


def integers(shape: Shape, low: int, high: int) -> Array:
    """Integers in [low, high)."""
    if low >= high:
        raise RuntimeError(f"there is no integer from {low} up to {high}")
    words = _words(math.prod(shape), wide=high - low >= 2**28)
    return (words % (high - low)).astype(np.int64).reshape(shape) + low


def permutation(count: int) -> Array:
    """The integers below `count`, shuffled by Fisher and Yates's method."""
    order = list(range(count))
    for place, word in enumerate(_words(max(count - 1, 0), wide=False).tolist()):
        other = place + word % (count - place)
        order[place], order[other] = order[other], order[place]
    return np.array(order, np.int64)


def _words(count: int, *, wide: bool) -> Array:
    words = _twister.randint(0, 2**32, count * (1 + wide), np.uint32)
    return words[::2].astype(np.uint64) << 32 | words[1::2] if wide else words


def _fractions(count: int, dtype: DType) -> Array:
    """Numbers in [0, 1), each from as many random bits as its significand holds."""
    working = _dtypes.accumulator(_floating(dtype))
    scale = 2 ** (np.finfo(working).nmant + 1)
    fractions: Array = (_words(count, wide=scale > 2**32) % scale).astype(working) / scale
    return fractions


def _floating(dtype: DType) -> DType:
    if dtype not in _dtypes.FLOATS:
        raise NotImplementedError(f"random real numbers need a floating-point type, not {dtype}")
    return dtype


def _box_muller(fractions: Array) -> Array:
    first, second = np.split(fractions.reshape(-1, _BLOCK), 2, axis=1)
    radius, angle = np.sqrt(-2 * np.log(1 - first)), 2 * math.pi * second
    return np.hstack([radius * np.cos(angle), radius * np.sin(angle)]).ravel()


def _one_normal() -> float:
    if not _spare_normals:
        first, second = _fractions(2, _dtypes.float64)
        radius, angle = math.sqrt(-2 * math.log1p(-second)), 2 * math.pi * first
        _spare_normals.extend([radius * math.sin(angle), radius * math.cos(angle)])
    return _spare_normals.pop()
