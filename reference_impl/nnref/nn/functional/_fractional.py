"""Fractional max pooling: equal windows at uneven, random steps (Graham, arXiv:1412.6071)."""

from collections.abc import Sequence
from typing import Literal, TypeAlias, overload

from nnref import _dtypes, random
from nnref._dtypes import Array
from nnref._kernels import windows
from nnref._shapes import Ints, Shape
from nnref._tensor import Tensor, require_tensor
from nnref.nn.functional import _arguments
from nnref.nn.functional._max import Pair, pool_maxima

Ratios: TypeAlias = float | Sequence[float]


def _fractional_max_pool(
    rank: int,
    input: Tensor,
    kernel_size: Ints,
    output_size: Ints | None,
    output_ratio: Ratios | None,
    return_indices: bool,
    samples: Tensor | None,
) -> Tensor | Pair:
    require_tensor("input", input)
    if output_size is None:
        output_size = _scaled(rank, input, output_ratio)
    if samples is None and input.ndim <= rank:
        raise IndexError(f"expected {rank + 1} or {rank + 2} dimensions, not {input._summary()}")
    kernel = _arguments.per_axis("kernel_size", kernel_size, rank, repeat_one=False)
    counts = _arguments.per_axis("output_size", output_size, rank, repeat_one=False)
    _arguments.check_at_least(1, kernel_size=kernel)
    _arguments.check_at_least(0, output_size=counts)
    _arguments.check_shape(input, rank, may_be_empty=1)
    _arguments.check_dtype(input, _dtypes.FLOATS)
    drawn = _samples(rank, input, samples)
    axes, starts, plane = [], [], tuple(input.shape[-rank:])
    for axis, length in enumerate(plane):
        # torch asks for one element more in 3d.
        if counts[axis] + kernel[axis] - 1 > length - (rank == 3):
            raise RuntimeError(
                f"{counts} windows of size {kernel} do not fit in a plane of {plane}"
            )
        axes.append(windows.fractional(length, kernel[axis], counts[axis]))
        starts.append(windows.fractional_starts(length, kernel[axis], counts[axis], drawn[axis]))
    return pool_maxima(input, tuple(axes), return_indices, starts)


def _scaled(rank: int, input: Tensor, ratios: Ratios | None) -> Shape:
    if ratios is None:
        raise ValueError("fractional max pooling needs an output_size or an output_ratio")
    if rank == 2 and not isinstance(ratios, Sequence):
        raise TypeError(f"output_ratio takes a ratio for each axis: write ({ratios}, {ratios})")
    listed = ratios if isinstance(ratios, Sequence) else [ratios] * rank
    if len(listed) != rank:
        error = IndexError if len(listed) < rank else ValueError
        raise error(f"output_ratio takes {rank} ratios, not {ratios}")
    return tuple(int(input.size(axis) * ratio) for axis, ratio in enumerate(listed, -rank))


def _samples(rank: int, input: Tensor, given: Tensor | None) -> list[Array]:
    """For each axis, one number in [0, 1) for each plane."""
    batched = input.ndim > rank + 1
    shape = (len(input) if batched else 1, input.size(-rank - 1), rank)
    if given is None:
        samples = random.uniform(shape, input.dtype)
    else:
        samples = require_tensor("_random_samples", given)._data
        if samples.dtype != input.dtype or samples.shape[1:] != shape[1:] or len(given) < shape[0]:
            raise RuntimeError(
                f"_random_samples must be {input.dtype}{list(shape)}, not {given._summary()}"
            )
    samples = samples[: shape[0]] if batched else samples[0]
    # The samples come as (W, H) in 2d, but as (T, H, W) in 3d.
    return [samples[..., axis] for axis in ((1, 0) if rank == 2 else (0, 1, 2))]


# fmt: off
@overload
def fractional_max_pool2d(input: Tensor, kernel_size: Ints, output_size: Ints | None = None,
                          output_ratio: Sequence[float] | None = None,
                          return_indices: Literal[False] = False,
                          _random_samples: Tensor | None = None) -> Tensor: ...
@overload
def fractional_max_pool2d(input: Tensor, kernel_size: Ints, output_size: Ints | None,
                          output_ratio: Sequence[float] | None, return_indices: Literal[True],
                          _random_samples: Tensor | None = None) -> Pair: ...
@overload
def fractional_max_pool2d(input: Tensor, kernel_size: Ints, output_size: Ints | None = None,
                          output_ratio: Sequence[float] | None = None, *,
                          return_indices: Literal[True],
                          _random_samples: Tensor | None = None) -> Pair: ...
@overload
def fractional_max_pool2d(input: Tensor, kernel_size: Ints, output_size: Ints | None = None,
                          output_ratio: Sequence[float] | None = None, return_indices: bool = False,
                          _random_samples: Tensor | None = None) -> Tensor | Pair: ...
def fractional_max_pool2d(input: Tensor, kernel_size: Ints, output_size: Ints | None = None,
                          output_ratio: Sequence[float] | None = None, return_indices: bool = False,
                          _random_samples: Tensor | None = None) -> Tensor | Pair:
    """The maximum of each of `output_size` random windows over height and width."""
    return _fractional_max_pool(
        2, input, kernel_size, output_size, output_ratio, return_indices, _random_samples
    )


def fractional_max_pool2d_with_indices(input: Tensor, kernel_size: Ints,
                                       output_size: Ints | None = None,
                                       output_ratio: Sequence[float] | None = None,
                                       return_indices: bool = False,
                                       _random_samples: Tensor | None = None) -> Pair:
    return fractional_max_pool2d(
        input, kernel_size, output_size, output_ratio, True, _random_samples
    )


@overload
def fractional_max_pool3d(input: Tensor, kernel_size: Ints, output_size: Ints | None = None,
                          output_ratio: Ratios | None = None,
                          return_indices: Literal[False] = False,
                          _random_samples: Tensor | None = None) -> Tensor: ...
@overload
def fractional_max_pool3d(input: Tensor, kernel_size: Ints, output_size: Ints | None,
                          output_ratio: Ratios | None, return_indices: Literal[True],
                          _random_samples: Tensor | None = None) -> Pair: ...
@overload
def fractional_max_pool3d(input: Tensor, kernel_size: Ints, output_size: Ints | None = None,
                          output_ratio: Ratios | None = None, *, return_indices: Literal[True],
                          _random_samples: Tensor | None = None) -> Pair: ...
@overload
def fractional_max_pool3d(input: Tensor, kernel_size: Ints, output_size: Ints | None = None,
                          output_ratio: Ratios | None = None, return_indices: bool = False,
                          _random_samples: Tensor | None = None) -> Tensor | Pair: ...
def fractional_max_pool3d(input: Tensor, kernel_size: Ints, output_size: Ints | None = None,
                          output_ratio: Ratios | None = None, return_indices: bool = False,
                          _random_samples: Tensor | None = None) -> Tensor | Pair:
    """The maximum of each of `output_size` random windows over depth, height and width."""
    return _fractional_max_pool(
        3, input, kernel_size, output_size, output_ratio, return_indices, _random_samples
    )


def fractional_max_pool3d_with_indices(input: Tensor, kernel_size: Ints,
                                       output_size: Ints | None = None,
                                       output_ratio: Ratios | None = None,
                                       return_indices: bool = False,
                                       _random_samples: Tensor | None = None) -> Pair:
    return fractional_max_pool3d(
        input, kernel_size, output_size, output_ratio, True, _random_samples
    )
# fmt: on
