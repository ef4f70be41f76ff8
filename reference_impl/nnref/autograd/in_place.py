"""Running an operation in place: its checks, and what it does to history and tangents."""

from collections.abc import Sequence

import numpy as np

from nnref import _dtypes, _memory
from nnref._dtypes import Array
from nnref._tensor import Edge, Gradients, Node, Tensor, View, wrap
from nnref.autograd import views
from nnref.autograd.grad_mode import modes, switched
from nnref.autograd.rules import Call, OperationNode, Rules, X, is_recorded, positions_read


def write(operation: Rules, target: Tensor, *others: Tensor) -> None:
    """Set `target` to `operation(target, *others)`. If that is refused, nothing has changed."""
    operands = (target, *others)
    differentiable = _dtypes.is_differentiable(target.dtype)
    if differentiable and modes.reverse:
        _check_history(target, others)
    value = operation.compute(operands)
    _check_memory(target, others, value)

    node = None
    if differentiable and is_recorded(operands):
        # A rule that reads the first operand means its old value.
        needs_old = X in positions_read(operation, operands)
        node = OperationNode(operation, (target.clone(), *others) if needs_old else operands)
    if differentiable and views.Level.is_open:
        value = np.require(value, requirements="O")  # a copy's source could be the tangent itself
        _update_tangent(operation, operands)

    with np.errstate(all="ignore"):
        target._data[...] = value
    target._counter.version += 1
    if node is not None:
        node.save_result(target)
        view = target._view
        if view is None:
            views.set_history(target, Edge(node))
        else:
            views.set_history(view.base, Edge(_PartlyWritten(view, node)))


def _check_history(target: Tensor, others: Sequence[Tensor]) -> None:
    view = target._view
    base = target if view is None else view.base
    if view is not None and view.origin is not None and is_recorded((base, *others)):
        raise RuntimeError(f"a view from {view.origin} cannot be modified in place: clone it first")
    if base.requires_grad and base.is_leaf:
        what = "a leaf" if view is None else "a view of a leaf"
        raise RuntimeError(f"{what} that requires grad can be modified in place only in no_grad()")


def _check_memory(target: Tensor, others: Sequence[Tensor], value: Array) -> None:
    if value.shape != target.shape:
        raise RuntimeError(
            f"a result of shape {list(value.shape)} does not fit {target._summary()}"
        )
    if not _dtypes.can_cast(value.dtype, target.dtype):
        raise RuntimeError(f"a result of type {value.dtype} cannot be cast to {target.dtype}")
    is_constant = not any(value.strides) and not is_recorded(others)
    if _memory.repeats_elements(target._data) and not is_constant:
        raise RuntimeError("several elements of the tensor are one location: clone it to write")
    if not target._data.flags.writeable:
        raise RuntimeError("the tensor's memory is read-only: clone it to write")
    if any(_memory.overlap_partly(target._data, other._data) for other in others):
        raise RuntimeError("an operand overlaps the tensor that is written: clone the operand")


def _update_tangent(operation: Rules, operands: tuple[Tensor, ...]) -> None:
    tangents = tuple(map(views.tangent, operands))
    present = [tangent for tangent in tangents if tangent is not None]
    if not present:
        return
    target, *others = operands
    if tangents[0] is None:
        base = target if target._dual_view is None else target._dual_view.base
        views.set_tangent(base, wrap(np.zeros_like(base._data)))
    updated = views.tangent(target)
    assert updated is not None
    with switched(forward=False):
        # If the rule is itself recorded, it must not keep memory that is about to change.
        old = target.clone() if is_recorded((*operands, *present)) else target
        call = Call([o._data.shape for o in operands], dict(enumerate((old, *others))))
        operation.forward_in_place(updated, tangents, call)


class _PartlyWritten(Node):
    """The history of a base after a write to one of its views."""

    def __init__(self, view: View, write: Node) -> None:
        super().__init__("CopySlices", (view.base._edge, Edge(write)))
        self._steps = view.steps

    def backward(self, cotangents: Gradients, wanted: Sequence[bool]) -> Gradients:
        (cotangent,) = cotangents
        if cotangent is None:
            return None, None
        view = View(cotangent, self._steps)
        positions = wrap(np.arange(cotangent.numel()).reshape(cotangent.shape))
        written = np.zeros(cotangent.shape, bool)
        written.flat[view.replay(positions)._data] = True
        return cotangent.masked_fill(wrap(written), 0), view.replay(cotangent)
