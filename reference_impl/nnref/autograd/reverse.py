"""Reverse mode: `backward` and `grad`."""

from collections.abc import Sequence
from typing import Literal, TypeAlias, overload

import numpy as np

from nnref._tensor import Edge, Tensor, require_tensor, wrap
from nnref.autograd import graph
from nnref.autograd.grad_mode import switched
from nnref.autograd.views import require_history

Tensors: TypeAlias = Tensor | Sequence[Tensor]
Seeds: TypeAlias = Tensor | Sequence[Tensor | None] | None


def backward(
    tensors: Tensors,
    grad_tensors: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensors | None = None,
) -> None:
    """Add the gradient of `tensors` to the `.grad` of every leaf, or of `inputs` alone."""
    if inputs is None:
        _run(tensors, grad_tensors, None, retain_graph, create_graph)
        return
    targets = {require_history(tensor): tensor for tensor in _listed(inputs)}
    for tensor in targets.values():
        tensor.retain_grad()  # which serves all but the leaves
    found = _run(tensors, grad_tensors, list(targets), retain_graph, create_graph)
    with switched(reverse=create_graph):
        for edge, tensor in targets.items():
            if edge in found and tensor.is_leaf:
                graph.accumulate(tensor, graph.Arrival(found[edge].cotangent, False))


# fmt: off
@overload
def grad(outputs: Tensors, inputs: Tensors, grad_outputs: Seeds = None,
         retain_graph: bool | None = None, create_graph: bool = False,
         only_inputs: bool = True, *,
         allow_unused: Literal[False] = False) -> tuple[Tensor, ...]: ...
@overload
def grad(outputs: Tensors, inputs: Tensors, grad_outputs: Seeds = None,
         retain_graph: bool | None = None, create_graph: bool = False,
         only_inputs: bool = True, *, allow_unused: bool) -> tuple[Tensor | None, ...]: ...
# fmt: on
def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,  # torch ignores it too
    *,
    allow_unused: bool = False,
) -> tuple[Tensor | None, ...]:
    """Return the gradient of `outputs` for each of `inputs`. No leaf's `.grad` changes."""
    edges = [require_history(tensor) for tensor in _listed(inputs)]
    found = _run(outputs, grad_outputs, edges, retain_graph, create_graph)
    for position, edge in enumerate(edges):
        if edge not in found and not allow_unused:
            raise RuntimeError(
                f"the outputs do not depend on input {position}: pass allow_unused=True to get None"
            )
    return tuple(found[edge].cotangent if edge in found else None for edge in edges)


def _run(
    outputs: Tensors,
    given: Seeds,
    targets: list[Edge] | None,
    retain_graph: bool | None,
    create_graph: bool,
) -> dict[Edge, graph.Arrival]:
    roots = _listed(outputs)
    seeds = [given] if isinstance(given, Tensor) else given or [None] * len(roots)
    if len(seeds) != len(roots):
        raise RuntimeError(f"got {len(seeds)} gradients for {len(roots)} tensors")
    return graph.propagate(
        [
            (require_history(root), _seed(root, seed))
            for root, seed in zip(roots, seeds, strict=True)
        ],
        targets,
        retain_graph=create_graph if retain_graph is None else retain_graph,
        create_graph=create_graph,
    )


def _listed(tensors: Tensors) -> list[Tensor]:
    listed = [tensors] if isinstance(tensors, Tensor) else list(tensors)
    if not listed:
        raise RuntimeError("expected at least one tensor")
    return [require_tensor("each output and input", tensor) for tensor in listed]


def _seed(output: Tensor, given: Tensor | None) -> Tensor:
    if given is None:
        if output.numel() != 1 or output.is_complex():
            raise RuntimeError(
                f"only a real scalar has an implicit gradient: pass one for {output._summary()}"
            )
        return wrap(np.ones_like(output._data))
    if given.shape != output.shape or given.is_complex() != output.is_complex():
        raise RuntimeError(f"the gradient is {given._summary()}, its output {output._summary()}")
    return given.to(output.dtype)
