"""What is known of a value when Python code is followed without running it.

A known None, bool, number or string stands for itself. A `Type` stands for some value of that
type, and `ANY` for a value of which nothing is known. Lists, dicts and objects are changed in
place, and only through the `Heap`, which can take a change back.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cache
from types import EllipsisType
from typing import Any, Literal, Protocol, Self, TypeAlias

from nncheck.analysis.names.annotations import container, instances_of
from nncheck.analysis.names.scopes import Class, External, Function, Module, Scope, Site
from nncheck.facts import library
from nncheck.facts.script_types import DICT, DTYPE
from nncheck.source import tree
from nncheck.types import (
    ANY,
    BOOL,
    FLOAT,
    INT,
    NONE,
    STR,
    AnyType,
    Instance,
    LiteralType,
    TupleType,
    Type,
    UnionType,
    union,
)

Constant: TypeAlias = bool | int | float | str | None
Key: TypeAlias = Constant | EllipsisType
"""An index or a key. The ellipsis stands for any."""
Origin: TypeAlias = Literal["argument", "global", "made", "unknown"]
Kind: TypeAlias = Literal["tuple", "list", "iterator"]
CONSTANT_TYPES: dict[type, Instance] = {
    bool: BOOL, int: INT, float: FLOAT, str: STR, type(None): NONE,
}  # fmt: skip
TYPES = (AnyType, Instance, TupleType, UnionType, LiteralType)
_MOST_ALTERNATIVES = 6
_DEEPEST = 6


@dataclass(slots=True, eq=False)
class OneOf:
    """Each of `values` occurs on some path. In a `UnionType`, only one of them need.

    The last few are `doubtful`: they cannot be ruled out, but no path was seen to give them.
    """

    values: list["Value"]
    doubtful: int = 0


NOTHING = OneOf([])
"""What no path gives: an item of an empty list, or the result of a call that never returns."""


class Facts(Protocol):
    """What a domain knows of a tensor, or of a value whose type is not known."""

    def joined(self, other: Self) -> Self: ...

    def doubted(self) -> Self:
        """The same, on a path that cannot be ruled out but is not shown."""

    def outline(self) -> Hashable:
        """Equal where one more round of a loop, or a summary of its own, would add nothing."""

    def described(self) -> Self:
        """As much as a callee's summary depends on."""


@dataclass(slots=True, eq=False)
class Tracked:
    """A value that is not looked into, with the active domain's `Facts` about it."""

    known: Type
    facts: Any  # Any: each domain has its own class


@dataclass(slots=True, eq=False)
class Place:
    """The identity of a value while a function is summarised.

    What comes from outside has a `name`, a `template` for what is known of it, and the `value`
    that stands for it here. `key` leads to it from its `parent`. One that `is_many` stands for
    several. Of one that `is_lost`, not all names are known. `definition` is where a
    constructor or a file set it.
    """

    origin: Origin
    name: str = ""
    template: "Value" = ANY
    parent: "Place | None" = None
    key: Any = None  # Any: a `Key`, or the symbol of a global
    is_attribute: bool = False
    is_many: bool = False
    is_lost: bool = False
    depth: int = 0
    definition: Site | None = None
    value: "Value" = NOTHING
    children: "dict[tuple[Key, bool], Place]" = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<{self.origin} {self.name}>"

    @property
    def root(self) -> "Place":
        return self.parent.root if self.parent else self


@dataclass(slots=True, eq=False)
class Items:
    """A sequence. Unless it is `exact`, `values` are only samples of what it holds.

    A global one `is_shared`, and is never changed. `named` is the type of a named tuple.
    """

    kind: Kind
    values: list["Value"]
    exact: bool = True
    is_shared: bool = False
    named: TupleType | None = None
    place: Place | None = None


@dataclass(slots=True, eq=False)
class Table:
    """A dict, or an object's attributes. Unless it is `exact`, it may have more keys.

    `rest` may have been stored under any key. `original` gives what came with it from outside.
    """

    entries: dict[Constant, "Value"]
    exact: bool = True
    is_shared: bool = False
    rest: "Value" = NOTHING
    place: Place | None = None
    original: Callable[[Key], "Value"] | None = None

    @staticmethod
    def of(named: dict[str, "Value"], exact: bool = True) -> "Table":
        return Table({key: value for key, value in named.items()}, exact)  # noqa: C416 - widens the keys


Cell: TypeAlias = Items | Table


@dataclass(slots=True, eq=False)
class Arguments:
    """The arguments of a call. Unless `exact`, a starred one hides some more."""

    positional: list["Value"] = field(default_factory=list)
    named: dict[str, "Value"] = field(default_factory=dict)
    exact: bool = True

    def get(self, position: int, name: str, default: "Value" = ANY) -> "Value":
        if position < len(self.positional):
            return self.positional[position]
        return self.named.get(name, default if self.exact else ANY)


@dataclass(slots=True, eq=False)
class State:
    """What an object holds. The children of a container are attributes, as in torch.

    `layer_arguments` are those that went to the constructor of one of torch's layers, by name.
    """

    members: Table
    sites: dict[str, Site] = field(default_factory=dict)
    buffers: set[str] = field(default_factory=set)
    layer_arguments: dict[str, "Value"] = field(default_factory=dict)
    hooks: list[tuple[bool, "Value", Site]] = field(default_factory=list)
    """Whether each runs before `forward`, the hook, and where it was registered."""
    was_called: bool = False
    required: set[str] = field(default_factory=set)
    """The names in the tests for None at which its constructor would have raised."""

    @property
    def attributes(self) -> dict[str, "Value"]:
        return self.members.entries  # type: ignore[return-value]  # its keys are names

    @property
    def exact(self) -> bool:
        return self.members.exact


@dataclass(slots=True, eq=False)
class Object:
    """An instance. Its constructor is followed when its state is first asked for.

    In a summary it has a `prototype`, and its own `members` are only what was stored there.
    """

    cls: Class | External
    arguments: Arguments
    site: Site
    construct: Callable[["Object"], None] = lambda _: None
    manner: object = None
    """Objects that are built in the same manner from the same arguments are alike."""
    is_summary: bool = False
    """Whether it stands for any instance of its class, whatever its arguments."""
    built: State | None = None
    members: Table = field(default_factory=lambda: Table({}))
    prototype: "Object | None" = None

    @property
    def state(self) -> State:
        if self.built is None:
            self.built = State(self.members)
            self.construct(self)
        return self.built

    @property
    def model(self) -> "Object":
        """The object as its constructor built it."""
        return self.prototype or self

    @property
    def torch_classes(self) -> list[str]:
        """The classes of torch that it is an instance of, the nearest first."""
        if isinstance(self.cls, External):
            return _lineage(self.cls.name)
        if _lineage not in self.cls.derived:
            external = (base.name for base in self.cls.mro if isinstance(base, External))
            self.cls.derived[_lineage] = [name for name in external if library.layer(name)]
        found: list[str] = self.cls.derived[_lineage]
        return found

    @property
    def is_module(self) -> bool:
        return isinstance(self.cls, External) or self.cls.is_module


@cache
def _lineage(name: str) -> list[str]:
    return [name, *library.ancestors(name)]


@dataclass(slots=True, eq=False)
class Closure:
    """A lambda or an inner function, with the variables around it."""

    scope: Scope
    node: tree.Lambda | tree.FunctionDef
    variables: dict[str, "Value"]
    is_copy: bool = False
    """Whether it has its own copy of those that it uses."""


@dataclass(slots=True, eq=False)
class Partial:
    """A callable with some arguments given. A bound method is one too."""

    callee: "Value"
    arguments: Arguments
    is_method: bool = False


@dataclass(slots=True, eq=False)
class Member:
    """A method of a builtin value or of one of torch's classes, with its receiver."""

    receiver: "Value"
    name: str


@dataclass(slots=True, eq=False)
class Super:
    receiver: Object
    after: Class


@dataclass(slots=True, eq=False)
class Wrapped:
    """A value that is declared to have another type, by `torch.jit.Attribute`."""

    value: "Value"
    annotation: Site


Value: TypeAlias = (
    Constant | Type | Items | Table | Object | Closure | Partial | Member | Super | Wrapped | OneOf
    | Tracked | Module | Class | Function | External
)  # fmt: skip


def options(value: Value) -> list[Value]:
    return value.values if isinstance(value, OneOf) else [value]


def shown_options(value: Value) -> list[Value]:
    listed = options(value)
    return listed[: -value.doubtful] if isinstance(value, OneOf) and value.doubtful else listed


def known_of(value: Value) -> Value:
    """A value without the facts about it."""
    return value.known if type(value) is Tracked else value


def place_of(value: Value) -> Place | None:
    if type(value) is Object:
        return value.members.place
    return value.place if type(value) is Items or type(value) is Table else None


def either(values: Iterable[Value]) -> Value:
    """The value that is one of these."""
    values = [value for value in values if value is not NOTHING]
    if len(values) < 2:
        return values[0] if values else NOTHING
    if len(values) == 2:  # most often at a join, where speed matters
        first, second = values
        if first is second:
            return first
        if type(first) is Tracked and type(second) is Tracked:
            return _both(first, second)
    shown: dict[object, Value] = {}
    doubtful: dict[object, Value] = {}
    for value in values:
        listed = options(value)
        count = len(listed) - (value.doubtful if type(value) is OneOf else 0)
        for number, option in enumerate(listed):
            if not isinstance(option, Tracked):
                (shown if number < count else doubtful)[fingerprint(option)] = option
            elif isinstance(old := shown.setdefault(Tracked, option), Tracked) and old != option:
                shown[Tracked] = _both(old, option)
    groups = [*shown.values()], [option for key, option in doubtful.items() if key not in shown]
    if len(groups[0]) + len(groups[1]) > _MOST_ALTERNATIVES:
        kept = [*filter(is_live, groups[0])], [*filter(is_live, groups[1])]
        lost = [len(group) - len(part) for group, part in zip(groups, kept, strict=True)]
        if sum(lost) > _MOST_ALTERNATIVES:
            groups = kept
            groups[not lost[0]].append(ANY)
    listed = groups[0] + groups[1]
    return listed[0] if len(listed) == 1 and groups[0] else OneOf(listed, len(groups[1]))


def _both(one: Tracked, other: Tracked) -> Tracked:
    known = one.known if one.known is other.known else union((one.known, other.known))
    return Tracked(known, one.facts.joined(other.facts))


def doubted(value: Value) -> Value:
    """A value that cannot be ruled out, but that no path was seen to give."""
    if isinstance(value, Tracked):
        return Tracked(value.known, value.facts.doubted())
    leaves = [doubted(option) for option in options(value) if isinstance(option, Tracked)]
    others = [option for option in options(value) if not isinstance(option, Tracked)]
    return OneOf(leaves + others, len(others)) if others else value


def is_live(value: Value, depth: int = 0) -> bool:
    """Whether it is, or may hold, something that a domain tracks."""
    if type(value) not in _COMPOUND:
        return type(value) is Super and is_live(value.receiver)
    match value:
        case Tracked() | Closure():
            return True
        case Items() | Table() | Object() if place_of(value):
            return True
        case OneOf(values=held) | Items(values=held):
            return depth < _DEEPEST and any(is_live(item, depth + 1) for item in held)
        case Partial(arguments=given):
            return any(map(is_live, (value.callee, *given.positional, *given.named.values())))
    return isinstance(value, Member) and is_live(value.receiver)


def fingerprint(value: Value, depth: int = 0) -> object:
    """Equal for values that cannot be told apart."""
    if type(value) in CONSTANT_TYPES:
        return type(value), value
    if depth > _DEEPEST or type(value) not in _COMPOUND or place_of(value):
        return value

    def inner(part: Value) -> object:
        return fingerprint(part, depth + 1)

    match value:
        case Tracked():
            return value.known, value.facts.outline()
        case OneOf():
            return frozenset(map(inner, value.values)), value.doubtful
        case Items():
            return value.kind, value.exact, value.named, *map(inner, value.values)
        case Table():
            return (
                value.exact,
                inner(value.rest),
                *((k, inner(v)) for k, v in value.entries.items()),
            )
        case Member():
            return value.name, inner(value.receiver)
        case Closure():
            copied = ((name, inner(part)) for name, part in value.variables.items())
            return value.node, tuple(copied) if value.is_copy else id(value.variables)
        case Object(prototype=Object()):
            return value.prototype, inner(value.members)
        case Object(is_summary=True):
            return Object, value.cls
        case (
            Partial(callee=callee, arguments=given)
            | Object(cls=callee, arguments=given, built=None)
        ):
            named = ((k, inner(v)) for k, v in given.named.items())
            return type(value), inner(callee), given.exact, *map(inner, given.positional), *named
    return value


_COMPOUND = {Tracked, OneOf, Items, Table, Member, Closure, Partial, Object}


def type_of(value: Value, depth: int = 0) -> Type:
    """The Python type of a value, without literal values."""
    if constant := CONSTANT_TYPES.get(type(value)):
        return constant
    if isinstance(value, TYPES):
        return value
    if depth > _DEEPEST:
        return ANY
    deeper = _DEEPEST if place_of(value) else depth  # such a container may hold itself
    match value:
        case Tracked():
            return value.known
        case Items(kind="tuple", exact=True):
            return value.named or TupleType(tuple(type_of(v, deeper + 1) for v in value.values))
        case Items(kind="tuple" | "list"):
            item = union(type_of(item, deeper + 1) for item in value.values)
            return container(f"builtins.{value.kind}", item)
        case Table():
            keys = union(type_of(key) for key in value.entries)
            held = union(type_of(item, deeper + 1) for item in value.entries.values())
            return container(DICT, keys, held)
        case Object():
            is_known = isinstance(value.cls, External) or None not in value.cls.mro
            return instances_of(value.cls) if is_known else ANY
        case OneOf():
            return union(type_of(option, depth + 1) for option in value.values)
        case Wrapped():
            return type_of(value.value, depth + 1)
        case External(name=name):
            return {"dtype": DTYPE, "float": FLOAT}.get(library.kind(name) or "", ANY)
    return ANY


def widened(value: Value) -> Value:
    """A number, flag or string as some value of its type."""
    return value if value is None else CONSTANT_TYPES.get(type(value), value)
