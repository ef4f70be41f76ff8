"""The linear layer, activations, one-hot codes and dropout."""

import numpy as np

from nnref import _dtypes, _memory, random
from nnref._dtypes import Array
from nnref._tensor import Tensor, require_tensor, wrap
from nnref.nn.functional import _arguments


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    output = require_tensor("input", input) @ require_tensor("weight", weight).t()
    if bias is not None and require_tensor("bias", bias).dtype != weight.dtype:
        raise RuntimeError(f"bias {bias._summary()} does not fit weight {weight._summary()}")
    return output if bias is None else output + bias


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    require_tensor("input", input)
    return input.relu_() if inplace else input.relu()


def sigmoid(input: Tensor) -> Tensor:
    return require_tensor("input", input).sigmoid()


def tanh(input: Tensor) -> Tensor:
    return require_tensor("input", input).tanh()


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    output = _arguments.floating("input", input).where(input > 0, input * negative_slope)
    return input.copy_(output) if inplace else output


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    gate = _arguments.floating("input", input).sigmoid()
    return input.mul_(gate) if inplace else input * gate


def softmax(input: Tensor, dim: int) -> Tensor:
    return require_tensor("input", input).softmax(dim)


def log_softmax(input: Tensor, dim: int) -> Tensor:
    return require_tensor("input", input).log_softmax(dim)


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A new last dimension, with a 1 at each class. By default the largest class is the last."""
    classes = require_tensor("tensor", tensor)._data
    if tensor.dtype != _dtypes.int64:
        raise RuntimeError(f"one_hot takes int64 classes, not {tensor.dtype}")
    count = classes.max(initial=-1) + 1 if num_classes == -1 else num_classes
    if count < 1 or ((classes < 0) | (classes >= count)).any():
        raise RuntimeError(f"one_hot takes classes from 0 to {count - 1}")
    return wrap(classes[..., None] == np.arange(count)).long()


def check_probability(p: float) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"a dropout probability must lie between 0 and 1, not {p}")


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and scale the rest to keep the mean."""
    return _drop(input, require_tensor("input", input)._data, p, training, inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Like `dropout`, for whole channels: the second dimension."""
    shape = require_tensor("input", input).shape
    if len(shape) < 2 and training and p and input.numel():
        raise RuntimeError(f"dropout2d needs a batch and channels, not {input._summary()}")
    return _drop(input, np.empty((*shape[:2], *[1] * len(shape[2:]))), p, training, inplace)


def _drop(input: Tensor, units: Array, p: float, training: bool, inplace: bool) -> Tensor:
    """`units` has an element for each thing that is kept or dropped."""
    check_probability(p)
    if not training or p == 0 or input.numel() == 0:
        return input
    scale = input.new_zeros(())
    if p < 1:
        kept = wrap(random.uniform_like(_memory.blank_like(units, _dtypes.float64)) < 1 - p)
        scale = kept.to(input.dtype).div_(1 - p)
    return input.mul_(scale) if inplace else input * scale
