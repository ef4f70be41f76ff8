"""Nonlinear operations on one tensor, and negation."""

import math
from dataclasses import dataclass

import numpy as np

from nnref._dtypes import Array, fitted, ordered
from nnref._shapes import Shape
from nnref._tensor import Gradients, Tensor
from nnref.autograd.operation import Operation
from nnref.autograd.rules import RESULT, Call, X


class Smooth(Operation):
    """A function of each element whose derivative, `slope`, gives both out-of-place rules."""

    def slope(self, call: Call) -> Tensor:
        raise self._missing("slope")

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return cotangent * self.slope(call).conj()

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        return tangent * self.slope(call)


class Exp(Smooth):
    reads = ((RESULT,),)

    def value(self, x: Array) -> Array:
        return np.exp(x)

    def slope(self, call: Call) -> Tensor:
        return call.result

    def forward_in_place(self, target: Tensor, tangents: Gradients, call: Call) -> None:
        target.mul_(call.x.exp())


class Log(Smooth):
    reads = ((X,),)

    def value(self, x: Array) -> Array:
        return np.log(x)

    def slope(self, call: Call) -> Tensor:
        return 1 / call.x

    def forward_in_place(self, target: Tensor, tangents: Gradients, call: Call) -> None:
        target.div_(call.x)


class Log1p(Smooth):
    reads = ((X,),)

    def value(self, x: Array) -> Array:
        return np.log1p(x)

    def slope(self, call: Call) -> Tensor:
        return 1 / (1 + call.x)


class Reciprocal(Smooth):
    reads = ((RESULT,),)

    def value(self, x: Array) -> Array:
        return np.reciprocal(x)

    def slope(self, call: Call) -> Tensor:
        return -call.result * call.result


class Sqrt(Smooth):
    reads = ((RESULT,),)

    def value(self, x: Array) -> Array:
        return np.sqrt(x)

    def slope(self, call: Call) -> Tensor:
        return 0.5 / call.result

    def forward_in_place(self, target: Tensor, tangents: Gradients, call: Call) -> None:
        target.div_(2 * call.x.sqrt())


class Sin(Smooth):
    reads = ((X,),)

    def value(self, x: Array) -> Array:
        return np.sin(x)

    def slope(self, call: Call) -> Tensor:
        return call.x.cos()


class Cos(Smooth):
    reads = ((X,),)

    def value(self, x: Array) -> Array:
        return np.cos(x)

    def slope(self, call: Call) -> Tensor:
        return -call.x.sin()


class Tanh(Smooth):
    reads = ((RESULT,),)

    def value(self, x: Array) -> Array:
        return np.tanh(x)

    def slope(self, call: Call) -> Tensor:
        return 1 - call.result * call.result

    def forward_in_place(self, target: Tensor, tangents: Gradients, call: Call) -> None:
        result = call.x.tanh()
        target.mul_(1 - result * result)


class Sigmoid(Smooth):
    reads = ((RESULT,),)

    def value(self, x: Array) -> Array:
        return np.asarray(1 / (1 + np.exp(-_numbers(x))))

    def slope(self, call: Call) -> Tensor:
        return call.result * (1 - call.result)

    def forward_in_place(self, target: Tensor, tangents: Gradients, call: Call) -> None:
        result = call.x.sigmoid()
        target.mul_(result * (1 - result))


class Neg(Operation):
    def value(self, x: Array) -> Array:
        return np.negative(_numbers(x))

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return -cotangent

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        return -tangent

    def forward_in_place(self, target: Tensor, tangents: Gradients, call: Call) -> None:
        target.neg_()


class Abs(Operation):
    reads = ((X,),)

    def value(self, x: Array) -> Array:
        return np.abs(_numbers(x))

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return cotangent * self._direction(call.x)

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        return (tangent * self._direction(call.x).conj()).to(call.result.dtype)

    def forward_in_place(self, target: Tensor, tangents: Gradients, call: Call) -> None:
        target.mul_(call.x.sign())

    @staticmethod
    def _direction(x: Tensor) -> Tensor:
        return (x / x.abs()).masked_fill(x == 0, 0) if x.is_complex() else x.sign()


class Sign(Operation):
    """-1, 0 or 1; 0 for NaN."""

    def value(self, x: Array) -> Array:
        return np.subtract(ordered(x) > 0, x < 0, dtype=np.int8).astype(x.dtype)

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return cotangent.new_zeros(cotangent.shape)

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        return tangent.new_zeros(tangent.shape)


class Relu(Operation):
    """The rules select and do not multiply, so an infinite derivative is stopped too."""

    reads = ((RESULT,),)

    def value(self, x: Array) -> Array:
        return np.maximum(ordered(_numbers(x)), 0)

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return cotangent.where(~(call.result <= 0), 0)

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        return tangent.where(~(call.result <= 0), 0)

    def forward_in_place(self, target: Tensor, tangents: Gradients, call: Call) -> None:
        target.masked_fill_(call.x <= 0, 0)


@dataclass
class Clamp(Operation):
    low: float | None
    high: float | None
    reads = ((X,),)

    def value(self, x: Array) -> Array:
        if self.low is None and self.high is None:
            raise RuntimeError("clamp needs at least one of min and max")
        # An integer bound is checked, since NumPy would cut it to fit.
        low, high = (
            fitted(end, x.dtype) if isinstance(end, int) else end for end in (self.low, self.high)
        )
        return np.clip(ordered(x), low, high)

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return cotangent.masked_fill(self._moved(call.x), 0)

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        return tangent.masked_fill(self._moved(call.x), 0)

    def forward_in_place(self, target: Tensor, tangents: Gradients, call: Call) -> None:
        target.masked_fill_(self._moved(call.x), 0)

    def _moved(self, x: Tensor) -> Tensor:
        low = -math.inf if self.low is None else self.low
        high = math.inf if self.high is None else self.high
        return ~((x >= low) & (x <= high))


@dataclass
class Extreme(Operation):
    """The maximum or minimum over `dims`, which are kept. Ties share the derivative evenly."""

    choose: np.ufunc
    dims: Shape
    # Whether NaNs share it too. Otherwise the derivative of a NaN is NaN.
    nans_tie: bool = False
    reads = ((X, RESULT),)

    def value(self, x: Array) -> Array:
        if any(x.shape[dim] == 0 for dim in self.dims):
            raise RuntimeError(f"shape {list(x.shape)} has no elements to choose from")
        return np.asarray(self.choose.reduce(ordered(x), self.dims, keepdims=True), order="C")

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return cotangent * self._shares(call)

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        return (tangent * self._shares(call)).sum(self.dims, keepdim=True)

    def _shares(self, call: Call) -> Tensor:
        ties = ((call.x == call.result) | (call.x.isnan() & self.nans_tie)).to(call.x.dtype)
        return ties / ties.sum(self.dims, keepdim=True)


def _numbers(x: Array) -> Array:
    if x.dtype.kind == "b":
        raise NotImplementedError("this operation takes numbers, not booleans")
    return x
