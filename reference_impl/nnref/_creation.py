"""Making tensors."""

from collections.abc import Callable
from typing import TypedDict, Unpack, overload

import numpy as np

from nnref import _dtypes, _shapes, random
from nnref._dtypes import Array, Device, DType, Scalar
from nnref._methods.conversions import target_dtype
from nnref._shapes import Ints, Shape
from nnref._tensor import Tensor, wrap
from nnref.autograd import table


class Options(TypedDict, total=False):
    """The keywords that every factory takes."""

    dtype: DType | None
    device: Device | None
    requires_grad: bool


def _make(
    fill: Callable[[DType], Array],
    usual: DType,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    dtype = target_dtype((), device, dtype)
    with np.errstate(all="ignore"):
        array = fill(_dtypes.supported(usual) if dtype is None else dtype)
    return wrap(array).requires_grad_(requires_grad)


def _shape(*size: Ints) -> Shape:
    shape = _shapes.unpack(size)
    if min(shape, default=0) < 0:
        raise RuntimeError(f"a shape cannot have a negative length: {list(shape)}")
    return shape


def tensor(data: object, **options: Unpack[Options]) -> Tensor:
    """A copy of `data`. Arrays keep their dtype; Python floats take the default one."""
    array = np.asarray(data._data if isinstance(data, Tensor) else data)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"a tensor holds booleans or numbers, not {array.dtype}")
    first = data
    while isinstance(first, list | tuple) and first:
        first = first[0]
    usual = array.dtype.newbyteorder("=")
    usual = usual if hasattr(first, "dtype") else _dtypes.of_python(usual)
    return _make(lambda dtype: table.convert(array, dtype), usual, **options)


def from_numpy(ndarray: Array) -> Tensor:
    """A tensor on the memory of `ndarray`."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy takes an array, not {type(ndarray).__name__}")
    _dtypes.supported(ndarray.dtype)
    return wrap(ndarray.view(np.ndarray))


def full(size: Ints, fill_value: Scalar, **options: Unpack[Options]) -> Tensor:
    usual = _dtypes.of_python(np.asarray(fill_value).dtype)
    return _make(lambda dtype: np.full(_shape(size), fill_value, dtype), usual, **options)


def zeros(*size: Ints, **options: Unpack[Options]) -> Tensor:
    return full(_shape(*size), 0.0, **options)


def ones(*size: Ints, **options: Unpack[Options]) -> Tensor:
    return full(_shape(*size), 1.0, **options)


def empty(*size: Ints, **options: Unpack[Options]) -> Tensor:
    """A tensor that is meant to be overwritten. Until then it holds zeros."""
    return zeros(*size, **options)


def rand(*size: Ints, **options: Unpack[Options]) -> Tensor:
    usual = _dtypes.get_default_dtype()
    return _make(lambda dtype: random.uniform(_shape(*size), dtype), usual, **options)


def randn(*size: Ints, **options: Unpack[Options]) -> Tensor:
    usual = _dtypes.get_default_dtype()
    return _make(lambda dtype: random.normal(_shape(*size), dtype), usual, **options)


@overload
def randint(high: int, size: Shape, /, **options: Unpack[Options]) -> Tensor: ...
@overload
def randint(low: int, high: int, size: Shape, /, **options: Unpack[Options]) -> Tensor: ...
def randint(first: int, /, *rest: Ints, **options: Unpack[Options]) -> Tensor:
    low, high = (0, *_shapes.unpack([first, *rest[:-1]]))[-2:]
    values = random.integers(_shape(rest[-1]), low, high)
    return _make(values.astype, _dtypes.int64, **options)


def arange(
    start: float, end: float | None = None, step: float = 1, **options: Unpack[Options]
) -> Tensor:
    start, end = (0, start) if end is None else (start, end)
    if step == 0 or (end - start) * step < 0:
        raise RuntimeError(f"steps of {step} do not lead from {start} to {end}")
    values = np.arange(start, end, step)
    return _make(values.astype, _dtypes.of_python(values.dtype), **options)


def full_like(input: Tensor, fill_value: Scalar, **options: Unpack[Options]) -> Tensor:
    return _make(lambda dtype: np.full(input.shape, fill_value, dtype), input.dtype, **options)


def zeros_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    return full_like(input, 0, **options)


def ones_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    return full_like(input, 1, **options)


def rand_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    return _make(lambda dtype: random.uniform(input.shape, dtype), input.dtype, **options)


def randn_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    return _make(lambda dtype: random.normal(input.shape, dtype), input.dtype, **options)


def new_zeros(input: Tensor, *size: Ints) -> Tensor:
    return wrap(np.zeros(_shape(*size), input.dtype))
