"""Reading and writing the elements that an index picks."""

from collections.abc import Sequence

import numpy as np

from nnref import _dtypes, _keys
from nnref import _operands as operands
from nnref._tensor import Operand, Tensor, require_tensor
from nnref.autograd import table


def get_item(input: Tensor, key: object) -> Tensor:
    view, picks = _index(input, key)
    return view if picks is None else table.Index(picks)(view)


def set_item(input: Tensor, key: object, value: Operand) -> None:
    view, picks = _index(input, key)
    is_half = input.dtype == _dtypes.float16  # where torch lets a number overflow to infinity
    read = operands.as_tensor if isinstance(value, Tensor) or is_half else operands.filling
    source = read(value, input.dtype)
    while source.ndim and len(source) == 1:
        source = source[0]
    if picks is None:
        view.copy_(source)
    else:
        table.Put(picks).in_place(view, source)


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """For each entry of `index`, the element that it names along `dim`."""
    axis, places = input._axis(dim), np.atleast_1d(require_tensor("index", index)._data)
    source = input.reshape(input.shape or 1)
    if places.size == 0:
        return source.flatten()[:0].clone().reshape(index.shape)
    if (
        index.dtype not in (_dtypes.int32, _dtypes.int64)
        or places.ndim != source.ndim
        or any(size > source.size(d) for d, size in enumerate(places.shape) if d != axis)
    ):
        raise RuntimeError(f"index {index._summary()} does not fit {input._summary()}")
    for place in (places.min(), places.max()):
        if not 0 <= place < source.size(axis):
            raise RuntimeError(f"index {place} lies outside dimension {dim} of {input._summary()}")
    grid = np.indices(places.shape, sparse=True)
    picked = source[(*grid[:axis], places, *grid[axis + 1 :])]
    return picked if index.ndim else picked[0]


def _items(key: object) -> Sequence[object]:
    """As in torch, a short list that holds more than numbers stands for a tuple."""
    if isinstance(key, list) and len(key) < 32 and not all(map(_dtypes.is_number, key)):
        return key
    return key if isinstance(key, tuple) else [key]


def _index(input: Tensor, key: object) -> tuple[Tensor, _keys.Key | None]:
    view, picks = _keys.split(
        [i._data if isinstance(i, Tensor) else i for i in _items(key)], input.ndim
    )
    return table.Index(view)(input), picks
