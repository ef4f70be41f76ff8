"""What Python does with traced values in its statements: tests, loops, subscripts and texts."""

from collections.abc import Sequence

from nncheck.analysis.domains.tracing.keeping import Keeping
from nncheck.analysis.domains.tracing.model import flow_of, held_by, is_traced, leaves, worst
from nncheck.analysis.names.annotations import SEQUENCE
from nncheck.analysis.names.scopes import Function
from nncheck.analysis.python import operations
from nncheck.analysis.python.conditions import Arm
from nncheck.analysis.python.kinds import is_container, is_dict_container, is_sequence
from nncheck.analysis.python.values import (
    Items,
    Object,
    OneOf,
    Table,
    Tracked,
    Value,
    known_of,
    options,
)
from nncheck.facts.script_types import DICT, LIST, TUPLE
from nncheck.facts.tracing.python import HIDING
from nncheck.source import tree
from nncheck.types import BOOL, STR, Instance


class Using(Keeping):
    _check: tree.Node | None = None
    """The statement that raises unless its test comes out one way."""
    _on_data: tree.Node | None = None
    """The last test that depended on a tensor's values."""

    def condition(self, test: tree.Expr) -> Value:
        value = super().condition(test)
        if type(value) in (Tracked, OneOf) and type(test) is not tree.BoolOp:
            self.tests(value, test)
        return value

    def tests(self, value: Value, test: tree.Node) -> None:
        """Python asks whether a value is true."""
        flow, statement = flow_of(value), self.frame.statement
        self.decides(flow)
        if (held := held_by(value)) is None or self.decided(value):
            return
        self._on_data = test if held in ("tensor", "number") else self._on_data
        is_check = statement is self._check
        if _is_parameter(self.frame.scope, test) and self.calls and held != "size":
            with self.at_caller() as call:  # as in a helper for checks: each call is its own fault
                self.use("check" if is_check else "condition", value, call)
        elif is_check and isinstance(statement, tree.Assert) and _is_rewritten(statement, test):
            self.use("assert", value, test)
            self.vouch(value)
        else:
            self.use("check" if is_check else "condition", value, test)

    def decided(self, value: Value) -> bool | None:
        """An input is taken not to be empty."""
        is_size = type(value) is Tracked and (value.facts.kind, value.facts.dtype) == (
            "size",
            "count",
        )
        return True if is_size else super().decided(value)

    def branch(self, test: tree.Expr, value: Value, body: Arm, orelse: Arm) -> Value:
        if type(value) in (Tracked, OneOf) and type(test) is not tree.BoolOp:
            self.tests(value, test)  # as `a` is in `x = a or b`
        last = self._on_data
        self.is_fair = last is not None and any(last is node for node in tree.walk(test))
        self.is_fair &= self.decided(value) is None and type(test) is not tree.BoolOp
        return super().branch(test, value, body, orelse)

    def expect(self, test: tree.Expr, holds: bool) -> bool:
        outer, self._check = self._check, self.frame.statement
        is_passed = super().expect(test, holds)
        self._check = outer
        return is_passed

    def compared(self, node: tree.Compare, left: Value, op: str, right: Value) -> Value:
        flows = [leaf.facts for leaf in leaves((left, right))]
        if op in operations.MEMBERSHIP and flows:
            is_keyed = _use_of_index(right) == "key"
            if is_keyed:
                self.uses_key(left, node, node.operands[0])
                return BOOL
            outcomes = [self.use("membership", side, node) for side in (left, *self._among(right))]
            is_open = (flow := worst(flows)).kind == "number" and "refused" not in outcomes
            return Tracked(BOOL, flow._replace(claim=None)) if is_open else BOOL
        if op in ("==", "!=") and Items in (type(left), type(right)) and flows:
            flow = worst(flows)
            return Tracked(BOOL, flow) if flow.kind == "number" and not flow.gap else BOOL
        step = super().compared(node, left, op, right)
        if node.ops[1:]:  # `a < b < c` has an `and` in it
            self.tests(step, node)
        return step

    def uses_key(self, key: Value, node: tree.Node, subject: tree.Node) -> None:
        """A tensor is hashed by its identity."""
        for leaf in leaves([key]):
            if not is_traced(leaf):
                self.use("key", leaf, node, subject)

    def _among(self, whole: Value) -> Sequence[Value]:
        """A tensor in a list is most often looked for by its identity."""
        return [v for v in whole.values if not is_traced(v)] if type(whole) is Items else [whole]

    def items(self, value: Value, node: tree.Node) -> Items:
        if type(value) is Tracked and is_traced(value):
            self.goes_through(value, node, node)
        return super().items(value, node)

    def subscript(self, node: tree.Subscript, owner: Value, indices: Sequence[Value]) -> Value:
        if any(leaves(indices)) and (use := _use_of_index(owner)):
            written = [node.index] * len(indices)
            if isinstance(node.index, tree.Slice):
                written = [
                    part or node for part in (node.index.lower, node.index.upper, node.index.step)
                ]
            for index, subject in zip(indices, written, strict=True):
                if use == "key":
                    self.uses_key(index, node, subject)
                else:
                    self.use(use, index, node, subject)
        return super().subscript(node, owner, indices)

    def binary(self, node: tree.Node, left: Value, op: str, right: Value) -> Value:
        if op == "*" and isinstance(node, tree.BinOp):
            for items, count, subject in ((left, right, node.right), (right, left, node.left)):
                is_count = not is_traced(count) or flow_of(count).rank == 0
                if type(items) is Items and items.kind != "iterator" and is_count:
                    self.use("count", count, node, subject)
        for leaf in leaves([right]) if op == "%" and type(left) is str and "%s" not in left else ():
            self.use("percent", leaf, node)
        return super().binary(node, left, op, right)

    def formatted(self, node: tree.FString, values: Sequence[Value]) -> Value:
        for position in node.formatted:
            flow = flow_of(values[position])
            if flow.kind == "number" or flow.rank == 0:
                self.use("format", values[position], node.values[position])
        return super().formatted(node, values)

    def _try(self, node: tree.Try) -> Value:
        caught = (name for handler in node.handlers for name in handler.catches)
        hides = not HIDING.isdisjoint(caught) and not any(
            handler.body and type(handler.body[-1]) is tree.Raise for handler in node.handlers
        )
        self.caught += hides
        outcome = super()._try(node)
        self.caught -= hides
        return outcome


def _is_rewritten(statement: tree.Assert, test: tree.Node) -> bool:
    """Whether compile turns an `assert` into a check within its graph."""
    last = statement.test
    while isinstance(last, tree.BoolOp):
        last = last.right
    is_chain = isinstance(last, tree.Compare) and len(last.ops) > 1
    is_literal = statement.message is None or isinstance(statement.message, tree.Constant)
    return last is test and is_literal and not is_chain


def _is_parameter(scope: object, test: tree.Node) -> bool:
    if not (isinstance(scope, Function) and isinstance(test, tree.Name)) or scope.owner:
        return False
    return [type(each) for each in scope.bindings.get(test.id, ())] == [tree.Parameter]


def _use_of_index(owner: Value) -> str | None:
    for each in options(owner) if not is_traced(owner) else ():
        name = known.name if type(known := known_of(each)) is Instance else ""
        if type(each) is Table or name == DICT or is_dict_container(each):
            return "key"
        is_listed = is_sequence(each) or (type(each) is Object and is_container(each))
        if is_listed or type(each) is str or name in (LIST, TUPLE, SEQUENCE, STR.name):
            return "position"
    return None
