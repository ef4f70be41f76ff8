"""Arithmetic, element by element, and the matrix product."""

from nnref import _operands as operands
from nnref import _shapes
from nnref._dtypes import Scalar
from nnref._tensor import Operand, Tensor, require_tensor
from nnref.autograd import table


def add(input: Tensor, other: Operand, *, alpha: Scalar = 1) -> Tensor:
    return operands.combine(table.Add(), input, other if alpha == 1 else other * alpha)


def sub(input: Tensor, other: Operand, *, alpha: Scalar = 1) -> Tensor:
    return operands.combine(table.Sub(), input, other if alpha == 1 else other * alpha)


def mul(input: Tensor, other: Operand) -> Tensor:
    return operands.combine(table.Mul(), input, other)


def div(input: Tensor, other: Operand) -> Tensor:
    return operands.combine(table.Div(), input, other, floating=True)


def pow(input: Tensor, exponent: Operand) -> Tensor:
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


def where(condition: Tensor, input: Operand, other: Operand) -> Tensor:
    """`input` where `condition` is true, and `other` elsewhere."""
    dtype = operands.result_type(input, other)
    parts = (
        operands.as_tensor(input, dtype),
        operands.as_tensor(other, dtype),
        operands.mask(condition),
    )
    _shapes.broadcast(*(part.shape for part in parts))
    return table.Where()(*parts)


def keep_where(input: Tensor, condition: Tensor, other: Operand) -> Tensor:
    return where(condition, input, other)


def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    return input.where(~operands.mask(mask), operands.as_tensor(value, input.dtype))


def subtracted_from(input: Tensor, other: Scalar) -> Tensor:
    return operands.combine(table.Sub(), other, input)


def divided_into(input: Tensor, other: Scalar) -> Tensor:
    return operands.combine(table.Div(), other, input, floating=True)


def as_exponent(input: Tensor, other: Scalar) -> Tensor:
    return operands.combine(table.Pow(), other, input)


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


def clamp(input: Tensor, min: float | None = None, max: float | None = None) -> Tensor:
    dtype = operands.result_type(input, min or 0, max or 0)
    return table.Clamp(min, max)(input.to(dtype))


def exp(input: Tensor) -> Tensor:
    return table.Exp()(operands.floating(input))


def log(input: Tensor) -> Tensor:
    return table.Log()(operands.floating(input))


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
