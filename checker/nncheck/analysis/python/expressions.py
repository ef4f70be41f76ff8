"""Work out the values of expressions."""

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar

from nncheck.analysis.index.predicates import SWAPPED
from nncheck.analysis.names.annotations import class_of, container
from nncheck.analysis.names.scopes import Site, target_names
from nncheck.analysis.python import operations
from nncheck.analysis.python.conditions import Conditions
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_constant, is_sequence, is_set_of_constants, is_tensor
from nncheck.analysis.python.values import (
    NOTHING,
    Closure,
    Items,
    Kind,
    OneOf,
    Table,
    Tracked,
    Value,
    either,
    is_live,
    options,
    shown_options,
    widened,
)
from nncheck.facts.script_types import DICT
from nncheck.source import tree
from nncheck.types import ANY, BOOL, INT, STR, TENSOR, AnyType, Instance


class Expressions(Conditions):
    """The method that evaluates a node has the name of the node's class, after an underscore."""

    methods: ClassVar[dict[type, Callable[..., Value]]]

    def __init_subclass__(cls) -> None:
        cls.methods = tree.methods_by_node(cls)

    def assign(self, target: tree.Expr, value: Value) -> None:
        raise NotImplementedError

    def evaluate(self, node: tree.Expr) -> Value:
        if type(node) is tree.Name and node.id in self.frame.variables:  # most are
            return self.frame.variables[node.id]
        return self.methods.get(type(node), _unknown)(self, node)

    def evaluate_all(self, nodes: Iterable[tree.Expr], *before: Value) -> list[Value]:
        """The values of operands, each as it is once the last has been worked out."""
        self.operands.append(values := [*before])
        for node in nodes:
            value = self.evaluate(node)
            values.append(value)
        return self.operands.pop()

    def evaluate_call(self, node: tree.Call, is_used: bool = True) -> Value:
        func = node.func
        if type(func) is not tree.Attribute:
            callee, call = self._arguments(node, self.evaluate(func), is_used)
            return self.call(callee, call)
        inner, name = func.value, func.attr
        if not is_used and type(inner) is tree.Call and name.endswith("_") and self.summarises:
            owner = self.evaluate_call(inner, is_used=False)  # in-place methods in a chain
        else:
            owner = self.evaluate(inner)
        owner, call = self._arguments(node, owner, is_used, inner)
        if type(owner) is OneOf:
            return self.each(owner, lambda option: self._call_method(option, func, call))
        return self._call_method(owner, func, call)

    def _call_method(self, receiver: Value, func: tree.Attribute, call: Call) -> Value:
        is_opaque = receiver is ANY or isinstance(receiver, _OPAQUE)
        if is_opaque and (self.summarises or not class_of(receiver)):
            return self.library.call_member(self, receiver, func.attr, call)
        return self.call(self.attribute(receiver, func.attr, func), call)

    def _arguments(
        self, node: tree.Call, first: Value, is_used: bool, source: tree.Expr | None = None
    ) -> tuple[Value, Call]:
        """The arguments of a call, and what was worked out before them as it is afterwards."""
        args, keywords = node.args, node.keywords
        nodes = args + [keyword.value for keyword in keywords] if keywords else args
        first, *values = self.evaluate_all(nodes, first)
        call = Call(values, {}, True, Site(self.frame.scope, node), NOTHING, is_used)
        if self.summarises:
            call.sources = {
                id(option): written
                for value, written in zip((first, *values), (source, *nodes), strict=True)
                if written
                for option in options(value)
            }
        if keywords or tree.Starred in map(type, args):
            self._spread(node, call)
        return first, call

    def _spread(self, node: tree.Call, call: Call) -> None:
        """Sort the values of all arguments, which are in `positional` so far."""
        values, call.positional, hidden = iter(call.positional), [], list[Value]()
        for argument in node.args:
            items = self.items(next(values), node) if type(argument) is tree.Starred else None
            call.exact &= items is None or items.exact
            (call.positional if call.exact else hidden).extend(
                items.values if items else [next(values)]
            )
        for keyword in node.keywords:
            if keyword.name is not None:
                call.named[keyword.name] = next(values)
                continue
            table = self.entries(next(values), node)
            call.exact &= table.exact
            hidden.append(table.rest)
            if table.exact or not self.summarises:
                call.named |= {str(key): item for key, item in table.entries.items()}
            else:
                hidden += table.entries.values()
        if hidden and self.summarises and (live := [*filter(is_live, hidden)]):
            call.rest = either((self.possible(either(live)), ANY))

    def binary(self, node: tree.Node, left: Value, op: str, right: Value) -> Value:
        if type(left) in _SCALARS and type(right) in _SCALARS and not self.summarises:
            return operations.binary(left, op, right)
        if isinstance(left, OneOf) and is_sequence(left) and is_live(left):
            return self.each(left, lambda option: self.binary(node, option, op, right))
        if isinstance(right, OneOf) and is_sequence(right) and is_live(right):
            return self.each(right, lambda option: self.binary(node, left, op, option))
        if op == "*" and isinstance(right, Items):
            left, right = right, left
        if op in ("+", "*") and not (is_tensor(left) or is_tensor(right)):
            is_ours = is_sequence(left) and not isinstance(left, OneOf)
            is_theirs = (
                op == "*" or is_live(left) or isinstance(right, Instance) or is_sequence(right)
            )
            if (is_ours and is_theirs) or (
                is_sequence(right) and (is_live(left) or is_live(right))
            ):
                return self.combined(left, op, right, node)
        if op == "|" and self.summarises and Table in (type(left), type(right)):
            made = self.make(node, Table({}))
            self.update(made, left, node)
            self.update(made, right, node)
            return made
        known = operations.binary(left, op, right)
        return self.domain.operator(
            node, op, (left, right), widened(known) if self.is_vague else known
        )

    def subscript(self, node: tree.Subscript, owner: Value, indices: Sequence[Value]) -> Value:
        key = indices[0] if len(indices) == 1 else ANY

        def read(option: Value) -> Value:
            plain = option.known if isinstance(option, Tracked) else option
            if isinstance(node.index, tree.Slice):
                known = self.sliced(plain, indices, node)
            else:
                known = self.item(plain, key, node)
            return known if plain is option else self.domain.index(node, option, indices, known)  # type: ignore[arg-type]

        return (
            self.each(owner, read)
            if is_live(owner)
            else ANY
            if isinstance(owner, OneOf)
            else read(owner)
        )

    def subscript_operands(self, node: tree.Subscript) -> tuple[Value, list[Value]]:
        """For a slice, the indices are its three bounds."""
        index, nodes = node.index, node.indices
        if isinstance(index, tree.Slice):
            nodes = [part or _NONE for part in (index.lower, index.upper, index.step)]
        owner, *indices = self.evaluate_all([node.value, *nodes])
        return owner, indices

    def _Name(self, node: tree.Name) -> Value:
        return self.value_of(self.frame.scope.resolve(node))

    def _Constant(self, node: tree.Constant) -> Value:
        return node.value

    def _FString(self, node: tree.FString) -> Value:
        self.evaluate_all(node.values if self.domain.is_sound else ())
        return STR

    def _Attribute(self, node: tree.Attribute) -> Value:
        return self.attribute(self.evaluate(node.value), node.attr, node)

    def _Subscript(self, node: tree.Subscript) -> Value:
        return self.subscript(node, *self.subscript_operands(node))

    def _Slice(self, node: tree.Slice) -> Value:
        self.evaluate_all(filter(None, (node.lower, node.upper, node.step)))
        return INT

    def _Starred(self, node: tree.Starred) -> Value:
        return self.evaluate(node.value)

    def _Call(self, node: tree.Call) -> Value:
        return self.evaluate_call(node)

    def _UnaryOp(self, node: tree.UnaryOp) -> Value:
        if node.op == "not":
            value = self.condition(node.operand)
            if (truth := self.decided(value)) is not None:
                return not truth
            likely = operations.common_truth(shown_options(value))
            return BOOL if likely is None else self.presumed(not likely)
        operand = self.evaluate(node.operand)
        known = operations.binary(0, node.op, operand)
        known = known if node.op != "~" or known == TENSOR else ANY
        return self.domain.operator(node, node.op, (operand,), known)

    def _BinOp(self, node: tree.BinOp) -> Value:
        left, right = self.evaluate_all((node.left, node.right))
        return self.binary(node, left, node.op, right)

    def _BoolOp(self, node: tree.BoolOp) -> Value:
        return self.boolean(node, self.evaluate)

    def _Compare(self, node: tree.Compare) -> Value:
        values = self.evaluate_all(node.operands)
        outcome: Value = True
        for left, op, right in zip(values, node.ops, values[1:], strict=False):
            if (step := self.compared(node, left, op, right)) is False:
                return False
            outcome = outcome if step is True else step
        return outcome

    def compare(self, left: Value, op: str, right: Value) -> Value:
        return operations.compare(left, op, right)

    def compared(self, node: tree.Compare, left: Value, op: str, right: Value) -> Value:
        """One link of a comparison."""
        step = self.compare(left, op, right)
        if step in (BOOL, ANY) and self.guess is not None:
            return self._guessed(left, op, right)
        if is_constant(step) or op in operations.IDENTITY + operations.MEMBERSHIP:
            return step
        return self.domain.operator(node, op, (left, right), step)

    def _guessed(self, left: Value, op: str, right: Value) -> bool:
        """The same for a comparison that is written the other way round."""
        if op in operations.IDENTITY:
            return op == "is not"  # None comes from defaults and literals, so this is not None
        op = SWAPPED.get(op, op) if is_constant(left) else op
        has_bound = is_constant(left) or is_constant(right)
        return self.decide() != (op in ("!=", "not in", "<=", "<" if has_bound else ">="))

    def _IfExp(self, node: tree.IfExp) -> Value:
        ways = (lambda: self.evaluate(node.body)), lambda: self.evaluate(node.orelse)
        return self.branch(node.test, self.condition(node.test), *ways)

    def _Tuple(self, node: tree.Tuple | tree.List | tree.Set) -> Value:
        if isinstance(node, tree.Set) and not self.summarises:
            return container("builtins.set")
        kind: Kind = _KINDS[type(node)]
        made = Items(kind, [])
        for item, value in zip(node.items, self.evaluate_all(node.items), strict=True):
            more = (
                self.items(value, node) if isinstance(item, tree.Starred) else Items(kind, [value])
            )
            made.values += more.values
            made.exact &= more.exact
        if isinstance(node, tree.Set):
            made.exact &= is_set_of_constants(made.values)
        if kind != "tuple":
            made.values = [self.domain.copied(node, value) for value in made.values]
        return self.make(node, made)

    _List = _Set = _Tuple

    def _Dict(self, node: tree.Dict) -> Value:
        table = self.make(node, Table({}))
        entries: dict[str | float | None, Value] = {}
        for source, value in zip(node.keys, self.evaluate_all(node.values), strict=True):
            if source is not None and is_constant(key := self.evaluate(source)):
                entries[key] = value
                continue
            self.update(table, Table(entries), node)
            entries = {}
            self.set_item(table, ANY, value, node) if source else self.update(table, value, node)
        self.update(table, Table(entries), node)
        return table

    def _Comprehension(self, node: tree.Comprehension) -> Value:
        variables, names = self.frame.variables, target_names(*(c.target for c in node.clauses))
        outer = {name: variables[name] for name in names if name in variables}
        made = self.make(node, Items("list" if node.kind == "list" else "iterator", []))
        self.operands.append([made])
        self._comprehend(node, node.clauses, made)
        self.operands.pop()
        for name in names:
            variables.pop(name, None)
        variables |= outer
        if node.kind == "dict":
            self.update(table := self.make(node, Table({})), made, node)
            return table if table.entries or table.exact or table.place else container(DICT)
        if node.kind == "set":
            self.disturb(made)
        return made if node.kind != "set" or made.place else container("builtins.set")

    def _comprehend(
        self, node: tree.Comprehension, clauses: list[tree.Clause], made: Items
    ) -> None:
        if not clauses:
            values = self.evaluate_all([node.key, node.element] if node.key else [node.element])
            element = self.make(node.element, Items("tuple", values)) if node.key else values[0]
            self.extend(made, Items("list", [element]), node)
            return
        clause = clauses[0]

        def passing(tests: Sequence[tree.Expr]) -> Value:
            if not tests:
                self._comprehend(node, clauses[1:], made)
                return None
            return self.branch(
                tests[0], self.condition(tests[0]), lambda: passing(tests[1:]), lambda: None
            )

        def body(item: Value) -> bool:
            self.steps += 1
            self.assign(clause.target, item)
            passing(clause.conditions)
            return True

        items = self.items(self.evaluate(clause.iter), clause.iter)
        self.repeat(items, body)
        if self.is_exhausted or not (
            self.domain.is_sound or (items.exact and (self.is_exact or not clause.conditions))
        ):
            self.disturb(made)

    def _Lambda(self, node: tree.Lambda) -> Value:
        return Closure(self.frame.scope, node, self.frame.variables)

    def _NamedExpr(self, node: tree.NamedExpr) -> Value:
        self.assign(node.target, value := self.evaluate(node.value))
        return value

    def _Suspend(self, node: tree.Suspend) -> Value:
        value = self.evaluate(node.value) if node.value else None
        self.domain.returned(node, value)
        self.domain.escape(value)  # whoever gets it may do anything before the function goes on
        self.frame.yielded.append(value)
        return self.unknown(node)


def _unknown(machine: Expressions, node: tree.Expr) -> Value:
    return ANY


_SCALARS = {int, float, str, Instance, AnyType}
_OPAQUE = (Tracked, Instance)
_NONE = tree.Constant(0, 0, None)
_KINDS: dict[type, Kind] = {tree.Tuple: "tuple", tree.List: "list", tree.Set: "iterator"}
