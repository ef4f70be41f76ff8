"""The type of a value, first as a cheap key, and from that key as a type of the type model."""

from collections import deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, is_dataclass
from enum import Enum, auto
from itertools import islice
from typing import Any, TypeAlias

from nncheck.facts.runtime import ARRAYS, STAND_INS
from nncheck.runtime.torch_state import unnoticed
from nncheck.types import (
    ANY,
    ArrayType,
    Instance,
    KeyedType,
    LiteralType,
    TupleType,
    Type,
    UnionType,
    instance_of,
    literal,
    qualified_name,
    union,
)

MOST_ITEMS = 100_000
DEEPEST = 32
_LONGEST_LISTED = 64
_CLASSES_KEPT = 4096
_COLLECTIONS = (list, set, frozenset, deque)
_ANYTHING = STAND_INS | {"unittest.mock.NonCallableMock", "builtins.NotImplementedType"}

Fingerprint: TypeAlias = type | tuple["_Kind", type, object]
"""A class, where that says all. Otherwise a tuple of a `_Kind`, a class and the contents."""


@dataclass(frozen=True, slots=True, eq=False)
class StandIn:
    """What is known of a value that `torch.compile` traces, and that need not exist yet."""

    cls: type
    contents: Any = None  # Any: a tuple of the items, a dict, or None if they are unknown
    array: tuple[object, tuple[int, ...]] | None = None
    """A tensor's dtype and shape."""
    real: object = None
    """The object as it was before the traced code changed it."""
    stored: Callable[[str], list[object]] = lambda _: []
    """The value that the traced code gave an attribute, if it gave one."""


UNKNOWN = StandIn(type(NotImplemented))


def class_of(value: object) -> type:
    return value.cls if type(value) is StandIn else type(value)


class _Kind(Enum):
    STAND_IN = auto()
    PLAIN = auto()
    LITERAL = auto()
    CLASS = auto()
    ARRAY = auto()
    TUPLE = auto()
    COLLECTION = auto()
    DICT = auto()
    KEYED = auto()
    RECORD = auto()

    __hash__ = object.__hash__  # Enum's own is written in Python, and slow


@dataclass(frozen=True, slots=True)
class Detail:
    """What has to be known of a value, beyond its classes, to hold it to a type."""

    literals: frozenset[type] = frozenset()
    keys: bool = False
    shapes: bool = False

    def __or__(self, other: "Detail") -> "Detail":
        literals = self.literals | other.literals
        return Detail(literals, self.keys or other.keys, self.shapes or other.shapes)


EVERY_DETAIL = Detail(frozenset({bool, int, str, bytes, Enum}), keys=True, shapes=True)


def detail_for(*types: Type) -> Detail:
    detail = Detail()
    for type_ in types:
        match type_:
            case LiteralType(value):
                detail |= Detail(frozenset({type(value)}))
            case ArrayType():
                detail |= Detail(shapes=True)
            case KeyedType(fields):
                detail |= Detail(keys=True) | detail_for(*(each for _, each in fields))
            case Instance(arguments=items) | TupleType(items) | UnionType(items):
                detail |= detail_for(*items)
    return detail


class Reader:
    """Takes fingerprints at one level of detail.

    It reads only built-in containers, through their base class, so no code of the user's runs and
    no iterator is used up. Named tuples and dataclasses are shown to `on_record`.
    """

    def __init__(self, detail: Detail, on_record: Callable[[object], None]) -> None:
        self._detail = detail
        self._on_record = on_record
        self._kinds: dict[type, _Kind] = {}
        self._plain: set[type] = set()

    def read(self, value: object, on_gap: Callable[[str], None]) -> Fingerprint:
        """`on_gap` is told why, if the value could be read only in part."""
        if type(value) in self._plain:
            return type(value)
        walk = _Walk()
        fingerprint = self._read(value, walk)
        if walk.was_cut:
            on_gap(
                f"a value had over {MOST_ITEMS:,} items or {DEEPEST} levels; the rest were unread"
            )
        if walk.met_unknown:
            on_gap("torch.compile does not know the class or the value of all that it traced")
        return fingerprint

    def _read(self, value: Any, walk: "_Walk") -> Fingerprint:  # Any: `kind` tells what it is
        cls = type(value)
        kind = self._kinds.get(cls) or self._classify(cls)
        if kind is _Kind.PLAIN:
            return cls
        if kind is _Kind.LITERAL or kind is _Kind.CLASS:
            return kind, cls, value
        if kind is _Kind.ARRAY:
            return _array(value)
        if kind is _Kind.STAND_IN:
            return self._stand_in(value, walk)
        if id(value) in walk.open:  # it holds itself
            return cls
        if len(walk.open) == DEEPEST:
            walk.was_cut = True
            return cls
        walk.open.add(id(value))
        if kind is _Kind.RECORD:
            self._on_record(value)
        fingerprint = self._contents(value, cls, kind, walk)
        walk.open.remove(id(value))
        return fingerprint

    def _stand_in(self, value: StandIn, walk: "_Walk") -> Fingerprint:
        cls = value.cls
        kind = self._kinds.get(cls) or self._classify(cls)
        if kind is _Kind.LITERAL or value is UNKNOWN:
            walk.met_unknown = True
            return UNKNOWN.cls
        if kind is _Kind.ARRAY and value.array:
            return kind, cls, value.array
        if kind is _Kind.RECORD:
            self._on_record(value)
        if value.contents is None or kind is _Kind.PLAIN:
            return cls
        return self._contents(value.contents, cls, kind, walk)

    def _contents(self, value: Any, cls: type, kind: _Kind, walk: "_Walk") -> Fingerprint:
        if kind is _Kind.RECORD:
            if not issubclass(cls, tuple):
                return _Kind.RECORD, cls, None
            kind = _Kind.TUPLE
        if kind is _Kind.DICT:
            keys, values = walk.take(dict.keys(value)), walk.take(dict.values(value))
            if self._detail.keys and len(keys) <= _LONGEST_LISTED and {*map(type, keys)} <= {str}:
                return _Kind.KEYED, cls, tuple(zip(keys, self._each(values, walk), strict=False))
            return kind, cls, (self._distinct(keys, walk), self._distinct(values, walk))
        base = next(base for base in (tuple, *_COLLECTIONS) if issubclass(type(value), base))
        items = walk.take(base.__iter__(value))
        if kind is _Kind.TUPLE and len(items) <= _LONGEST_LISTED and not walk.was_cut:
            return kind, cls, self._each(items, walk)
        return _Kind.COLLECTION, cls, (self._distinct(items, walk),)

    def _each(self, items: Collection[object], walk: "_Walk") -> tuple[Fingerprint, ...]:
        classes = tuple(map(type, items))
        if self._plain.issuperset(classes):
            return classes
        return tuple([self._read(item, walk) for item in items])

    def _distinct(self, items: Collection[object], walk: "_Walk") -> frozenset[Fingerprint]:
        return frozenset(self._each(items, walk))

    def _classify(self, cls: type) -> _Kind:
        if len(self._kinds) > _CLASSES_KEPT:
            self._kinds.clear()
            self._plain.clear()
        kind = self._kinds[cls] = self._kind_of(cls)
        if kind is _Kind.PLAIN:
            self._plain.add(cls)
        return kind

    def _kind_of(self, cls: type) -> _Kind:
        if cls is StandIn:
            return _Kind.STAND_IN
        if is_one_of(cls, _ANYTHING):
            return _Kind.PLAIN
        if issubclass(cls, tuple(self._detail.literals)):
            return _Kind.LITERAL
        if issubclass(cls, type):
            return _Kind.CLASS
        if is_dataclass(cls) or (issubclass(cls, tuple) and hasattr(cls, "_fields")):
            return _Kind.DICT if issubclass(cls, dict) else _Kind.RECORD
        if issubclass(cls, tuple):
            return _Kind.TUPLE
        if issubclass(cls, dict):
            return _Kind.DICT
        if issubclass(cls, _COLLECTIONS):
            return _Kind.COLLECTION
        return _Kind.ARRAY if self._detail.shapes and is_one_of(cls, ARRAYS) else _Kind.PLAIN


class _Walk:
    """How far the reading of one value has come."""

    __slots__ = ("left", "met_unknown", "open", "was_cut")

    def __init__(self) -> None:
        self.left = MOST_ITEMS
        self.open: set[int] = set()
        self.was_cut = self.met_unknown = False

    def take(self, items: Iterable[object]) -> list[object]:
        taken = list(islice(items, self.left + 1))
        if len(taken) > self.left:
            self.was_cut = True
            taken.pop()
        self.left -= len(taken)
        return taken


def is_one_of(cls: type, names: Collection[str]) -> bool:
    return any(qualified_name(base) in names for base in cls.__mro__)


def _array(value: Any) -> Fingerprint:  # Any: an instance of one of ARRAYS
    try:
        with unnoticed():
            dtype, shape = value.dtype, tuple(value.shape)
    except (RuntimeError, ValueError):  # a nested or an uninitialised tensor has none
        return type(value)
    if not {*map(type, shape)} <= {int}:
        return type(value)
    return _Kind.ARRAY, type(value), (dtype, shape)


def type_of(fingerprint: Any) -> Type:  # Any: the contents' form follows from the kind
    if isinstance(fingerprint, type):
        return ANY if is_one_of(fingerprint, _ANYTHING) else instance_of(fingerprint)
    kind, cls, contents = fingerprint
    match kind:
        case _Kind.LITERAL:
            return literal(contents)
        case _Kind.CLASS:
            return instance_of(cls, instance_of(contents))
        case _Kind.ARRAY:
            dtype, shape = contents
            return ArrayType(instance_of(cls), frozenset({str(dtype).rpartition(".")[2]}), shape)
        case _Kind.TUPLE:
            return TupleType(tuple(map(type_of, contents)), instance_of(cls))
        case _Kind.KEYED:
            return KeyedType(tuple((k, type_of(each)) for k, each in contents), instance_of(cls))
    return instance_of(cls, *(union(map(type_of, group)) for group in contents or ()))
