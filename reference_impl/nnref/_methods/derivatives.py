"""The methods that reach into a tensor's history."""

from collections.abc import Sequence

from nnref._tensor import Node, Target, Tensor, TensorHook
from nnref.autograd import reverse, views
from nnref.utils.hooks import RemovableHandle, add_hook


def grad_fn(input: Tensor) -> Node | None:
    edge = views.history(input)
    return None if edge is None or edge.node is input._leaf else edge.node


def detach_(input: Target) -> Target:
    """Make this tensor a leaf that does not require grad."""
    if input._view is not None:
        raise RuntimeError("a view cannot be detached in place: use tensor.detach()")
    input._edge = input._tangent = None
    return input


def backward(
    input: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensor | Sequence[Tensor] | None = None,
) -> None:
    reverse.backward(input, gradient, retain_graph, create_graph, inputs=inputs)


def register_hook(input: Tensor, hook: TensorHook) -> RemovableHandle:
    """Call `hook` on this tensor's gradient. A tensor that it returns replaces that."""
    node, output = views.require_history(input)
    return add_hook(node.tensor_hooks[output], hook)


def retain_grad(input: Tensor) -> None:
    """Fill `.grad` although this tensor is not a leaf."""
    node, output = views.require_history(input)
    node.keep(output, input)
