"""Containers, texts, attributes and operators, for an interpreter that follows one run exactly."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar, cast

from nncheck.analysis.names.scopes import Class, External, Function, Scope
from nncheck.analysis.python import operations
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.heap import Cells, Heap, Join
from nncheck.analysis.python.interpreter import Interpreter
from nncheck.analysis.python.kinds import DEFINITIONS, is_constant, is_container, is_module
from nncheck.analysis.python.values import (
    Arguments,
    Cell,
    Items,
    Object,
    Partial,
    Super,
    Table,
    Value,
    known_of,
    options,
)
from nncheck.facts import library
from nncheck.source import tree
from nncheck.types import ANY, BOOL, STR

SLICE, ELLIPSIS = External("builtins.slice"), External("builtins.Ellipsis")
"""A slice among several indices is a `Partial` of the first, with its three bounds."""

LONGEST_TEXT = 1000
_MOST_HELD = 5000
_CELLS = frozenset({Items, Table})
_NOWHERE = tree.Node(0, 0)
_Cell = TypeVar("_Cell", bound=Cell)


class ExactHeap(Heap):
    """A key that a dict has on one path only stays in it, with an unknown value."""

    def __init__(self) -> None:
        super().__init__()
        self.members: set[Table] = set()

    def joined(self, ours: Cells, theirs: Cells, join: Join) -> Cells:
        cells = super().joined(ours, theirs, join)
        for cell, (one, two) in self.versions(ours, theirs).items():
            both = cells[cell]
            if isinstance(one, Table) and isinstance(two, Table) and cell not in self.members:
                assert isinstance(both, Table)
                both.entries |= dict.fromkeys(one.entries.keys() ^ two.entries.keys(), ANY)
                both.exact = one.exact and two.exact
        return cells


class Exact(Interpreter):
    heap: ExactHeap
    is_exact = True
    longest = 256
    _indexed: tuple[tree.Node, ...] = ()

    def make(self, key: Hashable, cell: _Cell) -> _Cell:
        return super().make(key, _bounded(cell))

    def fill(self, cell: Cell, like: Cell, is_change: bool = False) -> None:
        super().fill(cell, like if cell in self.heap.members else _bounded(like), is_change)

    def compare(self, left: Value, op: str, right: Value) -> Value:
        if op in operations.IDENTITY and type(left) is type(right) and is_constant(left):
            return (left == right) == (op == "is")  # as for the members of an enum
        is_open = isinstance(right, Table) and is_constant(left) and right.entries.get(left) is ANY
        if isinstance(left, External) and isinstance(right, External) and left != right:
            is_open = library.kind(left.name) == "dtype"  # which has several names
        return BOOL if is_open else operations.compare(left, op, right)

    def decided(self, value: Value) -> bool | None:
        if type(value) is Table and {*map(id, value.entries.values())} == {id(ANY)}:
            return None
        if type(value) is Object:
            if is_container(value):
                return bool(items.values) if (items := self.items(value, _NOWHERE)).exact else None
            hooks = (value.cls.member(name) for name in ("__len__", "__bool__"))
            is_own = isinstance(value.cls, Class) and all(
                isinstance(b, Class) for b in value.cls.mro
            )
            return True if value.is_module or (is_own and not any(hooks)) else None
        return operations.truth(value)

    def items(self, value: Value, node: tree.Node) -> Items:
        if isinstance(value, str):
            return Items("list", [*value])
        found = super().items(value, node)
        if isinstance(value, Object) and isinstance(value.cls, Class):
            is_own = value.cls.member("__iter__"), value.cls.member("__getitem__")
            if any(isinstance(m, Function) for m in is_own) or not self.knows_children(value):
                return Items("list", [], exact=False)
        return found

    def item(self, owner: Value, key: Value, node: tree.Node) -> Value:
        if isinstance(owner, str) and isinstance(key, int) and -len(owner) <= key < len(owner):
            return owner[key]
        if isinstance(owner, Object) and isinstance(
            own := owner.cls.member("__getitem__"), Function
        ):
            return self.call(own, Call([owner, key], site=self.site(node)))
        if isinstance(key, Partial) and key.callee == SLICE and isinstance(owner, Items):
            return self.sliced(owner, key.arguments.positional, node)
        return super().item(owner, key, node)

    def sliced(self, owner: Value, bounds: Sequence[Value], node: tree.Node) -> Value:
        known = [bound for bound in bounds if bound is None or isinstance(bound, int)]
        if isinstance(owner, str) and len(known) == len(bounds) and known[-1] != 0:
            return owner[slice(*known)]
        return super().sliced(owner, bounds, node)

    def attribute(self, owner: Value, name: str, node: tree.Node) -> Value:
        match owner, name:
            case Partial(is_method=False), "func":
                return owner.callee
            case Partial(is_method=False), "keywords":
                return self.make(node, Table.of(owner.arguments.named, owner.arguments.exact))
            case Class() | Function(), "__name__":
                return owner.name
            case Super(receiver=Object(cls=Class(mro=mro)) as made), "__init__" if (
                owner.after in mro and (record := self._record(mro[mro.index(owner.after) + 1 :]))
            ):
                return Partial(External("dataclasses.__init__"), Arguments([made, record]))
            case Object(), "__dict__":
                return owner.members
            case Object(), "_modules" | "_parameters" | "_buffers" if type(node) is tree.Attribute:
                is_whole = (
                    name == "_modules" and is_container(owner) and type(owner.cls) is External
                )
                return (
                    owner.members
                    if is_whole or node in self._indexed
                    else self.unfollowed(ANY, Call([owner]))
                )
            case Object(), "__class__":
                return owner.cls
        return super().attribute(owner, name, node)

    def subscript_operands(self, node: tree.Subscript) -> tuple[Value, list[Value]]:
        self._indexed = (node.value,)
        return super().subscript_operands(node)

    def stored(self, table: Table, pairs: Iterable[tuple[Value, Value]]) -> Table:
        pairs = list(pairs)
        new = super().stored(table, pairs)
        return new if all(is_constant(key) for key, _ in pairs) else _overwritten(new)

    def update(self, table: Table, source: Value, node: tree.Node) -> None:
        if table.entries and not self.items(source, node).exact:
            self.alter(table, _overwritten(table))
        super().update(table, source, node)

    def add_child(self, owner: Object, name: Value, value: Value, node: tree.Node) -> None:
        if not (isinstance(name, str) or owner.is_module):
            self.alter(owner.members, _overwritten(owner.members))
        super().add_child(owner, name, value, node)

    def knows_children(self, owner: Object) -> bool:
        """Whether it is known which of its attributes are modules."""
        held = (each for value in owner.state.attributes.values() for each in options(value))
        return not any(self.may_be_module(each) and not is_module(each) for each in held)

    def may_be_module(self, value: Value) -> bool:
        return known_of(value) is ANY

    def binary(self, node: tree.Node, left: Value, op: str, right: Value) -> Value:
        if op in ("**", "<<") and isinstance(left, int | float) and isinstance(right, int | float):
            if 0 < left < 1e6 and abs(right) <= 32 and op == "**":
                return power if abs(power := left**right) < 1e15 else ANY
            if isinstance(left, int) and isinstance(right, int) and 0 <= right <= 32:
                return left << right if op == "<<" else left**right
        if op == "%" and isinstance(left, str):
            given = right.values if isinstance(right, Items) and right.exact else [right]
            texts = left.replace("%d", "%s").replace("%i", "%s").split("%s")
            is_plain = len(texts) == len(given) + 1 and "%" not in "".join(texts)
            return _filled(texts, given) if is_plain else STR
        if any(isinstance(each, Items) and each.kind == "iterator" for each in (left, right)):
            return ANY  # such as a set, or an array
        if op == "|" and isinstance(left, Table):
            self.update(made := self.make(node, Table({})), left, node)
            self.update(made, right, node)
            return made
        return super().binary(node, left, op, right)

    def _FString(self, node: tree.FString) -> Value:
        return self.formatted(node, self.evaluate_all(node.values))

    def formatted(self, node: tree.FString, values: Sequence[Value]) -> Value:
        if node.formatted or not set("".join(node.texts)).isdisjoint("\\{}"):
            return STR
        return _filled(node.texts, values)

    def _Slice(self, node: tree.Slice) -> Value:
        bounds = (node.lower, node.upper, node.step)
        return Partial(
            SLICE, Arguments([self.evaluate(bound) if bound else None for bound in bounds])
        )

    def evaluate_call(self, node: tree.Call, is_used: bool = True) -> Value:
        """A generator that extends a list sees the items that it has added so far."""
        match not is_used and node:
            case tree.Call(
                func=tree.Attribute(attr="extend", value=tree.Name(id=name)),
                args=[tree.Comprehension(kind="generator") as source],
            ) if type(owner := self.frame.variables.get(name)) is Items:
                self._comprehend(source, source.clauses, owner)
                return None
        return super().evaluate_call(node, is_used)

    def _Comprehension(self, node: tree.Comprehension) -> Value:
        if node.kind != "set":
            return super()._Comprehension(node)
        made = super()._Comprehension(replace(node, kind="generator"))
        return as_set(made) if isinstance(made, Items) else ANY

    def _Set(self, node: tree.Tuple | tree.List | tree.Set) -> Value:
        made = super()._Tuple(tree.Tuple(node.start, node.end, node.items))
        return as_set(made) if isinstance(made, Items) else ANY

    def _Special(self, node: tree.Special) -> Value:
        return ELLIPSIS if node.kind == "ellipsis" else ANY

    def default(self, scope: Scope, node: tree.Expr, key: Hashable) -> Value:
        return node.value if type(node) is tree.Constant else self.evaluate_in(scope, node)

    def is_record(self, cls: Class) -> bool:
        return "dataclasses.dataclass" in cls.decorators

    def _record(self, bases: Sequence[Class | External | None]) -> Class | None:
        """The dataclass among them whose constructor is the first, if that is a generated one."""
        for base in bases:
            if not isinstance(base, Class) or "__init__" in base.bindings:
                break
            if self.is_record(base):
                return base
        return None


def _bounded(cell: _Cell) -> _Cell:
    """Containers that hold each other many times over would take long to go through."""
    if _CELLS.isdisjoint(map(type, cell.values if type(cell) is Items else cell.entries.values())):  # type: ignore[union-attr]
        return cell
    pending: list[Value] = [cell]
    for value in pending:
        if len(pending) > _MOST_HELD:
            empty = Items(cell.kind, [], False) if isinstance(cell, Items) else Table({}, False)
            return cast(_Cell, empty)
        if type(value) is Items:
            pending += value.values
        elif type(value) is Table:
            pending += value.entries.values()
    return cell


def _overwritten(table: Table) -> Table:
    """After a store under a key that is not known, any setting in it may have another value."""
    kept = {key: value if is_module(value) else ANY for key, value in table.entries.items()}
    return Table(kept, exact=False)


def as_set(items: Items) -> Items:
    """It is exact if it can be told which of them are equal."""
    is_told = all(is_constant(value) or isinstance(value, DEFINITIONS) for value in items.values)
    values = [*dict.fromkeys(items.values)] if is_told else items.values
    return Items("iterator", values, items.exact and is_told)


def _filled(texts: Sequence[str], values: Sequence[Value]) -> Value:
    if not all(type(value) in (int, str) for value in values):
        return STR
    text = "".join(f"{before}{value}" for before, value in zip(texts, [*values, ""], strict=True))
    return text if len(text) <= LONGEST_TEXT else STR
