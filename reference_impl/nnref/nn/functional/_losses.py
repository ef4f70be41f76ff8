"""Losses for regression and for classification."""

import warnings
from typing import Literal, TypeAlias

from nnref import _dtypes, _shapes
from nnref._tensor import Tensor, require_tensor
from nnref.nn.functional import _arguments

Reduction: TypeAlias = Literal["none", "mean", "sum"]

_CLASS_TYPES = (_dtypes.int64, _dtypes.uint8)


def mse_loss(input: Tensor, target: Tensor, *, reduction: Reduction = "mean") -> Tensor:
    errors = _errors(input, target)
    return _reduce(errors * errors, reduction)


def l1_loss(input: Tensor, target: Tensor, *, reduction: Reduction = "mean") -> Tensor:
    return _reduce(_errors(input, target).abs(), reduction)


def smooth_l1_loss(
    input: Tensor, target: Tensor, *, reduction: Reduction = "mean", beta: float = 1.0
) -> Tensor:
    """Quadratic in errors below `beta`, and linear above."""
    if beta < 0:
        raise RuntimeError(f"beta cannot be negative: {beta}")
    errors = _errors(input, target)
    is_small = errors.abs() < beta
    small = errors.where(is_small, 0)
    squares = small * small / (2 * beta) if beta else small
    return _reduce(squares.where(is_small, errors.abs() - beta / 2), reduction)


def _errors(input: Tensor, target: Tensor) -> Tensor:
    if require_tensor("input", input).shape != require_tensor("target", target).shape:
        warnings.warn(f"{input._summary()} is broadcast against {target._summary()}", stacklevel=3)
    dtype = _dtypes.promote_types(input.dtype, target.dtype)
    return _arguments.floating("the error", input.to(dtype) - target.to(dtype))


def binary_cross_entropy_with_logits(
    input: Tensor, target: Tensor, *, reduction: Reduction = "mean"
) -> Tensor:
    """`input` holds logits, and `target` the probability that each answer is yes."""
    if _arguments.floating("input", input).shape != require_tensor("target", target).shape:
        raise ValueError(f"target {target._summary()} does not fit input {input._summary()}")
    if not target.is_floating_point():
        raise RuntimeError(f"target must be floating-point, not {target.dtype}")
    # No exponential overflows. `abs` and `clamp` would spoil the derivatives at 0.
    negative = input < 0
    log_sigmoid = input.where(negative, 0) - input.where(negative, -input).exp().log1p()
    return _reduce(((1 - target) * input - log_sigmoid).to(target.dtype), reduction)


def nll_loss(
    input: Tensor, target: Tensor, *, ignore_index: int = -100, reduction: Reduction = "mean"
) -> Tensor:
    """`input` holds log-probabilities, (N, C, ...) or (C,), and `target` the class of each."""
    dim = _class_dimension(input)
    shape = _shapes.without(input.shape, [dim])
    if require_tensor("target", target).shape != shape or target.dtype not in _CLASS_TYPES:
        error = ValueError if target.shape[:1] != shape[:1] else RuntimeError
        raise error(f"target must be int64{list(shape)}, not {target._summary()}")
    ignored = target.long() == ignore_index
    classes = target.long().masked_fill(ignored, 0)
    wrong = classes[(classes < 0) | (classes >= input.size(dim))]
    if wrong.numel():
        raise IndexError(f"target {wrong[0]} is not one of {input.size(dim)} classes")
    losses = -input.gather(dim, classes.unsqueeze(dim)).squeeze(dim)
    return _reduce(losses.masked_fill(ignored, 0), reduction, counted=~ignored)


def cross_entropy(
    input: Tensor, target: Tensor, *, ignore_index: int = -100, reduction: Reduction = "mean"
) -> Tensor:
    """`nll_loss` for logits."""
    dim = _class_dimension(input)
    return nll_loss(input.log_softmax(dim), target, ignore_index=ignore_index, reduction=reduction)


def _class_dimension(input: Tensor) -> int:
    if _arguments.floating("input", input).ndim == 0:
        raise ValueError("input needs a dimension for the classes")
    return int(input.ndim > 1)


def _reduce(losses: Tensor, reduction: Reduction, counted: Tensor | None = None) -> Tensor:
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"reduction must be 'none', 'mean' or 'sum', not {reduction!r}")
    if reduction == "none":
        return losses
    total = losses.sum(dtype=_dtypes.accumulator(losses.dtype))
    count = losses.numel() if counted is None else int(counted.sum())
    return (total if reduction == "sum" else total / count).to(losses.dtype)
