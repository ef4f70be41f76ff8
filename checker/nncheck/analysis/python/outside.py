"""Identity in a summary: what a function makes, and stand-ins for what it gets from outside.

A summary must hold for every caller, so it never touches the caller's values. Each argument,
attribute and global is opened instead: it becomes a new value with a `Place` that names it.
"""

from collections.abc import Hashable
from dataclasses import replace
from typing import TypeVar

from nncheck.analysis.names.annotations import SEQUENCE
from nncheck.analysis.names.scopes import Function, Site, Variable
from nncheck.analysis.python.domain import Observer
from nncheck.analysis.python.heap import merged, samples
from nncheck.analysis.python.kinds import as_items, is_inert, is_sequence
from nncheck.analysis.python.parts import rebuilt
from nncheck.analysis.python.paths import Paths, join
from nncheck.analysis.python.values import (
    NOTHING,
    TYPES,
    Cell,
    Items,
    Key,
    Object,
    OneOf,
    Origin,
    Partial,
    Place,
    Table,
    Tracked,
    Value,
    doubted,
    either,
    shown_options,
)
from nncheck.facts.script_types import DICT, LIST, TUPLE, held
from nncheck.types import ANY, NONE, Instance, TupleType, UnionType, spell

_Cell = TypeVar("_Cell", bound=Cell)
_DEEPEST_PATH = 8
_DEEPEST_OPENING = 4
_MOST_ITEMS = 64
INERT = Instance("<inert>")
"""As a template: a value of unknown type that holds nothing which the domain tracks."""


class Outside(Paths):
    """Only an interpreter that `summarises` has places."""

    summarises = False

    def __init__(self, guess: bool | None, observer: Observer | None = None) -> None:
        super().__init__(guess, observer)
        self.altered: dict[Cell, None] = {}
        """The cells from outside that have been changed."""
        self._objects: dict[Table, Object] = {}
        self._places: dict[Hashable, Place] = {}

    def allocate(self, key: Hashable, origin: Origin = "made") -> Place:
        """A new place. On a vague path, one stands for all that the same `key` asks for."""
        if not self.is_vague:
            return Place(origin)
        return self._places.setdefault((key, origin), Place(origin, is_many=True))

    def make(self, key: Hashable, cell: _Cell) -> _Cell:
        """Register a new container. `key` tells the part of the code that makes it."""
        if self.summarises and not (cell.exact and is_inert(cell)):
            place = self.allocate((key, getattr(cell, "kind", "")))
            if isinstance(place.value, type(cell)):
                self.fill(place.value, cell)
                return place.value
            place.value, cell.place = cell, place
            if isinstance(cell, Items):
                bounded = _bounded(cell, cell)
                cell.values, cell.exact = bounded.values, bounded.exact
            self.domain.filled(cell, is_change=False)
        if not (isinstance(cell, Items) and cell.kind == "tuple"):
            self.heap.add(cell)
        return cell

    def made_object(self, key: Hashable, made: Object) -> Object:
        """Register a new object, whose attributes are all among its own members."""
        made.members = members = self.make((key, made.cls), made.members)
        members.original = lambda name: self.original_attribute(made, str(name))
        return self._objects.setdefault(members, made)

    def fill(self, cell: Cell, like: Cell, is_change: bool = False) -> None:
        """Give a container other contents."""
        if cell.place and cell.place.is_many:
            like = merged(cell, like, join, cell)
        elif cell.place and isinstance(like, Items):
            like = _bounded(like, cell)
        self.heap.change(cell, like)
        self.domain.filled(cell, is_change)

    def alter(self, cell: Cell, like: Cell) -> None:
        """Change a container, as the code that is followed does."""
        if self.summarises and not cell.place:  # such as a tuple of numbers, which others share
            self.domain.escape(like)
        elif not cell.is_shared:
            if cell.place and cell.place.origin != "made":
                self.altered[cell] = None
            self.fill(cell, like, is_change=True)

    def unknown(self, key: Hashable, known: Value = ANY) -> Value:
        if not self.summarises or is_inert(known):
            return known
        return self.opened(self.allocate(key, "unknown"), known)

    def opened_global(
        self, symbol: Variable | Function, name: str, known: Value, at: Site
    ) -> Value:
        place = Place(
            "global", name, key=symbol, is_many=isinstance(symbol, Function), definition=at
        )
        return self.opened(self._places.setdefault(symbol, place), known)

    def opened_part(
        self, owner: Place, key: Key, known: Value, is_attribute: bool = False, depth: int = 0
    ) -> Value:
        """An item or attribute that something from outside has had from the start."""
        if is_inert(known):
            return known
        if (child := owner.children.get((key, is_attribute))) is None:
            step = f".{key}" if is_attribute else "[*]" if key is ... else f"[{key!r}]"
            is_many = owner.is_many or key is ...
            child = Place(owner.origin, owner.name + step, known, owner, key, is_attribute, is_many)
            child.depth = owner.depth + 1
            if owner.depth >= _DEEPEST_PATH:
                child = self._places.setdefault(None, Place("unknown", is_many=True, depth=99))
            owner.children[key, is_attribute] = child
        return self.opened(child, ANY if child.depth > _DEEPEST_PATH else known, depth + 1)

    def opened(self, place: Place, template: Value, depth: int = 0) -> Value:
        """The value that stands for what is at a place."""
        if place.value is NOTHING:
            place.template = template
            place.value = self._open(place, ANY if depth > _DEEPEST_OPENING else template, depth)
        return place.value

    def _open(self, place: Place, known: Value, depth: int) -> Value:
        def part(key: Key, value: Value) -> Value:
            return self.opened_part(place, key, value, isinstance(known, Object), depth)

        match known:
            case _ if known is INERT or is_inert(known):
                return ANY if known is INERT else known
            case Tracked():
                return self.domain.opened(place, known.known, known.facts)
            case UnionType():
                cases = sorted(known.items, key=spell)
                return either(None if c == NONE else self._open(place, c, depth) for c in cases)
            case OneOf():
                opened = [self._open(place, case, depth) for case in _by_kind(known.values)]
                count = len(shown_options(known) if len(opened) == len(known.values) else opened)
                return either([*opened[:count], *map(doubted, opened[count:])])
            case Instance(name="builtins.dict"):
                rest: Value = (*held(known, DICT), ANY, ANY)[1]
                return self._open(place, Table({}, exact=False, rest=rest), depth)
            case _ if is_sequence(known) or getattr(known, "name", "") in (LIST, TUPLE, SEQUENCE):
                items = as_items(known)
                listed = [part(n, value) for n, value in enumerate(items.values) if items.exact]
                listed += [] if items.exact else [part(..., either(items.values or [ANY]))]
                return Items(items.kind, listed, items.exact, named=items.named, place=place)
            case Table():
                table = Table({k: part(k, v) for k, v in known.entries.items()}, known.exact)
                rest = ANY if known.rest is NOTHING and not known.exact else known.rest
                table.place, table.original = place, lambda key: part(key, rest)
                return table
            case Object():
                return self._stand_in(place, known, depth)
            case Partial(is_method=True) if own := _holder(place, known.arguments.positional[0]):
                return rebuilt(known, lambda key, value: own if key == 0 else value)
        if isinstance(known, TYPES):
            return self.domain.opened(place, known, None)
        return rebuilt(known, part)

    def _stand_in(self, place: Place, known: Object, depth: int) -> Object:
        stored = known.members.entries if known.prototype else {}
        entries = {k: self.opened_part(place, k, v, True, depth) for k, v in stored.items()}
        members = Table(entries, place=place)
        made = Object(known.cls, known.arguments, known.site, members=members)
        made.prototype = known.prototype or self.representative(known)
        members.original = lambda name: self.original_attribute(made, str(name))
        return made

    def representative(self, made: Object) -> Object:
        """One object for all that are built alike, so that they share their summaries."""
        raise NotImplementedError

    def original_attribute(self, owner: Object, name: str) -> Value:
        raise NotImplementedError


def _bounded(items: Items, cell: Cell) -> Items:
    is_whole = items.exact and len(items.values) <= _MOST_ITEMS
    return items if is_whole else samples(items.kind, items.values, cell)


def _holder(place: Place | None, prototype: Value) -> Object | None:
    """The stand-in for an object, if it is among those through which a place was reached."""
    while place and not (isinstance(place.value, Object) and place.value.prototype is prototype):
        place = place.parent
    return place.value if place and isinstance(place.value, Object) else None


def _by_kind(templates: list[Value]) -> list[Value]:
    """Templates for one place, whose items have one name each: so one sequence and one dict."""
    found: dict[object, Value] = {}
    for template in templates:
        template = as_items(template) if isinstance(template, TupleType) else template
        is_cell = isinstance(template, Items | Table) and not is_inert(template)
        old = found.setdefault(type(template) if is_cell else id(template), template)
        if isinstance(old, Items | Table) and old is not template:
            assert isinstance(template, Items | Table)
            both = merged(old, template, join, old)
            if isinstance(both, Items) and both.kind != getattr(template, "kind", ""):
                both = replace(both, kind="iterator")
            found[type(template)] = both
    return list(found.values())
