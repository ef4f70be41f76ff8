"""Operations that move, copy and add elements: each is its own forward rule."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnref import _formats
from nnref._dtypes import Array, DType
from nnref._kernels import patches, planes, pooling
from nnref._kernels.boxes import Axes
from nnref._keys import Key
from nnref._shapes import Shape
from nnref._tensor import Tensor
from nnref.autograd.operation import Operation
from nnref.autograd.rules import Call, X, Y


class LinearMap(Operation):
    """An operation that is linear in its first operand. Any others hold indices."""

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        return self(tangent, *_indices(call))


class Transposable(LinearMap):
    """A linear map whose reverse rule is a second array function, `transpose`."""

    # `Any` lets a subclass name just the arrays that it takes.
    def transpose(self, shape: Shape, /, *arrays: Any, **unused: Any) -> Array:
        """Map an array shaped like the result back to `shape`, that of the operand."""
        raise self._missing("transpose")

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return Transposed(self, call.shapes[X])(cotangent, *_indices(call))


class Transposed(LinearMap):
    """The transpose of a linear map, whose own transpose is that map."""

    def __init__(self, original: Transposable, shape: Shape) -> None:
        self.original, self.shape, self.reads = original, shape, original.reads

    def value(self, *arrays: Array) -> Array:
        return self.original.transpose(self.shape, *arrays)

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return self.original(cotangent, *_indices(call))


def _indices(call: Call) -> list[Tensor]:
    return [call[position] for position in range(1, len(call.shapes))]


def convert(x: Array, dtype: DType) -> Array:
    """A copy of `x` as `dtype`. A real type takes the real part."""
    return (x if dtype.kind in "bc" else np.real(x)).astype(dtype)


@dataclass
class Cast(LinearMap):
    """A copy in the given dtype, with its dimensions in this `order` in memory, or as they are."""

    dtype: DType
    order: Shape | None = None

    def value(self, x: Array) -> Array:
        result = convert(x, self.dtype)
        if self.order:
            return _formats.arranged(result, self.order)
        return np.asarray(result, order="C") if 0 in x.strides else result

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return cotangent


class Conj(LinearMap):
    def value(self, x: Array) -> Array:
        return np.conjugate(x)

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return cotangent.conj()


@dataclass
class Reshape(LinearMap):
    shape: Shape
    may_view = True

    def value(self, x: Array) -> Array:
        return x.reshape(self.shape)

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return cotangent.reshape(call.shapes[X])


@dataclass
class Permute(LinearMap):
    dims: Shape
    may_view = True

    def value(self, x: Array) -> Array:
        return x.transpose(self.dims)

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return cotangent.permute([self.dims.index(dim) for dim in range(len(self.dims))])


@dataclass
class Expand(LinearMap):
    shape: Shape
    may_view = True

    def value(self, x: Array) -> Array:
        # `broadcast_to` is read-only, but a part of the result that repeats nothing may be written.
        strides = np.broadcast_to(x, self.shape).strides
        return np.lib.stride_tricks.as_strided(x, self.shape, strides)

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        return cotangent.sum_to_size(call.shapes[X])


@dataclass
class Sum(LinearMap):
    """The sum over `dims`, or with a `divisor`, that part of it."""

    dims: Shape
    keepdim: bool
    divisor: int | None = None

    def value(self, x: Array) -> Array:
        total = planes.total(x, self.dims)
        if self.divisor is not None:
            total = np.asarray(total / self.divisor)
        total = total.astype(x.dtype, order="C", copy=False)
        return total if self.keepdim else total.squeeze(self.dims)

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        shape = call.shapes[X]
        kept = [1 if dim in self.dims else size for dim, size in enumerate(shape)]
        share = cotangent if self.divisor is None else cotangent / self.divisor
        return share.reshape(kept).expand(shape)


@dataclass
class Index(Transposable):
    """`x[key]`: a view, unless the key holds arrays."""

    key: Key

    def __post_init__(self) -> None:
        self.may_view = not any(isinstance(item, np.ndarray) for item in self.key)

    def value(self, x: Array) -> Array:
        return np.asarray(x[self.key], order="K" if self.may_view else "C")

    def transpose(self, shape: Shape, cotangent: Array) -> Array:
        result = np.zeros(shape, cotangent.dtype)
        if self.may_view:
            result[self.key] = cotangent
        else:
            np.add.at(result, self.key, cotangent)  # type: ignore[arg-type]  # any key will do
        return result


@dataclass
class Concatenate(Operation):
    dim: int

    def value(self, *parts: Array) -> Array:
        return np.asarray(np.concatenate(parts, self.dim), order="C")

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        start = sum(shape[self.dim] for shape in call.shapes[:operand])
        return cotangent.narrow(self.dim, start, call.shapes[operand][self.dim])

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        parts = [tangent.new_zeros(shape) for shape in call.shapes]
        return self(*parts[:operand], tangent, *parts[operand + 1 :])


@dataclass
class Unfold(Transposable):
    """Every window of a batch, side by side: convolution is a product with this."""

    geometry: patches.Geometry

    def value(self, x: Array) -> Array:
        return patches.unfold(x, self.geometry)

    def transpose(self, shape: Shape, cotangent: Array) -> Array:
        return patches.fold(cotangent, shape, self.geometry)


# The pooling rules need only the shape of `x`. They list `x` because torch's do, so that code
# which overwrites it too early fails here as it would there.


@dataclass
class AveragePool(Transposable):
    """The sum over each window, divided by that window's entry in `divisor`."""

    axes: Axes
    divisor: Array
    reads = ((X,),)

    def value(self, x: Array) -> Array:
        return pooling.average(x, self.axes, self.divisor)

    def transpose(self, shape: Shape, cotangent: Array) -> Array:
        return pooling.spread(cotangent, self.axes, self.divisor)


@dataclass
class Gather(Transposable):
    """From each plane of `x`, the elements at the flat indices `y`.

    This is max pooling once the winners are known. A plane is the last `rank` dimensions.
    """

    rank: int
    # Whether no two indices of a plane can be equal.
    distinct: bool = False
    reads = ((X, Y),)

    def value(self, x: Array, indices: Array) -> Array:
        return planes.gather(x, indices, self.rank)

    def transpose(self, shape: Shape, cotangent: Array, indices: Array) -> Array:
        return planes.scatter(cotangent, indices, shape[-self.rank :], add=not self.distinct)


@dataclass
class Unpool(LinearMap):
    """Planes of zeros, with each element of `x` at its flat index in `y`. The last write wins."""

    plane: Shape
    reads = ((Y,),)

    def value(self, x: Array, indices: Array) -> Array:
        return planes.scatter(x, indices, self.plane, add=False)

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        # As in torch, elements that name one index each get its cotangent. After max pooling they
        # are copies of one value.
        return Gather(len(self.plane))(cotangent, call.y)
