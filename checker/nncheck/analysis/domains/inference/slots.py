"""What the code shows about a parameter: how it is used, and what it is given."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from nncheck.analysis.names.annotations import SEQUENCE, container
from nncheck.analysis.names.scopes import Function
from nncheck.analysis.python.values import (
    Closure,
    Items,
    Key,
    Member,
    Object,
    Partial,
    Tracked,
    Value,
    options,
)
from nncheck.facts.script_types import TUPLE
from nncheck.source import tree
from nncheck.types import ANY, Instance, Type

OPERAND, NUMBER, ARRAY = Instance("<operand>"), Instance("<number>"), Instance("<array>")
"""Demands that leave the type open: a number or a tensor; an int or a float; any array."""
VAGUE = frozenset({OPERAND, NUMBER, ARRAY})
SIZE = Instance("torch.Size", (), container(TUPLE).ancestors | {TUPLE})
ANY_SEQUENCE = container(SEQUENCE, ANY)

Arithmetic = Literal["whole", "fraction", "sum", "difference", "mixed"]
"""With a number: what keeps ints whole, and what does not. Then two with what is not known.
The last is a fraction and one of those."""
_DEEPEST = 4


class Given(NamedTuple):
    """One argument: each type that it may have, and each parameter that it passes on.

    It may also have the types of those parameters, if it `is_open`.
    """

    types: frozenset[Type]
    slots: frozenset["Slot"] = frozenset()
    is_open: bool = False
    things: tuple[Value, ...] = ()
    is_float_literal: bool = False


_NO_DEFAULT = Given(frozenset())


@dataclass(eq=False, slots=True)
class Slot:
    """A parameter, or something that is made from one: an item of it, the result of arithmetic
    on it, or itself where it has passed a test of its class. An attribute that methods set is a
    slot too, without a `parameter`.
    """

    function: Function | None = None
    parameter: tree.Parameter | None = None
    parent: "Slot | None" = None
    depth: int = 0
    demands: set[Type] = field(default_factory=set)
    passed_to: dict["Slot", None] = field(default_factory=dict)
    lent_to: dict["Slot", None] = field(default_factory=dict)
    """Those of short helpers, whose uses count as its own. Only an annotation there asks more."""
    attributes: set[str] = field(default_factory=set)
    """Those that it is asked for, and that no tensor has."""
    parts: dict[Key, "Slot"] = field(default_factory=dict)
    results: dict[Arithmetic, "Slot"] = field(default_factory=dict)
    cases: dict[Type, "Slot"] = field(default_factory=dict)
    provided: set[Type] = field(default_factory=set)
    """The types that the code tests for, and does not refuse: None, or a string that it equals."""
    lengths: set[int] = field(default_factory=set)
    """How many names it is unpacked into."""
    spread: int = 0
    """How many times it is repeated where it is no tuple."""
    is_case: bool = False
    has_other_cases: bool = True
    is_called: bool = False
    meets_none: bool = False
    """Whether it is compared with None, if only after it was used."""
    is_doubted: bool = False
    """Whether a helper that it is passed to provides for None."""
    is_fractional: bool = False
    """Whether it is used where a float would do as well as an int."""
    is_starred: bool = False
    """Whether it is spread into a call beside other arguments, so that its length may matter."""
    is_joined: bool = False
    """Whether it is added to a list or a tuple, so that it must be of the same class."""
    is_counted: bool = False
    """Whether it is used as only ints mostly are."""
    given: dict[Hashable, list[Given]] = field(default_factory=dict)
    """By the caller."""
    displays: dict[tree.Node, Items] = field(default_factory=dict)
    """The lists and tuples that it gets, by the call. An annotation asks things of their items."""
    default: Given = _NO_DEFAULT
    seen: frozenset[Type] = frozenset()
    """What it got in a run."""
    settled: Type | None = None
    """Its annotation, or the type that it is going to get as one."""
    type: Type = ANY
    things: dict[Hashable, Value] = field(default_factory=dict)
    """The layers, classes and functions that it is known to get, by `identity`."""

    is_outdated: bool = False

    def provide(self, type_: Type) -> None:
        self.is_outdated |= type_ not in self.provided
        self.provided.add(type_)

    def part(self, key: Key) -> "Slot":
        return self._child(self.parts, key)

    def result(self, kind: Arithmetic) -> "Slot":
        if self.parent and self in self.parent.results.values():
            own = next(each for each, slot in self.parent.results.items() if slot is self)
            lesser, greater = sorted((own, kind), key=_LOOSENESS.index)
            is_mixed = greater == "fraction" and lesser in ("sum", "difference")
            return self.parent.result("mixed" if is_mixed else greater)
        return self._child(self.results, kind)

    def case(self, type_: Type) -> "Slot":
        if self.is_case:
            return self
        found = self._child(self.cases, type_)
        found.is_case = True
        return found

    @property
    def is_used(self) -> bool:
        asked = self.demands or self.passed_to or self.attributes or self.is_called
        return bool(asked or self.parts or self.results)

    def _child(self, children: "dict[Any, Slot]", key: Hashable) -> "Slot":
        if key not in children:
            made = Slot(parent=self, depth=self.depth + 1)
            if self.depth >= _DEEPEST:
                return made
            children[key] = made
        return children[key]


_LOOSENESS: list[Arithmetic] = ["whole", "difference", "sum", "fraction", "mixed"]


@dataclass(frozen=True, slots=True, eq=False)
class Origin:
    """Where a value comes from, and the `things` that it is known to be in some call."""

    slots: frozenset[Slot] = frozenset()
    things: tuple[Value, ...] = ()

    def joined(self, other: "Origin") -> "Origin":
        both = self.slots | other.slots
        slots = frozenset(each for each in both if not (each.is_case and each.parent in both))
        things = {identity(each): each for each in (*self.things, *other.things)}
        return Origin(slots, (*things.values(),))

    def doubted(self) -> Self:
        return self

    def outline(self) -> Hashable:
        return self.slots, *map(identity, self.things)

    def described(self) -> Self:
        return self


def identity(thing: Value) -> Hashable:
    """The same from one round to the next, for a layer, a class or a function."""
    match thing:
        case Object():
            return thing.cls, thing.site.node
        case Closure():
            return thing.node
        case Partial(is_method=True):
            return identity(thing.callee), identity(thing.arguments.get(0, ""))
        case Partial():
            return Partial, identity(thing.callee)
        case Member():
            return thing.name
    return thing


def slots_of(value: Value) -> Iterator[Slot]:
    for option in options(value):
        if type(option) is Tracked:
            yield from option.facts.slots


def standing_for(known: Type, *slots: Slot) -> Value:
    return Tracked(known, Origin(frozenset(slots))) if slots else known
