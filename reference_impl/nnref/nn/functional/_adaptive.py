"""Adaptive pooling: the caller names the output size, and the windows follow."""

import math
from collections.abc import Sequence
from typing import Literal, NoReturn, TypeAlias, overload

import numpy as np

from nnref import _dtypes
from nnref._kernels import windows
from nnref._shapes import Ints, Shape
from nnref._tensor import Tensor, require_tensor
from nnref.autograd import table
from nnref.nn.functional import _arguments
from nnref.nn.functional._max import Pair, pool_maxima

# None keeps the input's length on that axis.
OutputSize: TypeAlias = int | Sequence[int | None]

_SURELY_FITS = 2**28


def _counts(rank: int, input: Tensor, output_size: OutputSize) -> Shape:
    shape = require_tensor("input", input).shape
    if rank > 1 and not isinstance(output_size, int):
        if len(shape) <= len(output_size):
            raise ValueError(f"output_size {output_size} needs more dimensions than {list(shape)}")
        pairs = zip(output_size, shape[len(shape) - len(output_size) :], strict=True)
        output_size = [length if count is None else count for count, length in pairs]
    counts = _arguments.per_axis("output_size", output_size, rank, repeat_one=False)
    _arguments.check_at_least(0, output_size=counts)
    if (elements := math.prod(max(1, size) for size in (*shape[:-rank], *counts))) > _SURELY_FITS:
        try:
            np.empty(elements, input.dtype)  # which is not touched, and so costs nothing
        except (ValueError, MemoryError):
            raise RuntimeError(f"an output of size {counts} does not fit in memory") from None
    return counts


def _guarded(output: Tensor, counts: Shape) -> Tensor:
    """As in torch, an output size of 0 is an error only in the backward pass."""

    def refuse(_: Tensor) -> NoReturn:
        raise RuntimeError(f"adaptive pooling to the empty size {counts} has no gradient")

    if 0 in counts and output.requires_grad:
        output.register_hook(refuse)
    return output


def _adaptive_max_pool(
    rank: int, input: Tensor, output_size: OutputSize, return_indices: bool
) -> Tensor | Pair:
    counts = _counts(rank, input, output_size)
    _arguments.check_shape(input, rank, may_be_empty=1)
    _arguments.check_dtype(input, _dtypes.FLOATS)
    axes = tuple(map(windows.adaptive, input._data.shape[-rank:], counts))
    result = pool_maxima(input, axes, return_indices)
    _guarded(result if isinstance(result, Tensor) else result[0], counts)
    return result


def _adaptive_avg_pool(rank: int, input: Tensor, output_size: OutputSize) -> Tensor:
    counts = _counts(rank, input, output_size)
    # torch takes this case as a mean, which accepts more shapes and dtypes.
    if set(counts) == {1} and (rank > 1 or input.ndim in (2, 3)):
        return input.mean(range(-rank, 0), keepdim=True)
    _arguments.check_shape(input, rank, may_be_empty=1 if rank == 3 else input.ndim - rank)
    if rank == 3 or 0 not in (*counts, input.numel()):
        _arguments.check_dtype(input, _dtypes.FLOATS)
    axes = tuple(map(windows.adaptive, input._data.shape[-rank:], counts))
    divisor = windows.volumes(axes)
    return _guarded(table.AveragePool(axes, divisor)(input), counts)


def adaptive_avg_pool1d(input: Tensor, output_size: Ints) -> Tensor:
    """The mean of each of `output_size` windows over length."""
    return _adaptive_avg_pool(1, input, output_size)


def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """The mean of each of `output_size` windows over height and width."""
    return _adaptive_avg_pool(2, input, output_size)


def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    """The mean of each of `output_size` windows over depth, height and width."""
    return _adaptive_avg_pool(3, input, output_size)


# fmt: off
@overload
def adaptive_max_pool1d(input: Tensor, output_size: Ints,
                        return_indices: Literal[False] = False) -> Tensor: ...
@overload
def adaptive_max_pool1d(input: Tensor, output_size: Ints,
                        return_indices: Literal[True]) -> Pair: ...
@overload
def adaptive_max_pool1d(input: Tensor, output_size: Ints,
                        return_indices: bool = False) -> Tensor | Pair: ...
def adaptive_max_pool1d(input: Tensor, output_size: Ints,
                        return_indices: bool = False) -> Tensor | Pair:
    """The maximum of each of `output_size` windows over length."""
    return _adaptive_max_pool(1, input, output_size, return_indices)


def adaptive_max_pool1d_with_indices(input: Tensor, output_size: Ints,
                                     return_indices: bool = False) -> Pair:
    return adaptive_max_pool1d(input, output_size, True)


@overload
def adaptive_max_pool2d(input: Tensor, output_size: OutputSize,
                        return_indices: Literal[False] = False) -> Tensor: ...
@overload
def adaptive_max_pool2d(input: Tensor, output_size: OutputSize,
                        return_indices: Literal[True]) -> Pair: ...
@overload
def adaptive_max_pool2d(input: Tensor, output_size: OutputSize,
                        return_indices: bool = False) -> Tensor | Pair: ...
def adaptive_max_pool2d(input: Tensor, output_size: OutputSize,
                        return_indices: bool = False) -> Tensor | Pair:
    """The maximum of each of `output_size` windows over height and width."""
    return _adaptive_max_pool(2, input, output_size, return_indices)


def adaptive_max_pool2d_with_indices(input: Tensor, output_size: OutputSize,
                                     return_indices: bool = False) -> Pair:
    return adaptive_max_pool2d(input, output_size, True)


@overload
def adaptive_max_pool3d(input: Tensor, output_size: OutputSize,
                        return_indices: Literal[False] = False) -> Tensor: ...
@overload
def adaptive_max_pool3d(input: Tensor, output_size: OutputSize,
                        return_indices: Literal[True]) -> Pair: ...
@overload
def adaptive_max_pool3d(input: Tensor, output_size: OutputSize,
                        return_indices: bool = False) -> Tensor | Pair: ...
def adaptive_max_pool3d(input: Tensor, output_size: OutputSize,
                        return_indices: bool = False) -> Tensor | Pair:
    """The maximum of each of `output_size` windows over depth, height and width."""
    return _adaptive_max_pool(3, input, output_size, return_indices)


def adaptive_max_pool3d_with_indices(input: Tensor, output_size: OutputSize,
                                     return_indices: bool = False) -> Pair:
    return adaptive_max_pool3d(input, output_size, True)
# fmt: on
