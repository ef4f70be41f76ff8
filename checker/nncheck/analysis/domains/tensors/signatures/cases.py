"""Run a function in every case that its choices make, and keep the sizes in each that returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from nncheck.analysis.domains.tensors.opens import Open, blank, meant
from nncheck.analysis.domains.tensors.shapes import DType, Lead, Shape
from nncheck.analysis.domains.tensors.signatures.budget import Budget
from nncheck.analysis.domains.tensors.signatures.domain import ImpossibleError
from nncheck.analysis.domains.tensors.signatures.machine import Covering
from nncheck.analysis.domains.tensors.signatures.naming import Hint, Names, Origin, names_of
from nncheck.analysis.domains.tensors.signatures.parameters import Types, accepted, argument
from nncheck.analysis.domains.tensors.signatures.receivers import Receivers, Start
from nncheck.analysis.domains.tensors.signatures.slots import RESULT, Slot, is_plain, paths
from nncheck.analysis.domains.tensors.signatures.splits import Reach, Split
from nncheck.analysis.domains.tensors.sizes import Size, resolved
from nncheck.analysis.names.scopes import Class, Function, Site
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_constant, is_tensor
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
from nncheck.types import ANY, NONE, TENSOR, TupleType, Type, alternatives, union

_WIDEST, _MOST_RUNS, _MOST_STEPS = 64, 160, 40_000


class UncoveredError(Exception):
    """The cases are too many, or those that were tried do not stand for all.

    It would be the same with any reach down to the one that its choices `needed`.
    """

    def __init__(self, needed: Reach = Reach.NOTHING) -> None:
        self.needed = needed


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

    receivers: Receivers
    function: Function
    cls: Class | None
    types: Types
    budget: Budget
    ranks: Mapping[Slot, int]
    _inputs: dict[Slot, tuple[Shape, Value]] = field(default_factory=dict)

    def each(self, reach: Reach, dtypes: Mapping[Slot, str]) -> Iterator[Case]:
        """Those in which it may return, for inputs of these dtypes.

        Raises UncoveredError or SpentError.
        """
        taken: list[int] | None = []
        runs, steps, needed = 0, 0, Reach.RANKS
        ends: dict[object, set[bool]] = {}
        while taken is not None:
            with self.receivers.start(self.function, self.cls, taken, reach, self.budget) as start:
                case, machine = self._case(start, dtypes), start.machine
                runs, steps, splits = runs + 1, steps + machine.cost, [*machine.trail.splits]
                is_cut_short = case is None and machine.is_exhausted
            needed = max([needed, *(split.reach for split in splits)])
            width = prod(split.options for split in splits if split.reach != Reach.RANKS)
            if is_cut_short or width > _WIDEST or runs > _MOST_RUNS or steps > _MOST_STEPS:
                raise UncoveredError(needed)
            if case:
                yield case
                for split in (each for each in splits if each.is_open_ended):
                    ends.setdefault(split.key, set()).add(split.option == split.options - 1)
            taken = _following(splits)
        if {True} in ends.values():  # what holds for the greatest number may hold for it alone
            raise UncoveredError(needed)

    def _case(self, start: Start, dtypes: Mapping[Slot, str]) -> Case | None:
        function, machine, self._inputs = self.function, start.machine, {}
        if not start.is_built:
            return None
        try:
            call = self._call(machine, dtypes)
            if function.has_receiver:
                call.positional.insert(0, start.receiver)
            callee = Closure(function.parent, function.node, {})
            result = machine.call_closure(function, callee, call)
        except (ImpossibleError, StoppedError):
            return None
        if not machine.trail.is_possible:
            return None
        given = {s: t for s, (t, value) in self._inputs.items() if meant(value) is not None}
        made = {Slot(RESULT, p): _found(result, p) for p in paths(self.types(function, RESULT))}
        views = {slot: _view(tensor) for slot, tensor in (given | made).items() if tensor}
        sizes = {size for slot in given for size in (*views[slot].first, *views[slot].last)}
        stretched = {size: machine.trail.stretched_to(size) for size in sizes}
        return Case(views, names_of(machine.hints), stretched)

    def _call(self, machine: Covering, dtypes: Mapping[Slot, str]) -> Call:
        function = self.function
        call = Call(site=Site(function.parent, function.node))
        for parameter in function.node.parameters[function.has_receiver :]:
            if parameter.kind in ("*", "**"):
                call.exact = False
                continue
            type_ = accepted(self.types, function, parameter)
            if is_plain(type_):
                value = self._input(machine, Slot(parameter.name), type_, dtypes)
            else:
                value = argument(machine, self.types, function, parameter, is_of_call=True)
                machine.hints.append(Hint(Origin.OWN_VARIABLE, parameter.name, value))
            if parameter.kind == "keyword":
                call.named[parameter.name] = value
            else:
                call.positional.append(value)
        return call

    def _input(
        self, machine: Covering, slot: Slot, type_: Type, dtypes: Mapping[Slot, str]
    ) -> Value:
        """For a type that `is_plain`."""
        (kind,) = alternatives(type_) - {NONE}
        if isinstance(kind, TupleType):
            if kind != type_ and machine.trail.split(slot, (False, True), Reach.NOTHING, False):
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
