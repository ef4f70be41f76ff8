"""The ways in which a value reaches memory, and what happens to that memory.

A `Place` is the storage of a tensor, or a value of unknown type together with all that it holds.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple, TypeAlias

from nncheck.analysis.names.annotations import class_of
from nncheck.analysis.names.scopes import Site
from nncheck.analysis.python import kinds
from nncheck.analysis.python.parts import reachable
from nncheck.analysis.python.values import Place, Tracked, Value, options, place_of, type_of
from nncheck.facts.aliasing import Sharing
from nncheck.types import ANY, TENSOR, Type, alternatives


class Certainty(IntEnum):
    """How well it is known that a value has some memory. From `SHOWN` on, the code shows how."""

    POSSIBLE = 0
    SHOWN = 1
    SURE = 2


class Gradient(IntEnum):
    NONE = 0
    IF_INPUT_HAS = 1
    LEARNED = 2


class Step(NamedTuple):
    """One link of the chain by which a value came to share some memory."""

    how: Sharing | Literal["name", "result", "kept", "repeated", "part", "leaf"]
    site: Site


@dataclass(slots=True, eq=False)
class Write:
    """A write in one function. If a callee does it, `site` is the call and `inner` the write there.

    A write that `fills` ignores what was there, and one that `is_inferring` happens only in eval
    mode. A callee's write to its `parameter` `is_declared` if it says so by a name or a flag.
    `operand` is the gradient of what is written, and `layer` is where the writing layer was built.
    """

    site: Site
    certainty: Certainty
    is_tracked: bool
    operand: Gradient = Gradient.NONE
    fills: bool = False
    inner: "Write | None" = None
    is_inferring: bool = False
    parameter: str = ""
    is_declared: bool = False
    layer: Site | None = None
    sources: "tuple[Ref, ...]" = ()
    """The memory of its operands."""
    is_out: bool = False
    """Whether it is through the keyword `out`."""
    origin: Site | None = None
    """The site of the innermost write, if that is another."""

    @property
    def trail(self) -> "list[Write]":
        """From this write to the innermost."""
        found = [self]
        while found[-1].inner:
            found.append(found[-1].inner)
        return found


class Mark(NamedTuple):
    """A write changed a value: the value that it was meant for, or behind the back of another."""

    write: Write
    target: "Ref | None"
    """None for the value that it was meant for."""


class Ref(NamedTuple):
    """A way to some memory, or to a `part` of it: the indices that lead there.

    Memory that `is_blank` was made to be filled in.
    """

    place: Place
    certainty: Certainty = Certainty.SURE
    part: tuple[Hashable, ...] = ()
    chain: tuple[Step, ...] = ()
    marks: frozenset[Mark] = frozenset()
    is_blank: bool = False

    def passes(self, *ways: str) -> bool:
        return any(step.how in ways for step in self.chain)

    def last(self, *ways: str) -> Step | None:
        return next((step for step in reversed(self.chain) if step.how in ways), None)

    def at_most(self, certainty: Certainty) -> "Ref":
        return self if self.certainty <= certainty else Ref(self.place, certainty, *self[2:])

    def within(self, key: Hashable) -> "Ref":
        return self if key is None else self._replace(part=(*self.part, key))

    def overlaps(self, other: "Ref") -> bool:
        """Whether it is shown that the two have elements in common."""
        return (
            self.place is other.place
            and bool(self.certainty and other.certainty)
            and all(one == two for one, two in zip(self.part, other.part, strict=False))
        )


class Saved(NamedTuple):
    """The operation at `site` keeps this memory for backward."""

    place: Place
    site: Site
    operation: str
    gradient: Gradient


class Spoiled(NamedTuple):
    saved: Saved
    write: Write
    target: Ref


class Written(NamedTuple):
    """`target` had this `gradient`. The write `is_direct` if it names an attribute as such."""

    write: Write
    target: Ref
    gradient: Gradient
    is_direct: bool


class StaleRead(NamedTuple):
    """`reader` was read at `site`, or as the attribute `name`, after `target` was written."""

    target: Ref
    reader: Ref
    site: Site
    name: str


History: TypeAlias = frozenset[Place | Saved | Spoiled]
"""What backward meets on its way from a value. A place stands for the history of an argument."""


class Memory(NamedTuple):
    """The facts about one value."""

    refs: tuple[Ref, ...] = ()
    gradient: Gradient = Gradient.NONE
    history: History = frozenset()

    def joined(self, other: "Memory") -> "Memory":
        refs = self.refs if self.refs is other.refs else bounded(merged(self.refs + other.refs))
        if len(refs) > 1 and len([ref for ref in refs if ref.certainty]) > 1:
            refs = tuple(ref.at_most(Certainty.SHOWN) for ref in refs)
        history = self.history
        if other.history != history:
            history = self._history_beside(other) | other._history_beside(self)
        return Memory(refs, max(self.gradient, other.gradient), history)

    def _history_beside(self, other: "Memory") -> History:
        """What one path keeps for backward must not be taken for the tensor that another gives."""
        theirs = {r.place for r in other.refs if r.certainty} - {r.place for r in self.refs}
        return frozenset(i for i in self.history if type(i) is not Saved or i.place not in theirs)

    def doubted(self) -> "Memory":
        return Memory(tuple([Ref(ref.place, Certainty.POSSIBLE) for ref in self.refs]))

    def outline(self) -> Hashable:
        return self.gradient, frozenset(ref.place for ref in self.refs)

    def described(self) -> "Memory":
        return Memory((), self.gradient)

    def with_refs(self, refs: Iterable[Ref]) -> "Memory":
        return Memory(merged(refs), self.gradient, self.history)

    def through(self, step: Step) -> "Memory":
        """The same, with one more link in the chain to each memory."""
        refs = (r if step in r.chain else r._replace(chain=(*r.chain, step)) for r in self.refs)
        return Memory(tuple(refs), self.gradient, self.history)


NO_MEMORY = Memory()
WILDCARD = Ref(Place("unknown", is_many=True), Certainty.POSSIBLE)
_MOST_REFS = 6


def bounded(refs: tuple[Ref, ...]) -> tuple[Ref, ...]:
    """Few ways to memory that was made or is not known. The other such memory is lost."""
    if len(refs) <= _MOST_REFS:
        return refs
    named = [ref for ref in refs if ref.place.origin in ("argument", "global")]
    others = [ref for ref in refs if ref.place.origin in ("made", "unknown")]
    if len(others) <= _MOST_REFS:
        return refs
    kept = [ref for ref in others if ref.certainty][-_MOST_REFS + 1 :]
    for ref in others:
        ref.place.is_lost = ref.place is not WILDCARD.place
    return (*named, *kept, WILDCARD)


def merged(refs: Iterable[Ref]) -> tuple[Ref, ...]:
    """One way to each memory: the best known."""
    found: dict[Place, Ref] = {}
    for ref in refs:
        old = found.setdefault(ref.place, ref)
        if old is not ref:
            best = ref if ref.certainty > old.certainty else old
            other = old if best is ref else ref
            marks = {
                m
                for m in other.marks
                if other.part == best.part or not (m.target and m.target.part)
            }
            is_both = other.certainty and not marks <= best.marks
            found[ref.place] = best._replace(marks=best.marks | marks) if is_both else best
    if WILDCARD.place in found:  # which covers what is lost
        return tuple(ref for ref in found.values() if ref.certainty or not ref.place.is_lost)
    return tuple(found.values())


def memory(value: Value) -> Memory:
    """That of a value itself, without what it holds."""
    leaf = kinds.leaf_of(value)
    return leaf.facts if leaf else NO_MEMORY


def memories(*values: Value) -> list[Memory]:
    """Those of some values, and of all that they hold."""
    return [value.facts for value in reachable(*values) if isinstance(value, Tracked)]


def own_places(value: Value) -> list[Place]:
    """Those of a value itself. A container is its own memory."""
    return [
        *filter(None, map(place_of, options(value))),
        *(ref.place for ref in memory(value).refs),
    ]


def tracked(known: Value, facts: Memory) -> Tracked:
    return Tracked(type_of(known), facts)


def is_surely_tensor(value: Value) -> bool:
    """Whether a value is a tensor wherever it is not None or a number."""
    types = _active_types(value)
    return bool(types) and all(map(kinds.is_tensor, types))


def is_object(value: Value) -> bool:
    """Whether it is an instance whose attributes have memory of their own."""
    types = _active_types(value)
    return bool(types) and all(
        kinds.is_module(t) or (class_of(t) and not kinds.is_tensor(t)) for t in types
    )


def _active_types(value: Value) -> list[Type]:
    if isinstance(value, Tracked) and (value.known is ANY or value.known is TENSOR):  # most are
        return [value.known]
    types = (type_ for option in options(value) for type_ in alternatives(type_of(option)))
    return [type_ for type_ in types if not kinds.is_inert(type_)]
