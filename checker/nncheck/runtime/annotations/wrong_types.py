"""Name the wrong types that an annotation met, so that a baseline can allow those and no others.

A name must not follow the data of a run: sizes, numbers, or the mix of items in a container.
"""

from dataclasses import replace
from itertools import chain, product
from math import prod

from nncheck.runtime.privacy import concealed
from nncheck.types import (
    FLOAT,
    INT,
    ArrayType,
    Instance,
    KeyedType,
    LiteralType,
    TupleType,
    Type,
    UnionType,
    as_instance,
    is_subtype,
    spell,
    union,
)

_MOST_VARIANTS = 16
_LONGEST_TUPLE = 8


def wrong_types(seen: Type, declared: Type) -> tuple[str, ...]:
    """`list[float | int | None]` for `list[int]` gives `list[float]` and `list[None]`."""
    variants = _variants(seen)
    wrong = [each for each in variants if not is_subtype(each, declared)] or variants
    return tuple(sorted({spell(steady(each)) for each in wrong}))


def steady(type_: Type) -> Type:
    return concealed(_without_numbers(type_))


def _variants(type_: Type) -> list[Type]:
    match type_:
        case UnionType(items) if items:
            return list(chain.from_iterable(map(_variants, items)))
        case TupleType(items) if len(items) > _LONGEST_TUPLE:
            return _variants(as_instance(type_))
        case TupleType(items):
            return [replace(type_, items=each) for each in _combinations(items)]
        case Instance(arguments=arguments):
            return [replace(type_, arguments=each) for each in _combinations(arguments)]
    return [type_]


def _combinations(parts: tuple[Type, ...]) -> list[tuple[Type, ...]]:
    choices = [_variants(part) for part in parts]
    few = sum(len(each) > 1 for each in choices) < 2 or prod(map(len, choices)) <= _MOST_VARIANTS
    return list(product(*choices)) if few else [parts]


def _without_numbers(type_: Type) -> Type:
    match type_:
        case LiteralType(_, fallback) if fallback in (INT, FLOAT):
            return fallback
        case ArrayType(axes=axes):
            return replace(type_, axes=("_",) * len(axes))
        case UnionType(items):
            return union(map(_without_numbers, items))
        case TupleType(items):
            return replace(type_, items=tuple(map(_without_numbers, items)))
        case Instance(arguments=arguments):
            return replace(type_, arguments=tuple(map(_without_numbers, arguments)))
        case KeyedType(fields):
            ordered = sorted(fields, key=lambda each: each[0])
            return replace(type_, fields=tuple((k, _without_numbers(v)) for k, v in ordered))
    return type_
