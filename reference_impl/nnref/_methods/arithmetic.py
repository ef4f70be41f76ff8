"""Arithmetic, element by element, and the matrix product."""

import numpy as np

from nnref import _operands as operands
from nnref import _shapes
from nnref._dtypes import Scalar
from nnref._tensor import Operand, Tensor, require_tensor
from nnref.autograd import table


def add(input: Operand, other: Operand, *, alpha: Scalar = 1) -> Tensor:
    return operands.combine(table.Add(), input, operands.scaled(input, other, alpha))


def sub(input: Operand, other: Operand, *, alpha: Scalar = 1) -> Tensor:
    operands.check_subtraction(input, other)
    return operands.combine(table.Sub(), input, operands.scaled(input, other, alpha))


def mul(input: Operand, other: Operand) -> Tensor:
    return operands.combine(table.Mul(), input, other)


def div(input: Operand, other: Operand) -> Tensor:
    return operands.combine(table.Div(), input, other, floating=True)


def pow(input: Operand, exponent: Operand) -> Tensor:
    operands.check_power(input, exponent)
    return operands.combine(table.Pow(), input, exponent)


def matmul(input: Tensor, other: Tensor) -> Tensor:
    """A vector takes part as a matrix of one row, or of one column."""
    require_tensor("other", other)
    if (
        not (input.ndim and other.ndim)
        or input.dtype != other.dtype
        or input.shape[-1] != other.shape[-2:][0]
    ):
        raise RuntimeError(f"{input._summary()} and {other._summary()} cannot be multiplied")
    if other.ndim == 1:
        return matmul(input, other.unsqueeze(-1)).squeeze(-1)
    if (
        input.ndim != 2 and other.ndim == 2
    ):  # one large product, and no stack of gradients for other
        rows = input.flatten(0, -2) if input.ndim > 1 else input.unsqueeze(0)
        return matmul(rows, other).reshape(*input.shape[:-1], other.shape[1])
    if input.ndim == 1:
        return matmul(input.unsqueeze(0), other).squeeze(-2)
    _shapes.broadcast(input.shape[:-2], other.shape[:-2])
    return table.MatMul()(input, other)


def mm(input: Tensor, mat2: Tensor) -> Tensor:
    if (input.ndim, require_tensor("mat2", mat2).ndim) != (2, 2):
        raise RuntimeError(f"mm takes two matrices, not {input._summary()} and {mat2._summary()}")
    return input @ mat2


def maximum(input: Tensor, other: Tensor) -> Tensor:
    return operands.combine(table.Choose(np.maximum), input, require_tensor("other", other))


def minimum(input: Tensor, other: Tensor) -> Tensor:
    return operands.combine(table.Choose(np.minimum), input, require_tensor("other", other))


def where(input: Tensor, condition: Tensor, other: Operand) -> Tensor:
    return operands.where(condition, input, other)


def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    return input.where(~operands.mask(mask), operands.filling(value, input.dtype)).contiguous()


def floor_divide(input: Tensor, other: Operand) -> Tensor:
    return operands.combine(table.FloorDivide(), input, other)


def remainder(input: Tensor, other: Operand) -> Tensor:
    return operands.combine(table.Remainder(), input, other)


def subtracted_from(input: Tensor, other: Scalar) -> Tensor:
    return sub(other, input)


def divided_into(input: Tensor, other: Scalar) -> Tensor:
    return input.reciprocal() * other  # like torch's, it keeps its result and not its operand


def as_exponent(input: Tensor, other: Scalar) -> Tensor:
    return pow(other, input).contiguous()


def neg(input: Tensor) -> Tensor:
    return table.Neg()(input)


def abs(input: Tensor) -> Tensor:
    return table.Abs()(input)


def sign(input: Tensor) -> Tensor:
    return table.Sign()(input)


def conj(input: Tensor) -> Tensor:
    return table.Conj()(input) if input.is_complex() else input


def relu(input: Tensor) -> Tensor:
    return table.Relu()(input)


def clamp(
    input: Tensor, min: float | Tensor | None = None, max: float | Tensor | None = None
) -> Tensor:
    x = input.to(operands.result_type(input, *(end for end in (min, max) if end is not None)))
    if not (isinstance(min, Tensor) or isinstance(max, Tensor)):
        return table.Clamp(min, max)(x)
    x = x if min is None else x.where((x >= min) | x.isnan(), min)
    return x if max is None else x.where((x <= max) | x.isnan(), max)


def exp(input: Tensor) -> Tensor:
    return table.Exp()(operands.floating(input))


def log(input: Tensor) -> Tensor:
    return table.Log()(operands.floating(input))


def log1p(input: Tensor) -> Tensor:
    return table.Log1p()(operands.floating(input))


def square(input: Tensor) -> Tensor:
    return input**2


def reciprocal(input: Tensor) -> Tensor:
    return table.Reciprocal()(operands.floating(input))


def rsqrt(input: Tensor) -> Tensor:
    return input.sqrt().reciprocal()


def sqrt(input: Tensor) -> Tensor:
    return table.Sqrt()(operands.floating(input))


def sin(input: Tensor) -> Tensor:
    return table.Sin()(operands.floating(input))


def cos(input: Tensor) -> Tensor:
    return table.Cos()(operands.floating(input))


def tanh(input: Tensor) -> Tensor:
    return table.Tanh()(operands.floating(input))


def sigmoid(input: Tensor) -> Tensor:
    return table.Sigmoid()(operands.floating(input))
