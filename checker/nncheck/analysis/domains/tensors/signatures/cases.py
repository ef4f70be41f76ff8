"""Run a function in every case that its choices make, and keep the sizes in each that returns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple, TypeAlias

from nncheck.analysis.domains.tensors import roots
from nncheck.analysis.domains.tensors.opens import Open, blank, meant, opened
from nncheck.analysis.domains.tensors.shapes import DType, Lead, Shape
from nncheck.analysis.domains.tensors.signatures.domain import ImpossibleError
from nncheck.analysis.domains.tensors.signatures.machine import Covering
from nncheck.analysis.domains.tensors.signatures.naming import Hint, Names, Origin, names_of
from nncheck.analysis.domains.tensors.signatures.slots import RESULT, Slot, is_plain, paths
from nncheck.analysis.domains.tensors.signatures.splits import Reach, Split, Splitting
from nncheck.analysis.domains.tensors.signatures.uses import Uses
from nncheck.analysis.domains.tensors.sizes import Size, resolved
from nncheck.analysis.names.scopes import Class, Function, Site, defaults_to_none
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.instances import constructor_parameters
from nncheck.analysis.python.kinds import NUMBERS, is_constant, is_tensor
from nncheck.analysis.python.paths import Frame
from nncheck.analysis.python.running import StoppedError
from nncheck.analysis.python.values import (
    Closure,
    Items,
    Object,
    Table,
    Tracked,
    Value,
    options,
)
from nncheck.source import tree
from nncheck.types import ANY, NONE, STR, TENSOR, TupleType, Type, alternatives, union

Types: TypeAlias = Callable[[Function, str], Type]
"""The type of a parameter, or of the `RESULT`."""
_WIDEST, _MOST_RUNS, _MOST_STEPS = 64, 160, 40_000
_STEPS_FOR_A_LAYER = 20


class UncoveredError(Exception):
    """The cases are too many, or those that were tried do not stand for all."""


class View(NamedTuple):
    """A tensor in one case. Without a `lead`, it has only `last` sizes."""

    first: tuple[Size, ...]
    lead: Lead | None
    last: tuple[Size, ...]
    dtype: DType


@dataclass
class Case:
    """A slot that holds no tensor here has no view."""

    views: dict[Slot, View]
    names: Names
    stretched: dict[Size, list[Size]]
    """For a size of an input, those that it equals unless it is 1."""


@dataclass(eq=False)
class Cases:
    """Of a function. A method is called on any instance of `cls`."""

    world: World
    function: Function
    cls: Class | None
    types: Types
    uses: Uses
    ranks: Mapping[Slot, int]
    _inputs: dict[Slot, tuple[Shape, Value]] = field(default_factory=dict)

    def each(self, reach: Reach, dtypes: Mapping[Slot, str]) -> Iterator[Case]:
        """Those in which it may return, for inputs of these dtypes. Raises UncoveredError."""
        taken: list[int] | None = []
        runs = steps = 0
        ends: dict[object, set[bool]] = {}
        while taken is not None:
            trail = Splitting(taken, reach)
            machine = Covering(self.world, trail, self.function)
            case = self._case(machine, dtypes)
            runs, steps, splits = runs + 1, steps + machine.steps, trail.splits
            steps += _STEPS_FOR_A_LAYER * machine.modules_built
            machine.heap.undo()
            vars(machine).clear()
            width = prod(split.options for split in splits if not split.is_rank)
            if width > _WIDEST or runs > _MOST_RUNS or steps > _MOST_STEPS:
                raise UncoveredError
            if case:
                yield case
                for split in (each for each in splits if each.is_open_ended):
                    ends.setdefault(split.key, set()).add(split.option == split.options - 1)
            taken = _following(splits)
        if {True} in ends.values():  # what holds for the greatest number may hold for it alone
            raise UncoveredError

    def _case(self, machine: Covering, dtypes: Mapping[Slot, str]) -> Case | None:
        function, self._inputs = self.function, {}
        site = Site(function.parent, function.node)
        machine.frame = Frame(site.scope, {})
        try:
            call = self._call(machine, dtypes)
            if function.has_receiver:
                call.positional.insert(0, self._receiver(machine, site))
            result = machine.call_closure(function, Closure(site.scope, function.node, {}), call)
        except (ImpossibleError, StoppedError) as error:
            if isinstance(error, StoppedError) and machine.is_exhausted:
                raise UncoveredError from None
            return None
        if not machine.trail.is_possible:
            return None
        given = {s: t for s, (t, value) in self._inputs.items() if meant(value) is not None}
        made = {Slot(RESULT, p): _found(result, p) for p in paths(self.types(function, RESULT))}
        views = {slot: _view(tensor) for slot, tensor in (given | made).items() if tensor}
        sizes = {size for slot in given for size in (*views[slot].first, *views[slot].last)}
        stretched = {size: machine.trail.stretched_to(size) for size in sizes}
        return Case(views, names_of(machine.hints), stretched)

    def _receiver(self, machine: Covering, site: Site) -> Value:
        if self.cls is None:
            return blank(ANY)
        call, constructor = Call(site=site, exact=False), self.cls.member("__init__")
        for function, parameter in constructor_parameters(self.cls):
            value = call.named[parameter.name] = self._argument(machine, function, parameter)
            machine.hints.append(Hint(Origin.ARGUMENT, parameter.name, value))
        if isinstance(constructor, Function):
            call.exact = len(call.named) + 1 == len(constructor.node.parameters)
        elif not machine.is_record(self.cls):
            call.exact = self.cls.external_bases <= {"torch.nn.Module"}
        made = machine.instantiate(self.cls, call)
        roots.loosen(machine, "all", self.uses.changed)
        return made

    def _call(self, machine: Covering, dtypes: Mapping[Slot, str]) -> Call:
        function = self.function
        call = Call(site=Site(function.parent, function.node))
        for parameter in function.node.parameters[function.has_receiver :]:
            if parameter.kind in ("*", "**"):
                call.exact = False
                continue
            type_ = self._type(function, parameter)
            if is_plain(type_):
                value = self._input(machine, Slot(parameter.name), type_, dtypes)
            else:
                value = self._argument(machine, function, parameter, is_of_call=True)
                machine.hints.append(Hint(Origin.OWN_VARIABLE, parameter.name, value))
            if parameter.kind == "keyword":
                call.named[parameter.name] = value
            else:
                call.positional.append(value)
        return call

    def _type(self, function: Function, parameter: tree.Parameter) -> Type:
        type_ = self.types(function, parameter.name)
        return union((type_, NONE)) if defaults_to_none(parameter) else type_

    def _argument(
        self,
        machine: Covering,
        function: Function,
        parameter: tree.Parameter,
        is_of_call: bool = False,
    ) -> Value:
        """Its type only tells whether it may be a tensor: one from a run may be too narrow."""
        type_, default = self._type(function, parameter), parameter.default
        default = default.operand if isinstance(default, tree.UnaryOp) else default
        is_scalar = isinstance(default, tree.Constant) and default.value is not None
        is_simple = is_scalar or alternatives(type_) <= {*NUMBERS, STR, NONE}
        if any(map(is_tensor, alternatives(type_))) or (is_of_call and not is_simple):
            return opened("unknown", "?", type_ if is_tensor(type_) else ANY)
        value = opened("argument", parameter.name)
        machine.domain.numbers.update([value.facts] * is_simple)
        machine.never_none.update([value.facts] * is_scalar)
        return value

    def _input(
        self, machine: Covering, slot: Slot, type_: Type, dtypes: Mapping[Slot, str]
    ) -> Value:
        """For a type that `is_plain`."""
        (kind,) = alternatives(type_) - {NONE}
        if isinstance(kind, TupleType):
            if kind != type_ and machine.trail.choose(slot, (False, True)):
                return None
            slots = (slot.item(len(kind.items), n) for n in range(len(kind.items)))
            return Items("tuple", [
                self._input(machine, own, item, dtypes) if is_plain(item) else blank(ANY)
                for own, item in zip(slots, kind.items, strict=True)
            ])  # fmt: skip
        lead = Lead("input", f"{slot.name}{slot.path or ''}")
        if slot in self.ranks:
            lead.settle(self.ranks[slot])
        tensor = Shape((), dtypes.get(slot), lead)
        value = Tracked(TENSOR, tensor)
        if kind != type_:
            value = Tracked(union((TENSOR, NONE)), Open("input", lead.name, tensor=tensor))
        self._inputs[slot] = Shape((), tensor.dtype, lead), value  # the code may change the other
        return value


def _following(splits: Sequence[Split]) -> list[int] | None:
    """The options for the next run, depth first."""
    for count in reversed(range(len(splits))):
        if (option := splits[count].option + 1) < splits[count].options:
            return [*(split.option for split in splits[:count]), option]
    return None


def _found(value: Value, path: Sequence[tuple[int, int]]) -> Shape | None:
    """The tensor at a place in a result. None if there surely is none."""
    found: Shape | None = None
    for option in options(meant(value)):
        option = meant(option)
        facts = getattr(option, "facts", None)
        facts = facts.tensor if isinstance(facts, Open) and facts.source == "input" else facts
        tensor: Shape | None = Shape.unknown()
        if is_constant(option) or isinstance(option, Object | Table):
            tensor = None
        elif isinstance(facts, Shape):
            tensor = facts if not path else None if is_tensor(option) else tensor
        elif isinstance(option, Items) and not path:
            tensor = None
        elif isinstance(option, Items) and option.exact:
            (length, index), rest = path[0], path[1:]
            tensor = _found(option.values[index], rest) if len(option.values) == length else None
        found = found.joined(tensor) if found and tensor else found or tensor
    return found


def _view(tensor: Shape) -> View:
    lead, last = tensor.lead, tensor.sizes
    first = [lead.axis(n) for n in range(lead.least)] if lead else []
    return View(tuple(map(resolved, first)), lead, last, tensor.dtype)
