"""The forms a type can take, whether it was declared, inferred or seen at run time."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class AnyType:
    """Anything, or something unknown. It never contradicts another type."""


@dataclass(frozen=True, slots=True)
class Instance:
    """An instance of a class. `tuple[int, ...]`, `type[C]` and `Callable` are instances too.

    `live` is the class itself where it is loaded. It keeps classes of one name apart, and lets
    Python decide what inherits from what; without it, `ancestors` decides by qualified name.
    """

    name: str
    arguments: tuple["Type", ...] = ()
    ancestors: frozenset[str] = field(default=frozenset(), compare=False)
    live: type | None = field(default=None, hash=False, repr=False)


@dataclass(frozen=True, slots=True)
class TupleType:
    """A tuple of known length. For a named tuple, `fallback` is its class."""

    items: tuple["Type", ...]
    fallback: Instance = field(default_factory=lambda: instance_of(tuple))


@dataclass(frozen=True, slots=True)
class LiteralType:
    """One value. `fallback` tells `True` from `1`."""

    value: object
    fallback: Instance


@dataclass(frozen=True, slots=True)
class KeyedType:
    """A dict whose keys are known: a TypedDict, or a dict that was seen with these keys."""

    fields: tuple[tuple[str, "Type"], ...]
    fallback: Instance
    optional: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class ArrayType:
    """A tensor or array with a dtype and a shape.

    No `dtypes` means any. An axis is a size, or a pattern in jaxtyping's notation.
    """

    fallback: Instance
    dtypes: frozenset[str]
    axes: tuple[int | str, ...]


@dataclass(frozen=True, slots=True)
class UnionType:
    """Any one of `items`. Build it with `union`."""

    items: frozenset["Type"]


Type: TypeAlias = AnyType | Instance | TupleType | LiteralType | KeyedType | ArrayType | UnionType


def qualified_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def instance_of(cls: type, *arguments: Type) -> Instance:
    """The type of the instances of a loaded class."""
    ancestors = frozenset(qualified_name(base) for base in cls.__mro__[1:])
    return Instance(qualified_name(cls), arguments, ancestors, cls)


def literal(value: object) -> LiteralType:
    return LiteralType(value, instance_of(type(value)))


def tuple_of(*items: Type) -> TupleType:
    return TupleType(items)


def alternatives(type_: Type) -> frozenset[Type]:
    """The members of a union, or the type alone."""
    return type_.items if isinstance(type_, UnionType) else frozenset({type_})


def union(types: Iterable[Type]) -> Type:
    """The flat union of `types`: `NEVER` for none, and `ANY` if one of them is."""
    items = frozenset(item for type_ in types for item in alternatives(type_))
    if ANY in items:
        return ANY
    return next(iter(items)) if len(items) == 1 else UnionType(items)


ANY = AnyType()
NEVER = UnionType(frozenset())
NONE = instance_of(type(None))
BOOL = instance_of(bool)
INT = instance_of(int)
FLOAT = instance_of(float)
COMPLEX = instance_of(complex)
STR = instance_of(str)
TENSOR = Instance("torch.Tensor")
