"""The walk back over the graph that reverse mode records. It knows no operation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from nnref import _memory
from nnref._tensor import Edge, Gradients, Leaf, Node, Tensor, wrap
from nnref.autograd.grad_mode import modes, switched


class Arrival(NamedTuple):
    """A cotangent, and whether it is private: nobody else holds its memory."""

    cotangent: Tensor
    private: bool


def propagate(
    seeds: Iterable[tuple[Edge, Tensor]],
    targets: Sequence[Edge] | None,
    *,
    retain_graph: bool,
    create_graph: bool,
) -> dict[Edge, Arrival]:
    """Carry cotangents back from `seeds`: to `targets`, or else into the `.grad` of each leaf.

    Either way, a tensor on the way that retains its gradient gets it.
    """
    pending: dict[Edge, Arrival] = {}
    found: dict[Edge, Arrival] = {}

    def send(edge: Edge, cotangent: Tensor, private: bool) -> None:
        if edge in pending:
            cotangent, private = pending[edge].cotangent + cotangent, True
        pending[edge] = Arrival(cotangent, private)

    with switched(reverse=create_graph):
        for edge, cotangent in seeds:
            send(edge, cotangent, False)
        nodes = _schedule([edge.node for edge in pending], targets)
        needed, sought = set(nodes), set(targets or ())
        for node in nodes:
            cotangents: list[Tensor | None] = []
            for edge in (Edge(node, output) for output in range(node.outputs)):
                arrival = _run_tensor_hooks(edge, pending.pop(edge)) if edge in pending else None
                cotangents.append(None if arrival is None else arrival.cotangent)
                if arrival is not None and edge in sought:
                    found[edge] = arrival
                if arrival is not None and (targets is None or not isinstance(node, Leaf)):
                    _keep(edge, arrival)
            wanted = [edge is not None and edge.node in needed for edge in node.edges]
            if any(wanted):
                for edge, arrival in _step(node, tuple(cotangents), wanted):
                    send(edge, *arrival)
                if not retain_graph:
                    node.release()
    return found


def accumulate(tensor: Tensor, arrival: Arrival) -> None:
    """Add to `tensor.grad`, which must share memory with no other gradient."""
    if tensor.grad is None:
        tensor.grad = laid_out_like(tensor, arrival.cotangent, copy=not arrival.private)
    elif modes.reverse:
        tensor.grad = tensor.grad + arrival.cotangent
    else:
        tensor.grad.add_(arrival.cotangent)


def laid_out_like(primal: Tensor, derivative: Tensor, *, copy: bool) -> Tensor:
    """`derivative` in the layout of `primal`, so that any view of one can be made of the other."""
    if not copy and _memory.same_layout(primal._data, derivative._data):
        return derivative
    return wrap(np.empty_like(primal._data)).copy_(derivative)


def _schedule(roots: list[Node], targets: Sequence[Edge] | None) -> list[Node]:
    """The nodes between `roots` and `targets`, each before those it sends to.

    A node is younger than its inputs' nodes, so youngest first will do. A leaf comes straight
    after the last node that sends to it.
    """
    times: dict[Node, float] = {node: node.time for node in roots}
    stack = list(times)
    while stack:
        node = stack.pop()
        for edge in filter(None, node.edges):
            if isinstance(edge.node, Leaf):
                times[edge.node] = min(times.get(edge.node, node.time), node.time - 0.5)
            elif edge.node not in times:
                times[edge.node] = edge.node.time
                stack.append(edge.node)
    nodes = sorted(times, key=times.__getitem__, reverse=True)
    if targets is None:
        return nodes
    needed = {edge.node for edge in targets}
    for node in reversed(nodes):
        if any(edge.node in needed for edge in filter(None, node.edges)):
            needed.add(node)
    return [node for node in nodes if node in needed]


def _step(node: Node, cotangents: Gradients, wanted: list[bool]) -> list[tuple[Edge, Arrival]]:
    results = node.backward(cotangents, wanted)
    for hook in node.hooks:
        replacement = hook(results, cotangents)
        if replacement is not None:
            results = replace_gradients(results, replacement)
    incoming = [cotangent._counter for cotangent in cotangents if cotangent is not None]
    new = node.returns_new_memory and not node.hooks
    return [
        (edge, Arrival(result, new and result._view is None and result._counter not in incoming))
        for edge, result, want in zip(node.edges, results, wanted, strict=True)
        if want and edge is not None and result is not None
    ]


def _run_tensor_hooks(edge: Edge, arrival: Arrival) -> Arrival:
    for hook in list(edge.node.tensor_hooks.get(edge.output, {}).values()):
        result = hook(arrival.cotangent)
        replace_gradients((arrival.cotangent,), (result,))
        arrival = Arrival(arrival.cotangent if result is None else result, False)
    return arrival


def _keep(edge: Edge, arrival: Arrival) -> None:
    keeper = edge.node.keepers.get(edge.output)
    tensor = None if keeper is None else keeper()
    if tensor is not None and tensor.requires_grad:
        # Past anything but a leaf, the cotangent travels on.
        private = arrival.private and isinstance(edge.node, Leaf)
        accumulate(tensor, Arrival(arrival.cotangent, private))


def replace_gradients(old: Gradients, new: Sequence[object]) -> Gradients:
    """Check that what a hook returned can stand in for the gradients it was given."""
    if len(new) != len(old):
        raise RuntimeError(f"a backward hook returned {len(new)} gradients: expected {len(old)}")
    checked: list[Tensor | None] = []
    for before, after in zip(old, new, strict=True):
        if after is not None and not isinstance(after, Tensor):
            raise TypeError(f"a backward hook returned {type(after).__name__}: expected a Tensor")
        if before is not None and after is not None and not before._is_like(after):
            raise RuntimeError(
                f"a backward hook changed a gradient from {before._summary()} to {after._summary()}"
            )
        checked.append(after)
    return tuple(checked)
