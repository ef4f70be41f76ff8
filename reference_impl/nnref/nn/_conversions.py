"""Moving a module to another dtype or device."""

import builtins
import warnings
from collections.abc import Callable
from typing import Any, NoReturn, Self, overload

import numpy as np

from nnref import _dtypes, _shared
from nnref._creation import zeros_like
from nnref._dtypes import Device, DType
from nnref._formats import memory_format as Format
from nnref._methods.conversions import convert
from nnref._methods.destinations import Destination
from nnref._tensor import Tensor

_TENSOR_CLASSES = {
    "BoolTensor": _dtypes.bool_,
    "ByteTensor": _dtypes.uint8,
    "CharTensor": _dtypes.int8,
    "ShortTensor": _dtypes.int16,
    "IntTensor": _dtypes.int32,
    "LongTensor": _dtypes.int64,
    "HalfTensor": _dtypes.float16,
    "FloatTensor": _dtypes.float32,
    "DoubleTensor": _dtypes.float64,
    "ComplexFloatTensor": _dtypes.complex64,
    "ComplexDoubleTensor": _dtypes.complex128,
}


class Conversions:
    """The part of `Module` that converts all its tensors, each way by a function for `_apply`."""

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        raise NotImplementedError

    # fmt: off
    @overload
    def to(self, device: Device | None = None, dtype: DType | None = None,
           non_blocking: bool = False, *, memory_format: Format | None = None) -> Self: ...
    @overload
    def to(self, dtype: DType | builtins.type, non_blocking: bool = False, *,
           memory_format: Format | None = None) -> Self: ...
    @overload
    def to(self, tensor: Tensor, non_blocking: bool = False, *,
           memory_format: Format | None = None) -> Self: ...
    # fmt: on
    def to(self, *args: Any, **kwargs: Any) -> Self:  # the overloads say what these are
        """Convert floating-point and complex state to a dtype. Integers are left alone.

        A memory format applies to the tensors of four and five dimensions.
        """
        wanted = Destination.read(args, kwargs)
        if wanted.copy is not None:
            raise RuntimeError("a module is converted in place, so its to() takes no `copy`")
        if wanted.dtype is not None and not _dtypes.is_differentiable(wanted.dtype):
            raise TypeError(
                f"a module converts to floating-point or complex types, not {wanted.dtype}"
            )
        if wanted.dtype is not None and wanted.dtype.kind == "c":
            warnings.warn("not every layer works with complex parameters", stacklevel=2)

        def converted(tensor: Tensor) -> Tensor:
            dtype = wanted.dtype if _dtypes.is_differentiable(tensor.dtype) else None
            layout = wanted.memory_format if tensor.ndim in (4, 5) else Format.preserve_format
            return convert(tensor, wanted._replace(dtype=dtype, memory_format=layout))

        return self._apply(converted)

    def to_empty(self, *, device: Device | None, recurse: bool = True) -> Self:
        """Give every tensor new memory, which is meant to be overwritten."""
        return self._apply(lambda tensor: zeros_like(tensor, device=device), recurse)

    def cpu(self) -> Self:
        return self._apply(lambda tensor: tensor.cpu())

    def _to_float(self, dtype: DType) -> Self:
        return self._apply(lambda t: t.to(dtype) if t.is_floating_point() else t)

    def half(self) -> Self:
        return self._to_float(_dtypes.float16)

    def float(self) -> Self:
        return self._to_float(_dtypes.float32)

    def double(self) -> Self:
        return self._to_float(_dtypes.float64)

    def type(self, dst_type: DType | str) -> Self:
        """Convert every tensor, integers too: to a dtype, or a name like "torch.FloatTensor"."""
        dtype = _named_type(dst_type) if isinstance(dst_type, str) else dst_type
        return self._apply(lambda tensor: tensor.to(dtype))

    def share_memory(self) -> Self:
        """Move every tensor to memory that this process shares with those it passes them to."""
        tensors: list[Tensor] = []

        def note(tensor: Tensor) -> Tensor:
            tensors.append(tensor)
            return tensor

        self._apply(note)
        _shared.share(tensors)
        return self

    def compile(self, *args: object, **kwargs: object) -> None:
        """Change nothing. A compiled module computes the same, and NumPy has no compiler."""

    # NumPy has none of these. As in torch, a module with no tensor to convert does not notice.

    def cuda(self, device: Device | int | None = None) -> Self:
        return self._apply(lambda _: _refuse("CUDA device"))

    def ipu(self, device: Device | int | None = None) -> Self:
        return self._apply(lambda _: _refuse("IPU device"))

    def xpu(self, device: Device | int | None = None) -> Self:
        return self._apply(lambda _: _refuse("XPU device"))

    def mtia(self, device: Device | int | None = None) -> Self:
        return self._apply(lambda _: _refuse("MTIA device"))

    def bfloat16(self) -> Self:
        return self._apply(lambda t: _refuse("bfloat16 type") if t.is_floating_point() else t)


def _named_type(name: str) -> DType:
    """The dtype of one of torch's tensor classes, or the one that NumPy knows by `name`."""
    library, _, kind = name.partition(".")
    if library in ("torch", "nnref") and kind in _TENSOR_CLASSES:
        return _TENSOR_CLASSES[kind]
    if name not in np.sctypeDict:
        raise ValueError(f"{name!r} is no type of tensor: pass a dtype such as nnref.float32")
    return np.dtype(name)


def _refuse(what: str) -> NoReturn:
    raise NotImplementedError(f"nnref runs on NumPy, which has no {what}: use torch for this")
