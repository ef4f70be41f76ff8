"""Operations on several tensors, `x` and `y`, of one dtype.

For complex numbers a reverse rule takes the conjugate of the derivative; a forward rule does not.
"""

from dataclasses import dataclass

import numpy as np

from nnref._dtypes import Array, ordered
from nnref._keys import Key
from nnref._tensor import Gradients, Tensor, wrap
from nnref.autograd.operation import Operation
from nnref.autograd.rules import Call, X, Y
from nnref.autograd.table.linear import Index, convert


class Add(Operation):
    def value(self, x: Array, y: Array) -> Array:
        return np.add(x, y)

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return cotangent

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        return tangent

    def forward_in_place(self, target: Tensor, tangents: Gradients, call: Call) -> None:
        if (dy := tangents[Y]) is not None:
            target.add_(dy)


class Sub(Operation):
    def value(self, x: Array, y: Array) -> Array:
        return np.subtract(x, y)

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return cotangent if operand == X else -cotangent

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        return tangent if operand == X else -tangent

    def forward_in_place(self, target: Tensor, tangents: Gradients, call: Call) -> None:
        if (dy := tangents[Y]) is not None:
            target.sub_(dy)


class Mul(Operation):
    reads = ((Y,), (X,))

    def value(self, x: Array, y: Array) -> Array:
        return np.multiply(x, y)

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return cotangent * (call.y if operand == X else call.x).conj()

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        return tangent * (call.y if operand == X else call.x)

    def forward_in_place(self, target: Tensor, tangents: Gradients, call: Call) -> None:
        # This runs while x still has its old value: dividing the product by y to get it back
        # fails where y is zero, and where the product underflows or overflows.
        dx, dy = tangents
        from_y = None if dy is None else dy * call.x  # first, because dy may be the target
        if dx is not None:  # zeros must not meet an infinite y
            target.mul_(call.y)
        if from_y is not None:
            target.add_(from_y)


class Div(Operation):
    reads = ((Y,), (X, Y))

    def value(self, x: Array, y: Array) -> Array:
        return np.true_divide(x, y)

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        if operand == X:
            return cotangent / call.y.conj()
        return -cotangent * (call.x / call.y / call.y).conj()

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        return (tangent if operand == X else -tangent * call.result) / call.y

    def forward_in_place(self, target: Tensor, tangents: Gradients, call: Call) -> None:
        if (dy := tangents[Y]) is not None:
            target.sub_(dy * (call.x / call.y))
        target.div_(call.y)


class FloorDivide(Operation):
    """As in torch, it has no rules."""

    def value(self, x: Array, y: Array) -> Array:
        return np.floor_divide(x, _divisor(y))


class Remainder(Operation):
    reads = ((), (X, Y))

    def value(self, x: Array, y: Array) -> Array:
        return np.remainder(x, _divisor(y))

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return cotangent if operand == X else -cotangent * (call.x.detach() // call.y.detach())

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        return self.reverse(operand, tangent, call)


def _divisor(y: Array) -> Array:
    if y.dtype.kind != "f" and not ordered(y).all():
        raise RuntimeError("integers cannot be divided by zero")
    return y


class Pow(Operation):
    reads = ((X, Y), (X, Y))

    def value(self, x: Array, y: Array) -> Array:
        if y.dtype.kind == "i" and (y < 0).any():
            # The power is a fraction, which rounds to 0, unless x is 1 or -1.
            return np.where(y < 0, np.where(abs(x) == 1, x ** (y % 2), 0), x ** np.maximum(y, 0))
        if x.dtype == y.dtype and y.dtype.kind == "f" and y.ndim == 0 and y.item() in (3, 4):
            square = x * x  # `np.power` knows this short cut only for 2
            return np.asarray(square * (x if y == 3 else square))
        return np.power(x, y)

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return cotangent * self._slope(operand, call.x, call.y).conj()

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        return tangent * self._slope(operand, call.x, call.y)

    def forward_in_place(self, target: Tensor, tangents: Gradients, call: Call) -> None:
        dx, dy = tangents
        from_y = None if dy is None else dy * self._slope(Y, call.x, call.y)
        if dx is not None:
            target.mul_(self._slope(X, call.x, call.y))
        if from_y is not None:
            target.add_(from_y)

    @staticmethod
    def _slope(operand: int, x: Tensor, y: Tensor) -> Tensor:
        """Zero where the power is constant, although the formula gives NaN there."""
        if operand == X and y._data.all():
            return y * x ** (y - 1)
        if operand == X:
            return (y * x ** (y - 1).where(y != 0, 0)).where(y != 0, 0)
        return (x**y * x.log()).masked_fill((x == 0) & wrap(np.real(y._data) >= 0), 0)


@dataclass
class Choose(Operation):
    """The larger or the smaller of each pair. A tie shares the derivative evenly."""

    choose: np.ufunc
    reads = ((X, Y), (X, Y))

    def value(self, x: Array, y: Array) -> Array:
        return np.asarray(self.choose(ordered(x), y))

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        own, other = (call.x, call.y) if operand == X else (call.y, call.x)
        loses = own < other if self.choose is np.maximum else own > other
        return cotangent.where(own != other, cotangent / 2).where(~loses, 0)

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        return self.reverse(operand, tangent, call)


class MatMul(Operation):
    """The product of two matrices, or of two stacks of them."""

    reads = ((Y,), (X,))

    def value(self, x: Array, y: Array) -> Array:
        return np.asarray(x @ y, order="C")

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        if operand == X:
            return cotangent @ call.y.transpose(-1, -2).conj()
        return call.x.transpose(-1, -2).conj() @ cotangent

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        return tangent @ call.y if operand == X else call.x @ tangent


class Where(Operation):
    """`x` where the mask, the third operand, is true, and `y` elsewhere."""

    MASK = 2
    reads = ((MASK,), (MASK,))

    def value(self, x: Array, y: Array, mask: Array) -> Array:
        return np.where(mask, x, y)

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return cotangent.where(call[self.MASK] if operand == X else ~call[self.MASK], 0)

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        return tangent.where(call[self.MASK] if operand == X else ~call[self.MASK], 0)

    def forward_in_place(self, target: Tensor, tangents: Gradients, call: Call) -> None:
        dy = tangents[Y]
        self.in_place(target, target.new_zeros(()) if dy is None else dy, call[self.MASK])


class Copy(Operation):
    """`y`, in the shape and dtype of `x`. It runs only in place."""

    def value(self, x: Array, y: Array) -> Array:
        return np.broadcast_to(y if y.dtype == x.dtype else convert(y, x.dtype), x.shape)

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return cotangent.new_zeros(cotangent.shape) if operand == X else cotangent

    def forward_in_place(self, target: Tensor, tangents: Gradients, call: Call) -> None:
        dy = tangents[Y]
        target.copy_(0 if dy is None else dy)


@dataclass
class Put(Operation):
    """`x` with `y` at the places that index arrays pick. It runs only in place."""

    key: Key

    def value(self, x: Array, y: Array) -> Array:
        result = x.copy()
        try:
            result[self.key] = y
        except (TypeError, ValueError) as error:
            raise RuntimeError(f"the value does not fit the indexed places: {error}") from None
        return result

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        if operand == Y:
            return Index(self.key)(cotangent)
        return self.in_place(cotangent.clone(), cotangent.new_zeros(()))

    def forward_in_place(self, target: Tensor, tangents: Gradients, call: Call) -> None:
        dy = tangents[Y]
        self.in_place(target, target.new_zeros(()) if dy is None else dy)
