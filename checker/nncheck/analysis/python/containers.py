"""Lists, tuples, dicts and torch's containers: going through them, reading and changing them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from nncheck.analysis.names.annotations import SEQUENCE
from nncheck.analysis.python import operations
from nncheck.analysis.python.heap import merged, samples
from nncheck.analysis.python.kinds import (
    as_items,
    children,
    is_constant,
    is_container,
    is_dict_container,
    is_module,
    is_sequence,
    is_tensor,
)
from nncheck.analysis.python.outside import Outside
from nncheck.analysis.python.parts import reachable
from nncheck.analysis.python.paths import join
from nncheck.analysis.python.values import (
    NOTHING,
    Items,
    Key,
    Object,
    OneOf,
    Table,
    Tracked,
    Value,
    doubted,
    either,
    is_live,
    options,
    shown_options,
    type_of,
    widened,
)
from nncheck.facts.script_types import DICT, LIST, TUPLE, held
from nncheck.source import tree
from nncheck.types import ANY, INT, STR, TENSOR, Instance, TupleType


def key_of(value: Value) -> Key:
    return value if is_constant(value) else ...


class Containers(Outside):
    @property
    def slices_modules(self) -> bool:
        """Whether a slice of a `Sequential` is a sequence that can be called."""
        return self.summarises or self.is_exact

    def attribute(self, owner: Value, name: str, node: tree.Node) -> Value:
        raise NotImplementedError

    def set_attribute(self, owner: Value, name: str, value: Value, node: tree.Node) -> None:
        raise NotImplementedError

    def items(self, value: Value, node: tree.Node) -> Items:
        """The items of a sequence, the rows of a tensor, or the keys of a dict."""
        match value:
            case Tracked():
                row = either(as_items(value.known).values or [ANY])
                return Items("list", [self.domain.part(node, value, ..., row)], exact=False)
            case OneOf() if is_live(value):
                count = len(shown_options(value))
                cases = [
                    (n, self.items(v, node)) for n, v in enumerate(value.values) if v is not None
                ]
                found, *others = (
                    v if n < count else replace(v, values=[*map(doubted, v.values)])
                    for n, v in cases
                )
                for other in others:
                    found = merged(found, other, join, found if found.place else other)  # type: ignore[assignment]
                return found
            case Table() if value.place:
                return Items("list", [*value.entries, *[ANY] * (not value.exact)], value.exact)
            case Object(prototype=Object()) if not is_dict_container(value):
                members = self.entries(value, node)
                listed = [*members.entries.values(), *options(members.rest)]
                return Items("list", listed, members.exact)
        return as_items(value.model if isinstance(value, Object) else value)

    def entries(self, value: Value, node: tree.Node) -> Table:
        """What a dict holds, or a container of modules by name."""
        if isinstance(value, Table):
            rest = either((value.rest, self._original(value, ...)))
            return Table(value.entries, value.exact, rest=rest)
        if isinstance(value, Object) and is_container(value) and value.prototype:
            model, stored = value.prototype, value.members
            sure = children(model)
            names = [n for n, v in model.state.attributes.items() if n in sure or _may_be_module(v)]
            table = Table(
                {n: self.attribute(value, str(n), node) for n in (*names, *stored.entries)}
            )
            table.exact = model.state.exact and stored.exact
            is_blank = not (table.exact or table.entries)  # else its members are samples
            table.rest = self.original_attribute(value, "*") if is_blank else stored.rest
            return table
        if isinstance(value, Object) and is_container(value):
            return Table.of(children(value), value.state.exact)
        return Table({}, False, rest=self.item(value, ANY, node) if is_live(value) else NOTHING)

    def _original(self, table: Table, key: Key) -> Value:
        return table.original(key) if table.original and not table.exact else NOTHING

    def item(self, owner: Value, key: Value, node: tree.Node) -> Value:
        """`owner[key]`, for an index that is no slice."""
        match owner:
            case OneOf():
                return (
                    self.each(owner, lambda o: self.item(o, key, node)) if is_live(owner) else ANY
                )
            case Tracked():
                return self.domain.part(node, owner, key_of(key), self.item(owner.known, key, node))
            case Object() if is_container(owner) and (
                isinstance(key, str) or is_dict_container(owner)
            ):
                return self.item(self.entries(owner, node), key, node)
            case Object() if self.summarises and not is_container(owner):
                self.domain.escape(owner)
                return self.unknown(node)
            case Table():
                return self._entry(owner, key, node)
            case Items() | TupleType() | Object():
                return self._element(owner, key, node)
        if is_tensor(owner) or type_of(owner) == STR:
            return TENSOR if is_tensor(owner) else STR
        found = held(owner, DICT)[1:] or held(owner, LIST) or held(owner, TUPLE)
        return (found or held(owner, SEQUENCE) or (ANY,))[0] if type_of(key) in (INT, STR) else ANY

    def _entry(self, table: Table, key: Value, node: tree.Node) -> Value:
        if is_constant(key):
            found = table.entries[key] if key in table.entries else self._original(table, key)
            found = either((found, self.possible(table.rest)))
            return ANY if found is NOTHING else found
        if not (table.exact or self.summarises):
            return ANY
        rest = self.entries(table, node).rest
        return self.domain.any_of(node, [*table.entries.values(), *[rest] * (rest is not NOTHING)])

    def _element(self, owner: Value, key: Value, node: tree.Node) -> Value:
        items = self.items(owner, node)
        if isinstance(key, int) and items.exact:
            return items.values[key] if -len(items.values) <= key < len(items.values) else ANY
        is_as_given = isinstance(key, int) and items not in self.altered
        if is_as_given and items.place and (anywhere := items.place.children.get((..., False))):
            return self.opened_part(items.place, key_of(key), anywhere.template)
        return self.domain.any_of(node, items.values)

    def sliced(self, owner: Value, bounds: Sequence[Value], node: tree.Node) -> Value:
        if isinstance(owner, Instance | str):
            return TENSOR if is_tensor(owner) else widened(owner)
        if not (is_sequence(owner) or (self.slices_modules and isinstance(owner, Object))):
            return ANY
        items = self.items(owner, node)
        known = [bound for bound in bounds if bound is None or isinstance(bound, int)]
        if items.exact and len(known) == len(bounds):
            with suppress(ValueError):
                return self.make(node, Items(items.kind, items.values[slice(*known)]))
        some = [self.domain.any_of(node, items.values)] if items.place else items.values
        return self.make(node, samples(items.kind, some))

    def combined(self, left: Value, op: str, right: Value, node: tree.Node) -> Value:
        """`+` and `*` of sequences."""
        items = self.items(left, node)
        kind, values, exact = items.kind, items.values, items.exact
        if op == "+":
            more = self.items(right, node)
            kind = kind if is_sequence(left) else more.kind
            values, exact = values + more.values, exact and more.exact
        elif (
            isinstance(right, int)
            and right <= self.longest
            and (self.is_exact or not any(map(is_live, values)))
        ):
            values = values * right
        else:
            values, exact = [self.domain.copied(node, value) for value in values], False
        is_long = len(values) > self.longest and not self.summarises
        return self.make(node, samples(kind, values) if is_long else Items(kind, values, exact))

    def set_item(self, owner: Value, key: Value, value: Value, node: tree.Node) -> None:
        match owner:
            case OneOf():
                self.each(owner, lambda option: self.set_item(option, key, value, node))
            case Tracked():
                self.domain.store(node, owner, value, [key])
            case Object() if is_container(owner):
                self.add_child(owner, str(key) if isinstance(key, int) else key, value, node)
            case Table():
                self.alter(owner, self.stored(owner, [(key, self._kept(owner, value, node))]))
            case Items():
                value, values = self._kept(owner, value, node), list(owner.values)
                if owner.exact and isinstance(key, int) and -len(values) <= key < len(values):
                    values[key] = value
                elif owner.place:
                    self.disturb(owner, value)
                    return
                else:
                    values = [
                        value if v is None else operations.soft_join([v, value]) for v in values
                    ]
                self.alter(owner, Items(owner.kind, values, owner.exact))
            case _:
                self.domain.escape(owner, value)

    def stored(self, table: Table, pairs: Iterable[tuple[Value, Value]]) -> Table:
        """The contents of a dict after more entries."""
        new = Table(dict(table.entries), table.exact, rest=table.rest)
        for key, value in pairs:
            new.exact &= is_constant(key)
            if is_constant(key):
                new.entries[key] = value
            elif self.summarises:
                new.rest = either((new.rest, value))
            elif is_module(value):  # a container may be built from it, and that needs samples
                new.entries[f"?{len(new.entries)}"] = value
        return new

    def update(self, table: Table, source: Value, node: tree.Node) -> None:
        """Add the entries of a dict, or of a sequence of pairs."""
        more = self.items(source, node) if is_sequence(source) else self.entries(source, node)
        pairs: list[tuple[Value, Value]] = (
            [(self.item(pair, 0, node), self.item(pair, 1, node)) for pair in more.values]
            if isinstance(more, Items)
            else [*more.entries.items()]
        )
        is_keyed = more.exact or not self.summarises
        new = self.stored(
            table, ((k if is_keyed else ANY, self._kept(table, v, node)) for k, v in pairs)
        )
        new.exact &= more.exact
        new.rest = either((new.rest, more.rest)) if isinstance(more, Table) else new.rest
        self.alter(table, new)

    def add_child(self, owner: Object, name: Value, value: Value, node: tree.Node) -> None:
        """Set an attribute whose name is computed."""
        if not isinstance(name, str):
            name = str(len(owner.model.state.attributes))
            self.disturb(owner)
        self.set_attribute(owner, name, value, node)

    def extend(self, owner: Value, more: Items, node: tree.Node) -> None:
        is_sure = more.exact and not self.repeats
        if isinstance(owner, Items):
            values = owner.values + [self._kept(owner, value, node) for value in more.values]
            is_exact = owner.exact and is_sure and len(values) <= self.longest
            self.alter(
                owner, Items(owner.kind, values) if is_exact else samples(owner.kind, values, owner)
            )
        elif isinstance(owner, Object) and self.is_vague:
            self.disturb(owner, either(more.values))
        elif isinstance(owner, Object):
            for value in more.values:
                self.set_attribute(owner, str(len(self.entries(owner, node).entries)), value, node)
            if not is_sure:
                self.disturb(owner)

    def splice(self, owner: Value, at: Value, new: Sequence[Value], node: tree.Node) -> None:
        """Insert some items before a position, or without any, remove the item there."""
        is_ordered = isinstance(owner, Items) or (
            isinstance(owner, Object) and is_container(owner) and not is_dict_container(owner)
        )
        items = self.items(owner, node) if is_ordered else Items("list", [], exact=False)
        values, kept = list(items.values), [self.domain.copied(node, value) for value in new]
        is_sure = items.exact and not self.repeats and not self.is_vague
        if not (is_sure and isinstance(at, int) and (new or -len(values) <= at < len(values))):
            if new:
                self.extend(owner, Items("list", kept, exact=False), node)
            self.disturb(owner)
            return
        values[at : at if new else at + 1 or None] = kept
        if isinstance(owner, Items):
            self.alter(owner, Items(owner.kind, values))
        elif isinstance(owner, Object) and not owner.prototype:
            members = children(owner)
            others = {n: v for n, v in owner.state.attributes.items() if n not in members}
            self.alter(owner.members, Table.of(others | {str(n): v for n, v in enumerate(values)}))
        else:
            self.disturb(owner, either(kept))

    def disturb(self, value: Value, gained: Value = NOTHING) -> None:
        """Note that a value was changed in a way that is not known, and what it may have gained."""
        cell = (
            value.members
            if isinstance(value, Object) and (value.built or value.prototype)
            else value
        )
        if isinstance(cell, Table):
            self.alter(cell, Table(cell.entries, exact=False, rest=either((cell.rest, gained))))
        elif isinstance(cell, Items) and cell.kind != "tuple":
            self.alter(cell, samples(cell.kind, [*cell.values, gained], cell))

    def _kept(self, owner: Items | Table, value: Value, node: tree.Node) -> Value:
        """A value to put in a container. Outside a summary, none may come to hold itself."""
        if not owner.place and isinstance(value, Items | Table | OneOf):
            return ANY if any(part is owner for part in reachable(value)) else value
        return self.domain.copied(node, value)


def _may_be_module(value: Value) -> bool:
    return any(option is ANY or is_module(option) for option in options(value))
