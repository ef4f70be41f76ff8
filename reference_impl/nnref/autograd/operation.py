"""Calling an operation, which feeds both modes of differentiation."""

import functools
from collections.abc import Sequence

import numpy as np

from nnref import _dtypes
from nnref._dtypes import Array
from nnref._tensor import Edge, Target, Tensor, wrap
from nnref.autograd import in_place, views
from nnref.autograd.grad_mode import switched
from nnref.autograd.graph import laid_out_like
from nnref.autograd.rules import RESULT, Call, OperationNode, Rules, is_recorded


class Operation(Rules):
    """A function of tensors, with its derivative rules. Settings go in the constructor."""

    def __call__(self, *operands: Tensor) -> Tensor:
        return self.attach(self.compute(operands), *operands)

    def in_place(self, target: Target, *others: Tensor) -> Target:
        """Overwrite `target` with the result of this operation on it and `others`."""
        in_place.write(self, target, *others)
        return target

    def attach(self, value: Array, *operands: Tensor) -> Tensor:
        """Make the result of this operation from a `value` that is already computed."""
        result, first = wrap(value), operands[0]
        is_view = self.may_view and (value.size == 0 or np.may_share_memory(value, first._data))
        if is_view:
            views.link(result, first, self)
        if not _dtypes.is_differentiable(value.dtype):
            return result
        node = OperationNode(self, operands) if is_recorded(operands) else None
        if node is not None:
            result._edge = Edge(node)
        if not is_view and views.Level.is_open:
            self._push_tangents(operands, result)
        if node is not None:
            node.save_result(result)
        return result

    def _push_tangents(self, operands: Sequence[Tensor], result: Tensor) -> None:
        tangents = {i: t for i, t in enumerate(map(views.tangent, operands)) if t is not None}
        if not tangents:
            return
        call = Call(
            [o._data.shape for o in operands], {**dict(enumerate(operands)), RESULT: result}
        )
        with switched(forward=False):
            parts = (self.forward(index, tangent, call) for index, tangent in tangents.items())
            total = functools.reduce(Tensor.add, parts)
            shared = any(total._counter is tangent._counter for tangent in tangents.values())
            views.set_tangent(result, laid_out_like(result, total, copy=shared))
