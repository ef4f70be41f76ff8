"""Arithmetic on shapes and dimensions, with torch's error classes."""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import SupportsIndex, TypeAlias, overload

import numpy as np

Shape: TypeAlias = tuple[int, ...]
Ints: TypeAlias = int | Sequence[int]


class Size(tuple[int, ...]):
    """The shape of a tensor."""

    @overload
    def __getitem__(self, index: SupportsIndex) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> "Size": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "int | Size":
        if isinstance(index, slice):
            return Size(super().__getitem__(index))
        return super().__getitem__(index)

    def numel(self) -> int:
        return math.prod(self)

    def __repr__(self) -> str:
        return f"nnref.Size({list(self)})"


def unpack(sizes: Sequence[object]) -> Shape:
    """Read `f(2, 3)` and `f((2, 3))` alike."""
    items = sizes[0] if len(sizes) == 1 and isinstance(sizes[0], Sequence) else sizes
    return tuple(integer("size", item) for item in items)


def integer(name: str, value: object) -> int:
    if type(value) is int:  # the test against a protocol is slow
        return value
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise TypeError(f"{name} takes integers, not {value!r}")
    return operator.index(value)


def axis(dim: int, ndim: int) -> int:
    """Count `dim` from the front. A scalar is taken to have one dimension."""
    limit = max(ndim, 1)
    if not -limit <= integer("dim", dim) < limit:
        raise IndexError(f"dimension {dim} is out of range: expected {-limit} to {limit - 1}")
    return operator.index(dim) % limit


def axes(dim: Ints | None, ndim: int, *, empty_is_all: bool = True) -> Shape:
    """The dimensions that a reduction removes: all for None, and in most of torch for `()`."""
    named = [] if dim is None else [axis(item, ndim) for item in unpack([dim])]
    if len(set(named)) < len(named):
        raise RuntimeError(f"a dimension appears twice in {dim}")
    is_all = dim is None or ndim == 0 or (empty_is_all and not named)
    return tuple(range(ndim) if is_all else sorted(named))


def count(shape: Shape, dim: Ints | None) -> int:
    """How many elements a reduction over `dim` takes for each result."""
    return math.prod(shape[axis] for axis in axes(dim, len(shape)))


def without(shape: Shape, dims: Sequence[int]) -> Shape:
    return tuple(size for dim, size in enumerate(shape) if dim not in dims)


def broadcast(*shapes: Shape) -> Shape:
    if len(set(shapes)) == 1:
        return shapes[0]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise RuntimeError(f"shapes {listed} do not broadcast") from None


def reshaped(shape: Shape, numel: int) -> Shape:
    """Fill in the -1 of `shape`, so that it holds `numel` elements."""
    known = math.prod(size for size in shape if size != -1)
    filled = shape
    if shape.count(-1) == 1 and known > 0:
        filled = tuple(numel // known if size == -1 else size for size in shape)
    if min(filled, default=0) < 0 or math.prod(filled) != numel:
        raise RuntimeError(f"shape {list(shape)} is invalid for a tensor of {numel} elements")
    return filled


def expanded(shape: Shape, target: Shape) -> Shape:
    """Fill in each -1 of `target` from `shape`, which must broadcast to it."""
    old = (-1,) * (len(target) - len(shape)) + shape
    filled = tuple(was if size == -1 else size for was, size in zip(old, target, strict=False))
    if min(filled, default=0) < 0 or broadcast(shape, filled) != filled:
        raise RuntimeError(f"cannot expand shape {list(shape)} to {list(target)}")
    return filled


def split(length: int, sizes: Ints) -> list[tuple[int, int]]:
    """The start and length of each piece of a split, given one length or all of them."""
    if isinstance(sizes, Sequence):
        if sum(sizes) == length and min(sizes, default=0) >= 0:
            return list(zip(itertools.accumulate(sizes, initial=0), sizes, strict=False))
    elif sizes > 0 or sizes == length == 0:
        return [(start, min(sizes, length - start)) for start in range(0, length or 1, sizes or 1)]
    raise RuntimeError(f"cannot split a dimension of length {length} by {sizes}")
