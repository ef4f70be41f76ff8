"""Subtyping and joins."""

from collections.abc import Iterable
from dataclasses import replace

from typing_extensions import get_protocol_members, is_protocol

from nncheck.types.axes import Sizes, shape_matches
from nncheck.types.model import (
    STR,
    AnyType,
    ArrayType,
    Instance,
    KeyedType,
    LiteralType,
    TupleType,
    Type,
    UnionType,
    alternatives,
    union,
)

_PROMOTIONS = {
    "builtins.float": ("builtins.int",),
    "builtins.complex": ("builtins.int", "builtins.float"),
}
_STANDARD_MODULES = ("builtins.", "collections.")


def is_subtype(actual: Type, declared: Type, sizes: Sizes | None = None) -> bool:
    """Whether every value of `actual` is a value of `declared`.

    This is about values, so containers are covariant, and an int passes for a float. `sizes`
    carries named axes from one array to the next.
    """
    sizes = {} if sizes is None else sizes
    if isinstance(actual, AnyType) or isinstance(declared, AnyType):
        return True
    if isinstance(actual, UnionType):
        return all(is_subtype(item, declared, sizes) for item in actual.items)
    match declared:
        case UnionType(items):
            return any(_try_alternative(actual, item, sizes) for item in items)
        case LiteralType():
            return actual == declared
        case TupleType():
            return _fits_tuple(actual, declared, sizes)
        case KeyedType():
            return _fits_keys(actual, declared, sizes)
        case ArrayType():
            return _fits_array(actual, declared, sizes)
        case Instance():
            return _fits_instance(as_instance(actual), declared, sizes)


def as_instance(type_: Instance | TupleType | LiteralType | KeyedType | ArrayType) -> Instance:
    """The class of a type, with what it holds as its arguments."""
    match type_:
        case Instance():
            return type_
        case TupleType(items, fallback):
            return replace(fallback, arguments=(union(items),))
        case KeyedType(fields, fallback):
            return replace(fallback, arguments=(STR, union(value for _, value in fields)))
    return type_.fallback


def inherits(actual: Instance, declared: Instance) -> bool:
    """Whether one class is, or stands in for, another. Type arguments play no part."""
    if actual.live is not None and declared.live is not None:
        if declared.live in actual.live.__mro__:
            return True
        if is_protocol(declared.live):
            return _has_methods(actual.live, declared.live)
        if issubclass(actual.live, declared.live):
            return True
    elif declared.name in (actual.name, "builtins.object", *actual.ancestors):
        return True
    promoted = _PROMOTIONS.get(declared.name, ())
    return actual.name in promoted or not actual.ancestors.isdisjoint(promoted)


def widen(type_: Type) -> Type:
    """The type without its literal values, keys, dtypes and shapes."""
    match type_:
        case UnionType(items):
            return union(map(widen, items))
        case TupleType(items, fallback):
            return TupleType(tuple(map(widen, items)), fallback)
        case AnyType():
            return type_
    instance = as_instance(type_)
    return replace(instance, arguments=tuple(map(widen, instance.arguments)))


def join(types: Iterable[Type]) -> Type:
    """The union of `types`, less each member that another covers: int and float give float."""
    items = alternatives(union(types))
    return union(
        item
        for item in items
        if not any(is_subtype(item, other) and not is_subtype(other, item) for other in items)
    )


def _try_alternative(actual: Type, declared: Type, sizes: Sizes) -> bool:
    attempt = dict(sizes)
    if fits := is_subtype(actual, declared, attempt):
        sizes.update(attempt)
    return fits


def _has_methods(cls: type, protocol: type) -> bool:
    # A protocol's data members may live on the instance, so only its methods can be missed.
    return all(
        any(name in vars(base) for base in cls.__mro__)
        for name in get_protocol_members(protocol)
        if callable(getattr(protocol, name, None))
    )


def _all_fit(actual: Iterable[Type], declared: Iterable[Type], sizes: Sizes) -> bool:
    return all(is_subtype(*pair, sizes) for pair in zip(actual, declared, strict=False))


def _fits_instance(actual: Instance, declared: Instance, sizes: Sizes) -> bool:
    if not inherits(actual, declared):
        return False
    if declared.name != actual.name and not declared.name.startswith(_STANDARD_MODULES):
        return True
    if declared.name == "collections.abc.Callable":
        return True
    # The standard containers agree on the order of their arguments: the item or key comes first.
    held = (STR,) if actual == STR else actual.arguments
    return _all_fit(held, declared.arguments, sizes)


def _fits_tuple(actual: Type, declared: TupleType, sizes: Sizes) -> bool:
    if isinstance(actual, TupleType):
        return (
            len(actual.items) == len(declared.items)
            and inherits(actual.fallback, declared.fallback)
            and _all_fit(actual.items, declared.items, sizes)
        )
    # The length is unknown, which contradicts nothing.
    return isinstance(actual, Instance) and _fits_instance(actual, as_instance(declared), sizes)


def _fits_keys(actual: Type, declared: KeyedType, sizes: Sizes) -> bool:
    if not isinstance(actual, KeyedType):
        return isinstance(actual, Instance) and "builtins.dict" in (actual.name, *actual.ancestors)
    held = dict(actual.fields)
    return all(
        is_subtype(held[key], wanted, sizes) if key in held else key in declared.optional
        for key, wanted in declared.fields
    )


def _fits_array(actual: Type, declared: ArrayType, sizes: Sizes) -> bool:
    if not isinstance(actual, ArrayType):
        return isinstance(actual, Instance) and inherits(actual, declared.fallback)
    return (
        inherits(actual.fallback, declared.fallback)
        and (not declared.dtypes or actual.dtypes <= declared.dtypes)
        and shape_matches([int(size) for size in actual.axes], declared.axes, sizes)
    )
