"""TorchScript's subtyping, its implicit conversions, and its choice among overloads."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import lru_cache

from nncheck.facts.operators import VARIABLE, Argument, Schema
from nncheck.facts.script_types import DEVICE, LIST, NUMBER, TOP, TUPLE, held, list_of
from nncheck.types import (
    ANY,
    BOOL,
    COMPLEX,
    FLOAT,
    INT,
    NONE,
    STR,
    TENSOR,
    AnyType,
    Instance,
    TupleType,
    Type,
    UnionType,
    alternatives,
    union,
)

EMPTY_LIST = Instance(LIST, (Instance("typing.Never"),))
"""A `[]` that is not yet stored anywhere. It passes for any list."""
ANY_TUPLE, ANY_LIST = Instance(TUPLE), Instance(LIST)
"""A bare `tuple` or `list`: it can be passed on, and not looked into."""
NUMBERS = frozenset({INT, FLOAT, COMPLEX, NUMBER})


@dataclass(frozen=True, slots=True)
class Mismatch:
    """Why a call does not fit. `given` is the position or keyword of the argument at fault."""

    reason: str
    given: int | str | None = None
    argument: Argument | None = None
    progress: int = 0


def is_unknown(type_: Type) -> bool:
    """Whether any part of a type is not known."""
    match type_:
        case Instance(arguments=parts) | TupleType(items=parts):
            return any(map(is_unknown, parts))
    return type_ is ANY


def without_none(type_: Type) -> Type:
    return union(type_.items - {NONE}) if isinstance(type_, UnionType) else type_


def is_optional(type_: Type) -> bool:
    return isinstance(type_, UnionType) and NONE in type_.items


def fits(actual: Type, expected: Type) -> bool:
    """Whether one type is a subtype of another. Lists and dicts are invariant."""
    if actual is expected or isinstance(actual, AnyType) or isinstance(expected, AnyType):
        return True
    if isinstance(actual, UnionType):
        return all(fits(item, expected) for item in actual.items)
    if isinstance(expected, UnionType):
        return any(fits(actual, item) for item in expected.items)
    if isinstance(expected, TupleType):
        return (
            isinstance(actual, TupleType)
            and len(actual.items) == len(expected.items)
            and expected.fallback.name in (TUPLE, actual.fallback.name)
            and all(map(fits, actual.items, expected.items))
        )
    if isinstance(actual, TupleType) and expected == ANY_TUPLE:
        return True
    if expected == TOP or (expected == NUMBER and actual in NUMBERS):
        return True
    return (
        isinstance(actual, Instance)
        and isinstance(expected, Instance)
        and actual.name == expected.name
        and all(
            fits(one, other) and fits(other, one)
            for one, other in zip(actual.arguments, expected.arguments, strict=False)
        )
    )


def converted(actual: Type, expected: Type, *, numbers: bool = True) -> Type:
    """The type that a value has after the implicit conversions towards `expected`."""
    if is_optional(expected) and actual != NONE and not is_optional(actual):
        expected = without_none(expected)
    item = held(expected, LIST)
    if item and actual is EMPTY_LIST:
        return expected
    if isinstance(actual, TupleType):
        if item and all(fits(part, item[0]) for part in actual.items):
            return expected
        if isinstance(expected, TupleType) and len(expected.items) == len(actual.items):
            if fits(actual, expected):
                return actual
            pairs = zip(actual.items, expected.items, strict=True)
            return TupleType(tuple(converted(*pair, numbers=numbers) for pair in pairs))
    if numbers and actual in (TENSOR, NUMBER, BOOL) and expected in NUMBERS:
        return actual if actual == BOOL and expected == COMPLEX else expected
    if numbers and (actual, expected) == (STR, DEVICE):
        return expected
    return stored(actual)


def stored(type_: Type) -> Type:
    """The type of a value once it is kept: a bare `[]` is a list of tensors."""
    return list_of(TENSOR) if type_ is EMPTY_LIST else type_


def passes(actual: Type, expected: Type) -> bool:
    return fits(converted(actual, expected), expected)


def unified(one: Type, other: Type) -> Type | None:
    """The one type of a value that comes from either of two branches, if there is one."""
    if one is ANY or other is ANY:
        return ANY
    if fits(one, other):
        return one if is_unknown(one) else other
    if fits(other, one):
        return one
    if NONE in alternatives(one) | alternatives(other):
        if NONE in (one, other):
            return union((one, other))
        inner = unified(without_none(one), without_none(other))
        return inner and union((inner, NONE))
    if isinstance(one, TupleType) and isinstance(other, TupleType):
        items = [item for item in map(unified, one.items, other.items) if item is not None]
        if len(items) == len(one.items) == len(other.items):
            return TupleType(tuple(items))
    return None


@lru_cache(maxsize=20_000)
def match_call(
    overloads: tuple[Schema, ...],
    positional: tuple[Type, ...],
    named: tuple[tuple[str, Type], ...] = (),
    receiver: Type | None = None,
) -> Type | Mismatch:
    """The result of a call, or the nearest miss. Overloads that need no conversion come first."""
    is_vague = any(map(is_unknown, (*positional, *dict(named).values(), receiver or NONE)))
    misses: list[Mismatch] = []
    results = set()
    for numbers in (False, True):
        misses.clear()
        for schema in overloads:
            outcome = _Match(numbers).call(schema, positional, dict(named), receiver)
            if isinstance(outcome, Mismatch):
                misses.append(outcome)
            elif is_vague:
                results.add(outcome)
            else:
                return outcome
        if results:
            return results.pop() if len(results) == 1 else ANY
    given: dict[int | str | None, Type] = {**dict(enumerate(positional)), **dict(named)}

    def nearness(miss: Mismatch) -> tuple[int, bool]:
        wanted = without_none(miss.argument.type) if miss.argument else ANY
        return miss.progress, wanted in NUMBERS and given.get(miss.given) in NUMBERS

    plain = [m for m, s in zip(misses, overloads, strict=True) if not _needs_output(s, given)]
    return max(plain or misses, key=nearness)


def _needs_output(schema: Schema, given: Container[int | str | None]) -> bool:
    """Whether it is a form such as `out=`, and the call does not ask for that."""
    return any(
        a.keyword_only and a.type == TENSOR and not a.has_default and a.name not in given
        for a in schema.arguments
    )


class _Match:
    """One attempt at one schema."""

    def __init__(self, numbers: bool) -> None:
        self._numbers = numbers
        self._bound: dict[str, Type] = {}

    def call(
        self, schema: Schema, given: Sequence[Type], named: dict[str, Type], receiver: Type | None
    ) -> Type | Mismatch:
        used = 0
        for index, argument in enumerate(schema.arguments):
            key: int | str | None = argument.name
            if key == "self" and receiver is not None:
                key, actual, receiver = None, receiver, None
            elif used < len(given) and not argument.keyword_only:
                if item := self._spread_item(schema, index, given[used]):
                    for key in range(used, len(given)):
                        if not self._accepts(Argument("", item), given[key]):
                            return Mismatch("type", key, Argument(argument.name, item), 2 * key + 3)
                    used = len(given)
                    continue
                key, actual, used = used, given[used], used + 1
            elif key in named or (key == "self" and "input" in named):
                key = argument.name if key in named else "input"
                actual = named.pop(key)
            elif argument.has_default:
                continue
            else:
                return Mismatch("missing", None, argument, 2 * index)
            if not self._accepts(argument, actual):
                wanted = Argument(argument.name, self._filled(argument.type))
                return Mismatch("type", key, wanted, -1 if key is None else 2 * index + 1)
        if used < len(given) and not schema.is_variadic:
            return Mismatch("surplus", used, None, 2 * used)
        if named:
            return Mismatch("keyword", next(iter(named)), None, 2 * used)
        if receiver is not None and not schema.is_variadic:
            return Mismatch("type", None, None, -1)
        return self._filled(schema.result)

    def _spread_item(self, schema: Schema, index: int, first: Type) -> Type | None:
        """The item type of a last list argument that is given item by item, as in `view(1, 2)`."""
        argument = schema.arguments[index]
        item = held(argument.type, LIST)
        is_last = all(later.keyword_only for later in schema.arguments[index + 1 :][:1])
        if not (self._numbers and item and is_last) or argument.broadcast or _is_variable(item[0]):
            return None
        is_whole = held(first, LIST) or held(converted(first, argument.type), LIST)
        return None if is_whole else item[0]

    def _accepts(self, argument: Argument, actual: Type) -> bool:
        if argument.broadcast and held(without_none(argument.type), LIST) == (actual,):
            return True
        self._bind(argument.type, actual)
        expected = self._filled(argument.type)
        numbers = self._numbers and not _is_variable(argument.type)
        return fits(converted(actual, expected, numbers=numbers), expected)

    def _bind(self, formal: Type, actual: Type) -> None:
        if is_optional(formal):
            self._bind(without_none(formal), without_none(actual))
        elif isinstance(formal, TupleType) and isinstance(actual, TupleType):
            for pair in zip(formal.items, actual.items, strict=False):
                self._bind(*pair)
        elif isinstance(formal, Instance):
            if _is_variable(formal):
                self._bound.setdefault(formal.name, stored(actual))
            elif isinstance(actual, TupleType) and formal.name == LIST and actual.items:
                self._bind(formal.arguments[0], actual.items[0])
            elif formal.arguments:
                parts = held(stored(actual), formal.name) or (ANY, ANY)
                for pair in zip(formal.arguments, parts, strict=False):
                    self._bind(*pair)

    def _filled(self, type_: Type) -> Type:
        if not self._bound:
            return type_
        match type_:
            case Instance(name, ()):
                return self._bound.get(name, type_)
            case Instance(name, arguments):
                return Instance(name, tuple(map(self._filled, arguments)))
            case TupleType(items, fallback):
                return TupleType(tuple(map(self._filled, items)), fallback)
            case UnionType(items):
                return union(map(self._filled, items))
        return type_


def _is_variable(type_: Type) -> bool:
    return isinstance(type_, Instance) and type_.name.startswith(VARIABLE)
