"""Max unpooling: put maxima back where they came from, among zeros."""

import math
from collections.abc import Sequence

import numpy as np

from nnref import _dtypes, _shapes
from nnref._kernels import windows
from nnref._shapes import Ints, Shape
from nnref._tensor import Tensor, require_tensor
from nnref.autograd import table
from nnref.nn.functional import _arguments


def _max_unpool(
    rank: int,
    input: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    output_size: Sequence[int] | None,
) -> Tensor:
    kernel = _sizes("kernel_size", kernel_size, rank)
    steps = kernel if stride is None else _sizes("stride", stride, rank)
    pads = _sizes("padding", padding, rank)
    counts = [require_tensor("input", input).size(axis) for axis in range(-rank, 0)]
    plane = tuple(map(windows.unpooled_length, counts, kernel, steps, pads))
    if output_size is not None:
        plane = _requested(output_size, plane, steps)
    if min(plane) < 0:
        raise ValueError(f"these windows give an output of negative size, {plane}")
    if rank == 3:
        _arguments.check_at_least(1, stride=steps)
    if require_tensor("indices", indices).dtype != _dtypes.int64 or indices.shape != input.shape:
        raise RuntimeError(f"indices must be int64{list(input.shape)}, not {indices._summary()}")
    _arguments.check_shape(input, rank, may_be_empty=1)
    if input.numel() and math.prod(plane):
        _arguments.check_dtype(input, _dtypes.FLOATS)
    # Read as unsigned, a negative index is a very large one.
    if indices.numel() and (index := indices._data.view(np.uint64).max()) >= math.prod(plane):
        signed = index.astype(np.int64)
        raise RuntimeError(f"index {signed} lies outside an output plane of size {plane}")
    return table.Unpool(plane)(input, indices)


def _sizes(name: str, value: Ints, rank: int) -> Shape:
    if isinstance(value, Sequence) and len(value) > rank:  # too few is a RuntimeError in torch
        raise IndexError(f"{name} takes one integer or {rank}, not {value}")
    return _arguments.per_axis(name, value, rank, repeat_one=False)


def _requested(output_size: Sequence[int], usual: Shape, strides: Shape) -> Shape:
    """An output size must be less than one stride away from the usual one."""
    rank = len(usual)
    if len(output_size) not in (rank, rank + 2):
        raise ValueError(f"output_size takes {rank} or {rank + 2} lengths, not {output_size}")
    plane = _shapes.unpack([output_size[-rank:]])
    for length, middle, stride in zip(plane, usual, strides, strict=True):
        if abs(length - middle) >= stride:
            raise ValueError(
                f"output_size {output_size} does not fit: {length} should lie strictly between "
                f"{middle - stride} and {middle + stride}"
            )
    return plane


def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Undo `max_pool1d` as far as its output and indices allow."""
    return _max_unpool(1, input, indices, kernel_size, stride, padding, output_size)


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Undo `max_pool2d` as far as its output and indices allow."""
    return _max_unpool(2, input, indices, kernel_size, stride, padding, output_size)


def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Undo `max_pool3d` as far as its output and indices allow."""
    return _max_unpool(3, input, indices, kernel_size, stride, padding, output_size)
