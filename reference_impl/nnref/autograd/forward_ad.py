"""Forward mode: a dual tensor carries its tangent through every operation."""

import contextlib
from typing import NamedTuple

import numpy as np

from nnref import _dtypes
from nnref._tensor import Tensor
from nnref.autograd import views
from nnref.autograd.graph import laid_out_like

__all__ = ["UnpackedDualTensor", "dual_level", "make_dual", "unpack_dual"]


class UnpackedDualTensor(NamedTuple):
    primal: Tensor
    tangent: Tensor | None


class dual_level(contextlib.ContextDecorator):
    """Allow dual tensors for the length of a block. At its end they lose their tangents."""

    def __enter__(self) -> int:
        if views.Level.is_open:
            raise RuntimeError("dual levels cannot be nested")
        views.Level.is_open = True
        return 0

    def __exit__(self, *exception: object) -> None:
        views.close_level()


def make_dual(tensor: Tensor, tangent: Tensor) -> Tensor:
    """A view of `tensor` that carries `tangent`, which is copied only if its layout differs."""
    if not views.Level.is_open:
        raise RuntimeError("make_dual needs an open level: call it inside `with dual_level():`")
    for part in (tensor, tangent):
        if not _dtypes.is_differentiable(part.dtype):
            raise ValueError(f"a dual tensor is floating-point or complex, not {part.dtype}")
    if views.tangent(tensor) is not None or views.tangent(tangent) is not None:
        raise RuntimeError("make_dual was given a tensor that is already dual")
    if tangent.shape != tensor.shape:
        raise RuntimeError(f"the tangent is {tangent._summary()}, its primal {tensor._summary()}")
    dual = _primal(tensor)
    shared = np.may_share_memory(tensor._data, tangent._data)
    views.set_tangent(dual, laid_out_like(dual, tangent, copy=shared))
    return dual


def unpack_dual(tensor: Tensor) -> UnpackedDualTensor:
    """A view of `tensor` with no tangent, and its tangent or None."""
    primal = _primal(tensor) if views.Level.is_open else tensor
    return UnpackedDualTensor(primal, views.tangent(tensor))


def _primal(tensor: Tensor) -> Tensor:
    """A view that shares the history of `tensor`, and not its tangent."""
    alias = tensor[...]
    alias._dual_view = None
    return alias
