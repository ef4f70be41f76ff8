"""The type of a value, with all that it holds; its alternatives; and what it is as an argument."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from nncheck.analysis.domains.inference.slots import Given, Origin, Slot, identity
from nncheck.analysis.names.annotations import CALLABLE, container, instances_of
from nncheck.analysis.names.scopes import Class, External, Function
from nncheck.analysis.python.kinds import is_callable, is_module
from nncheck.analysis.python.values import (
    CONSTANT_TYPES,
    NOTHING,
    Arguments,
    Closure,
    Items,
    Member,
    Object,
    OneOf,
    Partial,
    Table,
    Tracked,
    Value,
    either,
    options,
    type_of,
    widened,
)
from nncheck.facts import library
from nncheck.facts.script_types import DICT, MODULE, TUPLE
from nncheck.types import (
    ANY,
    NEVER,
    NONE,
    Instance,
    TupleType,
    Type,
    UnionType,
    alternatives,
    union,
)

FUNCTION = Instance(CALLABLE, (ANY,))
KEYS = "<keys>"
"""In a dict, what stands under this stands for the keys that are not constants."""
_SIMPLE = frozenset({Tracked, Instance, UnionType, type(ANY), *CONSTANT_TYPES})
_DEEPEST = 4
MOST_THINGS = 40


def full_type(value: Value, depth: int = 0) -> Type:
    if depth > _DEEPEST:
        return ANY
    if type(value) in _SIMPLE:  # most are
        return type_of(value)

    def of_all(values: Iterable[Value]) -> Type:
        return union(full_type(each, depth + 1) for each in values)

    match value:
        case OneOf():
            return union(full_type(option, depth) for option in value.values)
        case Items(kind="iterator"):
            return ANY
        case Items(kind="tuple", exact=True):
            items = tuple(full_type(item, depth + 1) for item in value.values)
            return replace(value.named, items=items) if value.named else TupleType(items)
        case Items():
            is_seen = bool(value.values) or value.exact
            return container(f"builtins.{value.kind}", of_all(value.values) if is_seen else ANY)
        case Table():
            entries = {key: each for key, each in value.entries.items() if key != KEYS}
            keys = of_all((*entries, value.entries.get(KEYS, NOTHING)))
            is_seen = bool(value.entries) or value.exact
            held = of_all((*entries.values(), value.rest))
            return container(DICT, *((keys, held) if is_seen else (ANY, ANY)))
        case Object(cls=External(name=name)) if not library.layer(name):
            return MODULE
        case Object():
            return instances_of(value.cls)
        case Class():
            return Instance("builtins.type", (instances_of(value),))
        case External(name=name) if library.layer(name):
            return Instance("builtins.type", (instances_of(value),))
        case External(name=name) if library.kind(name) in ("function", "python"):
            return FUNCTION
        case Partial(is_method=False) if isinstance(made := full_type(value.callee), Instance):
            return Instance(CALLABLE, made.arguments) if is_callable(made) else FUNCTION
        case Function() | Closure() | Partial():
            return FUNCTION
    return type_of(value)


def is_thing(value: Value) -> bool:
    """Whether it is worth more than its type: a call of it, or of its methods, can be followed."""
    if type(value) is External:
        return library.layer(value.name) is not None or library.kind(value.name) == "function"
    return isinstance(value, Object | Class | Function | Closure | Partial | Member)


def things_in(value: Value) -> Iterator[Value]:
    for option in options(value):
        yield from option.facts.things if type(option) is Tracked else [option] * is_thing(option)


def is_unknown_thing(type_: Type) -> bool:
    return type_ is ANY or is_module(type_) or is_callable(type_)


def packed(values: Iterable[Value]) -> Value:
    """Some one of these. Unlike `either`, it keeps many layers or classes apart."""
    listed = [widened(option) for value in values for option in options(value)]
    things = {identity(each): each for each in listed if is_thing(each)}
    others = [each for each in listed if not is_thing(each)]
    if len(things) < 3:
        return either((*things.values(), *others))
    known = union(map(full_type, things.values()))
    return either([Tracked(known, Origin(things=(*things.values(),)[:MOST_THINGS])), *others])


def cases(value: Value) -> list[Value]:
    """Its alternatives, each of one type. They keep their origin."""
    found: list[Value] = []
    for option in options(value):
        if type(option) is UnionType:
            found += [None if each == NONE else each for each in in_order(option)]
        elif type(option) is Tracked and type(option.known) is UnionType:
            origin: Origin = option.facts
            plain = replace(origin, things=())
            for each in in_order(option.known):
                facts = origin if is_unknown_thing(each) else plain
                found.append(None if each == NONE else Tracked(each, facts))
        else:
            found.append(None if option is NONE else option)
    return found


def in_order(type_: Type) -> list[Type]:
    return sorted(alternatives(type_), key=_sort_key)


def _sort_key(type_: Type) -> str:
    match type_:
        case UnionType():
            return "|".join(map(_sort_key, in_order(type_)))
        case Instance(name=name, arguments=parts) | TupleType(parts, Instance(name=name)):
            return f"{name}[{','.join(map(_sort_key, parts))}]" if parts else name
    return ""


def given_as(value: Value) -> Given:
    types, slots, is_open = set[Type](), set[Slot](), False
    for option in options(value):
        own = {s for s in option.facts.slots if not s.parent} if type(option) is Tracked else set()
        slots |= own
        if type(option) is Tracked and own and own == option.facts.slots and option.known is ANY:
            is_open = True
        else:
            types |= alternatives(full_type(option))
    is_float = float in map(type, options(value))
    return Given(frozenset(types), frozenset(slots), is_open, (*things_in(value),), is_float)


def outline(value: Value, depth: int = 0) -> Hashable:
    """Equal for arguments with which a call gives the same type."""
    if type(value) in CONSTANT_TYPES:
        return type(value).__name__, value
    if depth > _DEEPEST:
        return ANY
    match value:
        case Tracked():
            return value.known, *map(identity, value.facts.things)
        case OneOf():
            return frozenset(outline(each, depth + 1) for each in value.values)
        case Items():
            return value.kind, value.exact, *(outline(each, depth + 1) for each in value.values)
        case Table():
            held = ((key, outline(each, depth + 1)) for key, each in value.entries.items())
            return value.exact, outline(value.rest, depth + 1), *held
        case Object(built=None):
            return value.cls, outline_of_all(value.arguments, depth + 1)
    return value if isinstance(value, Object | Closure) else identity(value)


def outline_of_all(given: Arguments, depth: int = 0) -> Hashable:
    values = (*given.positional, *given.named.values())
    return given.exact, *given.named, *(outline(each, depth) for each in values)


def blurred(value: Value) -> Value:
    """A size or a rate as any, so that calls which differ only in these are followed once."""
    return widened(value) if type(value) is float or (type(value) is int and value > 3) else value


def is_whole(type_: Type) -> bool:
    """Whether no part of it is unknown."""
    match type_:
        case UnionType(items):
            return type_ != NEVER and all(map(is_whole, items))
        case TupleType(items=parts) | Instance(arguments=parts):
            is_bare = isinstance(type_, Instance) and type_.name in (TUPLE, DICT) and not parts
            return not is_bare and all(part == NEVER or is_whole(part) for part in parts)
    return type_ is not ANY
