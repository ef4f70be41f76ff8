"""Answers about one function: which values share memory, and what it does to its arguments."""

from collections.abc import Iterable
from dataclasses import dataclass

from nncheck.analysis.domains.memory.domain import MemorySummary
from nncheck.analysis.domains.memory.model import Ref, is_object, memory
from nncheck.analysis.python.parts import parts, reachable
from nncheck.analysis.python.values import Object, Place, Value, options, place_of

RESULT = "return"
ANYTHING = "*"


@dataclass(frozen=True, slots=True)
class Effects:
    """What a function does, by names such as `x`, `xs[0]` and `self.norm.running_mean`.

    The code shows how it `writes` some, and that its result is or holds those in `returns`. The
    others cannot be ruled out. Among them, `*` is what unknown code can reach, such as the calls
    that are `not_followed`. A layer that is not known reaches only what it is given and holds.
    """

    writes: tuple[str, ...]
    may_write: tuple[str, ...]
    returns: tuple[str, ...]
    may_return: tuple[str, ...]
    not_followed: tuple[str, ...] = ()


class Aliases:
    """The values of one function. `False` holds for every call; `True` could not be ruled out.

    A value is a variable's name, which stands for all that it ever holds; `name:line`, for what it
    is given on that line; an attribute, such as `self.table`; or `return`, for the result.
    `examples` summarise it for some of the instances that `summary` covers.
    """

    def __init__(
        self, summary: MemorySummary, *examples: MemorySummary, distinct_arguments: bool = False
    ) -> None:
        self._summary = summary
        self._books = summary.domain
        self._examples = examples
        self._distinct_arguments = distinct_arguments
        self._escaped = self._contained(self._books.escaped)

    @property
    def names(self) -> list[str]:
        """Its parameters and variables."""
        bound = (name for name, _, _ in self._books.bindings)
        return list(dict.fromkeys((*self._summary.parameters, *bound)))

    def may_alias(self, one: str, other: str) -> bool:
        """Whether two values may be the same container, or tensors that share storage."""
        return self._meet(self._places(one), self._places(other))

    def may_contain_alias(self, one: str, other: str) -> bool:
        """Whether two values, or anything that they hold at any depth, may alias."""
        first, second = (self._contained(self._places(name)) for name in (one, other))
        return self._meet(first, second, is_deep=True)

    def has_writers(self, value: str) -> bool:
        """Whether a value may be written during the call, under any name and in any callee."""
        places = self._places(value)
        is_exposed = bool(self._books.not_followed) and any(map(self._is_wild, places))
        return is_exposed or self._meet(places, self._books.written)

    @property
    def effects(self) -> Effects:
        books = self._books
        lost = _names(Ref(place) for place in self._escaped if not _is_instance(place))[1]
        lost = _outermost(lost - {ANYTHING}) | {
            ANYTHING for held in books.not_followed.values() if not held
        }
        written = [written.target.at_most(written.write.certainty) for written in books.writes]
        written += [Ref(place, certainty) for place, certainty in books.changes.items()]
        returned = [ref for value in reachable(self._summary.result) for ref in _refs(value)]
        (writes, may_write), (returns, may_return) = _names(written), _names(returned)
        if books.not_followed or any(ref.place.origin == "unknown" for ref in written):
            may_write |= lost
        if any(ref.place.origin == "unknown" for ref in returned):
            may_return |= lost
        for example in self._examples:
            shown = Aliases(example).effects
            writes.update(shown.writes)
            returns.update(shown.returns)
        returns, may_return = _outermost(returns), _outermost(may_return - returns, returns)
        groups = writes, may_write - writes, returns, may_return, books.not_followed
        return Effects(*(tuple(sorted(group)) for group in groups))

    def _places(self, value: str) -> set[Place]:
        summary = self._summary
        path, _, line = value.partition(":")
        name, *attributes = path.split(".")
        position = summary.scope.module.file.position
        values = [
            bound
            for other, node, bound in self._books.bindings
            if other == name and line in ("", str(position(node.start)[0]))
        ]
        if name == RESULT:
            values.append(summary.result)
        elif name in summary.parameters and not line:
            values.append(summary.parameters[name])
        elif not values and (line or name not in summary.scope.bindings):
            raise KeyError(
                f"{summary.scope.qualname} has no value {value!r}; it has {', '.join(self.names)}"
            )
        places = {ref.place for item in values for ref in _refs(item)}
        for attribute in attributes:
            places = {inner for place in places for inner in self._attribute(place, attribute)}
        return places

    def _attribute(self, owner: Place, name: str) -> list[Place]:
        stored = (parts(cell).get(name) for cell in self._books.held.get(owner, ()))
        found = [ref.place for value in stored for ref in _refs(value)]
        if owner.origin == "made" or not _is_instance(owner):
            return found or [owner]
        unused = Place(owner.origin, f"{owner.name}.{name}", parent=owner)
        return [owner.children.get((name, True), unused), *found]

    def _contained(self, places: Iterable[Place]) -> set[Place]:
        found = list(places)
        seen = set(found)
        for place in found:
            values = reachable(*self._books.held.get(place, ()))
            held = {
                *(ref.place for v in values for ref in _refs(v)),
                *place.children.values(),
            } - seen
            found += held
            seen |= held
        return seen

    def _is_wild(self, place: Place) -> bool:
        """Whether it is in the wildcard set, of which any two members may be the same."""
        return place.origin != "made" or place.is_lost or place in self._escaped

    def _meet(self, one: set[Place], other: set[Place], is_deep: bool = False) -> bool:
        if not one.isdisjoint(other):
            return True
        first, second = (list(filter(self._is_wild, side)) for side in (one, other))
        if self._distinct_arguments:
            sources = [{self._source(place) for place in side} for side in (first, second)]
            is_loose = None in sources[0] | sources[1] and all(sources)
            return (
                is_loose
                or (is_deep and not sources[0].isdisjoint(sources[1]))
                or _overlap(first, second)
            )
        return bool(first and second)

    def _source(self, place: Place) -> Place | None:
        is_outside = place.origin in ("argument", "global") and place not in self._escaped
        return place.root if is_outside else None


def _refs(value: Value) -> list[Ref]:
    """Those of a value itself. A container is its own memory."""
    own = [Ref(place) for place in map(place_of, options(value)) if place]
    return [*own, *memory(value).refs]


def _is_instance(place: Place) -> bool:
    return any(isinstance(option, Object) for option in options(place.value)) or is_object(
        place.value
    )


def _overlap(first: list[Place], second: list[Place]) -> bool:
    """Whether any item of a container is among one side, and another of its items in the other."""
    return any(a.root is b.root and (a.is_many or b.is_many) for a in first for b in second)


def _names(refs: Iterable[Ref]) -> tuple[set[str], set[str]]:
    """Of the memory from outside: that which is shown, and all."""
    outside = [ref for ref in refs if ref.place.origin != "made"]
    shown = {ref.place.name for ref in outside if ref.certainty and ref.place.origin != "unknown"}
    return shown, {_name(ref.place) for ref in outside}


def _name(place: Place) -> str:
    """What a layer that is not known has given goes by the name of that layer."""
    return (place.root.name or ANYTHING) if place.origin == "unknown" else place.name


def _outermost(names: set[str], others: Iterable[str] = ()) -> set[str]:
    """Without the items of the containers that are named too."""
    holders = tuple(f"{name}[" for name in (*names, *others))
    return {name for name in names if not name.startswith(holders)}
