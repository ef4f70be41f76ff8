"""Copies of a tensor, and conversions to another dtype."""

from typing import Any

from nnref import _dtypes, _formats
from nnref._dtypes import Array
from nnref._formats import memory_format as Format
from nnref._methods.destinations import Destination
from nnref._tensor import Target, Tensor, require_tensor
from nnref.autograd import table
from nnref.autograd.rules import is_recorded


def clone(input: Tensor, *, memory_format: Format = Format.preserve_format) -> Tensor:
    return table.Cast(input.dtype, _formats.order(memory_format, input.ndim))(input)


def contiguous(input: Tensor, *, memory_format: Format = Format.contiguous_format) -> Tensor:
    if _formats.has(input._data, memory_format):
        return input
    if memory_format is Format.preserve_format:
        raise RuntimeError(f"{memory_format} cannot make {input._summary()} contiguous")
    return clone(input, memory_format=memory_format)


def to(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:  # `Destination` checks them
    """Convert to a dtype, to that of another tensor, or to a memory format."""
    if len(args) == 1 and args[0] is input._data.dtype and not kwargs:
        return input  # most operations come this way
    return convert(input, Destination.read(args, kwargs))


def convert(input: Tensor, destination: Destination) -> Tensor:
    device, dtype, copy, memory_format = destination
    _dtypes.require_cpu(device)
    dtype = input.dtype if dtype is None else dtype
    is_arranged = memory_format is Format.preserve_format or (
        memory_format is _formats.nearest(input._data)
    )
    if dtype == input.dtype and is_arranged and not copy:
        return input
    return table.Cast(dtype, _formats.order(memory_format, input.ndim))(input)


def numpy(input: Tensor) -> Array:
    """The same memory, as an array. Writes through it are not counted."""
    if is_recorded([input]):
        raise RuntimeError("this tensor requires grad: use tensor.detach().numpy()")
    return input._data.view()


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


def type_as(input: Tensor, other: Tensor) -> Tensor:
    return input.to(require_tensor("other", other).dtype)
