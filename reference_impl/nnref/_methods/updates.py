"""The methods that overwrite a tensor."""

from nnref import _operands as operands
from nnref import _shapes, random
from nnref._dtypes import Scalar
from nnref._tensor import Operand, Target, Tensor, wrap
from nnref.autograd import operation, table


def _update(input: Target, entry: operation.Operation, other: Operand) -> Target:
    return entry.in_place(input, operands.for_update(input, other))


def add_(input: Target, other: Operand, *, alpha: Scalar = 1) -> Target:
    return _update(input, table.Add(), operands.scaled(input, other, alpha))


def sub_(input: Target, other: Operand, *, alpha: Scalar = 1) -> Target:
    operands.check_subtraction(input, other)
    return _update(input, table.Sub(), operands.scaled(input, other, alpha))


def mul_(input: Target, other: Operand) -> Target:
    return _update(input, table.Mul(), other)


def div_(input: Target, other: Operand) -> Target:
    return _update(input, table.Div(), other)


def pow_(input: Target, exponent: Operand) -> Target:
    operands.check_power(input, exponent)
    return _update(input, table.Pow(), exponent)


def copy_(input: Target, src: Operand) -> Target:
    source = src if isinstance(src, Tensor) else operands.as_tensor(src, input.dtype)
    _shapes.expanded(source.shape, input.shape)
    return table.Copy().in_place(input, source)


def bitwise_and_(input: Target, other: Operand) -> Target:
    return input.copy_(input & other)


def bitwise_or_(input: Target, other: Operand) -> Target:
    return input.copy_(input | other)


def bitwise_xor_(input: Target, other: Operand) -> Target:
    return input.copy_(input ^ other)


def fill_(input: Target, value: Operand) -> Target:
    return input.copy_(operands.filling(value, input.dtype))


def zero_(input: Target) -> Target:
    return input.copy_(0)


def masked_fill_(input: Target, mask: Tensor, value: Operand) -> Target:
    _shapes.expanded(operands.mask(mask).shape, input.shape)
    source = operands.filling(value, input.dtype)
    return table.Where().in_place(input, source, ~mask)


def uniform_(input: Target, a: float = 0.0, b: float = 1.0) -> Target:
    return input.copy_(wrap(random.uniform_like(input._data, a, b)))


def normal_(input: Target, mean: float = 0.0, std: float = 1.0) -> Target:
    return input.copy_(wrap(random.normal_like(input._data, mean, std)))


def neg_(input: Target) -> Target:
    return table.Neg().in_place(input)


def abs_(input: Target) -> Target:
    if input.is_complex():
        raise RuntimeError("the absolute value of a complex tensor cannot be taken in place")
    return table.Abs().in_place(input)


def relu_(input: Target) -> Target:
    return table.Relu().in_place(input)


def clamp_(
    input: Target, min: float | Tensor | None = None, max: float | Tensor | None = None
) -> Target:
    if isinstance(min, Tensor) or isinstance(max, Tensor):
        return input.copy_(input.clamp(min, max))
    return table.Clamp(min, max).in_place(input)


def exp_(input: Target) -> Target:
    return table.Exp().in_place(input)


def log_(input: Target) -> Target:
    return table.Log().in_place(input)


def sqrt_(input: Target) -> Target:
    return table.Sqrt().in_place(input)


def tanh_(input: Target) -> Target:
    return table.Tanh().in_place(input)


def sigmoid_(input: Target) -> Target:
    return table.Sigmoid().in_place(input)
