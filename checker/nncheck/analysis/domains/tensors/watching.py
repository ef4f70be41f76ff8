"""The sizes at each expression of a file in one run: of its tensors, and around its layers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TypeAlias

from nncheck.analysis.domains.tensors.listing import (
    ParameterCounter,
    Tensor,
    in_common,
    tensors_in,
    told,
)
from nncheck.analysis.domains.tensors.machine import Sizing
from nncheck.analysis.domains.tensors.opens import Open
from nncheck.analysis.domains.tensors.roots import Root, follow, is_model, site_of
from nncheck.analysis.domains.tensors.shapes import Level, Shape
from nncheck.analysis.domains.tensors.trail import Trail
from nncheck.analysis.index.contents import index
from nncheck.analysis.models import dispatch
from nncheck.analysis.names.scopes import Class, Function, Scope
from nncheck.analysis.python.constants import Globals
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_constant
from nncheck.analysis.python.values import Object, Value
from nncheck.source import tree

MORE_AXES = "..."
"""As a tensor's first size: any number of axes."""
_Held: TypeAlias = list[Shape | Open]


@dataclass(frozen=True, slots=True)
class Flow:
    """The tensors that an expression gives. With a `layer`, one call of a module of that class."""

    outputs: tuple[Tensor, ...]
    layer: str = ""
    inputs: tuple[Tensor, ...] = ()
    parameters: int | str | None = None

    @property
    def known(self) -> int:
        """How many of its sizes are."""
        sizes = (size for each in (*self.inputs, *self.outputs) for size in each.sizes or ())
        return sum(size not in (None, MORE_AXES) for size in sizes)

    @property
    def is_blank(self) -> bool:
        return all(each.sizes is None for each in (*self.inputs, *self.outputs))


@dataclass(slots=True)
class Seen:
    """What one run met at each node, each different flow once.

    A node has `values` if it gives tensors, and `layers` if it stands for a module that is called.
    """

    values: dict[tree.Node, list[Flow]]
    layers: dict[tree.Node, list[Flow]]
    builds: set[tree.Node]
    """The calls that build those modules."""


def watch(root: Root) -> Seen:
    """Follow a file's body, a class or a function. Nothing that the code leaves open is guessed."""
    machine = _Watching(root)
    if _is_worth_it(root):
        follow(machine, root)
    return machine.seen()


def _is_worth_it(root: Root) -> bool:
    """A file may have a hundred functions that only pass settings on to a model's builder."""
    if isinstance(root, Class):
        return root.may_be_module
    if not isinstance(root, Function):
        return True
    annotations = filter(None, (each.annotation for each in root.node.parameters))
    names = [
        *index(root).outer_names,
        *(n for n in tree.walk(*annotations) if type(n) is tree.Name),
    ]
    calls = (root.resolve(call.func) for call in index(root).outer_calls)
    is_of_torch = ((root.external_name(name) or "").split(".")[0] == "torch" for name in names)
    return any(is_of_torch) or any(map(is_model, calls))


def common_flow(flows: Sequence[Flow]) -> Flow:
    """What holds each time."""
    outputs = reduce(in_common, (flow.outputs for flow in flows))
    return Flow(outputs, flows[0].layer, reduce(in_common, (flow.inputs for flow in flows)))


class _Watching(Sizing):
    def __init__(self, root: Root) -> None:
        super().__init__(Globals(dispatch), Trail(guesses=False), site_of(root))
        self.on_call = self._note_call
        self._values = defaultdict[tree.Node, list[_Held]](list)
        self._modules = defaultdict[tree.Node, dict[Object, None]](dict)
        self._calls = defaultdict[Object, list[tuple[tree.Node | None, _Held, _Held]]](list)

    def evaluate(self, node: tree.Expr) -> Value:
        value = super().evaluate(node)
        self._note(self.frame.scope, node, value)
        return value

    def assign(self, target: tree.Expr, value: Value) -> None:
        self._note(self.frame.scope, target, value)
        super().assign(target, value)

    def run_body(
        self, scope: Scope, body: Sequence[tree.Stmt], variables: dict[str, Value]
    ) -> Value:
        for parameter in scope.node.parameters if isinstance(scope, Function) else ():
            self._note(scope, parameter, variables.get(parameter.name))
        return super().run_body(scope, body, variables)

    def _note(self, scope: Scope, node: tree.Node, value: Value) -> None:
        if scope.module is not self.home or is_constant(value):
            return
        if type(value) is Object and value.is_module:
            self._modules[node][value] = None
        else:
            self._values[node].append(_held(value))

    def _note_call(self, level: Level, call: Call, result: Value) -> None:
        if level.module is not None:
            given: _Held = [shape for value in call.values for shape in tensors_in(value)]
            node = call.node if call.site.scope.module is self.home else None
            self._calls[level.module].append((node, given, _held(result)))

    def seen(self) -> Seen:
        """Only at the end, since later lines tell more about the sizes of earlier ones."""
        counter = ParameterCounter(self)
        of_module, layers = defaultdict[Object, list[Flow]](list), dict[tree.Node, list[Flow]]()
        for module, calls in self._calls.items():
            kind, count = module.cls.name.rpartition(".")[2], counter.count(module)
            for node, given, made in calls:
                of_module[module].append(flow := Flow(_shown(made), kind, _shown(given), count))
                if isinstance(node, tree.Call):
                    layers.setdefault(node.func, []).append(flow)
        for node, modules in self._modules.items():
            layers.setdefault(node, [flow for module in modules for flow in of_module[module]])
        values = {n: [Flow(_shown(held)) for held in times] for n, times in self._values.items()}
        builds = {module.site.node for module in self._calls}
        return Seen(dict(_telling(values)), dict(_telling(layers)), builds)


def _held(value: Value) -> _Held:
    """An open value may turn out to be a tensor later on."""
    if isinstance(facts := getattr(value, "facts", None), Open):
        return [facts]
    return [*tensors_in(value)]


def _shown(held: _Held) -> tuple[Tensor, ...]:
    def one(shape: Shape | None) -> Tensor:
        if shape is None:
            return Tensor(None)
        sizes = tuple(map(told, shape.sizes))
        if shape.lead is None:
            return Tensor(sizes, shape.dtype)
        is_telling = any(size is not None for size in sizes)
        return Tensor((MORE_AXES, *sizes) if is_telling else None, shape.dtype)

    return tuple(one(each.tensor if isinstance(each, Open) else each) for each in held)


def _telling(found: dict[tree.Node, list[Flow]]) -> Iterator[tuple[tree.Node, list[Flow]]]:
    for node, flows in found.items():
        if not all(flow.is_blank for flow in flows):
            yield node, [*dict.fromkeys(flows)]
