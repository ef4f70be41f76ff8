"""Comparisons and logic, which have no derivative."""

import numpy as np

from nnref import _dtypes, _shapes
from nnref import _operands as operands
from nnref._tensor import Operand, Tensor, require_tensor, wrap


def _compare(function: np.ufunc, x: Tensor, y: Operand) -> Tensor:
    dtype = operands.result_type(x, y)
    first, second = operands.as_tensor(x.detach(), dtype), operands.as_tensor(y, dtype)
    _shapes.broadcast(first.shape, second.shape)
    if function not in (np.equal, np.not_equal):
        _dtypes.ordered(first._data)
    return wrap(function(first._data, second._data))


def _bitwise(function: np.ufunc, x: Tensor, y: Operand) -> Tensor:
    if _dtypes.is_differentiable(dtype := operands.result_type(x, y)):
        raise NotImplementedError(f"&, | and ^ take booleans and integers, not {dtype}")
    return _compare(function, x, y)


def eq(input: Tensor, other: Operand) -> Tensor:
    return _compare(np.equal, input, other)


def ne(input: Tensor, other: Operand) -> Tensor:
    return _compare(np.not_equal, input, other)


def lt(input: Tensor, other: Operand) -> Tensor:
    return _compare(np.less, input, other)


def le(input: Tensor, other: Operand) -> Tensor:
    return _compare(np.less_equal, input, other)


def gt(input: Tensor, other: Operand) -> Tensor:
    return _compare(np.greater, input, other)


def ge(input: Tensor, other: Operand) -> Tensor:
    return _compare(np.greater_equal, input, other)


def bitwise_and(input: Tensor, other: Operand) -> Tensor:
    return _bitwise(np.bitwise_and, input, other)


def bitwise_or(input: Tensor, other: Operand) -> Tensor:
    return _bitwise(np.bitwise_or, input, other)


def bitwise_xor(input: Tensor, other: Operand) -> Tensor:
    return _bitwise(np.bitwise_xor, input, other)


def bitwise_not(input: Tensor) -> Tensor:
    return wrap(~input._data)


def isnan(input: Tensor) -> Tensor:
    return wrap(np.isnan(input._data))


def isinf(input: Tensor) -> Tensor:
    return wrap(np.isinf(input._data))


def isfinite(input: Tensor) -> Tensor:
    return wrap(np.isfinite(input._data))


def equal(input: Tensor, other: Tensor) -> bool:
    return np.array_equal(
        require_tensor("input", input)._data, require_tensor("other", other)._data
    )


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> bool:
    if require_tensor("input", input).dtype != require_tensor("other", other).dtype:
        raise RuntimeError(f"{input.dtype} cannot be compared with {other.dtype}")
    _shapes.broadcast(input.shape, other.shape)
    return np.allclose(input._data, other._data, rtol, atol, equal_nan)
