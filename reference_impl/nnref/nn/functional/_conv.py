"""Padding, and convolution as a matrix product with unfolded windows."""

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from nnref._creation import full
from nnref._dtypes import Array
from nnref._kernels import patches, windows
from nnref._shapes import Ints, Shape
from nnref._tensor import Tensor, require_tensor
from nnref.autograd import table
from nnref.nn.functional import _arguments

Padding: TypeAlias = Literal["valid", "same"] | Ints
PadMode: TypeAlias = Literal["constant", "reflect", "replicate", "circular"]


def pad(
    input: Tensor, pad: Sequence[int], mode: PadMode = "constant", value: float | None = None
) -> Tensor:
    """Pad before and after each of the last dimensions, the very last first. Negative pads cut."""
    if len(pad) % 2 or len(pad) > 2 * require_tensor("input", input).ndim:
        raise RuntimeError(f"pad {list(pad)} is not a pair for some axes of {input._summary()}")
    if value and mode != "constant":
        raise RuntimeError(f"{mode} padding takes no value")
    for number, (before, after) in enumerate(zip(pad[::2], pad[1::2], strict=True)):
        dim = input.ndim - 1 - number
        length, lead = input.size(dim), (slice(None),) * dim
        if length + before + after < 0:
            raise RuntimeError(f"pad {list(pad)} cuts away more than there is")
        if mode == "constant":
            shape = (*input.shape[:dim], length + before + after, *input.shape[dim + 1 :])
            start = max(-before, 0)
            kept = input.narrow(dim, start, length - start + min(after, 0))
            input = full(shape, value or 0, dtype=input.dtype)
            input.narrow(dim, max(before, 0), kept.size(dim)).copy_(kept)
        else:
            input = input[(*lead, _sources(mode, length, before, after))]
    return input


def _sources(mode: PadMode, length: int, before: int, after: int) -> Array:
    """Which element stands at each place of the padded axis."""
    places: Array = np.arange(-before, length + after)
    if length == 0:
        raise RuntimeError(f"{mode} padding needs elements to repeat")
    if mode == "replicate":
        return places.clip(0, length - 1)
    if mode not in ("reflect", "circular"):
        raise NotImplementedError(f"there is no padding mode {mode!r}")
    if max(before, after) > length - (mode == "reflect"):
        raise RuntimeError(f"{mode} padding of {(before, after)} is too much for length {length}")
    if mode == "circular":
        start, stop = max(-before, 0), length + min(after, 0)  # what is cut does not wrap around
        return np.asarray(start + (places - start) % max(stop - start, 1))
    return length - 1 - abs(length - 1 - abs(places))


def padding_pairs(padding: Padding, kernel: Shape, stride: Shape, dilation: Shape) -> list[int]:
    """A convolution's padding, in the form that `pad` takes."""
    if padding == "same" and set(stride) == {1}:
        totals = [gap * (size - 1) for size, gap in zip(kernel, dilation, strict=True)]
    elif isinstance(padding, str) and padding != "valid":
        raise RuntimeError(f"padding must be 'valid', or 'same' at stride 1, not {padding!r}")
    else:
        sizes = _arguments.per_axis("padding", 0 if padding == "valid" else padding, len(kernel))
        _arguments.check_at_least(0, padding=sizes)
        totals = [2 * size for size in sizes]
    return [side for total in reversed(totals) for side in (total // 2, total - total // 2)]


def convolve(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Padding,
    dilation: Ints,
    groups: int,
) -> Tensor:
    _arguments.check_shape(require_tensor("input", input), rank)
    if input.ndim == rank + 1:
        return convolve(rank, input[None], weight, bias, stride, padding, dilation, groups)[0]
    _check_weights(input, weight, bias, groups)
    kernel = tuple(weight.shape[2:])
    steps = _arguments.per_axis("stride", stride, rank)
    gaps = _arguments.per_axis("dilation", dilation, rank)
    _arguments.check_at_least(1, kernel_size=kernel, stride=steps, dilation=gaps)
    pairs = padding_pairs(padding, kernel, steps, gaps)
    padded = pad(input, pairs) if any(pairs) else input
    axes = zip(padded.shape[2:], kernel, steps, (0,) * rank, gaps, strict=True)
    counts = tuple(windows.count_windows(*axis, False) for axis in axes)
    if min(counts) < 1:
        raise RuntimeError(f"kernel {kernel} is too large for {padded._summary()}, once padded")

    depth = math.prod(weight.shape[1:])
    columns = table.Unfold(patches.Geometry(kernel, steps, gaps, counts))(padded)
    columns = columns.reshape(len(input), groups, depth, math.prod(counts))
    output = (weight.reshape(groups, -1, depth) @ columns).reshape(len(input), len(weight), *counts)
    return output if bias is None else output + bias.reshape(-1, *[1] * rank)


def _check_weights(input: Tensor, weight: Tensor, bias: Tensor | None, groups: int) -> None:
    if (
        (weight.ndim, weight.dtype) != (input.ndim, input.dtype)
        or groups < 1
        or len(weight) % groups
        or weight.size(1) * groups != input.size(1)
    ):
        raise RuntimeError(
            f"weight {weight._summary()} with groups={groups} does not fit input {input._summary()}"
        )
    if bias is not None and (bias.shape, bias.dtype) != (weight.shape[:1], weight.dtype):
        raise RuntimeError(f"bias {bias._summary()} does not fit weight {weight._summary()}")


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    return convolve(1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    return convolve(2, input, weight, bias, stride, padding, dilation, groups)
