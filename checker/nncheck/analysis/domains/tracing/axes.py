"""Whether a size is dynamic. The interpreter for sizes is asked, as it knows what layers fix."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from nncheck.analysis.domains.tensors import roots
from nncheck.analysis.domains.tensors.draft import Draft
from nncheck.analysis.domains.tensors.numbers import Claim
from nncheck.analysis.domains.tensors.opens import Axes, as_value, meant, shape_of, size_of
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size, Symbol, resolved, symbol, symbols_of
from nncheck.analysis.domains.tensors.trail import Trail
from nncheck.analysis.domains.tracing.model import Event
from nncheck.analysis.names.scopes import Class, External, Function
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.parts import reachable, rebuilt
from nncheck.analysis.python.running import StoppedError
from nncheck.analysis.python.values import Items, Object, Table, Tracked, Value
from nncheck.facts.tracing import python
from nncheck.source import tree

_MOST_STEPS = 6000
_STATIC = External("torch.export.Dim.STATIC")
_Seen = tuple[Size, ...] | None
"""The sizes that an expression has given. None if they are not known."""


class _Watching(Draft):
    """Keeps what some expressions give, for each call of a whole model."""

    most_steps = _MOST_STEPS

    def __init__(self, world: World, root: roots.Root, events: Iterable[Event]) -> None:
        super().__init__(world, Trail(), roots.site_of(root))
        self.watched = {event.subject: event.axis for event in events}
        self.seen: defaultdict[tree.Node | None, list[tuple[int, Value]]] = defaultdict(list)
        self.inputs: list[list[Shape]] = []
        self.exported: set[int] = set()
        self.dynamic: set[Symbol] = set()
        self._depth = 0

    def evaluate(self, node: tree.Expr) -> Value:
        value = super().evaluate(node)
        if node in self.watched and self._depth:
            self.seen[node].append((len(self.inputs) - 1, value))
        return value

    def _call_module(self, module: Object, call: Call) -> Value:
        if not self._depth:
            self.inputs.append([*_shapes(call.values)])
        if module.torch_classes[0] == "torch.nn.Embedding":
            self.dynamic |= symbols_of(
                *(size for s in _shapes(call.values) for size in _axes(s).values())
            )
        self._depth += 1
        result = super()._call_module(module, call)
        self._depth -= 1
        return result

    def _call_external(self, callee: External, call: Call) -> Value:
        model, example = call.get(0, "mod"), call.get(1, "args")
        example = Items("tuple", [example]) if type(example) is Tracked else example
        if callee.name not in (*python.EXPORTS, python.ONNX_EXPORT) or type(model) is not Object:
            return super()._call_external(callee, call)
        forward, wanted = model.cls.member("forward"), call.named.get("dynamic_shapes")
        if type(wanted) is Table and isinstance(forward, Function):
            names = (each.name for each in forward.node.parameters[1:])
            wanted = Items("tuple", [wanted.entries.get(name) for name in names])
        if (
            type(example) is Items
            and "dynamic_axes" not in call.named
            and (wanted is None or type(wanted) is Items)
        ):
            self.exported.add(len(self.inputs))
            given = self.items(self._opened(example, wanted), call.node).values
            self.call(model, Call([*given], site=call.site))
        return None

    def _opened(self, example: Value, wanted: Value) -> Value:
        """An example, with a symbol for each axis that `dynamic_shapes` names."""
        if not isinstance(wanted, Items | Table):
            return example
        parts = dict(enumerate(wanted.values)) if isinstance(wanted, Items) else wanted.entries
        if isinstance(example, Items | Table):
            return rebuilt(example, lambda key, part: self._opened(part, parts.get(key)))  # type: ignore[arg-type]
        if (shape := shape_of(example)) is None or shape.lead:
            return example
        sizes = list(shape.sizes)
        for axis, dim in parts.items():
            is_fixed = dim is None or dim == _STATIC or type(dim) is int
            if type(axis) is int and -len(sizes) <= axis < len(sizes) and not is_fixed:
                sizes[axis] = symbol("input")
                self.dynamic |= symbols_of(sizes[axis])
        return as_value(Shape(sizes, shape.dtype))


def _shapes(values: Sequence[Value]) -> Iterator[Shape]:
    for value in reachable(*values):
        facts = value.facts if type(value) is Tracked else None
        if isinstance(shape := getattr(facts, "tensor", facts), Shape):
            yield shape


def _axes(shape: Shape) -> dict[int, Size]:
    """Those that are known or were asked for, counted from the front if the rank is known."""
    sizes, lead = shape.sizes, shape.lead
    if lead is None:
        return dict(enumerate(sizes))
    asked = {axis: resolved(size) for axis, size in lead.asked.items()}
    return asked | dict(enumerate(sizes, -len(sizes)))


def _likely_dynamic(shape: Shape) -> set[Symbol]:
    """Where a module fixes one axis of an input, the others vary. Else the features are a guess."""
    axes = _axes(shape)
    free = {
        a: size for a, size in axes.items() if any(s.source == "input" for s in symbols_of(size))
    }
    if len(free) == len(axes):
        rank = 0 if shape.lead else len(axes)
        free = {a: size for a, size in free.items() if a == 0 or (rank > 3) < a < rank - 1}
    return symbols_of(*free.values())


def _sizes(value: Value, axis: int) -> _Seen:
    value = meant(value)
    facts = getattr(value, "facts", None)
    if isinstance(facts, Claim):
        return (resolved(facts.difference),)
    if isinstance(shape := getattr(facts, "tensor", facts), Shape):
        found = (
            shape.sizes[axis] if not shape.lead and shape.sizes[axis:] else _axes(shape).get(axis)
        )
        return None if found is None or isinstance(facts, Axes) else (found,)
    if type(value) is Items:
        parts = [size_of(part) for part in value.values]
        return tuple(each for each in parts if each is not None) if value.exact else None
    if isinstance(value, float):
        return (hash(value),)
    return None if (size := size_of(value)) is None else (size,)


def dynamic_sizes(world: World, root: roots.Root, events: Sequence[Event]) -> dict[object, bool]:
    """For the subjects of some events, whether they vary. One that is left out is not known.

    A program shows that by its exports and by calls of different sizes. In a class, all varies that
    the module leaves open.
    """
    machine = _Watching(world, root, events)
    with suppress(StoppedError):
        roots.follow(machine, root) if isinstance(root, Class) else roots.build(machine, root)
    for number, shapes in enumerate(machine.inputs):
        if number not in machine.exported:
            machine.dynamic.update(*map(_likely_dynamic, shapes))
    found = {node: _varies(machine, node) for node in machine.seen}
    machine.heap.undo()
    return {node: varies for node, varies in found.items() if varies is not None}


def _varies(machine: _Watching, node: tree.Node | None) -> bool | None:
    by_call: defaultdict[int, list[_Seen]] = defaultdict(list)
    for number, value in machine.seen[node]:
        by_call[number].append(_sizes(value, machine.watched[node]))
    if exports := {number: by_call[number] for number in machine.exported & by_call.keys()}:
        by_call = defaultdict(list, exports)
    every = [seen for group in by_call.values() for seen in group]
    symbols = symbols_of(*(size for seen in every for size in seen or ()))
    if symbols & machine.dynamic:
        return True
    if None in every or any(each.source == "unknown" for each in symbols):
        return None
    inputs = {tuple(shape.sizes for shape in shapes) for shapes in machine.inputs}
    is_concrete = not any(
        shape.lead or symbols_of(*shape.sizes) for s in machine.inputs for shape in s
    )
    if exports or not is_concrete:
        return False
    if len(inputs) < 2:
        return None
    if len({frozenset(group) for group in by_call.values()}) > 1:
        return True
    return None if len(by_call) < len(machine.inputs) else False
