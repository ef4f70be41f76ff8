"""Bringing tensors and Python numbers to one dtype and shape, ahead of an operation."""

import numpy as np

from nnref import _dtypes, _shapes
from nnref._dtypes import DType, Scalar
from nnref._tensor import Operand, Tensor, require_tensor, wrap
from nnref.autograd import table
from nnref.autograd.operation import Operation


def result_type(*operands: Operand) -> DType:
    """Tensors with dimensions decide first, then those without, then Python numbers."""
    tiers: tuple[list[DType], ...] = ([], [], [])
    for operand in operands:
        if _dtypes.is_number(operand):
            tiers[2].append(_dtypes.of_python(np.asarray(operand).dtype))
        else:
            tensor = require_tensor("an operand", operand)
            tiers[tensor.ndim == 0].append(tensor.dtype)
    return _dtypes.common_type(tiers)


def as_tensor(value: Operand, dtype: DType) -> Tensor:
    if _dtypes.is_number(value):
        with np.errstate(all="ignore"):
            return wrap(table.convert(np.asarray(value), dtype))
    return require_tensor("an operand", value).to(dtype)


def filling(value: Operand, dtype: DType) -> Tensor:
    """The one value that is to be stored in many places."""
    if isinstance(value, Tensor) and value.ndim:
        raise RuntimeError(f"expected a single value to fill with, not {value._summary()}")
    return as_tensor(_dtypes.fitted(value, dtype) if _dtypes.is_number(value) else value, dtype)


def scaled(input: Operand, other: Operand, alpha: Scalar) -> Operand:
    """`alpha * other`, in the precision of its sum with `input`."""
    if alpha == 1:
        return other
    dtype = result_type(input, other)
    if not _dtypes.can_cast(result_type(alpha), dtype):
        raise RuntimeError(f"alpha cannot be {alpha} for a result of type {dtype}")
    return (other.to(dtype) if isinstance(other, Tensor) else other) * alpha


def check_subtraction(x: Operand, y: Operand) -> None:
    if _dtypes.bool_ in (result_type(x), result_type(y)):
        raise RuntimeError("booleans cannot be subtracted: use ^ or ~")


def check_power(x: Operand, exponent: Operand) -> None:
    if isinstance(exponent, int) and exponent < 0 and result_type(x).kind in "biu":
        raise RuntimeError(f"integers cannot be raised to the negative power {exponent}")


def floating(tensor: Tensor) -> Tensor:
    return tensor.to(_floating(tensor.dtype))


def inexact(name: str, tensor: Tensor) -> Tensor:
    """`tensor`, which the function called `name` takes only if it is floating-point or complex."""
    if not _dtypes.is_differentiable(tensor.dtype):
        raise RuntimeError(f"{name} takes a floating-point or complex tensor, not {tensor.dtype}")
    return tensor


def mask(tensor: Tensor) -> Tensor:
    if require_tensor("a mask", tensor).dtype != _dtypes.bool_:
        raise RuntimeError(f"a mask must hold booleans, not {tensor.dtype}")
    return tensor


def combine(operation: Operation, x: Operand, y: Operand, *, floating: bool = False) -> Tensor:
    """Apply an operation on two operands. With `floating`, integers become floats first."""
    dtype = _floating(result_type(x, y)) if floating else result_type(x, y)
    working = _working_type(dtype, x, y)
    result = operation(as_tensor(x, working), as_tensor(y, working))
    return result if working == dtype else result.to(dtype)


def for_update(target: Tensor, other: Operand) -> Tensor:
    """`other` as the second operand of an in-place operation on `target`."""
    return as_tensor(other, _working_type(result_type(target, other), target, other))


def where(condition: Tensor, input: Operand, other: Operand) -> Tensor:
    """`input` where `condition` is true, and `other` elsewhere."""
    dtype = result_type(input, other)
    parts = (
        as_tensor(input, dtype),
        as_tensor(other, dtype),
        mask(condition),
    )
    _shapes.broadcast(*(part.shape for part in parts))
    return table.Where()(*parts)


def _floating(dtype: DType) -> DType:
    return dtype if _dtypes.is_differentiable(dtype) else _dtypes.get_default_dtype()


def _working_type(dtype: DType, x: Operand, y: Operand) -> DType:
    """The type to compute in, for operands that broadcast. A number is not cut to 16 bits."""
    if isinstance(x, Tensor) and isinstance(y, Tensor):
        _shapes.broadcast(x.shape, y.shape)
        return dtype
    return _dtypes.accumulator(dtype)
