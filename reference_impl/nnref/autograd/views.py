"""Views: tensors that share memory with a base, and so share its history and its tangent.

A view remembers the steps that made it from its base. When the base gets a new history or a new
tangent, by an in-place operation on itself or on any view, the steps are replayed on that.
"""

import weakref
from collections.abc import Callable
from typing import ClassVar

from nnref._tensor import Edge, Leaf, Tensor, View
from nnref.autograd.grad_mode import modes, switched


def link(result: Tensor, source: Tensor, step: Callable[[Tensor], Tensor]) -> None:
    """Make `result`, which `step` cut from the memory of `source`, a view of it."""
    result._counter = source._counter
    parent = source._view or View(source, ())
    result._view = View(
        parent.base,
        (*parent.steps, step),
        seen=parent.base._edge,
        follows=parent.follows and modes.reverse,
        origin=parent.origin if modes.reverse else "no_grad mode",
    )
    parent = source._dual_view or View(source, ())
    result._dual_view = View(parent.base, (*parent.steps, step))


def restrict(view: Tensor, origin: str) -> Tensor:
    """Refuse to record writes to `view`, as torch does for the views that `origin` returns."""
    if view._view is not None:
        view._view.origin = origin
    return view


def history(tensor: Tensor) -> Edge | None:
    """The edge that leads to how `tensor` was computed, if it requires grad."""
    view = tensor._view
    if view is not None and view.follows and view.seen is not view.base._edge:
        if view.origin is not None and not view.base.is_leaf:
            raise RuntimeError(f"the base of a view from {view.origin} was modified in place")
        with switched(reverse=True, forward=False):
            set_history(tensor, view.replay(view.base)._edge)
        view.seen = view.base._edge
    return tensor._edge


def require_history(tensor: Tensor) -> Edge:
    edge = history(tensor)
    if edge is None:
        raise RuntimeError(f"a tensor ({tensor._summary()}) does not require grad")
    return edge


def set_history(tensor: Tensor, edge: Edge | None) -> None:
    """Give `tensor` a new history. `retain_grad` follows it there."""
    old, tensor._edge = tensor._edge, edge
    if old is not None and not isinstance(old.node, Leaf):
        keeper = old.node.keepers.pop(old.output, None)
        if keeper is not None and edge is not None:
            edge.node.keepers[edge.output] = keeper


class Level:
    """The open `dual_level`, if any, and the tensors that lose their tangents when it closes."""

    is_open: ClassVar[bool] = False
    duals: ClassVar[weakref.WeakValueDictionary[int, Tensor]] = weakref.WeakValueDictionary()


def tangent(tensor: Tensor) -> Tensor | None:
    if not (Level.is_open and modes.forward):
        return None
    view = tensor._dual_view
    if view is not None and view.seen is not (source := view.base._tangent):
        with switched(reverse=True, forward=False):
            set_tangent(tensor, None if source is None else view.replay(source))
        view.seen = source
    return tensor._tangent


def set_tangent(tensor: Tensor, value: Tensor | None) -> None:
    tensor._tangent = value
    Level.duals[id(tensor)] = tensor


def close_level() -> None:
    Level.is_open = False
    for tensor in list(Level.duals.values()):
        tensor._tangent = None
        if tensor._dual_view is not None:
            tensor._dual_view.seen = None
    Level.duals.clear()
