"""The facts that the tracing domain keeps about a value, and the events that it records."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from nncheck.analysis.names.scopes import Site
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_tensor, leaf_of
from nncheck.analysis.python.values import Items, Object, OneOf, Table, Tracked, Value
from nncheck.facts.tracing.python import Held
from nncheck.facts.tracing.rows import Outcome
from nncheck.source import tree
from nncheck.types import TENSOR

Kind: TypeAlias = Literal["", "shape", "clock", "size", "drawn", "array", "number"]
"""What a value that is no tensor depends on, from the harmless to the worst."""
_KINDS: tuple[Kind, ...] = "", "shape", "clock", "size", "drawn", "array", "number"
DType: TypeAlias = Literal["", "bool", "count", "int", "float"]
"""A count is a size as it was read."""
Role: TypeAlias = Literal["", "plain", "buffer", "parameter"]
_DEEPEST = 3


class Slot(NamedTuple):
    """An attribute of an object that outlives the call."""

    owner: Object
    name: str


class Claim(NamedTuple):
    """What a comparison says of a number as it was read. Without a `bound`, that is not known."""

    op: str
    bound: int | None = None


class Flow(NamedTuple):
    """`source` is where a tensor was computed, or where a number came out of one.

    A value `is_given` if it depends on the values of the inputs. It `is_sure` unless what these
    facts say holds only on some paths, or rests on a guess at its type.
    """

    kind: Kind = ""
    source: Site | None = None
    is_sure: bool = True
    is_given: bool = False
    dtype: DType = ""
    rank: int | None = None
    is_constant: bool = False
    """A tensor with one element, made from Python's numbers. torch knows its value as it traces."""
    is_batched: bool = False
    """Its first axis is that of an input. Of a size: it comes from such an axis."""
    gap: Site | None = None
    """What has made one of its sizes depend on data."""
    gap_axis: int | None = None
    role: Role = ""
    slot: Slot | None = None
    """The attribute that it is, or is a view of."""
    data: Site | None = None
    """The `.data` that has given it."""
    is_read: bool = False
    """Python has had this tensor's one value. torch then has a name for it."""
    is_as_read: bool = False
    """Whether a number is still just what its `source` gave."""
    claim: Claim | None = None
    carries: frozenset[Slot] = frozenset()
    """The attributes whose values from before this call it depends on."""

    def joined(self, other: "Flow") -> "Flow":
        if self == other:
            return self
        worse = worst((self, other))
        is_alike = (self.kind, self.is_constant, self.gap_axis, bool(self.gap)) == (
            other.kind, other.is_constant, other.gap_axis, bool(other.gap)
        )  # fmt: skip
        is_one = self.slot == other.slot and self.role == other.role
        return worse._replace(
            is_sure=self.is_sure and other.is_sure and is_alike,
            is_given=self.is_given or other.is_given,
            dtype=self.dtype if self.dtype == other.dtype else "",
            rank=self.rank if self.rank == other.rank else None,
            is_constant=self.is_constant and other.is_constant,
            is_batched=self.is_batched and other.is_batched,
            role=self.role if is_one else "",
            slot=self.slot if is_one else None,
            is_read=self.is_read or other.is_read,
            is_as_read=False,
            claim=None,
            carries=self.carries | other.carries,
        )

    def doubted(self) -> "Flow":
        return self

    def described(self) -> "Flow":
        return self

    def outline(self) -> Hashable:
        return self._replace(source=self.source if self.kind == "number" else None)

    @property
    def is_notable(self) -> bool:
        """Whether code that is right for any input of its type may fail on this."""
        return bool(self.gap or self.kind in ("number", "array", "drawn"))


BLANK = Flow()


def flow_of(value: Value) -> Flow:
    """Where it may also be something else than None, the facts are not sure."""
    if type(value) is Tracked:
        facts: Flow = value.facts
        return facts
    if type(value) is not OneOf or (leaf := leaf_of(value)) is None:
        return BLANK
    is_alone = all(option is leaf or option is None for option in value.values)
    return flow_of(leaf) if is_alone else flow_of(leaf)._replace(is_sure=False)


def is_traced(value: Value) -> bool:
    """Whether it is a tensor, at least on some path."""
    if type(value) is Tracked:
        return value.known is TENSOR or is_tensor(value)
    return type(value) is OneOf and is_tensor(leaf_of(value))


def held_by(value: Value) -> Held | None:
    kind = flow_of(value).kind
    return ("tensor" if is_traced(value) else None) if kind in ("", "shape", "clock") else kind


def leaves(values: Iterable[Value], depth: int = 0) -> Iterator[Tracked]:
    """Those among some values, and in their lists and dicts, about which there are facts."""
    for value in values:
        if type(value) is Tracked:
            yield value
        elif (type(value) is Items or type(value) is OneOf) and depth < _DEEPEST:
            yield from leaves(value.values, depth + 1)
        elif type(value) is Table and depth < _DEEPEST:
            yield from leaves(value.entries.values(), depth + 1)


def worst(flows: Iterable[Flow]) -> Flow:
    return max(flows, key=lambda flow: (_KINDS.index(flow.kind), bool(flow.gap), flow.is_batched))


def derived(values: Iterable[Value], source: Site | None = None) -> Flow:
    """Of what is worked out from some values in a way that is not known."""
    is_given, carries = False, BLANK.carries
    for leaf in leaves(values):
        is_given |= leaf.facts.is_given and leaf.facts.kind != "shape"
        carries = carries | leaf.facts.carries if leaf.facts.carries else carries
    return Flow("", source, True, is_given, carries=carries)


def written(call: Call, position: int | None, name: str = "") -> tree.Node:
    """The expression that has given an argument, or else the call. A receiver may be the first."""
    node = call.node
    if not isinstance(node, tree.Call):
        return node
    nodes = node.args
    if isinstance(node.func, tree.Attribute) and len(call.positional) == len(nodes) + 1:
        nodes = [node.func.value, *nodes]
    if position is not None and position < len(nodes) == len(call.positional):
        return nodes[position]
    return next((each.value for each in node.keywords if each.name == name), node)


@dataclass(slots=True)
class Event:
    """A construct that is not fine for the target, at `site`, reached through `calls`.

    It stands in `statement`, under open `conditions` that have come out one way. `later` are the
    refusals of the same number that can only come after it.
    """

    site: Site
    outcome: Outcome
    topic: str
    is_sure: bool
    calls: tuple[Site, ...]
    conditions: tuple[tuple[Site, bool], ...]
    statement: tree.Node | None
    held: Held | None = None
    flow: Flow = BLANK
    subject: tree.Node | None = None
    """The expression that gives the value. For a tensor whose size counts, `axis` says which."""
    axis: int = 0
    name: str = ""
    is_in_training: bool = False
    """Whether only a module in training mode gets here."""
    is_only_sizing: bool = False
    """Whether the result goes straight to an operation that takes any size."""
    later: "dict[Site, Event]" = field(default_factory=dict)

    @property
    def key(self) -> Hashable:
        return self.site.scope, self.site.node.start, self.site.node.end, self.outcome, self.topic
