"""Tensors in memory that several processes share.

A forked process inherits the memory. Any other gets it from `multiprocessing`, which is taught here
to send a handle in place of the elements. Plain `pickle` and `deepcopy` still copy them.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from nnref import _memory
from nnref._dtypes import Array, DType
from nnref._shapes import Shape
from nnref._tensor import Tensor

_ALIGNMENT = 64


class _Block:
    """The `base` of every shared array, by which one is recognised."""

    def __init__(self, arena: Any) -> None:  # its class is imported only when memory is shared
        self.arena = arena
        self.__array_interface__ = np.frombuffer(arena.buffer, np.uint8).__array_interface__

    def __reduce__(self) -> tuple[object, ...]:
        return _Block, (self.arena,)


class _Place:
    """Where an array lies in its block. It is unpickled as that array."""

    def __init__(self, array: Array, block: _Block) -> None:
        offset = array.ctypes.data - block.__array_interface__["data"][0]
        self.arguments = block, offset, array.shape, array.strides, array.dtype

    def __reduce__(self) -> tuple[object, ...]:
        return _array_in, self.arguments


def _array_in(block: _Block, offset: int, shape: Shape, strides: Shape, dtype: DType) -> Array:
    return np.ndarray(shape, dtype, np.asarray(block), offset, strides)


def _block_of(array: Array) -> _Block | None:
    holder: object = array
    while holder is not None and not isinstance(holder, _Block):
        holder = getattr(holder, "base", None)
    return holder


def is_shared(input: Tensor) -> bool:
    return _block_of(input._data) is not None


def share(tensors: Sequence[Tensor]) -> None:
    """Move `tensors` to one block, since each block costs file descriptors. Overlaps are kept."""
    from multiprocessing.heap import Arena  # most programs need not pay for these imports

    moves: list[tuple[Tensor, Array, Array]] = []
    for tensor in tensors:
        if tensor.numel() and not is_shared(tensor):
            array, owner = tensor._data, _memory.owner_of(tensor._data)
            if owner is None:
                array = owner = array.copy(order="K")
            moves.append((tensor, array, owner))
    if not moves:
        return
    owners = {id(owner): owner for _, _, owner in moves}
    sizes = [-(-owner.nbytes // _ALIGNMENT) * _ALIGNMENT for owner in owners.values()]
    memory = np.asarray(_Block(Arena(sum(sizes))))
    copies: dict[int, Array] = {}
    for owner, start in zip(owners.values(), itertools.accumulate(sizes, initial=0), strict=False):
        copies[id(owner)] = memory[start : start + owner.nbytes].view(owner.dtype)
        copies[id(owner)][...] = owner.ravel(order="K")
    for tensor, array, owner in moves:
        tensor._data = _memory.same_place(array, owner, copies[id(owner)])
        _send_by_handle(type(tensor))


def _send_by_handle(kind: type[Tensor]) -> None:
    from multiprocessing.reduction import ForkingPickler

    for each in (kind, Tensor):  # a view of any tensor is a plain one
        ForkingPickler.register(each, _reduce)


def _reduce(tensor: Tensor) -> tuple[Any, ...]:  # as `pickle` takes it
    block = _block_of(tensor._data)
    state = tensor.__getstate__()
    if block is not None:
        state["data"] = _Place(tensor._data, block)
    return _blank, (type(tensor),), state


def _blank(kind: type[Tensor]) -> Tensor:
    """A tensor that is about to get its state. The process that receives it may pass it on."""
    _send_by_handle(kind)
    return kind.__new__(kind)
