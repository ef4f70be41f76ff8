"""What is known of a value when Python code is followed without running it.

A known None, bool, number or string stands for itself. A `Type` stands for some value of that
type, and `ANY` for a value of which nothing is known.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from nncheck.analysis.names.annotations import CALLABLE, SEQUENCE, container, instances_of
from nncheck.analysis.names.scopes import Class, External, Function, Module, Scope, Site
from nncheck.facts import library
from nncheck.facts.script_types import DICT, DTYPE, LIST, TUPLE, held
from nncheck.source import tree
from nncheck.types import (
    ANY,
    BOOL,
    FLOAT,
    INT,
    NEVER,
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
CONSTANT_TYPES: dict[type, Instance] = {
    bool: BOOL, int: INT, float: FLOAT, str: STR, type(None): NONE,
}  # fmt: skip
TYPES = (AnyType, Instance, TupleType, UnionType, LiteralType)
_MOST_ALTERNATIVES = 6


@dataclass(slots=True, eq=False)
class Items:
    """A tuple or a list. Unless it is `exact`, `values` are only samples of what it holds."""

    kind: Literal["tuple", "list"]
    values: list["Value"]
    exact: bool = True
    is_shared: bool = False


@dataclass(slots=True, eq=False)
class Table:
    """A dict. Unless it is `exact`, it may have more keys."""

    entries: dict[Constant, "Value"]
    exact: bool = True
    is_shared: bool = False

    @staticmethod
    def of(named: dict[str, "Value"], exact: bool = True) -> "Table":
        return Table({key: value for key, value in named.items()}, exact)  # noqa: C416 - widens the keys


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

    Unless it is `exact`, it may have more attributes. `layer_arguments` are those that went to the
    constructor of one of torch's layers, by name.
    """

    attributes: dict[str, "Value"] = field(default_factory=dict)
    sites: dict[str, Site] = field(default_factory=dict)
    buffers: set[str] = field(default_factory=set)
    layer_arguments: dict[str, "Value"] = field(default_factory=dict)
    hooks: list[tuple[bool, "Value", Site]] = field(default_factory=list)
    """Whether each runs before `forward`, the hook, and where it was registered."""
    was_called: bool = False
    required: set[str] = field(default_factory=set)
    """The names in the tests for None at which its constructor would have raised."""
    exact: bool = True


@dataclass(slots=True, eq=False)
class Object:
    """An instance. Its constructor is followed when its state is first asked for."""

    cls: Class | External
    arguments: Arguments
    site: Site
    construct: Callable[["Object"], None]
    manner: object = None
    """Objects that are built in the same manner from the same arguments are alike."""
    is_summary: bool = False
    """Whether it stands for any instance of its class, whatever its arguments."""
    built: State | None = None

    def build(self) -> State:
        if self.built is None:
            self.built = State()
            self.construct(self)
        return self.built

    @property
    def state(self) -> State:
        return self.built or self.build()

    @property
    def torch_classes(self) -> list[str]:
        """The classes of torch that it is an instance of, the nearest first."""
        if isinstance(self.cls, External):
            return [self.cls.name, *library.ancestors(self.cls.name)]
        return [b.name for b in self.cls.mro if isinstance(b, External) and library.layer(b.name)]

    @property
    def is_module(self) -> bool:
        return isinstance(self.cls, External) or self.cls.is_module


@dataclass(slots=True, eq=False)
class Closure:
    """A lambda or an inner function, with the variables around it."""

    scope: Scope
    node: tree.Lambda | tree.FunctionDef
    variables: dict[str, "Value"]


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


@dataclass(slots=True, eq=False)
class OneOf:
    """Each of `values` occurs on some path. In a `UnionType`, only one of them need."""

    values: list["Value"]


Value: TypeAlias = (
    Constant | Type | Items | Table | Object | Closure | Partial | Member | Super | Wrapped | OneOf
    | Module | Class | Function | External
)  # fmt: skip


def options(value: Value) -> list[Value]:
    return value.values if isinstance(value, OneOf) else [value]


def either(values: Iterable[Value]) -> Value:
    """The value that is one of these."""
    values = list(values)
    if len(values) == 1:
        return values[0]
    distinct = {fingerprint(option): option for value in values for option in options(value)}
    if len(distinct) == 1:
        return next(iter(distinct.values()))
    return OneOf(list(distinct.values())) if 0 < len(distinct) <= _MOST_ALTERNATIVES else ANY


def fingerprint(value: Value, depth: int = 0) -> object:
    """Equal for values that cannot be told apart."""
    if type(value) in CONSTANT_TYPES:
        return type(value), value
    if isinstance(value, Object) and value.is_summary:
        return Object, value.cls
    if depth > 6 or not isinstance(value, Items | Table | Partial | Object):
        return value
    match value:
        case Items():
            return value.kind, value.exact, *(fingerprint(v, depth + 1) for v in value.values)
        case Table():
            return value.exact, *((k, fingerprint(v, depth + 1)) for k, v in value.entries.items())
        case (
            Partial(callee=callee, arguments=given)
            | Object(cls=callee, arguments=given, built=None)
        ):
            positional = (fingerprint(v, depth + 1) for v in given.positional)
            named = ((k, fingerprint(v, depth + 1)) for k, v in given.named.items())
            return type(value), fingerprint(callee, depth + 1), given.exact, *positional, *named
    return value


def type_of(value: Value, depth: int = 0) -> Type:
    """The Python type of a value, without literal values."""
    if constant := CONSTANT_TYPES.get(type(value)):
        return constant
    if isinstance(value, TYPES):
        return value
    if depth > 6:
        return ANY
    match value:
        case Items(kind="tuple", exact=True):
            return TupleType(tuple(type_of(item, depth + 1) for item in value.values))
        case Items():
            item = union(type_of(item, depth + 1) for item in value.values)
            return container(f"builtins.{value.kind}", item)
        case Table():
            keys = union(type_of(key) for key in value.entries)
            return container(
                DICT, keys, union(type_of(v, depth + 1) for v in value.entries.values())
            )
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


def as_items(value: Value) -> Items:
    """What going through a value gives."""
    match value:
        case Items():
            return value
        case Table():
            return Items("list", list(value.entries), value.exact)
        case TupleType(items):
            return Items("tuple", list(items))
        case Object() if is_container(value):
            members = children(value)
            is_list = library.DICT_CONTAINERS.isdisjoint(value.torch_classes)
            listed: list[Value] = [*members.values()] if is_list else [*members]
            return Items("list", listed, value.state.exact)
        case Instance(name="torch.Tensor" | "builtins.str"):
            return Items("list", [value], exact=False)
    item = next((t[0] for name in (LIST, TUPLE, SEQUENCE, DICT) if (t := held(value, name))), ANY)
    return Items("list", [ANY if item == NEVER else item], exact=False)


def is_container(value: Object) -> bool:
    classes = value.torch_classes
    return not (
        library.LIST_CONTAINERS.isdisjoint(classes) and library.DICT_CONTAINERS.isdisjoint(classes)
    )


def children(value: Object) -> dict[str, Value]:
    """The members of a container of modules or parameters."""
    attributes = value.state.attributes
    if isinstance(value.cls, External):
        return attributes
    return {name: item for name, item in attributes.items() if is_module(item) or name.isdigit()}


def is_module(value: Value) -> bool:
    if isinstance(value, Instance):
        return "torch.nn.Module" in (value.name, *value.ancestors)
    return isinstance(value, Object) and value.is_module


def is_callable(value: Value) -> bool:
    if isinstance(value, Instance):
        return value.name in (CALLABLE, "builtins.type")
    return isinstance(value, Class | Function | Closure | Partial)
