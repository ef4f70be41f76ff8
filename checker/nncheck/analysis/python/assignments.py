"""Assign to variables, attributes and items, also with an operator."""

from nncheck.analysis.index.contents import index
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Function, bound_names
from nncheck.analysis.python import operations
from nncheck.analysis.python.expressions import Expressions
from nncheck.analysis.python.heap import samples
from nncheck.analysis.python.kinds import is_container, is_sequence, is_tensor, leaf_of
from nncheck.analysis.python.values import (
    NOTHING,
    Items,
    Object,
    OneOf,
    Table,
    Tracked,
    Value,
    either,
    is_live,
    options,
    place_of,
)
from nncheck.source import tree
from nncheck.types import ANY


class Assignments(Expressions):
    def _assign_all(self, node: tree.Stmt, targets: list[tree.Expr], source: tree.Expr) -> None:
        is_flag = self.frame.assumed and type(source) is tree.Compare
        value = self.condition(source) if is_flag else self.evaluate(source)
        if isinstance(node, tree.AnnAssign):
            self.observer.annotated(self.site(node), value)
            if value is ANY and self.guess is not None:
                value = declared(self.frame.scope, node.annotation)
        if type(source) in (tree.Name, tree.Attribute, tree.IfExp) or len(targets) > 1:
            value = self.domain.copied(node, value)
        for target in targets:
            self.assign(target, value)

    def _bind(self, name: str, value: Value, node: tree.Node) -> None:
        frame = self.frame
        is_shared = isinstance(frame.scope, Function) and name in index(frame.scope).shared_names
        if is_shared and name in frame.scope.bindings:  # an inner function may change it any time
            other = self.possible(self.unknown((node, name))) if self.summarises else ANY
            value = either((value, other)) if is_live(value) and self.summarises else other
        frame.variables[name] = self.tamed(value) if type(value) is OneOf else value
        if frame.assumed:
            self.forget(name)
        if self.summarises:
            frame.loop_sources.pop(name, None)
            frame.rounds.pop(name, None)
            self.domain.bound(node, name, value)
            if is_shared:
                self.domain.escape(value)

    def _bind_unknown(self, node: tree.Stmt) -> None:
        for name in bound_names(node):
            self._bind(name, self.unknown((node, name)), node)

    def assign(self, target: tree.Expr, value: Value) -> None:
        match target:
            case tree.Name():
                self._bind(target.id, value, target)
            case tree.Attribute():
                self.set_attribute(self.evaluate(target.value), target.attr, value, target)
                self.forget(target.attr)
            case tree.Subscript():
                self._store(target, *self.subscript_operands(target), value)
            case tree.Tuple(items=targets) | tree.List(items=targets):
                self.operands.append(values := self._unpacked(target, targets, value))
                for number, inner in enumerate(targets):
                    self.assign(
                        inner.value if isinstance(inner, tree.Starred) else inner, values[number]
                    )
                self.operands.pop()

    def _unpacked(self, node: tree.Node, targets: list[tree.Expr], value: Value) -> list[Value]:
        stars = [n for n, target in enumerate(targets) if isinstance(target, tree.Starred)]
        if (
            is_live(value)
            and not stars
            and not any(isinstance(o, Table | Object) for o in options(value))
        ):
            return [self.item(value, number, node) for number in range(len(targets))]
        items = self.items(value, node)
        if items.exact and len(items.values) == len(targets) and not stars:
            return list(items.values)
        values = [self.domain.any_of(node, items.values)] * len(targets)
        for star in stars:
            rest = samples("list", values[:1])
            if items.exact and len(items.values) >= len(targets) - 1:
                end = len(items.values) - len(targets) + star + 1
                values = [*items.values[:star], NOTHING, *items.values[end:]]
                rest = Items("list", items.values[star:end])
            values[star] = self.make(node, rest)
        return values

    def _store(
        self, node: tree.Subscript, owner: Value, indices: list[Value], value: Value
    ) -> None:
        def store(option: Value) -> None:
            if isinstance(option, Tracked):
                self.domain.store(node, option, value, indices)
            elif isinstance(node.index, tree.Slice):
                self.disturb(option, either(self.items(value, node).values))
            else:
                self.set_item(option, indices[0] if len(indices) == 1 else ANY, value, node)

        self.each(owner, store)

    def _augment(self, node: tree.AugAssign) -> None:
        target = node.target
        if isinstance(target, tree.Subscript):
            owner, indices = self.subscript_operands(target)
            old = self.subscript(target, owner, indices)
        else:
            old = self.evaluate(target)
        old, change = self.evaluate_all([node.value], old)

        def updated(option: Value) -> Value:
            is_list = isinstance(option, Items) and option.kind == "list"
            if node.op == "+" and (
                is_list or (isinstance(option, Object) and is_container(option))
            ):
                self.extend(option, self.items(change, node), node)
            elif isinstance(option, Table):
                self.update(option, change, node)
            elif isinstance(option, Tracked) and not (
                is_sequence(change) and not is_tensor(option)
            ):
                known = operations.binary(option, node.op, change)
                return self.domain.augmented(node, option, change, known)
            else:
                if is_list or isinstance(option, Tracked):
                    self._shuffle(option, node)
                    self.domain.escape(change)
                return option if is_list else self.binary(node, option, node.op, change)
            return option

        new = self.each(old, updated) if is_live(old) else updated(old)
        if new is old and not isinstance(target, tree.Name):
            return
        if not isinstance(target, tree.Subscript):
            sources = dict(self.frame.loop_sources)
            if isinstance(target, tree.Name) or not leaf_of(old):
                self.assign(target, new)
            self.frame.loop_sources = sources
        elif not leaf_of(owner) and not (leaf_of(old) and _is_from_outside(owner)):
            self._store(target, owner, indices, new)

    def _delete_item(self, node: tree.Delete, target: tree.Subscript) -> None:
        owner, indices = self.subscript_operands(target)
        if isinstance(owner, Items | Object) and not isinstance(target.index, tree.Slice):
            self.splice(owner, indices[0], [], node)
        else:
            self.each(owner, lambda option: self._shuffle(option, node))

    def _shuffle(self, owner: Value, node: tree.Node) -> None:
        """Its items are changed in a way that is not followed."""
        if isinstance(owner, Tracked):
            self.domain.store(node, owner, None)
        self.disturb(owner)


def _is_from_outside(value: Value) -> bool:
    return any(place and place.origin != "made" for place in map(place_of, options(value)))
