"""Conditions and sequences that depend on open values. They are settled by a choice, if at all."""

from collections.abc import Sequence

from nncheck.analysis.domains.tensors import numbers
from nncheck.analysis.domains.tensors.domain import Tensors
from nncheck.analysis.domains.tensors.opens import Axes, Open, as_value, blank, meant
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.trail import Trail
from nncheck.analysis.domains.tensors.use import Use
from nncheck.analysis.names.scopes import External
from nncheck.analysis.python import operations
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.running import Running
from nncheck.analysis.python.values import (
    Arguments,
    Items,
    Tracked,
    Value,
    known_of,
)
from nncheck.source import tree
from nncheck.types import ANY, BOOL, INT

_SCALARS = {External(f"{owner}.{name}") for owner, name in (
    ("builtins", "int"), ("numbers", "Number"), ("numbers", "Integral"), ("numbers", "Real"),
)}  # fmt: skip


class Choosing(Running):
    domain: Tensors
    trail: Trail
    _test: tree.Node
    """The condition at hand, which is the key of its choice."""

    def condition(self, test: tree.Expr) -> Value:
        value = (
            self.boolean(test, self.condition) if type(test) is tree.BoolOp else self.evaluate(test)
        )
        self._test = test
        return value

    def decided(self, value: Value) -> bool | None:
        if value is True or value is False:
            return value
        if type(value) is not Tracked:
            return super().decided(value)
        return numbers.decide(self.trail, value, self._test)

    def assume(self, value: Value, holds: bool) -> bool:
        if type(value) is not Tracked or not self.is_sure:
            return super().assume(value, holds)
        return numbers.decide(self.trail, value, self._test, holds) is not (not holds)

    def _Compare(self, node: tree.Compare) -> Value:
        values, outcome = self.evaluate_all(node.operands), list[Value]()
        self._test = node
        for left, op, right in zip(values, node.ops, values[1:], strict=False):
            if (step := self._compared(node, left, op, right)) is False:
                return False
            outcome += [step] * (step is not True)
        return BOOL if outcome[1:] else outcome[0] if outcome else True

    def _compared(self, node: tree.Compare, left: Value, op: str, right: Value) -> Value:
        if isinstance(left, Items) and isinstance(right, Items) and op in ("==", "!="):
            if not (left.exact and right.exact and left.kind == right.kind):
                return BOOL
            if len(left.values) != len(right.values):
                return op == "!="
            pairs = zip(map(meant, left.values), map(meant, right.values), strict=True)
            steps = [self._compared(node, one, "==", other) for one, other in pairs]
            if False in steps or all(step is True for step in steps):
                return (False in steps) == (op == "!=")
            return BOOL
        if Tracked in (type(left), type(right)):
            if left is right and op in ("is", "is not"):
                return op == "is"
            if (found := numbers.comparison(left, op, right)) is not None:
                return found
        return self.compared(node, left, op, right)

    def _listed(self, value: Value, node: tree.Node) -> Value:
        """A `shape`, or an argument of a constructor, as a sequence."""
        facts = getattr(value, "facts", None)
        if isinstance(facts, Axes):
            use = Use(self.domain, "shape", Arguments(), self.site(node))
            self.domain.attempt(lambda use: use.sizes(facts.tensor), use)
        return self.domain.sequence(value, node)

    def items(self, value: Value, node: tree.Node) -> Items:
        if type(value) is Tracked:
            value = self._listed(value, node)
            tensor = getattr(value, "facts", None)
            rows = (
                tensor.sizes[0]
                if isinstance(tensor, Shape) and not tensor.lead and tensor.sizes
                else 0
            )
            if isinstance(tensor, Shape) and isinstance(rows, int) and 0 < rows <= self.longest:
                return Items("list", [as_value(tensor.like(tensor.sizes[1:]))] * rows)
        return super().items(value, node)

    def _unpacked(self, node: tree.Node, targets: list[tree.Expr], value: Value) -> list[Value]:
        is_shape = isinstance(value, Items) and value.exact and value.place is None
        if is_shape and isinstance(value, Items) and tree.Starred not in map(type, targets):
            if len(value.values) == len(targets):
                return [*value.values]
            self.domain.unpacks(self.site(node), value, len(targets))
            return [blank(ANY) for _ in targets]
        return super()._unpacked(node, targets, value)

    def subscript(self, node: tree.Subscript, owner: Value, indices: Sequence[Value]) -> Value:
        if isinstance(node.index, tree.Slice) and isinstance(getattr(owner, "facts", 0), Open):
            owner = self._listed(owner, node)
        return super().subscript(node, owner, indices)

    def binary(self, node: tree.Node, left: Value, op: str, right: Value) -> Value:
        left, right = meant(left), meant(right)
        if Items in (type(left), type(right)) and op == "*":
            left, right = (numbers.count(self.trail, each, node) for each in (left, right))
        elif op == "+" and any(
            type(v) is Items or isinstance(getattr(v, "facts", 0), Axes) for v in (left, right)
        ):
            left, right = self._listed(left, node), self._listed(right, node)
        return super().binary(node, left, op, right)

    def may_be_module(self, value: Value) -> bool:
        facts = getattr(value, "facts", None)
        return super().may_be_module(value) and not (isinstance(facts, Open) and facts.size)

    def _of_open(self, name: str, value: Tracked, call: Call) -> Value:
        facts = value.facts
        if name == "builtins.len" and isinstance(facts, Shape):
            return self.domain.method("size", value, call.with_positional(0), INT)
        if name == "builtins.len":
            call = call.with_positional(self._listed(value, call.node))
        elif name == "builtins.bool":
            return operations.flag(self.decided(value))
        elif name == "builtins.isinstance" and known_of(value) is ANY and isinstance(facts, Open):
            classes = [call.get(1, ""), *self.items(call.get(1, ""), call.node).values]
            if facts.source == "argument" and not facts.parts:  # it is taken for a number
                return not _SCALARS.isdisjoint(classes) and facts.as_size() is not None
        return super().call(External(name), call)
