"""The linear layer, activations and dropout."""

from nnref import _dtypes, random
from nnref._tensor import Tensor, require_tensor, wrap


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    output = require_tensor("input", input) @ weight.t()
    return output if bias is None else output + bias


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    require_tensor("input", input)
    return input.relu_() if inplace else input.relu()


def sigmoid(input: Tensor) -> Tensor:
    return require_tensor("input", input).sigmoid()


def softmax(input: Tensor, dim: int) -> Tensor:
    return input.softmax(dim)


def log_softmax(input: Tensor, dim: int) -> Tensor:
    return input.log_softmax(dim)


def check_probability(p: float) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"a dropout probability must lie between 0 and 1, not {p}")


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and scale the rest to keep the mean."""
    check_probability(p)
    if not training or p == 0:
        return input
    scale: Tensor | float = 0.0
    if p < 1:
        kept = wrap(random.uniform(input.shape, _dtypes.float64) < 1 - p)
        scale = kept.to(input.dtype).div_(1 - p)
    return input.mul_(scale) if inplace else input * scale
