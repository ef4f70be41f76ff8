"""Element types, which are NumPy's own, torch's rules for mixing them, and the one device."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeGuard

import numpy as np

# A tensor's element type is known only at run time, hence `Any`.
DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = np.ndarray[Any, DType]
Scalar: TypeAlias = bool | int | float | complex

bool_: DType = np.dtype("bool")
uint8: DType = np.dtype("uint8")
int8: DType = np.dtype("int8")
int16: DType = np.dtype("int16")
int32: DType = np.dtype("int32")
int64: DType = np.dtype("int64")
float16: DType = np.dtype("float16")
float32: DType = np.dtype("float32")
float64: DType = np.dtype("float64")
complex64: DType = np.dtype("complex64")
complex128: DType = np.dtype("complex128")

FLOATS = (float16, float32, float64)
INTEGERS = (uint8, int8, int16, int32, int64)
_SUPPORTED = frozenset((bool_, *INTEGERS, *FLOATS, complex64, complex128))
_NUMBERS = (int, float, complex, np.number, np.bool_)
_CATEGORY = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}

_default = float32


def get_default_dtype() -> DType:
    return _default


def set_default_dtype(d: DType) -> None:
    """Choose the type of new layers, and of tensors made from Python floats."""
    global _default
    if d not in FLOATS:
        raise TypeError(f"the default dtype must be a floating-point type, not {d}")
    _default = np.dtype(d)


def supported(dtype: DType) -> DType:
    if dtype not in _SUPPORTED:
        raise TypeError(f"a tensor holds booleans or numbers in native byte order, not {dtype}")
    return dtype


def is_number(value: object) -> TypeGuard[Scalar]:
    """NumPy's scalars pass for Python's."""
    return isinstance(value, _NUMBERS)


def is_differentiable(dtype: DType) -> bool:
    return dtype.kind in "fc"


def can_cast(source: DType, target: DType) -> bool:
    """Whether a result of type `source` may be written into a tensor of type `target`."""
    return _CATEGORY[source.kind] <= _CATEGORY[target.kind]


def ordered(x: Array) -> Array:
    if x.dtype.kind == "c":
        raise NotImplementedError("complex numbers have no order")
    return x


def fitted(value: Scalar, dtype: DType) -> Scalar:
    """`value`, ready to be stored as `dtype`. One that would become another number is refused."""
    if dtype.kind in "bc":
        return value
    if dtype.kind == "f":
        fits = not float(np.finfo(dtype).max) < abs(value) < math.inf
    else:  # as in torch, a negative integer wraps around in an unsigned type
        limits = np.iinfo(dtype)
        wraps = dtype.kind == "u" and isinstance(value, int)
        fits = (-limits.max if wraps else limits.min) <= value.real <= limits.max
    if value.imag or not fits:
        raise RuntimeError(f"{value} cannot be converted to {dtype} without overflow")
    return value % 256 if isinstance(value, int) and dtype == uint8 else value.real


def accumulator(dtype: DType) -> DType:
    """The type to add in: half precision would overflow on the way to a result that fits."""
    return float32 if dtype == float16 else dtype


def real(dtype: DType) -> DType:
    """The type of the absolute value of a floating-point or complex number."""
    return np.finfo(dtype).dtype


def of_python(dtype: DType) -> DType:
    """The type for Python numbers that NumPy read as `dtype`."""
    if dtype.kind == "c":
        return np.promote_types(_default, complex64)
    return _default if dtype.kind == "f" else supported(dtype)


def promote_types(type1: DType, type2: DType) -> DType:
    """The type that holds both. Unlike NumPy, an integer never widens a float."""
    if is_differentiable(type1) != is_differentiable(type2):
        return type1 if is_differentiable(type1) else type2
    return np.promote_types(type1, type2)


def common_type(tiers: Iterable[list[DType]]) -> DType:
    """Mix types given by falling priority: a later tier counts only if its category is higher."""
    result, *lower = (functools.reduce(promote_types, tier) for tier in tiers if tier)
    for dtype in lower:
        if dtype.kind == "c" and result.kind == "f":
            result = np.promote_types(result, complex64)
        elif not can_cast(dtype, result):
            result = dtype
    return result


@dataclass(frozen=True)
class device:
    """Where a tensor lives. NumPy has only the CPU."""

    type: str = "cpu"

    def __post_init__(self) -> None:
        require_cpu(self.type)
        object.__setattr__(self, "type", "cpu")  # it may have come as "cpu:0", or as a device

    def __str__(self) -> str:
        return self.type


Device: TypeAlias = device | str


def require_cpu(place: object) -> None:
    if place is not None and str(place) not in ("cpu", "cpu:0"):
        raise NotImplementedError(f"nnref runs on NumPy, which has no device {place!r}: use 'cpu'")
