"""The derivative rules of an operation, and the node that applies them to one recorded call."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnref._dtypes import Array
from nnref._shapes import Shape
from nnref._tensor import Edge, Gradients, Node, Tensor
from nnref.autograd import views
from nnref.autograd.grad_mode import modes

X, Y, RESULT = 0, 1, -1


class Rules:
    """The part of `Operation` that a subclass defines.

    `value` works on arrays. The rules work on tensors, so they can be differentiated in turn.
    They need not undo broadcasting or restore a dtype: that is done for them.
    """

    # For each operand, the positions that its reverse rule reads. Only those are kept alive.
    reads: tuple[tuple[int, ...], ...] = ()
    # Whether `value` may return a view of its first operand. If not, it must return new memory.
    may_view = False

    # `Any` lets a subclass name just the arrays that it takes.
    def value(self, *arrays: Any, **unused: Any) -> Array:
        raise self._missing("value")

    def reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        """The cotangent of the operand at this position, given that of the result."""
        raise self._missing("reverse rule")

    def forward(self, operand: int, tangent: Tensor, call: Call) -> Tensor:
        """What the tangent of the operand at this position adds to that of the result."""
        raise self._missing("forward rule")

    def forward_in_place(self, target: Tensor, tangents: Gradients, call: Call) -> None:
        """Update `target`, the tangent of the first operand, just before that is overwritten.

        `tangents` has one entry for each operand. The first is `target`, or None if the operand
        had no tangent, and then `target` holds zeros. The others may share memory with `target`.
        """
        raise self._missing("in-place forward rule")

    def compute(self, operands: Sequence[Tensor]) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self.value(*[operand._data for operand in operands]))

    def _missing(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"the operation {type(self).__name__} has no {what}")


def is_recorded(operands: Iterable[Tensor]) -> bool:
    return modes.reverse and any(operand.requires_grad for operand in operands)


@dataclass
class Call:
    """What a rule may know of one call: each operand's shape, and the tensors that were kept."""

    shapes: list[Shape]
    tensors: dict[int, Tensor]

    def __getitem__(self, position: int) -> Tensor:
        if position not in self.tensors:
            raise RuntimeError(f"a rule reads position {position}, which `reads` does not list")
        return self.tensors[position]

    @property
    def x(self) -> Tensor:
        return self[X]

    @property
    def y(self) -> Tensor:
        return self[Y]

    @property
    def result(self) -> Tensor:
        return self[RESULT]


class OperationNode(Node):
    """One recorded call of an operation."""

    returns_new_memory = True

    def __init__(self, operation: Rules, operands: Sequence[Tensor]) -> None:
        super().__init__(f"{type(operation).__name__}Backward0", list(map(views.history, operands)))
        self._operation = operation
        self._shapes = [operand._data.shape for operand in operands]
        self._dtypes = [operand.dtype for operand in operands]
        self._reads = positions_read(operation, operands)
        self._saved = {i: (operands[i], operands[i]._version) for i in self._reads - {RESULT}}

    def save_result(self, result: Tensor) -> None:
        if RESULT in self._reads:
            # Without its history, which is this node: a cycle would delay freeing the graph.
            self._saved[RESULT] = (_with_history(result, None), result._version)

    def release(self) -> None:
        self._saved.clear()

    def backward(self, cotangents: Gradients, wanted: Sequence[bool]) -> Gradients:
        (cotangent,) = cotangents
        if cotangent is None:
            return (None,) * len(wanted)
        call = Call(self._shapes, self._unpack())
        return tuple(
            self._reverse(operand, cotangent, call) if want else None
            for operand, want in enumerate(wanted)
        )

    def _reverse(self, operand: int, cotangent: Tensor, call: Call) -> Tensor:
        result, shape = self._operation.reverse(operand, cotangent, call), self._shapes[operand]
        if result._data.shape != shape:
            result = result.sum_to_size(shape)
        return result.to(self._dtypes[operand])

    def _unpack(self) -> dict[int, Tensor]:
        if self._reads and not self._saved:
            raise RuntimeError(
                f"{self.name()} freed its tensors in an earlier backward pass: "
                "pass retain_graph=True to go through a graph a second time"
            )
        for tensor, version in self._saved.values():
            if tensor._version != version:
                raise RuntimeError(
                    f"a tensor ({tensor._summary()}) that {self.name()} needs has been modified by "
                    f"an inplace operation: it is at version {tensor._version}, not {version}"
                )
        return {
            position: _with_history(tensor, Edge(self)) if position == RESULT else tensor
            for position, (tensor, _) in self._saved.items()
        }


def positions_read(operation: Rules, operands: Sequence[Tensor]) -> set[int]:
    """What the reverse rules will read, for the operands that require grad."""
    pairs = zip(operands, operation.reads, strict=False)
    return {position for operand, reads in pairs if operand.requires_grad for position in reads}


def _with_history(tensor: Tensor, edge: Edge | None) -> Tensor:
    alias = tensor.detach()
    alias._edge = edge
    if (tangent := views.tangent(tensor)) is not None:
        views.set_tangent(alias, tangent)
    return alias
