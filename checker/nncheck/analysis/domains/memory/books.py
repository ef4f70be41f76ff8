"""Keep the books of one call: what is made, held, read, written and let go."""

from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from nncheck.analysis.domains.memory.model import (
    WILDCARD,
    Certainty,
    Gradient,
    Mark,
    Memory,
    Ref,
    Saved,
    Spoiled,
    StaleRead,
    Write,
    Written,
    is_object,
    memories,
    memory,
    tracked,
)
from nncheck.analysis.index.predicates import access_path
from nncheck.analysis.names.scopes import Site
from nncheck.analysis.python.domain import Domain
from nncheck.analysis.python.heap import copy_of, samples
from nncheck.analysis.python.kinds import leaf_of
from nncheck.analysis.python.parts import parts, reachable, rebuilt
from nncheck.analysis.python.summaries import Summarising
from nncheck.analysis.python.values import (
    Cell,
    Items,
    Key,
    Object,
    OneOf,
    Place,
    Table,
    Tracked,
    Value,
    either,
    place_of,
)
from nncheck.source import tree
from nncheck.types import ANY

_MOST_IN_A_STATEMENT = 32
_VIEWS = ("view", "transposed", "expanded", "piece", "part", "layout")


class Books(Domain):
    """`consumed` are the writes whose outcome is used through the name that was written, with the
    statement that uses it. `escaped` memory has joined the wildcard set, which code that is
    `not_followed` may write; for each such callee, that says whether it is a layer that is held.
    """

    is_sound = True

    def __init__(self, machine: Summarising, is_tracked: bool) -> None:
        self.machine = machine
        self.scope = machine.frame.scope
        self.is_tracked = is_tracked
        self.is_asserting = self.is_inferring = False
        self.writes: list[Written] = []
        self.changes: dict[Place, Certainty] = {}
        """The containers that are changed, and the results that a callee has written."""
        self.reads: dict[Place, tuple[Hashable, ...]] = {}
        self.consumed: dict[Write, tree.Node | None] = {}
        self.stale_reads: dict[Write, StaleRead] = {}
        self.spoiled: dict[Spoiled, None] = {}
        """What a call of `backward` meets."""
        self.escaped: set[Place] = set()
        self.not_followed: dict[str, bool] = {}
        self.returns: list[Site] = []
        self.bindings: list[tuple[str, tree.Node, Value]] = []
        self.held: dict[Place, list[Cell]] = {}
        """All the contents that each container has had."""
        self._recent: deque[tuple[Write, Place]] = deque(maxlen=_MOST_IN_A_STATEMENT)
        """The writes that were consumed last."""

    @cached_property
    def shown_writes(self) -> list[Written]:
        """The writes that do not rest on the wildcard set."""
        return [item for item in self.writes if item.write.certainty and item.target.certainty]

    def site(self, node: tree.Node) -> Site:
        return Site(self.scope, node)

    def fresh(self, key: Hashable, known: Value, is_blank: bool = False) -> Tracked:
        """A value with memory of its own."""
        return tracked(known, Memory((Ref(self.machine.allocate(key), is_blank=is_blank),)))

    def bound(self, node: tree.Node, name: str, value: Value) -> None:
        self.bindings.append((name, node, value))

    def filled(self, cell: Cell, is_change: bool) -> None:
        if (place := cell.place) is None:
            return
        self.held.setdefault(place, []).append(copy_of(cell))
        if is_change and not isinstance(place.value, Object):
            self.changes[place] = max(self.changes.get(place, Certainty.POSSIBLE), self.certainty)
        if is_change and (place.origin != "made" or place in self.escaped):
            own = {id(child.value) for child in place.children.values()}
            self.escape(*(part for part in parts(cell).values() if id(part) not in own))

    def escape(self, *values: Value, is_exposed: bool = False) -> None:
        """If they are exposed to unknown code, containers from outside change like the others."""
        other = Tracked(ANY, Memory((WILDCARD,)))
        for value in list(reachable(*values)):
            if isinstance(value, Tracked):
                self.escaped.update(ref.place for ref in value.facts.refs)
            elif place := place_of(value):
                self.escaped.add(place)
                cell = value.members if isinstance(value, Object) else value
                if place.origin != "made" and not (is_exposed and cell is value):
                    continue
                if isinstance(cell, Table):
                    self.machine.fill(
                        cell, Table(cell.entries, False, rest=either((cell.rest, other)))
                    )
                elif isinstance(cell, Items) and cell.kind != "tuple":
                    self.machine.fill(cell, samples(cell.kind, [*cell.values, other], cell))

    def returned(self, node: tree.Node, value: Value) -> None:
        # Only this call can tell whether these are stale. Its caller learns of no read.
        reads = dict(self.reads)
        self.read([value], node)
        for cell in self.machine.altered:
            if cell.place and cell.place.origin == "argument" and cell.place.is_attribute:
                self.read([cell], node, cell.place.name)
        self.reads = reads
        self.returns.append(self.site(node))

    def read(self, values: Iterable[Value], node: tree.Node, name: str = "") -> None:
        """The elements of some values are used. They go by a `name`, or by one in the node."""
        if self.is_asserting or self.machine.is_vague:
            return
        for ref in (ref for facts in memories(*values) for ref in facts.refs if ref.certainty):
            if ref.place.origin == "argument":
                self.reads[ref.place] = min(self.reads.get(ref.place, ref.part), ref.part, key=len)
            for write, target in ref.marks:
                if target is None and write not in self.consumed:
                    self.consumed[write] = self.machine.frame.statement
                    self._recent.append((write, ref.place))
                elif target and write not in self.stale_reads and target.overlaps(ref):
                    site = self.site(node) if name else self._reader(node, write, ref)
                    self.stale_reads |= {write: StaleRead(target, ref, site, name)} if site else {}

    def _reader(self, node: tree.Node, write: Write, stale: Ref) -> Site | None:
        """The part of a node that is nearest to a value which a write has made stale."""
        found, variables = list[tuple[int, tree.Node]](), self.machine.frame.variables
        made = (step.site for step in stale.chain if step.site.scope is self.scope)
        found += [(-1, site.node) for site in made if node.start <= site.node.start < node.end]
        for name in tree.walk(node):
            if isinstance(name, tree.Name) and name.id in variables:
                for ref in (ref for facts in memories(variables[name.id]) for ref in facts.refs):
                    if any(mark.write is write and mark.target for mark in ref.marks):
                        found.append((len(set(ref.chain) & set(stale.chain)), name))
        return self.site(max(found, key=lambda item: item[0])[1]) if found else None

    def derived(
        self, facts: Memory, sources: Sequence[Value], least: Gradient = Gradient.NONE
    ) -> Memory:
        """A value that backward would follow to these sources."""
        if not self.is_tracked:
            return facts
        leaves = [facts, *memories(*sources)]
        histories = [leaf.history for leaf in leaves if leaf.history]
        history = histories[0] if len(histories) == 1 else frozenset().union(*histories)
        return Memory(facts.refs, max(least, *[leaf.gradient for leaf in leaves]), history)

    def saving(
        self, facts: Memory, kept: Iterable[Memory], node: tree.Node, operation: str
    ) -> Memory:
        """A value whose backward pass needs others."""
        if not (self.is_tracked and facts.gradient) or self.machine.is_vague or self.is_inferring:
            return facts
        refs = (ref for other in kept for ref in other.refs if ref.certainty)
        saved = {
            Saved(ref.place, self.site(node), operation, facts.gradient)
            for ref in refs
            if not ref.place.is_many and not ref.passes("eval")
        }
        return facts._replace(history=facts.history | saved)

    def run_backward(self, value: Value) -> None:
        for facts in memories(value):
            self.spoiled |= {item: None for item in facts.history if type(item) is Spoiled}

    @property
    def certainty(self) -> Certainty:
        """That the present statement runs."""
        if self.machine.is_vague:
            return Certainty.POSSIBLE
        return Certainty.SHOWN if self.machine.forks else Certainty.SURE

    def new_write(self, node: tree.Node, operands: Sequence[Value] = (), **more: object) -> Write:
        facts = list(map(memory, operands))
        gradient = max((each.gradient for each in facts), default=Gradient.NONE)
        write = Write(self.site(node), self.certainty, self.is_tracked, gradient)
        write.is_inferring = self.is_inferring
        write.sources = tuple(ref for each in facts for ref in each.refs)
        return replace(write, **more) if more else write  # type: ignore[arg-type]

    def holders(self, target: tree.Expr | None) -> tuple[list[str], bool]:
        """What a write through an expression is meant for, and whether that is an attribute."""
        path, frame = access_path(target), self.machine.frame
        if not path:
            return [], False
        root = frame.variables.get(path[0], frame)
        is_direct = root is frame or is_object(root) or isinstance(root, Object)  # type: ignore[arg-type]
        return path + frame.loop_sources.get(path[0], []), is_direct

    def write(
        self, target: Memory, write: Write, holders: Collection[str] = (), is_direct: bool = False
    ) -> Memory:
        """Write a value, and return it as it is afterwards.

        It is meant for the variables and attributes in `holders`. Others that change are stale.
        """
        self.writes += [Written(write, ref, target.gradient, is_direct) for ref in target.refs]
        shown = [ref for ref in target.refs if ref.certainty]
        if not (write.certainty and shown):
            return target
        places = {ref.place for ref in shown}
        for earlier, place in self._recent:  # what only feeds the next write is not used yet
            if place in places and self.consumed.get(earlier) is self.machine.frame.statement:
                self.consumed.pop(earlier, None)
        is_repeated = any(ref.passes("repeated") for ref in shown)
        if is_repeated or (is_direct and not any(ref.part for ref in shown)):
            self.consumed[write] = None
        self.rewrite(
            lambda facts, is_meant: _marked(facts, write, shown, is_meant), holders, is_repeated
        )
        if write in self.consumed:
            self._recent.append((write, shown[0].place))
        return _marked(target, write, shown, is_meant=True)

    def rewrite(
        self,
        change: Callable[[Memory, bool], Memory],
        holders: Collection[str] = (),
        is_flat: bool = False,
    ) -> None:
        """Change the facts of every value at hand, given whether one of `holders` has it.

        Unless `is_flat`, a holder also has what its containers hold.
        """
        machine, seen = self.machine, set[Value]()

        def visit(value: Value, is_meant: bool) -> Value:
            if type(value) is Tracked:
                facts = change(value.facts, is_meant)
                return value if facts is value.facts else Tracked(value.known, facts)
            cell = value.members if type(value) is Object and value.prototype else value
            if type(cell) not in (Items, Table, OneOf) or cell in seen:
                return value
            if type(cell) is not OneOf:
                seen.add(cell)
                is_meant &= not is_flat
            place, changed = place_of(value), dict[Key, Value]()
            for key, part in parts(cell).items():
                # What came from outside in it may be many tensors, or have other names anyway.
                if not (
                    place
                    and place.children
                    and {r.place.parent for r in memory(part).refs} == {place}
                ):
                    new = visit(part, is_meant if cell is value else f".{key}" in holders)
                    changed |= {} if new is part else {key: new}
            like = rebuilt(cell, changed.get) if changed else cell
            if changed and isinstance(cell, Items | Table) and isinstance(like, Items | Table):
                machine.heap.change(cell, like)
            return like if type(cell) is OneOf else value

        variables = machine.frame.variables
        for name in sorted(variables, key=lambda name: name not in holders):
            variables[name] = visit(variables[name], name in holders)
        for place in filter(None, (cell.place for cell in machine.altered)):
            visit(place.value, f".{place.key}" in holders)
        for operands in machine.operands:
            operands[:] = [visit(operand, False) for operand in operands]

    def spoil(
        self, result: Value, earlier: Collection[object], write: Write, targets: Sequence[Ref]
    ) -> Value:
        """The result of a call, after a write in it to tensors that were saved `earlier`."""
        places = {ref.place for ref in targets if ref.certainty and write.certainty}
        hit = frozenset(item for item in earlier if type(item) is Saved and item.place in places)

        def change(facts: Memory, _: bool) -> Memory:
            if not (own := facts.history & hit):
                return facts
            after = _marked(Memory((), history=own), write, targets, is_meant=True).history
            return facts._replace(history=facts.history - own | after)

        if not hit:
            return result
        self.machine.operands.append([result])
        self.rewrite(change)
        return self.machine.operands.pop()[0]

    def rebind(self, name: str, change: Callable[[Memory], Memory]) -> None:
        """Change the facts about the tensor in a variable."""
        variables = self.machine.frame.variables
        if leaf := leaf_of(value := variables.get(name)):
            new = Tracked(leaf.known, change(leaf.facts))
            variables[name] = (
                new if value is leaf else rebuilt(value, lambda _, v: new if v is leaf else v)
            )

    def pass_history(self, holders: Sequence[str], written: Memory) -> None:
        """Backward goes from a tensor to all that was written into it."""
        is_cut = any(ref.passes("detach", "data") for ref in written.refs)
        if holders and not is_cut and not is_object(self.machine.frame.variables.get(holders[0])):
            self.rebind(holders[0], lambda old: self.derived(old, [Tracked(ANY, written)]))

    def put_back(self, value: Value, owner: Value) -> None:
        """In `x[i] = f(x[i])`, what the call does in place was meant for `x`."""
        shared = {r.place for r in memory(value).refs} & {r.place for r in memory(owner).refs}
        statement = self.machine.frame.statement
        for write, place in self._recent if statement else ():
            node = write.site.node
            if (
                isinstance(node, tree.Call)
                and statement
                and statement.start < node.start < statement.end
                and place in shared
            ):
                self.consumed.pop(write, None)


def _marked(facts: Memory, write: Write, targets: Sequence[Ref], is_meant: bool) -> Memory:
    refs, history = facts.refs, facts.history
    for target in targets:
        if any(ref.place is target.place for ref in refs):
            refs = tuple(_marked_ref(ref, write, target, is_meant) for ref in refs)
        hit = [item for item in history if type(item) is Saved and item.place is target.place]
        if hit and not (write.is_inferring or target.passes("eval")):
            history = history.difference(hit).union(Spoiled(item, write, target) for item in hit)
    is_same = refs is facts.refs and history is facts.history
    return facts if is_same else Memory(refs, facts.gradient, history)


def _marked_ref(ref: Ref, write: Write, target: Ref, is_meant: bool) -> Ref:
    if not ref.overlaps(target):
        return ref
    is_filled_in = (write.fills or target.passes(*_VIEWS)) and not ref.passes(*_VIEWS, "kept")
    if not is_meant and target.is_blank and is_filled_in:
        return ref  # a tensor that was made to be filled in, through its views or by a helper
    return ref._replace(marks=ref.marks | {Mark(write, None if is_meant else target)})
