"""Containers and loops, for an interpreter whose values have to cover every call.

A container of unknown length keeps a sample of each kind of item that went in.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from nncheck.analysis.domains.inference.slots import SIZE, slots_of, standing_for
from nncheck.analysis.domains.inference.terms import KEYS, cases, full_type, packed
from nncheck.analysis.names.annotations import container
from nncheck.analysis.python import operations
from nncheck.analysis.python.domain import Call, Domain
from nncheck.analysis.python.exact import ExactHeap
from nncheck.analysis.python.heap import Cells, Heap, Join, Snapshot, samples
from nncheck.analysis.python.kinds import as_items, is_constant, is_container, is_module
from nncheck.analysis.python.running import Running
from nncheck.analysis.python.values import (
    NOTHING,
    Items,
    Key,
    Object,
    OneOf,
    Table,
    Tracked,
    Value,
    either,
    known_of,
    options,
    widened,
)
from nncheck.facts.script_types import DICT, LIST, TUPLE, held
from nncheck.source import tree
from nncheck.types import ANY, BOOL, INT, NONE, Instance, LiteralType, TupleType, UnionType

_MOST_ROUNDS = 3
_DEEPEST = 5
_INTS = container(TUPLE, INT)


class _Heap(ExactHeap):
    def joined(self, ours: Cells, theirs: Cells, join: Join) -> Cells:
        return Heap.joined(self, ours, theirs, join)


class Parts(Domain):
    """An item of a parameter is a slot too."""

    def part(self, node: tree.Node, owner: Tracked, key: Key, known: Value) -> Value:
        if type(known) is Tracked or not owner.facts.slots:
            return known
        return standing_for(full_type(known), *(each.part(key) for each in owner.facts.slots))

    def any_of(self, node: tree.Node, values: Sequence[Value]) -> Value:
        return packed(values) if values else ANY


class Covering(Running):
    most_steps, longest = 8000, 12
    deepest, most_recursions = 14, 1
    splits = keeps_options = True

    @property
    def is_exhausted(self) -> bool:
        return self.steps > self.most_steps

    def new_heap(self) -> ExactHeap:
        return _Heap()

    def opened_type(self, value: Value) -> Value:
        """A type of containers, as a container."""
        match value:
            case UnionType():
                return either(map(self.opened_type, cases(value)))
            case LiteralType():
                return value.fallback
            case TupleType(items=items):
                is_named = value.fallback.name != TUPLE
                listed = [self.opened_type(each) for each in items]
                return Items("tuple", listed, named=value if is_named else None)
            case Instance(name="builtins.list" | "builtins.tuple"):
                items_ = as_items(value)
                return self.make(None, samples(items_.kind, [self.opened_type(items_.values[0])]))
            case Instance(name="builtins.dict"):
                keys, rest = (*value.arguments, ANY, ANY)[:2]
                return self.make(None, Table({KEYS: keys}, False, rest=self.opened_type(rest)))
        return None if value == NONE else value

    def copied(self, value: Value, depth: int = 0) -> Value:
        """With containers of its own, and without the parameters that it came from."""
        if type(value) not in _COPIED:
            return value
        if depth > _DEEPEST:
            return ANY

        def inner(part: Value) -> Value:
            return part if part is NOTHING else self.copied(part, depth + 1)

        match value:
            case Tracked() if value.facts.things:
                return Tracked(value.known, replace(value.facts, slots=frozenset()))
            case Tracked():
                return self.opened_type(value.known)
            case OneOf():
                return either(self.copied(each, depth) for each in value.values)
            case Items():
                listed = [*map(inner, value.values)]
                return self.make(None, replace(value, values=listed, is_shared=False))
            case Table():
                entries = {key: inner(each) for key, each in value.entries.items()}
                return self.make(None, Table(entries, value.exact, rest=inner(value.rest)))
        return value

    def over(self, value: Value, act: Callable[[Value], Value]) -> Value:
        """As `each`, for what changes nothing. It also takes a union of types apart."""
        found = [act(case) for case in cases(value) if case is not None]
        return found[0] if len(found) == 1 else packed(found) if found else ANY

    def items(self, value: Value, node: tree.Node) -> Items:
        if len(listed := [case for case in cases(value) if case is not None]) > 1:
            return _merged([self.items(case, node) for case in listed])
        value = listed[0] if listed else ANY
        if type(value) is Tracked:
            if value.facts.things:
                return _merged([self.items(thing, node) for thing in value.facts.things])
            found = self.items(value.known, node)
            keys: Iterable[Key] = range(len(found.values)) if found.exact else [...]
            rows = found.values if found.exact else [packed(found.values or [ANY])]
            pairs = zip(keys, rows, strict=True)
            return replace(found, values=[self.domain.part(node, value, *pair) for pair in pairs])
        if type(value) is Table and KEYS in value.entries:
            keys_ = [value.entries[key] if key == KEYS else key for key in value.entries]
            return samples("list", keys_)
        if isinstance(value, Instance | TupleType):
            found = as_items(_INTS if value == SIZE else value)
            return replace(found, values=[*map(self.opened_type, found.values)])
        return super().items(value, node)

    def knows_children(self, owner: Object) -> bool:
        return True

    def item(self, owner: Value, key: Value, node: tree.Node) -> Value:
        if type(owner) in (OneOf, UnionType) or type(known_of(owner)) is UnionType:
            return self.over(owner, lambda case: self.item(case, key, node))
        if type(owner) is Tracked and owner.facts.things:
            return packed(self.item(thing, key, node) for thing in owner.facts.things)
        if type(owner) is Instance and (owner == SIZE or held(owner, LIST) or held(owner, TUPLE)):
            return self.items(owner, node).values[0]
        if type(owner) is Instance and held(owner, DICT):
            return self.opened_type(held(owner, DICT)[-1])
        return super().item(owner, key if is_constant(key) else known_of(key), node)

    def _entry(self, table: Table, key: Value, node: tree.Node) -> Value:
        if is_constant(key):
            found = either((table.entries.get(key, NOTHING), table.rest))
            return ANY if found is NOTHING else found
        listed = [each for name, each in table.entries.items() if name != KEYS]
        return self.domain.any_of(node, [*listed, *options(table.rest)])

    def subscript(self, node: tree.Subscript, owner: Value, indices: Sequence[Value]) -> Value:
        if isinstance(node.index, tree.Slice):
            return self.over(owner, lambda case: self.sliced(case, indices, node))
        return self.item(owner, indices[0] if len(indices) == 1 else ANY, node)

    def sliced(self, owner: Value, bounds: Sequence[Value], node: tree.Node) -> Value:
        if type(owner) is Tracked:
            if owner.facts.things:
                return packed(self.sliced(thing, bounds, node) for thing in owner.facts.things)
            if not isinstance(owner.known, TupleType):
                self.items(owner, node)  # which shows that its length is free
                return owner
        if isinstance(owner, Object) and is_container(owner):
            made = Object(owner.cls, owner.arguments, owner.site)
            self.extend(made, super().sliced(self.items(owner, node), bounds, node), node)  # type: ignore[arg-type]
            return made
        return super().sliced(owner, bounds, node)

    def stored(self, table: Table, pairs: Iterable[tuple[Value, Value]]) -> Table:
        new = Table(dict(table.entries), table.exact, rest=table.rest)
        for key, value in pairs:
            if is_constant(key) and key != KEYS:
                new.entries[key] = value
                continue
            keys = value if key == KEYS else full_type(key)
            new.entries[KEYS] = either((new.entries.get(KEYS, NOTHING), keys))
            new.exact, new.rest = False, new.rest if key == KEYS else packed((new.rest, value))
        return new

    def update(self, table: Table, source: Value, node: tree.Node) -> None:
        listed = [self.copied(c) if type(c) is Tracked else c for c in cases(source)]
        for case in (each for each in listed if each is not None):
            if isinstance(case, Items):
                pairs = [(self.item(p, 0, node), self.item(p, 1, node)) for p in case.values]
                more = self.stored(
                    Table({}), ((k if case.exact else widened(k), v) for k, v in pairs)
                )
                more.exact &= case.exact
            else:
                more = self.entries(case, node)
            if not (more.exact or more.entries):
                more = Table({KEYS: ANY}, False, rest=ANY)
            new = self.stored(
                table, ((k, self._kept(table, v, node)) for k, v in more.entries.items())
            )
            new.exact &= more.exact and len(listed) == 1
            new.rest = either((new.rest, more.rest))
            self.alter(table, new)

    def add_child(self, owner: Object, name: Value, value: Value, node: tree.Node) -> None:
        if not isinstance(name, str) or name == KEYS:
            self.disturb(owner, value)
            name = str(len(owner.state.attributes))
        self.set_attribute(owner, name, value, node)

    def compare(self, left: Value, op: str, right: Value) -> Value:
        if op in operations.MEMBERSHIP and not getattr(right, "exact", True):
            return BOOL
        return super().compare(left, op, right)

    def _spread(self, node: tree.Call, call: Call) -> None:
        """`rest` gets the arguments whose positions are not known."""
        hidden, is_exact = list[Value](), True
        for argument, value in zip(node.args, call.positional, strict=False):
            items = self.items(value, node) if type(argument) is tree.Starred else None
            for slot in slots_of(value) if items and (node.args[1:] or node.keywords) else ():
                slot.is_starred = True
            is_exact &= items is None or items.exact
            hidden += () if is_exact else (items.values or [ANY]) if items else [value]
        super()._spread(node, call)
        call.named.pop(KEYS, None)
        call.rest = packed(hidden)

    def _unpacked(self, node: tree.Node, targets: list[tree.Expr], value: Value) -> list[Value]:
        if any(isinstance(target, tree.Starred) for target in targets):
            return super()._unpacked(node, targets, self.items(value, node))
        for slot in slots_of(value):
            slot.lengths.add(len(targets))
        rows = []
        for case in cases(value):  # one of another length would raise
            if type(case) is Tracked and not case.facts.things:
                if len(getattr(case.known, "items", targets)) == len(targets):
                    rows.append([self.item(case, number, node) for number in range(len(targets))])
            elif case is not None:
                items = self.items(case, node)
                if not items.exact:
                    rows.append([self.domain.any_of(node, items.values)] * len(targets))
                elif len(items.values) == len(targets):
                    rows.append(items.values)
        if len(rows) == 1:
            return list(rows[0])
        return [packed(column) for column in zip(*rows, strict=True)] or [ANY] * len(targets)

    def repeat(self, items: Items, body: Callable[[Value], bool], is_whole: bool = False) -> bool:
        if items.exact:
            return all(self.is_exhausted or body(item) for item in items.values)
        item = self.domain.any_of(_NOWHERE, items.values)
        self.repeats += 1
        for _ in range(_MOST_ROUNDS):
            before = self.snapshot()
            goes_on = not self.is_exhausted and body(item)
            self.restore(before, *[self.snapshot()] * goes_on)
            if not (goes_on and self._has_other_types(before)):
                break
        self.repeats -= 1
        return True

    def _has_other_types(self, before: Snapshot) -> bool:
        """Whether another round could see what the last did not. Counters lose their values."""
        variables, is_new = self.frame.variables, False
        for name, old in before.variables.items():
            if (now := variables.get(name, old)) is not old and not is_module(old):
                variables[name] = now = either(map(widened, options(now)))
                is_new |= full_type(now) != full_type(old) or (is_constant(old) and old is not None)
        for now, old in self.heap.versions(self.heap.cells, before.cells).values():
            is_new |= old.exact and not now.exact
        return is_new


_NOWHERE = tree.Node(0, 0)
_COPIED = frozenset({Tracked, OneOf, Items, Table})


def _merged(listed: list[Items]) -> Items:
    first = listed[0]
    if all(each.exact and len(each.values) == len(first.values) for each in listed):
        columns = zip(*(each.values for each in listed), strict=True)
        return Items(first.kind, [*map(packed, columns)])
    values = [value for each in listed for value in each.values or [ANY] * (not each.exact)]
    return samples(first.kind, [packed(values)])
