"""A function's summary, and one use of it: its places are translated into the caller's values."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

from nncheck.analysis.names.scopes import Scope
from nncheck.analysis.python.calls import Calls
from nncheck.analysis.python.domain import Call, Domain
from nncheck.analysis.python.parts import parts, reachable, rebuilt
from nncheck.analysis.python.values import (
    NOTHING,
    Cell,
    Items,
    Object,
    OneOf,
    Place,
    Table,
    Tracked,
    Value,
    doubted,
    either,
    fingerprint,
    is_live,
    options,
    place_of,
    shown_options,
)
from nncheck.types import ANY

_Domain = TypeVar("_Domain", bound=Domain)
_MOST_RESULTS = 48


@dataclass(eq=False)
class Summary(Generic[_Domain]):
    """What a function does, in terms of its parameters. Its `domain` has recorded the rest."""

    scope: Scope
    parameters: dict[str, Value]
    domain: _Domain
    altered: dict[Cell, None]
    result: Value = NOTHING
    cost: int = 0
    """How many of its own statements were followed."""
    callees: "dict[Summary[_Domain], None]" = field(default_factory=dict)

    def with_callees(self, seen: "set[Summary[_Domain]] | None" = None) -> "list[Summary[_Domain]]":
        """Without those in `seen`, to which the others are added."""
        found, seen = [self], set() if seen is None else seen
        seen.add(self)
        for summary in found:
            found += [callee for callee in summary.callees if callee not in seen]
            seen.update(summary.callees)
        return found

    @cached_property
    def outline(self) -> Hashable:
        """Equal for summaries that tell a caller the same."""
        altered = {
            (cell.place and cell.place.name, self._outline(cell, 0)) for cell in self.altered
        }
        return self._outline(self.result, 1), frozenset(altered), self.domain.outline(None)

    def _outline(self, value: Value, depth: int) -> Hashable:
        if isinstance(value, Tracked):
            return value.known, self.domain.outline(value)
        if (place := place_of(value)) and place.origin != "made" and depth:
            return place.name
        if not is_live(value) or depth > 3:
            return type(value) if is_live(value) else fingerprint(value)
        inner = ((key, self._outline(part, depth + 1)) for key, part in parts(value).items())
        held = frozenset(item[isinstance(value, OneOf) :] for item in inner)
        return type(value).__name__, getattr(value, "exact", None), held


class Application:
    """All that a summary names is looked up before anything is changed."""

    def __init__(
        self, machine: Calls, summary: Summary[Any], arguments: dict[str, Value], call: Call
    ) -> None:
        self.summary = summary
        self.arguments = arguments
        self.call = call
        self._machine = machine
        self._meanings: dict[Place, Value] = {}
        self.twins: dict[Place, Place | None] = {}
        self._hidden: dict[Place, list[Value]] = {}
        self._seen: set[Value] = set()
        self._copies: dict[Value, Value] = {}

    def apply(self) -> Value:
        machine = self._machine
        result = self.value(self.summary.result)
        stores = [
            (self.meaning(cell.place), rebuilt(cell, lambda _, part: self.value(part)))
            for cell in self.summary.altered
            if cell.place and cell.place.origin != "unknown"
        ]
        given = (reachable(value) for value in self.arguments.values() if stores)
        cells = [part for held in given for part in held if place_of(part)]
        result = machine.domain.apply(self, result)
        for owner, contents in stores:
            machine.each(owner, lambda option, like=contents: self._store(option, like))  # type: ignore[misc]
        if len(set(cells)) < len(cells) and any(
            isinstance(cell, Items | Table) and cells.count(cell) > 1 for cell in cells
        ):
            call = self.call.with_positional(*self.arguments.values(), result)
            machine.unfollowed(NOTHING, call)  # the callee took them for different ones
        return result

    def _store(self, owner: Value, like: Value) -> None:
        machine = self._machine
        if isinstance(owner, Object) and isinstance(like, Table):
            kept = owner.members
            like = Table(
                kept.entries | like.entries,
                kept.exact and like.exact,
                rest=either((kept.rest, like.rest)),
            )
            machine.alter(kept, like)
        elif isinstance(owner, Table) and isinstance(like, Table):
            entries = like.entries if like.exact else owner.entries | like.entries
            machine.alter(owner, Table(entries, like.exact, rest=either((owner.rest, like.rest))))
        elif isinstance(owner, Items) and isinstance(like, Items):
            machine.alter(owner, like)
        elif isinstance(owner, Tracked):
            machine.domain.store(self.call.node, owner, like)

    def meaning(self, place: Place) -> Value:
        if place not in self._meanings:
            self._meanings[place] = self._look_up(place)
        return self._meanings[place]

    def _look_up(self, place: Place) -> Value:
        machine, node, key = self._machine, self.call.node, place.key
        if place.parent is None:
            if place.origin == "argument":
                return self.arguments[place.name]
            if place.origin == "global" and place.definition:
                return machine.opened_global(key, place.name, place.template, place.definition)
            twin = self.twin(place)
            return machine.opened(twin, place.template) if twin else machine.unknown(node)

        def part(owner: Value) -> Value:
            if place.is_attribute and isinstance(owner, Object | Tracked):
                return machine.stored_attribute(owner, key, node)
            if isinstance(owner, Items) and key is ...:
                return (
                    either(owner.values)
                    if len(owner.values) < 2
                    else machine.domain.any_of(node, owner.values)
                )
            if isinstance(owner, Items | Table | Tracked):
                return machine.item(owner, ANY if key is ... else key, node)
            return parts(owner).get(key, NOTHING)

        return _over(self.meaning(place.parent), part)

    def hidden(self, place: Place) -> list[Value]:
        if place not in self._hidden:
            is_told = place.origin != "argument" or any(map(place_of, options(place.value)))
            held = (
                []
                if is_told
                else [v for v in options(self.meaning(place)) if type(v) is not Tracked]
            )
            self._hidden[place] = [part for part in reachable(*held) if is_live(part)]
            self._machine.steps += len(self._hidden[place])
        return self._hidden[place]

    def twin(self, place: Place) -> Place | None:
        if place not in self.twins:
            twin = None
            if len(self.twins) < _MOST_RESULTS:
                twin = self._machine.allocate((self.call.node, len(self.twins)), place.origin)
                twin.is_many |= place.is_many
                twin.is_lost |= place.is_lost
            self.twins[place] = twin
        return self.twins[place]

    def value(self, value: Value) -> Value:
        """What a value of the callee is to the caller."""
        if isinstance(value, Tracked):
            self._machine.steps += 1
            return self._machine.domain.translated(self, value)
        if isinstance(value, OneOf):
            return self._machine.tamed(_over(value, self.value))
        if not is_live(value):
            return value
        if (place := place_of(value)) and place.origin != "made":
            return self.meaning(place)
        if value not in self._copies:
            self._copies[value] = NOTHING
            self._copies[value] = self._copy(value, place)
        if self._copies[value] is NOTHING:  # it holds itself
            return self._lost(value)
        return self._copies[value]

    def _copy(self, value: Value, place: Place | None) -> Value:
        if len(self._copies) > _MOST_RESULTS:
            return self._lost(value)
        machine, key = self._machine, (self.call.node, len(self._copies))
        made = rebuilt(value, lambda _, part: self.value(part))
        if place and isinstance(made, Object):
            made = machine.made_object(key, made)
        elif place and isinstance(made, Items | Table):
            made = machine.make(key, made)
        if place and (twin := place_of(made)):
            twin.is_many |= place.is_many
            self.twins[place] = twin
        return made

    def _lost(self, value: Value) -> Value:
        """It joins what is unknown, with all that it holds."""
        for part in reachable(value, seen=self._seen):
            if isinstance(part, Tracked) or ((place := place_of(part)) and place.origin != "made"):
                self._machine.domain.escape(self.value(part))
        return doubted(self._machine.unknown(self.call.node))


def _over(value: Value, change: Callable[[Value], Value]) -> Value:
    """Change each alternative."""
    if not isinstance(value, OneOf):
        return change(value)
    count, changed = len(shown_options(value)), list(map(change, value.values))
    return either([*changed[:count], *map(doubted, changed[count:])])
