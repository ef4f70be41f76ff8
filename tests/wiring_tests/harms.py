"""What goes wrong when torch runs a program: the evidence for and against each finding."""

from inspect import signature

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

ELSEWHERE = torch.device("meta")
_DEVICE_FREE = {"to", "type_as", "new_tensor", "__setitem__", "__getitem__", "copy_"}


class Watch(TorchFunctionMode):
    """Notes a loss that gets probabilities, and an operation that gets two devices.

    The meta device stands in for a GPU, but does not itself refuse every mixture.
    """

    def __init__(self):
        super().__init__()
        self.harms = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = getattr(function, "__name__", "")
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        is_free = name in _DEVICE_FREE or name.startswith("_has")
        if not is_free and len({t.device for t in tensors if t.dim()}) > 1:
            self.harms.add("two devices")
        is_loss = name in ("cross_entropy", "nll_loss", "binary_cross_entropy_with_logits")
        if is_loss and not tensors[0].is_meta:
            scores = tensors[0].detach().float()
            sums_to_one = "binary" in name or torch.allclose(scores.sum(-1), torch.ones(()))
            if sums_to_one and ((scores > 0) & (scores < 1)).all():
                self.harms.add("probabilities")
        return function(*args, **(kwargs or {}))


def _leaves(result):
    """The tensors that a backward pass would give a gradient."""
    found, pending = set(), [result.grad_fn]
    for node in pending:
        if node is not None:
            found.update([node.variable] if hasattr(node, "variable") else [])
            pending += [earlier for earlier, _ in node.next_functions]
    return found


def _on_the_cpu(net, x):
    net(x)  # some layers are built by the first call
    parameters = set(net.parameters())
    if not _leaves(net(x)) <= parameters:
        yield "untrained"
    if not torch.equal(net.eval()(x), net(x)):
        yield "random in eval"


def _count(net):
    return len(list(net.parameters()))


def harms(source):
    torch.manual_seed(0)
    names, x = {"__name__": "__main__"}, torch.randn(3, 4)
    with Watch() as watch:
        try:
            exec(source, names)
            if optimizer := names.get("optimizer"):
                missed = set(names["model"].parameters()) - {*optimizer.param_groups[0]["params"]}
                watch.harms.update(["untrained"] if missed else [])
            if build := names.get("Net"):
                watch.harms.update(_on_the_cpu(build(), x))
                if build().to(ELSEWHERE)(x.to(ELSEWHERE)).device != ELSEWHERE:
                    watch.harms.add("two devices")
                build().bfloat16()(x.bfloat16())
                if "device" in signature(build).parameters and _count(build()) > _count(
                    build(device=ELSEWHERE)
                ):
                    watch.harms.add("untrained")
        except NotImplementedError:  # a meta tensor has no values to copy to the CPU
            watch.harms.add("two devices")
        except (AttributeError, RuntimeError) as error:
            watch.harms.add(type(error).__name__)
    return watch.harms
