"""Keep the books of one call: what is made, held, read, written and let go."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from nncheck.analysis.aliases.model import (
    NOTHING,
    Certainty,
    Gradient,
    Key,
    Known,
    Mark,
    Memory,
    Origin,
    Ref,
    Saved,
    Shape,
    Spoiled,
    Step,
    Value,
    Write,
    is_plain,
    is_surely_tensor,
    join,
    shape_of,
)
from nncheck.analysis.aliases.state import Contents, State, collapsed
from nncheck.analysis.names.annotations import container
from nncheck.analysis.names.scopes import Scope, Site
from nncheck.source import tree
from nncheck.types import ANY

_VIEWS = ("view", "transposed", "expanded", "piece", "part", "layout")
_MOST_ITEMS = 64
_MOST_REFS = 16


class Written(NamedTuple):
    """`target` had this `gradient`. The write `is_direct` if it names an attribute as such."""

    write: Write
    target: Ref
    gradient: Gradient
    is_direct: bool


class StaleRead(NamedTuple):
    """`reader` was read at `site`, after a write to `target` had changed it."""

    target: Ref
    reader: Ref
    site: Site


@dataclass(eq=False)
class Summary:
    """What a function does, in terms of the memory of its parameters.

    `result` is None if it never returns. `consumed` are the writes whose outcome is used through
    the name that was written. `escaped` memory has joined the wildcard set, which code that is
    `not_followed` may write.
    """

    scope: Scope
    parameters: dict[str, Value]
    result: Value | None = None
    returns: list[Site] = field(default_factory=list)
    state: State = field(default_factory=State)
    writes: list[Written] = field(default_factory=list)
    reads: dict[Memory, tuple[object, ...]] = field(default_factory=dict)
    consumed: dict[Write, tree.Node | None] = field(default_factory=dict)
    stale_reads: dict[Write, StaleRead] = field(default_factory=dict)
    spoiled: dict[Spoiled, None] = field(default_factory=dict)
    """What a call of `backward` meets."""
    escaped: set[Memory] = field(default_factory=set)
    not_followed: set[str] = field(default_factory=set)
    callees: "dict[Summary, None]" = field(default_factory=dict)
    bindings: list[tuple[str, tree.Node, Value]] = field(default_factory=list)
    held: dict[Memory, set[Memory]] = field(default_factory=dict)
    """All that each container has held at any time."""

    @cached_property
    def written(self) -> set[Memory]:
        return {item.target.memory for item in self.writes}

    @cached_property
    def shown_writes(self) -> list[Written]:
        """The writes to tensors that do not rest on the wildcard set."""
        shown = (item for item in self.writes if item.write.certainty and item.target.certainty)
        return [item for item in shown if item.target.memory.shape == "data"]

    @cached_property
    def lasting(self) -> set[Memory]:
        """The memory that a caller can reach once the function has returned."""
        heap = self.state.heap
        kept = [
            v for memory, held in heap.items() if memory.origin != "made" for v in held.values()
        ]
        return set(self.state.memories(self.result or NOTHING, *kept))

    def with_callees(self) -> "list[Summary]":
        found = [self]
        seen = {self}
        for summary in found:
            found += [callee for callee in summary.callees if callee not in seen]
            seen.update(summary.callees)
        return found


class Tracker:
    """While it `is_vague`, one run of a statement stands for many, and shows nothing."""

    def __init__(self, summary: Summary, is_tracked: bool) -> None:
        self.summary = summary
        self.scope = summary.scope
        self.state = State(dict(summary.parameters))
        self.is_tracked = is_tracked
        self.is_vague = False
        self.is_asserting = self.is_inferring = False
        self.forks = 0
        self.statement: tree.Node | None = None
        self.log: list[tuple[Write, list[Ref]]] = []
        self._made: dict[object, Memory] = {}

    def site(self, node: tree.Node) -> Site:
        return Site(self.scope, node)

    def allocate(self, place: object, origin: Origin, shape: Shape, is_blank: bool) -> Memory:
        if not self.is_vague:
            return Memory(origin, shape, is_blank=is_blank)
        return self._made.setdefault((place, origin, shape), Memory(origin, shape, is_many=True))

    def fresh(self, place: object, known: Known, is_blank: bool = False) -> Value:
        """A value with memory of its own."""
        return Value(known, (Ref(self.allocate(place, "made", "data", is_blank)),))

    def unknown(self, place: object, known: Known = ANY) -> Value:
        """A member of the wildcard set."""
        if is_plain(known):
            return Value(known)
        return Value(known, (Ref(self.allocate(place, "unknown", shape_of(known), False)),))

    def bounded(self, value: Value) -> Value:
        """A value with few ways to memory. Its other memory joins the wildcard set."""
        if len(value.refs) <= _MOST_REFS:
            return value
        refs = sorted(value.refs, key=lambda ref: (ref.memory.origin != "argument", -ref.certainty))
        self.escape(Value(ANY, tuple(refs[_MOST_REFS // 2 :])))
        return value.with_refs(
            [*refs[: _MOST_REFS // 2], Ref(self._wildcard(), Certainty.POSSIBLE)]
        )

    def box(self, place: object, shape: Shape, contents: Contents) -> Value:
        memory = self.allocate(place, "made", shape, False)
        self.fill(memory, contents)
        return Value(ANY if shape == "object" else container(f"builtins.{shape}"), (Ref(memory),))

    def fill(self, memory: Memory, contents: Contents) -> None:
        """Set all that some memory holds."""
        old = self.state.heap.get(memory)
        if old is not None and memory.is_many:
            if memory.shape in ("dict", "object") or old.keys() == contents.keys():
                both = {k: join((old[k], v)) for k, v in contents.items() if k in old}
                contents = old | contents | both
            else:
                contents = collapsed(old, *contents.values())
        if len(contents) > _MOST_ITEMS and memory.shape != "object":
            contents = collapsed(contents)
        self.state.heap[memory] = {key: self.bounded(value) for key, value in contents.items()}
        held = self.summary.held.setdefault(memory, set())
        held.update(ref.memory for value in contents.values() for ref in value.refs)
        if memory.origin != "made" or memory in self.summary.escaped:
            self.escape(*contents.values())

    def load(self, owner: Value, key: Key, known: Known, step: Step | None = None) -> Value:
        """An attribute or item. `known` is what it is, unless the heap knows better."""
        match owner.refs:
            case [ref] if ref.memory.origin != "made" and ref.memory not in self.state.heap:
                return self._original(owner, ref, key, known, step).at_most(ref.certainty)
        found = []
        for ref in owner.refs:
            certainty = (
                ref.certainty if len(owner.refs) == 1 else min(ref.certainty, Certainty.SHOWN)
            )
            contents = self.state.heap.get(ref.memory, {})
            stored = (
                [*contents.values()] if key is ... else [contents[key]] if key in contents else []
            )
            if key is not ... and ... in contents:
                stored.append(contents[...].at_most(Certainty.POSSIBLE))
            if not ref.memory.is_box and (key is ... or key not in contents):
                stored.append(self._original(owner, ref, key, known, step))
            may_have_gained = ref.memory.is_box or owner.known is ANY
            if (
                may_have_gained
                and ref.memory.origin == "made"
                and ref.memory in self.summary.escaped
            ):
                stored.append(Value(ANY, (Ref(self._wildcard(), Certainty.POSSIBLE),)))
            found += [value.at_most(certainty) for value in stored]
        return join(found) if owner.refs else Value(known)

    def _wildcard(self) -> Memory:
        return self._made.setdefault(None, Memory("unknown", "data", is_many=True))

    def _original(self, owner: Value, ref: Ref, key: Key, known: Known, step: Step | None) -> Value:
        """What a value from outside has held from the start, or a part of a tensor."""
        if is_plain(known):
            return Value(known)
        if ref.memory.shape != "data":
            inner = Ref(ref.memory.child(key, shape_of(known)), marks=ref.marks)
            return Value(known, (inner,), owner.gradient, owner.history)
        inner = ref._replace(part=(*ref.part, object() if key is ... else key))
        gradient = Gradient.NONE if isinstance(key, str) else owner.gradient  # it is no tensor
        value = Value(known, (inner,), gradient, owner.history)
        return value.through(step) if step else value

    def store(self, owner: Value, key: Key, value: Value) -> None:
        for ref in owner.refs:
            memory, old = ref.memory, self.state.heap.get(ref.memory, {})
            is_sequence = memory.is_box and memory.shape in ("list", "tuple")
            if is_sequence and key not in old:
                self.fill(memory, collapsed(old, value))
            elif key is not ... and len(owner.refs) == 1 and not memory.is_many:
                self.fill(memory, old | {key: value})
            else:
                before = self.load(Value(ANY, (Ref(memory),)), key, ANY)
                if key is ... and not memory.is_box:
                    before = old.get(key, NOTHING)
                self.fill(memory, old | {key: join((before, value))})

    def escape(self, *values: Value) -> None:
        self.summary.escaped.update(self.state.memories(*values))

    def lose(self, callees: Iterable[str], *values: Value) -> None:
        """Hand values to code that is not followed, which goes by these names."""
        self.escape(*values)
        self.summary.not_followed.update(callees)
        for memory in self.state.memories(*values):
            if memory.is_box and memory.shape != "tuple":
                self.state.heap[memory] = collapsed(self.state.heap.get(memory, {}))

    def read(self, values: Iterable[Value], node: tree.Node) -> None:
        """The elements of some values are used."""
        if self.is_asserting:
            return
        summary = self.summary
        for value in self.state.reachable(*values):
            for ref in value.refs:
                if not ref.certainty:
                    continue
                if ref.memory.origin == "argument":
                    summary.reads[ref.memory] = min(
                        summary.reads.get(ref.memory, ref.part), ref.part, key=len
                    )
                for write, target in ref.marks:
                    if target is None:
                        summary.consumed.setdefault(write, self.statement)
                    elif write not in summary.stale_reads and target.overlaps(ref):
                        summary.stale_reads[write] = StaleRead(
                            target, ref, self._reader(node, write, ref)
                        )

    def _reader(self, node: tree.Node, write: Write, stale: Ref) -> Site:
        """The name, within a node, that is nearest to a value which a write has made stale."""
        found = [(-1, node)]
        for name in tree.walk(node):
            if isinstance(name, tree.Name) and name.id in self.state.variables:
                values = self.state.reachable(self.state.variables[name.id])
                for ref in (ref for value in values for ref in value.refs):
                    if any(mark.write is write and mark.target for mark in ref.marks):
                        found.append((len(set(ref.chain) & set(stale.chain)), name))
        return self.site(max(found, key=lambda item: item[0])[1])

    def derived(self, value: Value, sources: Sequence[Value], least: Gradient) -> Value:
        """A value that backward would follow to these sources."""
        if not self.is_tracked:
            return value
        leaves = [value, *self.state.reachable(*sources)]
        histories = [leaf.history for leaf in leaves if leaf.history]
        history = histories[0] if len(histories) == 1 else frozenset().union(*histories)
        return Value(value.known, value.refs, max(least, *[v.gradient for v in leaves]), history)

    def saving(self, value: Value, kept: Iterable[Value], site: Site, operation: str) -> Value:
        """A value whose backward pass needs others."""
        if not (self.is_tracked and value.gradient) or self.is_vague:
            return value
        saved = {
            Saved(ref.memory, site, operation, value.gradient)
            for item in kept
            for ref in item.refs
            if ref.certainty and not ref.memory.is_many and not ref.passes("eval")
        }
        return Value(value.known, value.refs, value.gradient, value.history | saved)

    def new_write(self, node: tree.Node, operands: Sequence[Value] = ()) -> Write:
        certainty = Certainty.SHOWN if self.forks else Certainty.SURE
        gradient = max((operand.gradient for operand in operands), default=Gradient.NONE)
        return Write(
            self.site(node), certainty, self.is_tracked, gradient, is_inferring=self.is_inferring
        )

    def write(
        self, target: Value, write: Write, holders: Collection[str] = (), is_direct: bool = False
    ) -> Value:
        """Write a value, and return it as it is afterwards.

        It is meant for the variables and attributes in `holders`. Others that change are stale.
        """
        if self.is_vague:
            write.certainty = Certainty.POSSIBLE
        summary = self.summary
        summary.writes += [Written(write, ref, target.gradient, is_direct) for ref in target.refs]
        shown = [r for r in target.refs if r.certainty and r.memory.shape == "data"]
        if not (write.certainty and shown):
            return target
        memories = {ref.memory for ref in shown}
        for earlier, changed in self.log:  # what only feeds the next write is not used yet
            is_feeding = summary.consumed.get(earlier, None) is self.statement
            if is_feeding and changed[0].memory in memories:
                summary.consumed.pop(earlier, None)
        is_repeated = any(ref.passes("repeated") for ref in shown)
        if is_repeated or (is_direct and not any(ref.part for ref in shown)):
            summary.consumed[write] = None
        meant: set[str | Memory] = {*holders, *(m for m in self.state.heap if m.key in holders)}
        if not is_repeated:
            variables = self.state.variables
            meant.update(self.state.memories(*(variables[n] for n in holders if n in variables)))
        self.state.change(lambda value, place: marked(value, write, shown, place in meant))
        self.log.append((write, shown))
        return marked(target, write, shown, is_meant=True)

    def put_back(self, value: Value, owner: Value) -> None:
        """In `x[i] = f(x[i])`, what the call does in place was meant for `x`."""
        shared = {ref.memory for ref in value.refs} & {ref.memory for ref in owner.refs}
        for write, targets in self.log if self.statement and shared else ():
            node = write.site.node
            is_inside = self.statement and self.statement.start < node.start < self.statement.end
            if is_inside and isinstance(node, tree.Call) and targets[0].memory in shared:
                self.summary.consumed.pop(write, None)

    def caught_up(self, value: Value, since: int) -> Value:
        """A value that no variable had, after the writes that the log has gained."""
        for write, targets in self.log[since:]:
            value = marked(value, write, targets, is_meant=False)
        return value


def marked(value: Value, write: Write, targets: Sequence[Ref], is_meant: bool) -> Value:
    refs, history = value.refs, value.history
    for target in targets:
        if any(ref.memory is target.memory for ref in refs):
            refs = tuple(_marked_ref(ref, write, target, is_meant) for ref in refs)
        hit = [item for item in history if type(item) is Saved and item.memory is target.memory]
        if hit and not (write.is_inferring or target.passes("eval") or _is_for_eval(target)):
            history = history.difference(hit).union(Spoiled(item, write, target) for item in hit)
    is_same = refs is value.refs and history is value.history
    return value if is_same else Value(value.known, refs, value.gradient, history)


def _is_for_eval(ref: Ref) -> bool:
    return any(text.endswith(".training") and not holds for text, holds in ref.guards)


def _marked_ref(ref: Ref, write: Write, target: Ref, is_meant: bool) -> Ref:
    if not ref.overlaps(target) or any(
        (text, not holds) in target.guards for text, holds in ref.guards
    ):
        return ref
    is_filled_in = (write.fills or target.passes(*_VIEWS)) and not ref.passes(*_VIEWS, "kept")
    if not is_meant and target.memory.is_blank and is_filled_in:
        return ref  # a tensor that was made to be filled in, through its views or by a helper
    return ref._replace(marks=ref.marks | {Mark(write, None if is_meant else target)})


def is_tensor(value: Value) -> bool:
    return is_surely_tensor(value.known)
