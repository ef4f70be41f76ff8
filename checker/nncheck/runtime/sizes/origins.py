"""Which layer gave a tensor its sizes."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor
from torch.nn import Module, Parameter
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from nncheck.runtime.census import children, receiver_of
from nncheck.runtime.journal import Place
from nncheck.runtime.scope import absolute, stack_from
from nncheck.runtime.sizes.crash import Operation, in_torch
from nncheck.runtime.sizes.names import Names

_MOST_NODES = 64
_TO_A_WEIGHT = 3  # a weight may be cast, and then transposed


@dataclass(frozen=True, slots=True)
class Step:
    """A layer, or else an operation at a line, and the sizes that it gave."""

    by: Module | str
    sizes: tuple[int, ...] | None
    place: Place | None = None


@dataclass(frozen=True, slots=True)
class Origin:
    """The `maker` is a step, or a tensor that a module keeps. `change` is the last step since."""

    maker: Step | Tensor | None
    change: Step | None = None


def tensors_among(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from tensors_among(item)


def remembered_origin(tensor: Tensor, names: Names) -> Origin | None:
    """From autograd's graph, which is there on any device, but only while gradients are."""
    if names.owner(tensor) is not None:
        return Origin(tensor)
    node: Any = tensor.grad_fn  # Any: autograd's nodes are made at run time
    for _ in range(_MOST_NODES):
        if node is None or node.name().startswith(("Cat", "Stack")):
            break
        inputs = [each for each, _ in node.next_functions if each is not None]
        if (weight := next((w for w in map(_weight, inputs) if w is not None), None)) is not None:
            layer = names.owner(weight)
            if layer is not None and _sets_sizes(layer):
                return Origin(Step(layer, None))
        inputs = [each for each in inputs if _weight(each, rank=0) is None]
        # Where two activations meet, only an operation on equal sizes leaves one maker.
        is_clear = len(inputs) == 1 or node.name().startswith(("Add", "Sub", "Mul"))
        node = inputs[0] if inputs and is_clear else None
    return None


def _weight(node: Any, rank: int = 2) -> Parameter | None:  # Any: as above
    """The parameter, of at least this rank, that a node of the graph stands for."""
    for _ in range(_TO_A_WEIGHT):
        if isinstance(weight := getattr(node, "variable", None), Parameter):
            return weight if weight.dim() >= rank else None
        if node is None or not node.name().startswith(("TBackward", "ToCopy")):
            break
        node = node.next_functions[0][0]
    return None


def _sets_sizes(layer: Module) -> bool:
    """Whether it is one layer with a matrix or a kernel: no norm, activation or whole block."""
    parts = {name for name, _ in children(layer)} - {"parametrizations", "out_proj"}
    return not parts and any(weight.dim() > 1 for weight in layer.parameters())


class Tracer(TorchFunctionMode):
    """Follows each tensor from its maker, and keeps the operation that fails."""

    def __init__(self, names: Names) -> None:
        super().__init__()
        self.failed: tuple[BaseException, Operation] | None = None
        self._names = names
        self._origins = WeakIdKeyDictionary()

    def origin(self, tensor: Tensor) -> Origin | None:
        known: Origin | None = self._origins.get(tensor)  # type: ignore[no-untyped-call]
        return known or remembered_origin(tensor, self._names)

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: Sequence[object] = (),
        kwargs: dict[str, object] | None = None,
    ) -> object:
        name = getattr(func, "__name__", "").strip("_")
        if name == "get":  # a property, such as `T`
            name = getattr(getattr(func, "__self__", None), "__name__", name)
        operation = Operation.of(name, args, kwargs or {})
        try:
            result = func(*args, **(kwargs or {}))
        except Exception as error:
            self.failed = error, operation
            raise
        inputs = list(tensors_among(operation.arguments))
        for tensor in tensors_among(result):
            if not tensor.is_nested and (origin := self._origin_of(tensor, name, inputs)):
                self._origins[tensor] = origin
        return result

    def _origin_of(self, result: Tensor, name: str, inputs: list[Tensor]) -> Origin | None:
        frames = stack_from(sys._getframe())
        frame = next((each for each in frames if each.f_code.co_name == "forward"), None)
        layer, sizes = frame and receiver_of(frame), tuple(result.shape)
        origins = [(x, self.origin(x)) for x in inputs]
        kept = [o.maker for _, o in origins if o and isinstance(o.maker, Tensor)]
        flowing = [(x, o) for x, o in origins if not (o and isinstance(o.maker, Tensor))]
        if layer is not None and flowing and any(x.dim() > 1 for x in kept) and _sets_sizes(layer):
            return Origin(Step(layer, sizes))
        for x, origin in flowing or origins:
            if not x.is_nested and x.shape == sizes:
                return origin
        if frame and layer is not None and in_torch(frame):
            step = Step(layer, sizes)
        else:
            caller = next(each for each in stack_from(sys._getframe()) if not in_torch(each))
            step = Step(name, sizes, Place(absolute(caller.f_code.co_filename), caller.f_lineno))
        if name == "getitem" or len(flowing or origins) == 1:
            return replace((flowing or origins)[0][1] or Origin(None), change=step)
        return Origin(step)
