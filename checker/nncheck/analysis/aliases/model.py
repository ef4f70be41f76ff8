"""Memory, the ways in which values reach it, and what happens to it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from types import EllipsisType
from typing import Literal, NamedTuple, TypeAlias

from nncheck.analysis.names.annotations import SEQUENCE, class_of, container
from nncheck.analysis.names.scopes import Class, External, Function, Module, Site
from nncheck.analysis.python import values as eager
from nncheck.analysis.python.operations import is_constant, is_tensor
from nncheck.analysis.python.values import Items, Object, Table, either, options
from nncheck.facts.aliasing import Sharing
from nncheck.facts.script_types import DEVICE, DICT, DTYPE, LIST, MODULE, TUPLE
from nncheck.types import (
    ANY,
    BOOL,
    COMPLEX,
    FLOAT,
    INT,
    NONE,
    STR,
    TENSOR,
    Instance,
    TupleType,
    UnionType,
)

Known: TypeAlias = eager.Value
Key: TypeAlias = eager.Constant | EllipsisType
"""An index, a key, or an attribute's name after a dot. The ellipsis stands for any item."""
Origin: TypeAlias = Literal["argument", "global", "made", "unknown"]
Shape: TypeAlias = Literal["data", "list", "tuple", "dict", "object"]
"""`data` is a tensor, or a value of unknown type together with all that it holds."""

_DEEPEST_PATH = 8
_SEVERAL = (UnionType, eager.OneOf)
_PLAIN = frozenset({BOOL, INT, FLOAT, COMPLEX, STR, NONE, DEVICE, DTYPE})
_SHAPES: dict[str, Shape] = {LIST: "list", SEQUENCE: "list", TUPLE: "tuple", DICT: "dict"}
SOME: dict[Shape, Known] = {
    "data": ANY,
    "object": MODULE,
    **{shape: container(name) for name, shape in _SHAPES.items()},
}
"""A value of each shape."""


class Certainty(IntEnum):
    """How well it is known that a value has some memory. From `SHOWN` on, the code shows how."""

    POSSIBLE = 0
    SHOWN = 1
    SURE = 2


class Gradient(IntEnum):
    NONE = 0
    IF_INPUT_HAS = 1
    LEARNED = 2


@dataclass(slots=True, eq=False)
class Memory:
    """The storage of a tensor, a container or an object. Each call has its own.

    What comes from outside is named by a path: `key` leads to it from its `parent`. Memory that
    `is_many` stands for several. `definition` is where a constructor set an attribute, and to what.
    """

    origin: Origin
    shape: Shape
    name: str = ""
    parent: "Memory | None" = None
    key: Key = None
    depth: int = 0
    is_blank: bool = False
    is_many: bool = False
    definition: tuple[Site, Known] | None = None
    children: "dict[Key, Memory]" = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<{self.origin} {self.shape} {self.name}>"

    @property
    def is_box(self) -> bool:
        """Whether it was made here to hold other values, so that the heap has all of them."""
        return self.origin == "made" and self.shape != "data"

    @property
    def root(self) -> "Memory":
        return self.parent.root if self.parent else self

    def child(self, key: Key, shape: Shape) -> "Memory":
        if self.depth >= _DEEPEST_PATH:
            return self
        if key not in self.children:
            name = self.name + (key if is_attribute(key) else "[*]" if key is ... else f"[{key!r}]")  # type: ignore[operator]
            is_many = self.is_many or key is ...
            made = Memory(self.origin, shape, name, self, key, self.depth + 1, is_many=is_many)
            self.children[key] = made
        return self.children[key]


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

    @property
    def trail(self) -> "list[Write]":
        """From this write to the innermost."""
        return [self, *(self.inner.trail if self.inner else ())]


class Mark(NamedTuple):
    """A write changed a value: the value that it was meant for, or behind the back of another."""

    write: Write
    target: "Ref | None"
    """None for the value that it was meant for."""


class Ref(NamedTuple):
    """A way to some memory, or to a `part` of it: the indices that lead there.

    `guards` are the conditions, by their text, under which the value has this memory.
    """

    memory: Memory
    certainty: Certainty = Certainty.SURE
    part: tuple[object, ...] = ()
    chain: tuple[Step, ...] = ()
    marks: frozenset[Mark] = frozenset()
    guards: frozenset[tuple[str, bool]] = frozenset()

    def passes(self, *kinds: str) -> bool:
        return any(step.how in kinds for step in self.chain)

    def last(self, *kinds: str) -> Step | None:
        return next((step for step in reversed(self.chain) if step.how in kinds), None)

    def at_most(self, certainty: Certainty) -> "Ref":
        return self if self.certainty <= certainty else self._replace(certainty=certainty)

    def overlaps(self, other: "Ref") -> bool:
        """Whether it is shown that the two have elements in common."""
        return (
            self.memory is other.memory
            and bool(self.certainty and other.certainty)
            and all(one == two for one, two in zip(self.part, other.part, strict=False))
        )


class Saved(NamedTuple):
    """The operation at `site` keeps this memory for backward."""

    memory: Memory
    site: Site
    operation: str
    gradient: Gradient


class Spoiled(NamedTuple):
    saved: Saved
    write: Write
    target: Ref


History: TypeAlias = frozenset[Memory | Saved | Spoiled]
"""What backward meets on its way from a value. Memory stands for the history of an argument."""


@dataclass(slots=True, eq=False)
class Value:
    """What an expression may be. It is never changed."""

    known: Known = ANY
    refs: tuple[Ref, ...] = ()
    gradient: Gradient = Gradient.NONE
    history: History = frozenset()

    def with_refs(self, refs: Iterable[Ref]) -> "Value":
        return Value(self.known, merged(refs), self.gradient, self.history)

    def known_as(self, known: Known) -> "Value":
        return Value(known, self.refs, self.gradient, self.history)

    def at_most(self, certainty: Certainty) -> "Value":
        if not self.refs or certainty is Certainty.SURE:
            return self
        history = self.history if certainty else frozenset()
        refs = tuple(ref.at_most(certainty) for ref in self.refs)
        return Value(self.known, refs, self.gradient, history)

    def through(self, step: Step) -> "Value":
        """The same, with one more link in the chain to each memory."""
        if not self.refs:
            return self
        refs = (r if step in r.chain else r._replace(chain=(*r.chain, step)) for r in self.refs)
        return Value(self.known, tuple(refs), self.gradient, self.history)


NOTHING = Value()
"""What no path gives: the items of an empty list, or the result of a call that never returns."""


def merged(refs: Iterable[Ref]) -> tuple[Ref, ...]:
    """One way to each memory: the best known."""
    found: dict[Memory, Ref] = {}
    for ref in refs:
        old = found.setdefault(ref.memory, ref)
        if old is not ref:
            best = ref if ref.certainty > old.certainty else old
            if old.certainty and ref.certainty:
                best = best._replace(marks=old.marks | ref.marks, guards=old.guards & ref.guards)
            found[ref.memory] = best
    return tuple(found.values())


def join(values: Iterable[Value]) -> Value:
    """A value that is one of these."""
    distinct = [value for value in dict.fromkeys(values) if value is not NOTHING]
    if len(distinct) < 2:
        return distinct[0] if distinct else NOTHING
    known = distinct[0].known
    if any(value.known is not known for value in distinct):
        is_lost = any(value.known is ANY for value in distinct)
        known = ANY if is_lost else either(value.known for value in distinct)
    refs = merged(ref for value in distinct for ref in value.refs)
    if len(refs) > 1:
        refs = tuple(ref.at_most(Certainty.SHOWN) for ref in refs)
    gradient = max(value.gradient for value in distinct)
    history = distinct[0].history
    if any(value.history != history for value in distinct):
        history = frozenset(
            item for v in distinct for item in v.history if _holds_for(item, v, refs)
        )
    return Value(known, refs, gradient, history)


def _holds_for(item: Memory | Saved | Spoiled, value: Value, refs: tuple[Ref, ...]) -> bool:
    """What one path keeps for backward must not be taken for the tensor that another gives."""
    if not isinstance(item, Saved) or any(ref.memory is item.memory for ref in value.refs):
        return True
    return all(ref.memory is not item.memory for ref in refs)


def is_attribute(key: Key) -> bool:
    return isinstance(key, str) and key.startswith(".")


def alternatives(known: Known) -> list[Known]:
    """What a value may be, apart from None."""
    if not isinstance(known, _SEVERAL):
        return [] if known is None or known == NONE else [known]
    listed: list[Known] = [*known.items] if isinstance(known, UnionType) else options(known)
    return [option for option in listed if option is not None and option != NONE]


def is_plain(known: Known) -> bool:
    """Whether a value can hold no tensor."""
    if known is ANY or known is TENSOR or type(known) is Object:  # most are
        return False
    match known:
        case Instance(name=name, arguments=held):
            return known in _PLAIN or (name in _SHAPES and bool(held) and all(map(is_plain, held)))
        case Items(values=items) | TupleType(items=items):
            return bool(items) and all(map(is_plain, items))
        case UnionType() | eager.OneOf():
            return all(map(is_plain, alternatives(known)))
        case eager.Partial(callee=callee, arguments=given):
            return all(map(is_plain, (callee, *given.positional, *given.named.values())))
    return is_constant(known) or isinstance(known, Module | Class | Function | External)


def is_surely_tensor(known: Known) -> bool:
    """Whether a value is a tensor wherever it is not None or a number."""
    if isinstance(known, Instance) or known is ANY:
        return is_tensor(known)
    others = [option for option in alternatives(known) if not is_plain(option)]
    return bool(others) and all(map(is_tensor, others))


def shape_of(known: Known) -> Shape:
    if known is ANY or known is TENSOR:
        return "data"
    shapes = set(map(_shape, alternatives(known)))
    return shapes.pop() if len(shapes) == 1 else "data"


def _shape(known: Known) -> Shape:
    match known:
        case Object() | eager.Closure() | eager.Partial():
            return "object"
        case Items():
            return known.kind
        case TupleType():
            return "tuple"
        case Table():
            return "dict"
        case Instance(name=name) if name in _SHAPES:
            return _SHAPES[name]
    is_object = (class_of(known) and not is_tensor(known)) or eager.is_module(known)
    return "object" if is_object else "data"
