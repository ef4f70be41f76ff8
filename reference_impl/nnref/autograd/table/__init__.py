"""The table of operations: each entry holds its value and all its derivative rules."""

from nnref.autograd.table.arithmetic import (
    Add,
    Choose,
    Copy,
    Div,
    FloorDivide,
    MatMul,
    Mul,
    Pow,
    Put,
    Remainder,
    Sub,
    Where,
)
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
    Log1p,
    Neg,
    Reciprocal,
    Relu,
    Sigmoid,
    Sign,
    Sin,
    Sqrt,
    Tanh,
)

__all__ = [
    "Abs", "Add", "AveragePool", "Cast", "Choose", "Clamp", "Concatenate", "Conj", "Copy", "Cos",
    "Div", "Exp", "Expand", "Extreme", "FloorDivide", "Gather", "Index", "Log", "Log1p", "MatMul",
    "Mul", "Neg", "Permute", "Pow", "Put", "Reciprocal", "Relu", "Remainder", "Reshape", "Sigmoid",
    "Sign", "Sin", "Sqrt", "Sub", "Sum", "Tanh", "Unfold", "Unpool", "Where", "convert",
]  # fmt: skip
