"""Copies of a tensor, and conversions to another dtype."""

from collections.abc import Sequence

import numpy as np

from nnref import _dtypes
from nnref._dtypes import Device, DType
from nnref._tensor import Target, Tensor, require_tensor
from nnref.autograd import table

_PLACES = (str, int, _dtypes.device)


def clone(input: Tensor) -> Tensor:
    return table.Cast(input.dtype)(input)


def contiguous(input: Tensor) -> Tensor:
    return input if input.is_contiguous() else table.Cast(input.dtype, contiguous=True)(input)


def to(
    input: Tensor,
    *targets: Device | DType | Tensor,
    device: Device | None = None,
    dtype: DType | None = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> Tensor:
    """Convert to a dtype, or to that of another tensor. The only device is the CPU."""
    dtype = target_dtype(targets, device, dtype)
    if dtype is None or dtype == input.dtype:
        return input.clone() if copy else input
    return table.Cast(dtype)(input)


def cpu(input: Target) -> Target:
    return input


def to_bool(input: Tensor) -> Tensor:
    return input.to(_dtypes.bool_)


def to_double(input: Tensor) -> Tensor:
    return input.to(_dtypes.float64)


def to_float(input: Tensor) -> Tensor:
    return input.to(_dtypes.float32)


def to_half(input: Tensor) -> Tensor:
    return input.to(_dtypes.float16)


def to_int(input: Tensor) -> Tensor:
    return input.to(_dtypes.int32)


def to_long(input: Tensor) -> Tensor:
    return input.to(_dtypes.int64)


def target_dtype(
    targets: Sequence[Device | DType | Tensor],
    device: Device | None = None,
    dtype: DType | None = None,
) -> DType | None:
    """The dtype that the arguments of `to` ask for, if any."""
    for target in (*targets, device):
        if isinstance(target, _PLACES):
            _dtypes.require_cpu(target)
        elif target is not None:
            dtype = target.dtype if isinstance(target, Tensor) else target
    return None if dtype is None else _dtypes.supported(np.dtype(dtype))


def type_as(input: Tensor, other: Tensor) -> Tensor:
    return input.to(require_tensor("other", other).dtype)
