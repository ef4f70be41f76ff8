"""Moving a module to another dtype or device."""

from collections.abc import Callable
from typing import Any, NoReturn, Self, overload

import numpy as np

from nnref import _dtypes
from nnref._creation import zeros_like
from nnref._dtypes import Device, DType
from nnref._methods.conversions import target_dtype
from nnref._tensor import Tensor


class Conversions:
    """The part of `Module` that converts all its tensors, each way by a function for `_apply`."""

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        raise NotImplementedError

    # fmt: off
    @overload
    def to(self, target: DType | Tensor, /, *, non_blocking: bool = False) -> Self: ...
    @overload
    def to(self, device: Device | None = None, dtype: DType | None = None, *,
           non_blocking: bool = False) -> Self: ...
    # fmt: on
    def to(self, *args: Any, **kwargs: Any) -> Self:  # the overloads say what these are
        """Convert floating-point and complex state to a dtype. Integers are left alone."""
        kwargs.pop("non_blocking", None)
        dtype = target_dtype(args, **kwargs)
        if dtype is None:
            return self
        if not _dtypes.is_differentiable(dtype):
            raise TypeError(f"a module converts to floating-point or complex types, not {dtype}")
        return self._apply(lambda t: t.to(dtype) if _dtypes.is_differentiable(t.dtype) else t)

    def to_empty(self, *, device: Device | None, recurse: bool = True) -> Self:
        """Give every tensor new memory, which is meant to be overwritten."""
        return self._apply(lambda tensor: zeros_like(tensor, device=device), recurse)

    def cpu(self) -> Self:
        return self

    def _to_float(self, dtype: DType) -> Self:
        return self._apply(lambda t: t.to(dtype) if t.is_floating_point() else t)

    def half(self) -> Self:
        return self._to_float(_dtypes.float16)

    def float(self) -> Self:
        return self._to_float(_dtypes.float32)

    def double(self) -> Self:
        return self._to_float(_dtypes.float64)

    def type(self, dst_type: DType | str) -> Self:
        """Convert every tensor, integers too."""
        return self._apply(lambda tensor: tensor.to(np.dtype(dst_type)))

    # What NumPy cannot do

    def cuda(self, device: Device | int | None = None) -> NoReturn:
        _refuse("CUDA device")

    def ipu(self, device: Device | int | None = None) -> NoReturn:
        _refuse("IPU device")

    def xpu(self, device: Device | int | None = None) -> NoReturn:
        _refuse("XPU device")

    def mtia(self, device: Device | int | None = None) -> NoReturn:
        _refuse("MTIA device")

    def bfloat16(self) -> NoReturn:
        _refuse("bfloat16 type")

    def share_memory(self) -> NoReturn:
        _refuse("memory shared between processes")

    def compile(self, *args: object, **kwargs: object) -> NoReturn:
        _refuse("compiler")


def _refuse(what: str) -> NoReturn:
    raise NotImplementedError(f"nnref runs on NumPy, which has no {what}: use torch for this")
