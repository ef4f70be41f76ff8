"""The table of operations: each entry holds its value and all its derivative rules."""

from nnref.autograd.table.arithmetic import Add, Copy, Div, MatMul, Mul, Pow, Put, Sub, Where
from nnref.autograd.table.linear import (
    AveragePool,
    Cast,
    Concatenate,
    Conj,
    Expand,
    Gather,
    Index,
    Permute,
    Reshape,
    Sum,
    Unfold,
    Unpool,
    convert,
)
from nnref.autograd.table.pointwise import (
    Abs,
    Clamp,
    Cos,
    Exp,
    Extreme,
    Log,
    Neg,
    Relu,
    Sigmoid,
    Sign,
    Sin,
    Sqrt,
    Tanh,
)

__all__ = [
    "Abs", "Add", "AveragePool", "Cast", "Clamp", "Concatenate", "Conj", "Copy", "Cos", "Div",
    "Exp", "Expand", "Extreme", "Gather", "Index", "Log", "MatMul", "Mul", "Neg", "Permute", "Pow",
    "Put", "Relu", "Reshape", "Sigmoid", "Sign", "Sin", "Sqrt", "Sub", "Sum", "Tanh", "Unfold",
    "Unpool", "Where", "convert",
]  # fmt: skip
