"""Functions of several tensors, and the methods that torch also offers as functions."""

import functools
from collections.abc import Sequence

import numpy as np

from nnref import _dtypes, _shapes
from nnref._tensor import Tensor, require_tensor
from nnref.autograd import table


def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    if not tensors:
        raise ValueError("cat needs at least one tensor")
    dtypes = [require_tensor("each part", part).dtype for part in tensors]
    dtype = functools.reduce(_dtypes.promote_types, dtypes)
    # An empty vector joins anything, so that a result can grow from `tensor([])`.
    parts = [part.to(dtype) for part in tensors if part.shape != (0,)] or [tensors[0].to(dtype)]
    axis = parts[0]._axis(dim)
    rests = {(part.ndim, _shapes.without(part.shape, [axis])) for part in parts}
    if len(rests) > 1 or parts[0].ndim == 0:
        shapes = [list(part.shape) for part in parts]
        raise RuntimeError(f"shapes {shapes} cannot be joined along dimension {dim}")
    return table.Concatenate(axis)(*parts)


def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    if not tensors:
        raise RuntimeError("stack needs at least one tensor")
    return cat([part.unsqueeze(dim) for part in tensors], dim)


def equal(input: Tensor, other: Tensor) -> bool:
    return np.array_equal(input._data, other._data)


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> bool:
    if input.dtype != other.dtype:
        raise RuntimeError(f"{input.dtype} cannot be compared with {other.dtype}")
    _shapes.broadcast(input.shape, other.shape)
    return np.allclose(input._data, other._data, rtol, atol, equal_nan)


def is_tensor(obj: object) -> bool:
    return isinstance(obj, Tensor)


abs = Tensor.abs
add = Tensor.add
amax = Tensor.amax
amin = Tensor.amin
argmax = Tensor.argmax
argmin = Tensor.argmin
chunk = Tensor.chunk
clamp = Tensor.clamp
clone = Tensor.clone
cos = Tensor.cos
div = Tensor.div
exp = Tensor.exp
flatten = Tensor.flatten
isnan = Tensor.isnan
log = Tensor.log
log_softmax = Tensor.log_softmax
matmul = Tensor.matmul
max = Tensor.max
mean = Tensor.mean
min = Tensor.min
mul = Tensor.mul
neg = Tensor.neg
permute = Tensor.permute
pow = Tensor.pow
relu = Tensor.relu
reshape = Tensor.reshape
sigmoid = Tensor.sigmoid
sign = Tensor.sign
sin = Tensor.sin
softmax = Tensor.softmax
split = Tensor.split
sqrt = Tensor.sqrt
squeeze = Tensor.squeeze
sub = Tensor.sub
sum = Tensor.sum
tanh = Tensor.tanh
transpose = Tensor.transpose
unbind = Tensor.unbind
unsqueeze = Tensor.unsqueeze
