"""The slots of a project, and what was worked out from them. It forgets what they outdate."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TypeVar

from nncheck.analysis.domains.inference.demands import demand
from nncheck.analysis.domains.inference.slots import Given, Origin, Slot
from nncheck.analysis.domains.inference.solving import Solver
from nncheck.analysis.domains.inference.terms import is_unknown_thing
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Class, Function, defaults_to_none
from nncheck.analysis.python.values import NOTHING, Tracked, Value, either
from nncheck.source import tree
from nncheck.types import ANY, BOOL, NEVER, NONE, STR, alternatives, union, widen

_Found = TypeVar("_Found")


class Knowledge:
    def __init__(self, default: Callable[[Function, tree.Expr], Given]) -> None:
        self._default = default
        self._slots: dict[Hashable, Slot] = {}
        self._found: dict[Hashable, Any] = {}  # Any: each kind of key has its kind of answer
        self._users: defaultdict[Hashable, dict[Hashable, None]] = defaultdict(dict)
        """For each slot and each key, the keys of what was worked out from it."""
        self._gave: defaultdict[Hashable, set[Slot]] = defaultdict(set)
        self._open: list[Hashable] = [None]

    def parameter(self, function: Function, parameter: tree.Parameter) -> Slot:
        if (slot := self._slots.get(parameter)) is None:
            slot = self._slots[parameter] = Slot(function, parameter)
            if parameter.annotation:
                promised = widen(declared(function.parent, parameter.annotation))
                slot.type = slot.settled = union((promised, *[NONE] * defaults_to_none(parameter)))
            if parameter.default:
                slot.default = self._default(function, parameter.default)
                slot.things = Solver().things_of(slot)
                if not parameter.annotation and slot.default.types in ({BOOL}, {STR}):
                    slot.type = union(slot.default.types)  # it mostly stays so, which saves a round
        return slot

    def attribute(self, cls: Class, name: str) -> Slot:
        """What the methods of this very class store there, once the instance is built."""
        if (cls, name) not in self._slots:
            self._slots[cls, name] = Slot(type=NEVER)
        return self._slots[cls, name]

    def value(self, slot: Slot) -> Value:
        """All that a slot is known to get."""
        self._users[slot][self._open[-1]] = None
        kinds = alternatives(slot.type)
        is_optional = NONE in kinds or NONE in slot.default.types or NONE in slot.provided
        is_optional &= slot.settled in (None, ANY) or NONE in kinds
        origin = Origin(frozenset([slot] if slot.parameter else ()), (*slot.things.values(),))
        others = Tracked(union(kinds - {NONE}), origin) if kinds - {NONE} else NOTHING
        return either((others, *[None] * is_optional))

    def give(self, slot: Slot, given: Given) -> None:
        caller = self._open[-1]
        self._gave[caller].add(slot)
        if given not in (earlier := slot.given.setdefault(caller, [])):
            earlier.append(given)

    def remembered(self, key: Hashable, work: Callable[[], _Found], meanwhile: _Found) -> _Found:
        """While it is worked out, whoever asks again gets `meanwhile`."""
        self._users[key][self._open[-1]] = None
        if key not in self._found:
            self._found[key] = meanwhile
            for slot in self._gave.pop(key, ()):
                del slot.given[key]
            self._open.append(key)
            self._found[key] = work()
            self._open.pop()
        found: _Found = self._found[key]
        return found

    def has_given(self, key: Hashable) -> bool:
        """Whether some work passed anything to a slot that has no annotation."""
        return any(self._open_slots(key))

    def _open_slots(self, key: Hashable) -> Iterator[Slot]:
        return (s for s in self._gave.get(key, ()) if not (s.parameter and s.parameter.annotation))

    def gave_unknown(self, key: Hashable) -> bool:
        return any(ANY in each.types for slot in self._open_slots(key) for each in slot.given[key])

    def solve(self) -> list[Slot]:
        """Give each slot the type that the evidence shows. Returns those that have changed."""
        solver, changed = Solver(), []
        for slot in self._slots.values():
            type_ = solver.type_of(slot)
            has_things = any(map(is_unknown_thing, alternatives(type_))) or slot.attributes
            things = solver.things_of(slot) if has_things else {}
            if type_ != slot.type or things.keys() != slot.things.keys() or slot.is_outdated:
                changed.append(slot)
            slot.type, slot.things, slot.is_outdated = type_, things, False
        self._forget(changed)
        return changed

    def settle(self, is_written: Callable[[Function], bool]) -> None:
        """Take the types so far for annotations, which tell more of the callers' parameters."""
        for slot in self._slots.values():
            if slot.function and slot.type is not ANY and is_written(slot.function):
                slot.settled = slot.type
                for items in slot.displays.values():
                    demand(items, slot.type)

    def _forget(self, changed: Iterable[Hashable]) -> None:
        pending = list(changed)
        for key in pending:
            self._found.pop(key, None)
            pending += self._users.pop(key, ())
