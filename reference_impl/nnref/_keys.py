"""Reading what stands between the brackets of `tensor[...]`."""

import operator
from collections.abc import Sequence
from types import EllipsisType
from typing import TypeAlias

import numpy as np

from nnref._dtypes import Array

Item: TypeAlias = int | slice | EllipsisType | Array | None
Key: TypeAlias = tuple[Item, ...]


def split(items: Sequence[object], ndim: int) -> tuple[Key, Key | None]:
    """Two NumPy keys to apply in turn: one that makes a view, then one with the arrays, if any.

    torch applies integers before arrays. In a single key NumPy would treat them as arrays too,
    and order the result's dimensions differently.
    """
    key = [_item(item) for item in items]
    spare = ndim - sum(map(_dimensions_used, key))
    if spare < 0:
        raise IndexError(f"too many indices for a tensor of {ndim} dimensions")
    view: list[Item] = []
    picks: list[Item] = []
    for item in key:
        if item is ...:
            view += [slice(None)] * spare
            picks += [slice(None)] * spare
            spare = 0
        elif isinstance(item, np.ndarray):
            view += [slice(None)] * _dimensions_used(item)
            picks.append(item)
        else:
            view.append(item)
            picks += [] if isinstance(item, int) else [slice(None)]
    has_arrays = any(isinstance(item, np.ndarray) for item in picks)
    # The ellipsis makes NumPy return a view, and not a scalar, for a single element.
    return (*view, ...), tuple(picks) if has_arrays else None


def _item(item: object) -> Item:
    if item is None or item is ...:
        return item
    if isinstance(item, slice):
        parts = (item.start, item.stop, item.step)
        start, stop, step = (None if part is None else operator.index(part) for part in parts)
        if step is not None and step <= 0:
            raise ValueError(f"a slice's step must be positive, not {step}")
        return slice(start, stop, step)
    array = np.array(item)  # a copy, so that a later write to the index changes no gradient
    if array.size == 0 and isinstance(item, Sequence):
        return array.astype(np.int64)
    if array.dtype.kind not in "biu":
        raise IndexError(f"indices must be integers, slices or masks, not {array.dtype}")
    if array.dtype == np.uint8 and array.ndim:
        return array.astype(bool)  # torch reads bytes as a mask
    return int(array) if array.ndim == 0 and array.dtype.kind != "b" else array


def _dimensions_used(item: Item) -> int:
    if isinstance(item, np.ndarray) and item.dtype.kind == "b":
        return item.ndim
    return 0 if item is None or item is ... else 1
