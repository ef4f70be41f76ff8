"""Average pooling, and power-average (LP) pooling, which is built on it."""

import math
from collections.abc import Sequence

import numpy as np

from nnref import _dtypes, _shapes
from nnref._kernels import windows
from nnref._shapes import Ints
from nnref._tensor import Tensor, require_tensor
from nnref.autograd import table
from nnref.nn.functional import _arguments
from nnref.nn.functional._max import max_pool1d, max_pool2d, max_pool3d


def _avg_pool(
    rank: int,
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Tensor:
    require_tensor("input", input)
    _arguments.check_flag("count_include_pad", count_include_pad)
    window = _arguments.Window.read(rank, kernel_size, stride, padding, 1, ceil_mode)
    if divisor_override is not None and _shapes.integer("divisor_override", divisor_override) == 0:
        raise RuntimeError("divisor_override must not be 0")
    if rank == 2 and input.ndim < 3:
        raise IndexError(f"avg_pool2d takes 3 or 4 dimensions, not {input._summary()}")
    _arguments.check_shape(input, rank)
    axes = window.over(input)
    # In 3d torch is stricter: padding does not make room for the kernel, and there is no float16.
    if rank == 3 and any(np.less(input.shape[-3:], window.kernel)):
        raise RuntimeError(f"kernel_size {window.kernel} is larger than {input._summary()}")
    _arguments.check_dtype(input, (*_dtypes.FLOATS[rank == 3 :], _dtypes.int64))
    counted = axes
    if count_include_pad:
        counted = tuple(map(windows.padded, axes, window.kernel, window.stride, window.padding))
    divisor = divisor_override or windows.volumes(counted)
    return table.AveragePool(axes, np.asarray(divisor))(input)


def _lp_pool(
    rank: int,
    input: Tensor,
    norm_type: float,
    kernel_size: Ints,
    stride: Ints | None,
    ceil_mode: bool,
) -> Tensor:
    require_tensor("input", input)
    if rank > 1 and isinstance(kernel_size, Sequence) and len(kernel_size) != rank:
        raise ValueError(f"kernel_size takes one integer or {rank}, not {kernel_size}")
    if math.isinf(norm_type):
        max_pool = (max_pool1d, max_pool2d, max_pool3d)[rank - 1]
        size = input.abs()
        if norm_type > 0:
            return max_pool(size, kernel_size, stride, 0, 1, ceil_mode)
        return -max_pool(-size, kernel_size, stride, 0, 1, ceil_mode)
    mean = _avg_pool(rank, input**norm_type, kernel_size, stride, 0, ceil_mode, True, None)
    if norm_type == 0:
        raise ZeroDivisionError("norm_type must not be 0")
    if rank == 1:
        _shapes.integer("the kernel_size of lp_pool1d", kernel_size)
    volume = math.prod(_arguments.per_axis("kernel_size", kernel_size, rank))
    if not (mean._data.all() and np.isfinite(mean._data).all()):
        # This is `mean` again, with a gradient of 0 at 0, where the root's is infinite.
        mean = mean.sign() * mean.abs().relu()
    return (mean * volume) ** (1.0 / norm_type)


def avg_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window over length."""
    return _avg_pool(1, input, kernel_size, stride, padding, ceil_mode, count_include_pad, None)


def avg_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window over height and width."""
    return _avg_pool(
        2, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


def avg_pool3d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window over depth, height and width."""
    return _avg_pool(
        3, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


def lp_pool1d(
    input: Tensor,
    norm_type: float,
    kernel_size: int,
    stride: Ints | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """`sum(x ** p) ** (1 / p)` of each window over length."""
    return _lp_pool(1, input, norm_type, kernel_size, stride, ceil_mode)


def lp_pool2d(
    input: Tensor,
    norm_type: float,
    kernel_size: Ints,
    stride: Ints | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """`sum(x ** p) ** (1 / p)` of each window over height and width."""
    return _lp_pool(2, input, norm_type, kernel_size, stride, ceil_mode)


def lp_pool3d(
    input: Tensor,
    norm_type: float,
    kernel_size: Ints,
    stride: Ints | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """`sum(x ** p) ** (1 / p)` of each window over depth, height and width."""
    return _lp_pool(3, input, norm_type, kernel_size, stride, ceil_mode)
