"""What a training loop does between `backward` and its step."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from nnref import _missing
from nnref._creation import tensor
from nnref._methods.shaping import stack
from nnref._tensor import Tensor
from nnref.autograd import no_grad


@no_grad()
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Scale the gradients so that their joint norm is at most `max_norm`. Return the old norm."""
    listed = [parameters] if isinstance(parameters, Tensor) else parameters
    gradients = [parameter.grad for parameter in listed if parameter.grad is not None]
    if not gradients:
        return tensor(0.0)
    order = float(norm_type)
    total = stack([gradient.norm(order) for gradient in gradients]).norm(order)
    if error_if_nonfinite and not total.isfinite():
        raise RuntimeError(f"the norm of the gradients is {total}, so they cannot be clipped")
    factor = (max_norm / (total + 1e-6)).clamp(max=1.0)
    for gradient in gradients:
        gradient.mul_(factor)
    return total


if not TYPE_CHECKING:
    __getattr__ = _missing.module_getattr(__name__)
