"""The layers that one call of a model runs, with their sizes and their numbers of parameters."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from nncheck.analysis.domains.tensors import wording
from nncheck.analysis.domains.tensors.machine import Sizing
from nncheck.analysis.domains.tensors.opens import Open, as_value
from nncheck.analysis.domains.tensors.roots import Root, build, call_model, site_of
from nncheck.analysis.domains.tensors.shapes import Level, Shape
from nncheck.analysis.domains.tensors.sizes import (
    Size,
    is_known,
    product_of,
    spelled,
    symbol,
)
from nncheck.analysis.domains.tensors.trail import Clash, Trail
from nncheck.analysis.models import dispatch
from nncheck.analysis.names.scopes import Function
from nncheck.analysis.python.constants import Globals
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_container, is_module
from nncheck.analysis.python.running import StoppedError
from nncheck.analysis.python.values import Items, Object, OneOf, Table, Value, known_of, options
from nncheck.types import ANY

_MOST_STEPS, _MOST_UNSURE_STEPS = 1_000_000, 50_000


@dataclass(frozen=True, slots=True)
class Tensor:
    """A size is a number, an expression, or None where it is not known. So may the rank be."""

    sizes: tuple[int | str | None, ...] | None
    dtype: str | None = None


@dataclass(frozen=True, slots=True)
class Layer:
    """One call of a module. `name` is its attribute path, which is empty for the model itself.

    `parameters` counts the elements of those in it and below it. A call `is_sure` unless it
    depends on a condition that is not known.
    """

    name: str
    kind: str
    depth: int
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    parameters: int | str | None
    is_sure: bool


def layers_of(
    root: Root, inputs: Sequence[Tensor], variable: str = ""
) -> tuple[list[Layer], list[Clash]]:
    """In the order of their calls, in eval mode. For a file, the model is in a `variable`."""
    layers, clashes = _listed(Sizing, root, inputs, variable)
    if len(layers) == 1 and not clashes:  # a decorator that cannot be followed may hide them all
        bare = _listed(_Undecorated, root, inputs, variable)[0][1:]
        layers += [replace(layer, is_sure=False) for layer in bare]
    return layers, clashes


class _Undecorated(Sizing):
    def _wrapper(self, function: Function) -> Value | None:
        return None


def _listed(
    sizing: type[Sizing], root: Root, inputs: Sequence[Tensor], variable: str
) -> tuple[list[Layer], list[Clash]]:
    trail, names = Trail(guesses=False), dict[str, Size]()
    machine = sizing(Globals(dispatch), trail, site_of(root))
    machine.is_training, machine.most_steps = False, _MOST_STEPS
    machine.most_unsure_steps = _MOST_UNSURE_STEPS
    calls: list[tuple[Level, list[Shape], list[Shape], bool]] = []
    starts: dict[Level, int] = {}

    def note(level: Level, call: Call, result: Value) -> None:
        for each in level:
            starts.setdefault(each, len(calls))
        given = [shape for value in call.values for shape in tensors_in(value)]
        calls.append((level, given, [*tensors_in(result)], machine.is_sure))

    def size(given: int | str | None) -> Size:
        if isinstance(given, str):
            return names.setdefault(given, symbol("input", given))
        return symbol("unknown") if given is None else given

    shapes = [Shape(map(size, each.sizes or ()), each.dtype) for each in inputs]
    model: Value = None
    with suppress(StoppedError):
        model = build(machine, root)
    if isinstance(model := machine.script.get(variable) if variable else model, Object):
        trail.clashes, machine.on_call, machine.is_training = (
            [c for c in trail.clashes if not variable],
            note,
            False,
        )
        with suppress(StoppedError):
            call_model(machine, model, site_of(root), [*map(as_value, shapes)])
    else:
        return [], trail.clashes
    if not any(level.module is model for level, *_ in calls):
        starts[top := Level(site_of(root), model)] = 0
        calls.append((top, shapes, [Shape.unknown()], True))
    paths, counter, found = wording.paths_in(model), ParameterCounter(machine), []
    open_names = {
        f"{path}.{key}".lstrip(".")
        for owner, path in paths.items()
        for key, value in owner.members.entries.items()
        if isinstance(value, OneOf)
        and not all(o is None or type(o) is Object for o in value.values)
    }
    for level, given, made, is_sure in calls:
        if level.module in paths and level.module is not None:
            module, name = level.module, paths[level.module]
            depth = sum(each.module is not None for each in level) - 1
            tensors = tuple(map(_shown, given)), tuple(map(_shown, made))
            kind = module.cls.name.rpartition(".")[2]
            layer = Layer(name, kind, depth, *tensors, counter.count(module), is_sure)
            if name in open_names:
                layer = _either(layer, replace(layer, kind="?", outputs=(), parameters=None))
            found.append((starts[level], module, layer))
    rows: dict[tuple[str, int], Layer] = {}
    turns = Counter[Object]()
    for _, module, layer in sorted(found, key=lambda row: (row[0], row[2].depth)):
        key, turns[module] = (layer.name, turns[module]), turns[module] + 1
        rows[key] = _either(rows[key], layer) if key in rows else layer
    return [*rows.values()], trail.clashes


def in_common(one: Sequence[Tensor], other: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """What holds for both."""

    def tensor(ours: Tensor, theirs: Tensor) -> Tensor:
        dtype = ours.dtype if ours.dtype == theirs.dtype else None
        if ours.sizes is None or theirs.sizes is None or len(ours.sizes) != len(theirs.sizes):
            return Tensor(None, dtype)
        pairs = zip(ours.sizes, theirs.sizes, strict=True)
        return Tensor(tuple(a if a == b else None for a, b in pairs), dtype)

    return tuple(map(tensor, one, other)) if len(one) == len(other) else (Tensor(None),)


def _either(one: Layer, other: Layer) -> Layer:
    """For an attribute that is one of two modules, by a condition that is not known."""
    return replace(
        one,
        kind=" or ".join(dict.fromkeys([*one.kind.split(" or "), other.kind])),
        inputs=in_common(one.inputs, other.inputs),
        outputs=in_common(one.outputs, other.outputs),
        parameters=one.parameters if one.parameters == other.parameters else None,
    )


def tensors_in(value: Value, depth: int = 0) -> Iterator[Shape]:
    facts = getattr(value, "facts", None)
    if isinstance(facts, Shape):
        yield facts.cast(facts.dtype)
    elif isinstance(facts, Open) and facts.tensor is not None:
        yield facts.tensor
    elif isinstance(value, Items | Table) and value.exact and depth < 3:
        for item in value.values if isinstance(value, Items) else value.entries.values():
            yield from tensors_in(item, depth + 1)
    elif isinstance(value, Items | Table | OneOf) or known_of(value) is ANY:
        yield Shape.unknown()


def _shown(tensor: Shape) -> Tensor:
    return Tensor(None if tensor.lead else tuple(map(told, tensor.sizes)), tensor.dtype)


def told(size: Size) -> int | str | None:
    return size if isinstance(size, int) else spelled(size) if is_known(size) else None


class ParameterCounter:
    def __init__(self, machine: Sizing) -> None:
        self._machine = machine
        self._weights: dict[Object, dict[Shape, None] | None] = {}

    def count(self, module: Object) -> int | str | None:
        weights = self._of(module)
        if weights is None or any(each.lead for each in weights):
            return None
        return told(sum((product_of(each.sizes) for each in weights), start=0))

    def _of(self, module: Object) -> dict[Shape, None] | None:
        """Its parameters, each once. None if it may have more."""
        if module not in self._weights:
            self._weights[module] = {}
            self._weights[module] = self._collect(module)
        return self._weights[module]

    def _collect(self, module: Object) -> dict[Shape, None] | None:
        is_layer = module.torch_classes[1:] and not is_container(module)
        if (is_layer and module.arguments not in self._machine.domain.made) or (
            module.torch_classes[1:]
            and (module.state.hooks or is_container(module))
            and not module.state.exact
        ):
            return None
        found: dict[Shape, None] = {}
        for value in module.members.entries.values():
            facts = getattr(value, "facts", None)
            if isinstance(facts, Shape):
                found |= dict.fromkeys([facts] * (facts.role == "parameter"))
            elif isinstance(value, Object) and value.is_module:
                if (inner := self._of(value)) is None:
                    return None
                found |= inner
            elif any(self._may_have_weights(each) for each in options(value)):
                return None
        return found

    def _may_have_weights(self, value: Value) -> bool:
        if isinstance(value, Object):
            return value.is_module and self._of(value) != {}
        facts = getattr(value, "facts", None)
        is_weight = isinstance(facts, Shape) and facts.role == "parameter"
        return is_weight or is_module(value) or self._machine.may_be_module(value)
