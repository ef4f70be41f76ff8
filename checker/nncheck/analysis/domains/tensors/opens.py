"""What the domain knows of a number, and of a value that may yet turn out to be anything."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TypeAlias

from nncheck.analysis.domains.tensors.shapes import Lead, Shape
from nncheck.analysis.domains.tensors.sizes import (
    Expression,
    Size,
    Source,
    resolved,
    symbol,
    unknown,
)
from nncheck.analysis.python.kinds import is_tensor
from nncheck.analysis.python.values import NOTHING, TYPES, Items, OneOf, Tracked, Value
from nncheck.facts.script_types import optional
from nncheck.types import ANY, FLOAT, INT, TENSOR, Instance, Type, alternatives

_NUMBERS = alternatives(optional(INT)) | {FLOAT}


class Plain:
    """Facts of which nothing is left where two paths meet."""

    def joined(self, other: object) -> "Open":
        return Open("unknown")

    def doubted(self) -> object:
        return self

    described = doubted

    def outline(self) -> Hashable:
        return id(self)


@dataclass(slots=True, eq=False)
class Number(Plain):
    size: Size

    def joined(self, other: object) -> "Open | Number":  # type: ignore[override]
        is_same = isinstance(other, Number) and self.outline() == other.outline()
        return self if is_same else Open("unknown")

    def outline(self) -> Hashable:
        return resolved(self.size)


@dataclass(slots=True, eq=False)
class Axes(Plain):
    """The `shape` of a tensor whose rank is open."""

    tensor: Shape


@dataclass(slots=True, eq=False)
class Open(Plain):
    """An argument, an input, or a result of code that is not followed.

    Each use takes it for what that use needs, and gets the same each time: a number, a tensor, an
    object with fields. It has a `meaning` once it is taken to be a constant or a sequence.
    """

    source: Source
    name: str = "?"
    meaning: Value = NOTHING
    parts: dict[Hashable, Value] = field(default_factory=dict)
    excluded: list[Value] = field(default_factory=list)
    """The constants that it is taken not to be."""
    size: Size | None = None
    tensor: Shape | None = None

    def as_size(self) -> Size:
        if self.size is None:
            self.size = symbol(self.source, self.name)
        return resolved(self.size)

    def as_tensor(self) -> Shape:
        if self.tensor is None:
            source: Source = "input" if self.source == "input" else "unknown"
            self.tensor = Shape((), lead=Lead(source, self.name))
        return self.tensor

    def part(self, key: Hashable, name: str, known: Type = ANY) -> Value:
        if key not in self.parts:
            self.parts[key] = opened(self.source, self.name + name, known)
        return self.parts[key]


Result: TypeAlias = "Shape | Size | Value | tuple[Result, ...] | list[Result]"


def opened(source: Source, name: str = "?", known: Type = ANY) -> Tracked:
    facts = Open(source, name)
    return Tracked(known, facts.as_tensor() if is_tensor(known) else facts)


def as_value(result: Result) -> Value:
    """What a rule has given, as the interpreter holds it."""
    match result:
        case int():
            return result
        case Shape():
            return Tracked(TENSOR, result)
        case tuple():
            return Items("tuple", [*map(as_value, result)], is_shared=True)
        case list():
            return Items("list", [*map(as_value, result)])
    return Tracked(INT, Number(result)) if isinstance(result, Expression) else result


def is_given_by_torch(value: Value) -> bool:
    """Whether it is a tuple that a rule has made. Those are marked as shared, which they may be."""
    return type(value) is Items and value.is_shared and value.exact and value.kind == "tuple"


def meant(value: Value) -> Value:
    """What a value has turned out to be."""
    if type(value) is not Tracked:
        return value
    facts = value.facts
    if type(facts) is Open and facts.meaning is not NOTHING:
        return facts.meaning
    if type(facts) is Axes and facts.tensor.lead is None:
        return as_value(facts.tensor.sizes)
    if type(facts) in (Open, Number) and facts.size is not None and value.known != FLOAT:
        return size if isinstance(size := resolved(facts.size), int) else value
    return value


def size_of(value: Value) -> Size | None:
    """None if it is no whole number."""
    value = meant(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, Tracked):
        if isinstance(value.facts, Number):
            return resolved(value.facts.size)
        is_number = value.known is ANY or not _NUMBERS.isdisjoint(alternatives(value.known))
        is_open = isinstance(value.facts, Open) and value.facts.tensor is None
        return value.facts.as_size() if is_open and is_number else None
    if isinstance(value, OneOf):
        return unknown() if all(size_of(each) is not None for each in value.values) else None
    return unknown() if value is ANY or value == INT else None


def shape_of(value: Value) -> Shape | None:
    """None if it is no tensor."""
    if isinstance(value, Tracked):
        if isinstance(facts := value.facts, Shape):
            return facts
        may_be = value.known is ANY or any(map(is_tensor, alternatives(value.known)))
        is_open = isinstance(facts, Open) and facts.size is None and facts.meaning is NOTHING
        return facts.as_tensor() if is_open and may_be else None
    if isinstance(value, OneOf):
        given = [each for each in value.values if each is not None]
        return shape_of(given[0]) if len(given) == 1 else Shape.unknown()
    is_one = isinstance(value, TYPES) and (value is ANY or any(map(is_tensor, alternatives(value))))
    return Shape.unknown() if is_one else None


def blank(known: Value) -> Value:
    """A value of which no more than its type is known, with an identity to learn things of."""
    if known is ANY or known == INT or (isinstance(known, Instance) and is_tensor(known)):
        return opened("unknown", "?", known_type(known))
    return known


def known_type(known: Value) -> Type:
    return known if isinstance(known, Instance) else ANY


def source_of(value: Value) -> str:
    facts = getattr(value, "facts", None)
    return facts.source if isinstance(facts, Open) else ""


def is_argument(value: Value) -> bool:
    """Of a constructor, and not known to be a tensor."""
    return source_of(value) == "argument" and not is_tensor(value)
