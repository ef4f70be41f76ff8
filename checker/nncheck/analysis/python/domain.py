"""How an analysis plugs into the interpreter: as a domain, as an observer, or as a library."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

from nncheck.analysis.names.scopes import Function, Site
from nncheck.analysis.python import operations
from nncheck.analysis.python.values import (
    NOTHING,
    Arguments,
    Cell,
    Key,
    Object,
    Place,
    Tracked,
    Value,
    options,
)
from nncheck.source import tree
from nncheck.types import Type

_NO_CHANGE = nullcontext()
_NOWHERE: Any = None  # Any: every call is given a site, but fields before it have defaults


@dataclass(slots=True, eq=False)
class Call(Arguments):
    """`rest` stands for the arguments that a star hides, and `sources` says how each was written.

    The result `is_used` unless it is dropped, at once or after further in-place methods.
    """

    site: Site = _NOWHERE
    rest: Value = NOTHING
    is_used: bool = True
    sources: Mapping[int, tree.Expr] | None = None

    @property
    def node(self) -> tree.Node:
        return self.site.node

    @property
    def values(self) -> list[Value]:
        given = [*self.positional, *self.named.values()]
        return given if self.rest is NOTHING else [*given, self.rest]

    def source(self, value: Value) -> tree.Expr | None:
        return next(filter(None, map((self.sources or {}).get, map(id, options(value)))), None)

    def with_positional(self, *positional: Value) -> "Call":
        return Call(
            [*positional], self.named, self.exact, self.site, self.rest, self.is_used, self.sources
        )


class Domain:
    """Keeps facts about tensors, and about values of unknown type, by wrapping them in `Tracked`.

    The interpreter works out what is `known` of each result, and the domain adds its facts. This
    base class has none. One that `is_sound` is also taken along the paths that are only possible,
    and round a loop until nothing changes.
    """

    is_sound = False

    def function(self, name: str, call: Call, known: Value) -> Value:
        """A call of a function of torch, or of another whose source is not read."""
        return known

    def method(self, name: str, receiver: Tracked, call: Call, known: Value) -> Value:
        return known

    def layer(self, module: Object, call: Call, known: Value) -> Value:
        """The `forward` of one of torch's layers."""
        return known

    def initialised(self, module: Object, call: Call) -> None:
        """The constructor of one of torch's layers."""

    def differentiated(self, call: Call, result: Value, saved: Sequence[Value]) -> Value:
        """The result of an `autograd.Function`, whose `forward` has been followed."""
        return result

    def unfollowed(self, callee: Value, call: Call, known: Value) -> Value:
        """A call of code that is not known."""
        return known

    def operator(self, node: tree.Node, op: str, operands: Sequence[Value], known: Value) -> Value:
        return known

    def augmented(self, node: tree.AugAssign, old: Tracked, change: Value, known: Value) -> Value:
        return self.operator(node, node.op, (old, change), known)

    def attribute(self, site: Site, owner: Tracked, name: str, known: Value) -> Value:
        return known

    def part(self, node: tree.Node, owner: Tracked, key: Key, known: Value) -> Value:
        """An item that a loop or an unpacking takes."""
        return known

    def index(
        self, node: tree.Subscript, owner: Tracked, indices: Sequence[Value], known: Value
    ) -> Value:
        return known

    def store(
        self, target: tree.Node, owner: Tracked, value: Value, indices: Sequence[Value] = ()
    ) -> None:
        """An assignment to an attribute or an item."""

    def any_of(self, node: tree.Node, values: Sequence[Value]) -> Value:
        """An item of a container, where it is not known which."""
        return operations.any_of(values)

    def copied(self, node: tree.Node, value: Value) -> Value:
        """A value gets another name, or a place in a container."""
        return value

    def duplicated(self, value: Value) -> Value:
        """What `copy.deepcopy` makes of a value that holds no other."""
        return value

    def filled(self, cell: Cell, is_change: bool) -> None:
        """A container or an object has new contents: by a change that the code makes, or else."""

    def escape(self, *values: Value) -> None:
        """The interpreter loses track of some values."""

    def bound(self, node: tree.Node, name: str, value: Value) -> None: ...

    def returned(self, node: tree.Node, value: Value) -> None:
        """A value is returned or yielded."""

    def arm(self, test: tree.Expr, holds: bool) -> AbstractContextManager[None]:
        """Surrounds one way of a branch."""
        return _NO_CHANGE

    def within(self) -> AbstractContextManager[None]:
        """Surrounds a `with`."""
        return _NO_CHANGE

    def entered(self, manager: Value, node: tree.Expr | None = None) -> None: ...

    def asserting(self) -> AbstractContextManager[None]:
        return _NO_CHANGE

    # The rest concerns summaries.

    def opened(self, place: Place, known: Type, facts: Any) -> Value:
        """A value from outside. `facts` are what `Facts.described` gave for it, or None."""
        return known

    def mode(self) -> Hashable:
        """What a callee's summary depends on besides its arguments."""
        return None

    def outline(self, leaf: Tracked | None) -> Hashable:
        """Equal where a caller would be told the same: of a value, or else of all that happened."""
        return None

    def translated(self, application: "Translator", leaf: Tracked) -> Value:
        """What a value in a callee's summary is to its caller."""
        return leaf

    def apply(self, application: "Translator", result: Value) -> Value:
        """Do in the caller what the callee's domain has recorded."""
        return result


class Translator(Protocol):
    """One use of a summary, as its caller's domain sees it."""

    call: Call
    arguments: dict[str, Value]
    twins: dict[Place, Place | None]
    summary: Any  # Any: a `Summary` of that domain

    def meaning(self, place: Place) -> Value:
        """What a place that the callee got from outside holds in the caller."""

    def hidden(self, place: Place) -> list[Value]:
        """The containers there, and all in them, which the callee took for one plain value."""

    def twin(self, place: Place) -> Place | None:
        """The caller's version of a place that the callee made. None if there are too many."""


class Observer:
    """Is told what the interpreter sees."""

    follows_every_call = False
    """Otherwise a call is skipped if it can change no value."""

    def returned(self, site: Site, value: Value) -> None: ...
    def annotated(self, site: Site, value: Value) -> None: ...
    def attribute_set(self, site: Site, owner: Object, name: str, value: Value) -> None: ...
    def called(self, site: Site, function: Function, arguments: Arguments) -> None: ...
    def scripted(self, site: Site, value: Value) -> None: ...
