"""What torch and Python ask of an argument, and what that says of the parameters in it."""

from collections.abc import Iterator, Sequence
from functools import cache

from nncheck.analysis.domains.inference.slots import NUMBER, OPERAND, slots_of
from nncheck.analysis.index.contents import index
from nncheck.analysis.names.annotations import SEQUENCE, container
from nncheck.analysis.names.scopes import Scope
from nncheck.analysis.python.values import Arguments, Items, Value, options
from nncheck.facts import library, parameters, script_types
from nncheck.facts.operators import Argument, Schema
from nncheck.facts.script_types import DEVICE, DTYPE, LIST, TUPLE, held
from nncheck.types import (
    ANY,
    BOOL,
    COMPLEX,
    FLOAT,
    INT,
    NONE,
    STR,
    TENSOR,
    TupleType,
    Type,
    alternatives,
    union,
)

_NUMBERS = frozenset({INT, FLOAT, NUMBER, BOOL})
_COUNTS = "arange", "randperm"
"""They take a float too, which nobody means to pass."""


def demand(value: Value, type_: Type) -> None:
    if type_ is ANY:
        return
    for slot in slots_of(value):
        slot.demands.add(type_)
    for option in options(value):
        if type(option) is Items:
            for number, item in enumerate(option.values):
                demand(item, _item_of(type_, number, option))


def converts_arrays(scope: Scope) -> bool:
    """Whether it makes tensors of NumPy's arrays, so that what looks like a tensor may be one."""
    if converts_arrays not in scope.derived:
        called = (scope.external_name(call.func) for call in index(scope).outer_calls)
        scope.derived[converts_arrays] = "torch.from_numpy" in called
    return bool(scope.derived[converts_arrays])


def _item_of(type_: Type, number: int, items: Items) -> Type:
    found: list[Type] = []
    for each in alternatives(type_):
        if isinstance(each, TupleType) and items.exact and len(each.items) == len(items.values):
            found.append(each.items[number])
        found += held(each, SEQUENCE) or held(each, LIST) or held(each, TUPLE)
    return union(found) if found else ANY


def of_call(
    name: str, signatures: library.Signatures, call: Arguments, *, is_method: bool = False
) -> None:
    """Of an operator, or of a function or a layer with these signatures."""
    count = len(call.positional)
    for key, value in (*enumerate(call.positional), *call.named.items()):
        if type(value) is Items or any(slots_of(value)):
            demand(value, _wanted(name, signatures, key, count, is_method))


@cache
def _wanted(
    name: str, signatures: library.Signatures, key: int | str, count: int, is_method: bool
) -> Type:
    found = {
        each
        for schema in _schemas(signatures)
        for type_ in _taken(name, schema.arguments[is_method:], key, count)
        for each in alternatives(type_)
    }
    kinds = found - {NONE}
    if TENSOR in kinds and kinds & _NUMBERS:
        return OPERAND if kinds <= _NUMBERS | {TENSOR} else ANY
    if NUMBER in kinds or {INT, FLOAT} <= kinds:
        return ANY if kinds - _NUMBERS else INT if name.endswith(_COUNTS) else NUMBER
    return union(found) if 0 < len(kinds) <= 2 and ANY not in kinds else ANY


def _schemas(signatures: library.Signatures) -> Iterator[Schema]:
    if isinstance(signatures, library.Choice):
        yield from (*_schemas(signatures.if_true), *_schemas(signatures.if_false))
        return
    for schema in signatures:
        ends = [each.type for each in schema.arguments[:1] + schema.results]
        if any(TENSOR in (type_, *held(type_, LIST)) for type_ in ends):
            yield schema


def _taken(name: str, arguments: Sequence[Argument], key: int | str, count: int) -> Iterator[Type]:
    positional = [each for each in arguments if not each.keyword_only]
    if isinstance(key, str):
        yield from (_in_python(name, each) for each in arguments if each.name == key)
    elif [held(each.type, LIST) for each in positional] == [(INT,)]:  # as in `view(a, b)`
        yield INT if count > 1 else union((INT, container(SEQUENCE, INT)))
    elif count <= len(positional):
        yield _in_python(name, positional[key])


def _in_python(name: str, argument: Argument) -> Type:
    def one(type_: Type) -> Type:
        if type_ == INT and argument.name in ("dtype", "layout", "memory_format"):
            return DTYPE if argument.name == "dtype" else ANY
        if items := held(type_, LIST):
            listed = container(SEQUENCE, one(items[0]))
            if not argument.broadcast or parameters.needs_all_sizes(name, argument.name):
                return listed
            return parameters.for_each_axis(name) or union((INT, listed))
        if isinstance(type_, TupleType):
            return TupleType(tuple(map(one, type_.items)))
        if type_ in (script_types.NUMBER, COMPLEX):
            return NUMBER
        if type_ == DEVICE:
            return union((DEVICE, STR))
        return type_ if type_ in (TENSOR, INT, FLOAT, BOOL, STR, NONE) else ANY

    return union(map(one, alternatives(argument.type)))
