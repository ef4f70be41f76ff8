"""Spread, norms and softmax. They are composed of other methods, so they need no rules."""

import math
from typing import Literal

import numpy as np

from nnref import _dtypes, _shapes
from nnref import _operands as operands
from nnref._shapes import Ints
from nnref._tensor import Tensor


def var(
    input: Tensor,
    dim: Ints | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """Squared distances from the mean, over their count less `correction`: 1 if `unbiased`."""
    return _variance(input, dim, unbiased, keepdim, correction).to(_dtypes.real(input.dtype))


def std(
    input: Tensor,
    dim: Ints | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The square root of `var`."""
    variance = _variance(input, dim, unbiased, keepdim, correction)
    return _power(variance, 0.5).to(_dtypes.real(input.dtype))


def _variance(
    x: Tensor, dim: Ints | None, unbiased: bool, keepdim: bool, correction: float | None
) -> Tensor:
    """In double precision, as in torch: the squares may overflow where their root does not."""
    if isinstance(dim, bool):  # `x.var(False)`
        return _variance(x, None, dim, keepdim, correction)
    wide = operands.inexact("a variance", x).to(np.promote_types(x.dtype, _dtypes.float64))
    freedom = _shapes.count(x.shape, dim) - (unbiased if correction is None else correction)
    return _squares(wide - wide.mean(dim, keepdim=True)).sum(dim, keepdim) / max(freedom, 0)


def norm(
    input: Tensor,
    p: float | Literal["fro"] | None = "fro",
    dim: Ints | None = None,
    keepdim: bool = False,
) -> Tensor:
    """`sum(abs(x) ** p) ** (1 / p)` over `dim`."""
    order = 2 if p is None or p == "fro" else p
    if isinstance(order, str):
        raise NotImplementedError(f"norm takes a number or 'fro', not {p!r}")
    x = operands.inexact("norm", input).to(_dtypes.accumulator(input.dtype))
    if order == 0:
        result = x.abs().sign().masked_fill(x.isnan(), 1).sum(dim, keepdim)
    elif order == 1:
        result = x.abs().sum(dim, keepdim)
    elif math.isinf(order):
        result = (x.abs().amax if order > 0 else x.abs().amin)(dim, keepdim)
    else:
        powers = _squares(x) if order == 2 else _power(x.abs(), order)
        result = _power(powers.sum(dim, keepdim), 1 / order)
    return result.to(_dtypes.real(input.dtype))


def _squares(x: Tensor) -> Tensor:
    """`abs(x) ** 2`, but with a second derivative at 0."""
    return (x * x.conj()).to(_dtypes.real(x.dtype))


def _power(x: Tensor, exponent: float) -> Tensor:
    """`x ** exponent`, with a derivative of 0 at 0, where a root's is infinite."""
    zero = x == 0
    return (x.masked_fill(zero, 1) ** exponent).masked_fill(zero, 0 if exponent > 0 else math.inf)


def softmax(input: Tensor, dim: int) -> Tensor:
    powers = _below_maximum(input, dim).exp()
    return (powers / powers.sum(dim, keepdim=True)).to(input.dtype).contiguous()


def log_softmax(input: Tensor, dim: int) -> Tensor:
    shifted = _below_maximum(input, dim)
    return (shifted - shifted.exp().sum(dim, keepdim=True).log()).to(input.dtype).contiguous()


def _below_maximum(input: Tensor, dim: int) -> Tensor:
    """`input` shifted so that its exponential cannot overflow, which a softmax does not notice."""
    input._axis(dim)
    x = input.to(_dtypes.accumulator(input.dtype))
    if x.numel() and not x.is_floating_point():
        raise NotImplementedError(f"softmax takes a floating-point tensor, not {x.dtype}")
    return x - x.detach().amax(dim, keepdim=True) if x.numel() else x
