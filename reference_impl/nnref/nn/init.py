"""Filling a tensor with initial values. Nothing here is recorded for reverse mode."""

import math
from typing import TYPE_CHECKING, Literal, TypeAlias

from nnref import _missing
from nnref._tensor import Target, Tensor, require_tensor
from nnref.autograd import no_grad

Mode: TypeAlias = Literal["fan_in", "fan_out"]

_LINEAR = [f"conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3)]
_GAINS: dict[str, float] = dict.fromkeys([*_LINEAR, "linear", "sigmoid"], 1) | {
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 3 / 4,
}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on a deviation that makes up for `nonlinearity`. `param` is a leaky slope."""
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS:
        raise ValueError(f"there is no gain for the nonlinearity {nonlinearity!r}")
    return _GAINS[nonlinearity]


@no_grad()
def constant_(tensor: Target, val: float) -> Target:
    require_tensor("tensor", tensor)
    return tensor.fill_(val)


def zeros_(tensor: Target) -> Target:
    return constant_(tensor, 0)


def ones_(tensor: Target) -> Target:
    return constant_(tensor, 1)


@no_grad()
def uniform_(tensor: Target, a: float = 0.0, b: float = 1.0) -> Target:
    require_tensor("tensor", tensor)
    return tensor.uniform_(a, b)


@no_grad()
def normal_(tensor: Target, mean: float = 0.0, std: float = 1.0) -> Target:
    require_tensor("tensor", tensor)
    return tensor.normal_(mean, std)


def xavier_uniform_(tensor: Target, gain: float = 1.0) -> Target:
    return _uniform_with(tensor, _xavier(tensor, gain))


def xavier_normal_(tensor: Target, gain: float = 1.0) -> Target:
    return normal_(tensor, 0.0, _xavier(tensor, gain))


def kaiming_uniform_(
    tensor: Target, a: float = 0, mode: Mode = "fan_in", nonlinearity: str = "leaky_relu"
) -> Target:
    return _uniform_with(tensor, _kaiming(tensor, mode, calculate_gain(nonlinearity, a)))


def kaiming_normal_(
    tensor: Target, a: float = 0, mode: Mode = "fan_in", nonlinearity: str = "leaky_relu"
) -> Target:
    return normal_(tensor, 0.0, _kaiming(tensor, mode, calculate_gain(nonlinearity, a)))


def _uniform_with(tensor: Target, deviation: float) -> Target:
    bound = math.sqrt(3) * deviation
    return uniform_(tensor, -bound, bound)


def _xavier(tensor: Tensor, gain: float) -> float:
    """The standard deviation of Glorot and Bengio (2010)."""
    return gain * math.sqrt(2 / max(sum(_calculate_fan_in_and_fan_out(tensor)), 1))


def _kaiming(tensor: Tensor, mode: Mode, gain: float) -> float:
    """The standard deviation of He et al. (2015)."""
    if mode not in ("fan_in", "fan_out"):
        raise ValueError(f"mode must be 'fan_in' or 'fan_out', not {mode!r}")
    return gain / math.sqrt(max(_calculate_fan_in_and_fan_out(tensor)[mode == "fan_out"], 1))


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    """The inputs to one output of a weight, and the reverse. Layers call it by torch's name."""
    if require_tensor("tensor", tensor).ndim < 2:
        raise ValueError(f"a weight needs at least two dimensions, not {tensor._summary()}")
    outputs, inputs, *kernel = tensor.shape
    return inputs * math.prod(kernel), outputs * math.prod(kernel)


if not TYPE_CHECKING:
    __getattr__ = _missing.module_getattr(__name__)
