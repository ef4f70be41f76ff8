"""Putting a module's backward hooks into the graph of one call."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from nnref._creation import zeros
from nnref._tensor import Edge, Gradients, Node, Tensor
from nnref.autograd import graph, views
from nnref.autograd.grad_mode import modes

# A module may take any values, and what a hook returns is checked when it is used.
Args: TypeAlias = tuple[Any, ...]
_Hooks: TypeAlias = Sequence[Callable[..., Any]]


class FullHooks:
    """Runs the full backward hooks of one call, from nodes put on its inputs and on its outputs."""

    def __init__(self, module: object, pre_hooks: _Hooks, hooks: _Hooks) -> None:
        self.module, self.pre_hooks, self.hooks = module, pre_hooks, hooks
        self.input_count = 0
        self.inputs_watched = False
        self.grad_output: Gradients | None = None

    def watch_inputs(self, args: Args) -> Args:
        watched = self._watch(args, self._at_inputs, fill=True)
        self.input_count, self.inputs_watched = len(args), watched is not args
        return watched

    def watch_output(self, output: object) -> object:
        values = output if isinstance(output, tuple) else (output,)
        if (self.hooks or self.pre_hooks) and not isinstance(output, Tensor | tuple):
            warnings.warn("backward hooks need a Tensor or a tuple as the output", stacklevel=2)
        watched = self._watch(values, self._at_outputs, fill=False)
        if watched is not values:
            build = getattr(output, "_make", tuple)  # a named tuple stays one
            output = build(watched) if isinstance(output, tuple) else watched[0]
        return output

    def _watch(self, values: Args, visit: Callable[[Gradients], Gradients], *, fill: bool) -> Args:
        if not (modes.reverse and (self.hooks or self.pre_hooks)):
            return values
        edges = [views.history(value) if isinstance(value, Tensor) else None for value in values]
        if not any(edges):
            return values
        node = _Checkpoint(edges, visit, values if fill else ())
        watched = list(values)
        for position, edge in enumerate(edges):
            if edge is not None:
                watched[position] = views.restrict(values[position][...], "a backward hook")
                watched[position]._edge = Edge(node, position)
        return tuple(watched)

    def _at_outputs(self, grad_output: Gradients) -> Gradients:
        for hook in self.pre_hooks:
            if (result := hook(self.module, grad_output)) is not None:
                grad_output = graph.replace_gradients(grad_output, result)
        if self.inputs_watched:
            self.grad_output = grad_output
            return grad_output
        warnings.warn(
            f"no input of {type(self.module).__name__} requires grad, so its backward hooks run "
            "when the gradients of its outputs arrive, and get None for its inputs",
            stacklevel=2,
        )
        for hook in self.hooks:
            result = hook(self.module, (None,) * self.input_count, grad_output)
            is_blank = isinstance(result, tuple) and all(grad is None for grad in result)
            if result is not None and not is_blank:
                raise RuntimeError("no input requires grad, so a backward hook cannot return one")
        return grad_output

    def _at_inputs(self, grad_input: Gradients) -> Gradients:
        grad_output, self.grad_output = self.grad_output, None
        for hook in self.hooks if grad_output is not None else ():
            if (result := hook(self.module, grad_input, grad_output)) is not None:
                grad_input = graph.replace_gradients(grad_input, result)
        return grad_input


class _Checkpoint(Node):
    """Passes several gradients on unchanged, unless `visit` replaces them."""

    def __init__(
        self, edges: list[Edge | None], visit: Callable[[Gradients], Gradients], like: Args
    ) -> None:
        super().__init__("BackwardHookFunctionBackward", edges, len(edges))
        self._visit = visit
        # As in torch, an input tensor that no gradient reaches is shown one of zeros.
        self._zeros = {
            position: functools.partial(zeros, value.shape, dtype=value.dtype)
            for position, value in enumerate(like)
            if isinstance(value, Tensor)
        }

    def backward(self, cotangents: Gradients, wanted: Sequence[bool]) -> Gradients:
        filled = list(cotangents)
        for position, make in self._zeros.items():
            filled[position] = make() if filled[position] is None else filled[position]
        return self._visit(tuple(filled))


def attach_regular(module: object, hooks: _Hooks, args: Args, output: object) -> None:
    """Hang hooks of the old kind on the operation that made the first tensor of `output`."""
    first = output
    while isinstance(first, dict | list | tuple) and first:
        if isinstance(first, dict):
            first = next((value for value in first.values() if isinstance(value, Tensor)), None)
        else:
            first = first[0]
    if not isinstance(first, Tensor) or first.grad_fn is None:
        return
    first.grad_fn.hooks += [functools.partial(hook, module) for hook in hooks]
    if not _is_whole_call(first.grad_fn, args, output if isinstance(output, tuple) else (output,)):
        warnings.warn(
            f"a regular backward hook sees only the last operation of {type(module).__name__}, and "
            "may miss gradients: register a full backward hook",
            FutureWarning,
            stacklevel=2,
        )


def _is_whole_call(node: Node, args: Args, outputs: Args) -> bool:
    """Whether `node` alone leads from all the arguments to all the outputs."""
    if not all(isinstance(value, Tensor) for value in (*args, *outputs)):
        return False
    before, after = ({value.grad_fn for value in values} - {None} for values in (args, outputs))
    return after == {node} and before == {edge and edge.node for edge in node.edges}
