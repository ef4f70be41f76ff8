"""Two losses: one for regression and one for classification."""

import warnings
from typing import Literal, TypeAlias

import numpy as np

from nnref import _dtypes, _shapes
from nnref._tensor import Tensor

Reduction: TypeAlias = Literal["none", "mean", "sum"]


def mse_loss(input: Tensor, target: Tensor, *, reduction: Reduction = "mean") -> Tensor:
    if input.shape != target.shape:
        warnings.warn(f"{input._summary()} is broadcast against {target._summary()}", stacklevel=2)
    errors = input - target
    return _reduce(errors * errors, reduction, errors.numel())


def cross_entropy(
    input: Tensor, target: Tensor, *, ignore_index: int = -100, reduction: Reduction = "mean"
) -> Tensor:
    """`input` holds logits, (N, C, ...) or (C,), and `target` the class of each."""
    dim = int(input.ndim > 1)
    shape = _shapes.without(input.shape, [dim])
    if target.shape != shape or target.dtype != _dtypes.int64:
        error = ValueError if target.shape[:1] != shape[:1] else RuntimeError
        raise error(f"target must be int64{list(shape)}, not {target._summary()}")
    ignored = target == ignore_index
    classes = target.masked_fill(ignored, 0).numpy()
    wrong = classes[(classes < 0) | (classes >= input.size(dim))]
    if wrong.size:
        raise IndexError(f"target {wrong[0]} is not one of {input.size(dim)} classes")
    grid = np.indices(shape, sparse=True)
    losses = -input.log_softmax(dim)[(*grid[:dim], classes, *grid[dim:])]
    return _reduce(losses.masked_fill(ignored, 0), reduction, int((~ignored).sum()))


def _reduce(losses: Tensor, reduction: Reduction, count: int) -> Tensor:
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"reduction must be 'none', 'mean' or 'sum', not {reduction!r}")
    if reduction == "none":
        return losses
    total = losses.to(_dtypes.accumulator(losses.dtype)).sum()
    return (total if reduction == "sum" else total / count).to(losses.dtype)
