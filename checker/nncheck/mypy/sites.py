"""Everything that one file does to each variable, read from syntax alone.

mypy types a variable where it is first assigned, but a container or a buffer is what all its
assignments, registrations and appends make it. The index lets that first assignment see the rest.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum, auto
from functools import cached_property
from typing import NamedTuple

from mypy import nodes
from mypy.nodes import Block, CallExpr, ClassDef, Expression, FuncDef, MypyFile, Statement
from mypy.server.subexpr import get_subexpressions
from mypy.types import Type

from nncheck.mypy.syntax import Position, calls_within, position

# A path to a value: (class,) is `self`, (class, "head") is `self.head`, (function, "x") is a
# local, (None, "x") a global, and () anything else.
Place = tuple[ClassDef | FuncDef | str | None, ...]
ELEMENT = "[]"  # the last step of the path to any element of a container


class Action(IntEnum):  # A plain Enum is hashed in Python code, which is slow.
    ASSIGN = auto()
    DECLARE = auto()  # an assignment with an annotation
    BUFFER = auto()
    PARAMETER = auto()
    CHILD = auto()
    # The rest change the object at the place, where those above put an object there.
    INITIALIZE = auto()  # `super().__init__(...)`; the value is that call
    APPEND = auto()
    EXTEND = auto()
    UPDATE = auto()
    INSERT = auto()
    REMOVE = auto()
    NAME = auto()  # registers under a computed name; the value is the child, if it is one
    COMPUTE = auto()  # may set any attribute to anything


REGISTRATIONS = frozenset({Action.BUFFER, Action.PARAMETER, Action.CHILD})
OPENINGS = frozenset({Action.NAME, Action.COMPUTE})
BINDINGS = REGISTRATIONS | {Action.ASSIGN, Action.DECLARE}


class Scope(NamedTuple):
    function: FuncDef | None
    owner: ClassDef | None
    names: dict[str, Place]

    def place(self, expression: Expression) -> Place:
        if isinstance(expression, nodes.NameExpr):
            return self.names.get(expression.name) or (None, expression.name)
        if isinstance(expression, nodes.MemberExpr):
            return (*self.place(expression.expr), expression.name)
        if isinstance(expression, nodes.IndexExpr):
            return (*self.place(expression.base), ELEMENT)
        match expression:
            case CallExpr(callee=nodes.NameExpr(name="vars"), args=[owner]):
                return (*self.place(owner), "__dict__")
        return ()


class Site(NamedTuple):
    action: Action
    value: Expression | None
    statement: Statement
    blocks: tuple[Block, ...]
    scope: Scope


def is_self(place: Place) -> bool:
    return len(place) == 1 and isinstance(place[0], ClassDef)


class FileIndex:
    """Filled in by `reading`."""

    def __init__(self, tree: MypyFile) -> None:
        self.definitions = tree.defs
        self.scopes: list[Scope] = []
        self.classes: list[ClassDef] = []
        # What lookaheads into this file are in the middle of.
        self.settling: set[Place] = set()
        self.following: set[Place] = set()
        self.lookahead_depth = 0
        self.last_lookahead: tuple[object, list[Type]] = (None, [])
        self._scopes_by_line: dict[int, Scope] = {}
        self._sites_by_function: dict[FuncDef | None, list[tuple[Place, Site]]] = defaultdict(list)
        self._destinations: dict[FuncDef | None, dict[Position, tuple[Place, Site]]] = {}
        self._sites: dict[Place, list[Site]] = defaultdict(list)
        self._aliases: dict[Place, list[Place]] = defaultdict(list)
        self._attributes: dict[Place, dict[str, None]] = defaultdict(dict)
        self._owners: dict[str, dict[Place, None]] = defaultdict(dict)

    def add(self, place: Place, site: Site) -> None:
        self._sites[place].append(site)
        self._sites_by_function[site.scope.function].append((place, site))
        owner, name = place[:-1], place[-1]
        is_variable = len(place) == 2 and not isinstance(place[0], ClassDef)
        if isinstance(name, str) and name != ELEMENT and not is_variable:
            self._attributes[owner][name] = self._owners[name][owner] = None

    def add_alias(self, place: Place, alias: Place) -> None:
        if place:
            self._aliases[place].append(alias)

    def scope_at(self, line: int) -> Scope:
        """The innermost scope around a line."""
        if line not in self._scopes_by_line:
            self._scopes_by_line[line] = next(
                scope
                for scope in reversed(self.scopes)
                if not (inner := scope.function) or inner.line <= line <= (inner.end_line or line)
            )
        return self._scopes_by_line[line]

    def destination(self, call: CallExpr) -> tuple[Place, Site] | None:
        """The site to which a call's result goes."""
        # Worked out on demand, because few functions build modules.
        function = self.scope_at(call.line).function
        if function not in self._destinations:
            self._destinations[function] = {
                position(each): (place, site)
                for place, site in self._sites_by_function[function]
                if site.value
                for each in calls_within(site.value)
            }
        return self._destinations[function].get(position(call))

    def bindings(self, place: Place) -> list[Site]:
        return [site for site in self._sites.get(place, ()) if site.action in BINDINGS]

    def changes(self, *places: Place) -> list[Site]:
        """What is done to the objects at these places, there or under other names."""
        sites = (site for name in self._names(places) for site in self._sites.get(name, ()))
        return [site for site in sites if site.action not in BINDINGS]

    def attributes(self, *places: Place) -> dict[str, list[Site]]:
        """The attributes of these objects that the file sets or changes, with their bindings."""
        found: dict[str, list[Site]] = {}
        for alias in self._names(places):
            for name in self._attributes.get(alias, ()):
                found.setdefault(name, []).extend(self.bindings((*alias, name)))
        return found

    def is_changed(self, *places: Place) -> bool:
        """Whether the file may add to, take from or set attributes of these objects."""
        return any(self.changes(*places)) or any(self.attributes(*places).values())

    def is_open(self, place: Place) -> bool:
        """Whether the file may give the object attributes of unknown names."""
        return any(site.action in OPENINGS for site in self.changes(place))

    @cached_property
    def probed(self) -> set[str]:
        """The attribute names that the file asks about with `hasattr` or `getattr`."""
        found = set()
        for expression in (each for top in self.definitions for each in get_subexpressions(top)):
            match expression:
                case CallExpr(
                    callee=nodes.NameExpr(name="hasattr" | "getattr"),
                    args=[_, nodes.StrExpr(value=name), *_],
                ):
                    found.add(name)
        return found

    def owners(self, attribute: str) -> list[Place]:
        """The objects on which the file sets or changes an attribute of this name."""
        return list(self._owners.get(attribute, ()))

    def views(self, place: Place) -> list[Place]:
        """The place, and for `self.name` each `other.name` that may be the same attribute."""
        if not (is_self(place[:-1]) and isinstance(name := place[-1], str)):
            return [place]
        return [place, *((*owner, name) for owner in self.owners(name) if not is_self(owner))]

    @contextmanager
    def settle(self, place: Place) -> Iterator[None]:
        """Mark a place while its type is worked out, so that its values do not start that again."""
        self.settling.add(place)
        yield
        self.settling.discard(place)

    def _names(self, places: Iterable[Place]) -> list[Place]:
        names = list(places)
        seen = set(names)
        for name in names:
            for alias in self._aliases.get(name, ()):
                if alias not in seen:
                    seen.add(alias)
                    names.append(alias)
        return names
