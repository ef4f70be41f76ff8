"""The methods that overwrite a tensor."""

from nnref import _operands as operands
from nnref import _shapes, random
from nnref._dtypes import Scalar
from nnref._tensor import Operand, Target, Tensor, wrap
from nnref.autograd import in_place, operation, table


def write(input: Target, entry: operation.Operation, *others: Tensor) -> Target:
    in_place.write(entry, input, *others)
    return input


def _update(input: Target, entry: operation.Operation, other: Operand) -> Target:
    return write(input, entry, operands.for_update(input, other))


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
    return write(input, table.Copy(), source)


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
    return write(input, table.Where(), source, ~mask)


def uniform_(input: Target, a: float = 0.0, b: float = 1.0) -> Target:
    return input.copy_(wrap(random.uniform_like(input._data, a, b)))


def normal_(input: Target, mean: float = 0.0, std: float = 1.0) -> Target:
    return input.copy_(wrap(random.normal_like(input._data, mean, std)))


def neg_(input: Target) -> Target:
    return write(input, table.Neg())


def abs_(input: Target) -> Target:
    if input.is_complex():
        raise RuntimeError("the absolute value of a complex tensor cannot be taken in place")
    return write(input, table.Abs())


def relu_(input: Target) -> Target:
    return write(input, table.Relu())


def clamp_(
    input: Target, min: float | Tensor | None = None, max: float | Tensor | None = None
) -> Target:
    if isinstance(min, Tensor) or isinstance(max, Tensor):
        return input.copy_(input.clamp(min, max))
    return write(input, table.Clamp(min, max))


def exp_(input: Target) -> Target:
    return write(input, table.Exp())


def log_(input: Target) -> Target:
    return write(input, table.Log())


def sqrt_(input: Target) -> Target:
    return write(input, table.Sqrt())


def tanh_(input: Target) -> Target:
    return write(input, table.Tanh())


def sigmoid_(input: Target) -> Target:
    return write(input, table.Sigmoid())
