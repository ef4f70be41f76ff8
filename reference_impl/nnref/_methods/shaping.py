"""The same elements in another shape or order: views where the layout allows, and joins."""

import functools
import math
from collections.abc import Sequence

from nnref import _dtypes, _shapes
from nnref._formats import contiguous_format
from nnref._shapes import Ints
from nnref._tensor import Tensor, require_tensor
from nnref.autograd import table, views


def reshape(input: Tensor, *shape: Ints) -> Tensor:
    return table.Reshape(_shapes.reshaped(_shapes.unpack(shape), input.numel()))(input)


def view(input: Tensor, *shape: Ints) -> Tensor:
    result = input.reshape(*shape)
    if result._counter is not input._counter:
        raise RuntimeError(f"this layout has no view of shape {list(result.shape)}: reshape it")
    return result


def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    return input.reshape(require_tensor("other", other).shape)


def view_as(input: Tensor, other: Tensor) -> Tensor:
    return input.view(require_tensor("other", other).shape)


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    start, stop, shape = input._axis(start_dim), input._axis(end_dim) + 1, input.shape
    if start >= stop:
        raise RuntimeError(f"start_dim {start_dim} comes after end_dim {end_dim}")
    if stop == start + 1 and shape:
        return input
    return input.reshape(*shape[:start], math.prod(shape[start:stop]), *shape[stop:])


def squeeze(input: Tensor, dim: Ints | None = None) -> Tensor:
    dims = [
        dim for dim in _shapes.axes(dim, input.ndim, empty_is_all=False) if input.shape[dim] == 1
    ]
    return input.reshape(_shapes.without(input.shape, dims))


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    dim = _shapes.axis(dim, input.ndim + 1)
    return input.reshape(*input.shape[:dim], 1, *input.shape[dim:])


def permute(input: Tensor, *dims: Ints) -> Tensor:
    given = _shapes.unpack(dims)
    order = tuple(map(input._axis, given)) if len(given) == input.ndim else given
    if sorted(order) != list(range(input.ndim)):
        raise RuntimeError(f"{list(order)} is not an order of {input.ndim} dimensions")
    return table.Permute(order)(input)


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    swap = {input._axis(dim0): input._axis(dim1), input._axis(dim1): input._axis(dim0)}
    return input.permute([swap.get(dim, dim) for dim in range(input.ndim)])


def t(input: Tensor) -> Tensor:
    if input.ndim > 2:
        raise RuntimeError(f"t() takes at most two dimensions, not {input._summary()}")
    return input.T


def expand(input: Tensor, *sizes: Ints) -> Tensor:
    return table.Expand(_shapes.expanded(input.shape, _shapes.unpack(sizes)))(input)


def expand_as(input: Tensor, other: Tensor) -> Tensor:
    return input.expand(require_tensor("other", other).shape)


def repeat(input: Tensor, *repeats: Ints) -> Tensor:
    """New memory with this many copies along each dimension."""
    counts = _shapes.unpack(repeats)
    if len(counts) < input.ndim or min(counts, default=0) < 0:
        raise RuntimeError(f"{input._summary()} cannot be repeated {list(counts)} times")
    pairs = list(zip(counts, (1,) * (len(counts) - input.ndim) + input.shape, strict=True))
    spaced = input.reshape([length for _, size in pairs for length in (1, size)])
    copies = spaced.expand([length for pair in pairs for length in pair])
    return copies.reshape(list(map(math.prod, pairs))).clone(memory_format=contiguous_format)


def select(input: Tensor, dim: int, index: int) -> Tensor:
    return input[(slice(None),) * input._axis(dim) + (index,)]


def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    room = _length(input, dim)
    first = start + room if start < 0 else start
    if not 0 <= first <= first + length <= room:
        error = RuntimeError if 0 <= first <= room or length < 0 else IndexError
        raise error(f"{length} elements from {start} do not fit in {room}")
    return input[(slice(None),) * input._axis(dim) + (slice(first, first + length),)]


def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    return tuple(views.restrict(input.select(dim, i), "unbind") for i in range(input.size(dim)))


def split(input: Tensor, split_size: Ints, dim: int = 0) -> tuple[Tensor, ...]:
    pieces = _shapes.split(_length(input, dim), split_size)
    return tuple(views.restrict(input.narrow(dim, *piece), "split") for piece in pieces)


def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    if chunks <= 0:
        raise RuntimeError(f"chunks must be positive, not {chunks}")
    return input.split(-(-_length(input, dim) // chunks) or [0] * chunks, dim)


def _length(input: Tensor, dim: int) -> int:
    if input.ndim == 0:
        raise RuntimeError("a 0-d tensor cannot be cut into pieces")
    return input.size(dim)


def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    if not _parts(tensors):
        raise ValueError("cat needs at least one tensor")
    if any(part.ndim == 0 for part in tensors):
        raise RuntimeError("0-d tensors cannot be joined by cat: use stack")
    dtype = functools.reduce(_dtypes.promote_types, [part.dtype for part in tensors])
    # An empty vector joins anything, so that a result can grow from `tensor([])`.
    parts = [part.to(dtype) for part in tensors if part.shape != (0,)]
    if not parts:
        return table.Concatenate(0)(*(part.to(dtype) for part in tensors))
    axis = parts[0]._axis(dim)
    if len({(part.ndim, _shapes.without(part.shape, [axis])) for part in parts}) > 1:
        shapes = [list(part.shape) for part in parts]
        raise RuntimeError(f"shapes {shapes} cannot be joined along dimension {dim}")
    return table.Concatenate(axis)(*parts)


def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    if len({part.shape for part in _parts(tensors)}) != 1:
        shapes = [list(part.shape) for part in tensors]
        raise RuntimeError(f"stack takes one or more tensors of one shape, not {shapes}")
    return cat([part.unsqueeze(dim) for part in tensors], dim)


def _parts(tensors: object) -> list[Tensor]:
    if not isinstance(tensors, Sequence):
        raise TypeError(f"expected a list or a tuple of tensors, not {type(tensors).__name__}")
    return [require_tensor("each part", part) for part in tensors]
