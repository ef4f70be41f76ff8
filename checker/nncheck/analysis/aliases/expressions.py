"""Work out what expressions may be."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from nncheck.analysis.aliases import calls, containers, torch_calls
from nncheck.analysis.aliases.arguments import Given, access_path
from nncheck.analysis.aliases.containers import Elements
from nncheck.analysis.aliases.model import (
    NOTHING,
    Certainty,
    Gradient,
    Spoiled,
    Step,
    Value,
    alternatives,
    join,
)
from nncheck.analysis.aliases.state import joined
from nncheck.analysis.aliases.tracker import Summary, Tracker, is_tensor
from nncheck.analysis.python import operations
from nncheck.analysis.python.values import Object, either, is_container, widened
from nncheck.source import tree
from nncheck.types import ANY, BOOL, INT, STR, TENSOR

if TYPE_CHECKING:
    from nncheck.analysis.aliases.summaries import Analysis

_Result = TypeVar("_Result")
_WHOLE = frozenset(":, .")


class Evaluator(Tracker):
    """The method that evaluates a node has the name of the node's class, after an underscore."""

    def __init__(self, analysis: "Analysis", summary: Summary, is_tracked: bool) -> None:
        super().__init__(summary, is_tracked)
        self.analysis = analysis
        self.round = 0
        self.is_last_round = False
        self._members: dict[tuple[tree.Node, str], tree.Attribute] = {}
        """Memory is told apart by its node, so each round of a loop must get the same."""
        self.yielded: list[Value] = []
        self.loop_sources: dict[str, list[str]] = {}
        """For the variable of a loop, the variables that it takes its values from."""

    def evaluate(self, node: tree.Expr) -> Value:
        method = _METHODS.get(type(node))
        return Value() if method is None else method(self, node)

    def evaluate_all(self, nodes: Iterable[tree.Expr], *before: Value) -> list[Value]:
        """The values of operands, each as it is once the last has been worked out."""
        start, values = len(self.log), [*before]
        for node in nodes:
            value = self.evaluate(node)
            if len(self.log) > start:
                values = [self.caught_up(earlier, start) for earlier in values]
                start = len(self.log)
            values.append(value)
        return values

    def assign(self, target: tree.Expr, value: Value) -> None:
        raise NotImplementedError

    def repeat(self, items: Elements, body: Callable[[Value], bool]) -> bool:
        raise NotImplementedError

    def call(self, callee: Value, given: Given) -> Value:
        return calls.call(self, callee, given)

    def member(self, owner: Value, name: str, node: tree.Node) -> Value:
        """An attribute that a node asks for in another way than by a dot."""
        made = tree.Attribute(node.start, node.end, tree.Expr(0, 0), name)
        return calls.attribute(self, owner, self._members.setdefault((node, name), made))

    def text(self, node: tree.Node) -> str:
        return self.scope.module.file.text[node.start : node.end]

    def part(self, index: tree.Node) -> object:
        """Equal for indices that pick the same elements, and false for one that picks all."""
        text = self.text(index).replace("None", "")
        if _WHOLE.issuperset(text):
            return None
        return (text, self.round) if any(letter.isalpha() for letter in text) else text

    def holders(self, target: tree.Expr | None) -> tuple[list[str], bool]:
        """What a write through an expression is meant for, and whether that is an attribute."""
        path = access_path(target)
        if not path:
            return [], False
        root = self.state.variables.get(path[0])
        is_direct = root is None or any(ref.memory.shape == "object" for ref in root.refs)
        return path + self.loop_sources.get(path[0], []), is_direct

    def pass_history(self, holders: Sequence[str], written: Value) -> None:
        """Backward goes from a tensor to all that was written into it."""
        old = self.state.variables.get(holders[0]) if holders else None
        is_cut = any(ref.passes("detach", "data") for ref in written.refs)
        if old and not is_cut and all(ref.memory.shape == "data" for ref in old.refs):
            self.state.variables[holders[0]] = self.derived(old, [written], Gradient.NONE)

    def run_backward(self, value: Value) -> None:
        for each in self.state.reachable(value):
            self.summary.spoiled |= {item: None for item in each.history if type(item) is Spoiled}

    def truth_of(self, value: Value) -> bool | None:
        is_changeable = any(ref.memory.shape != "object" for ref in value.refs)
        return None if is_changeable else operations.truth(value.known)

    def fork(
        self, arms: Sequence[Callable[[], _Result | None]], test: tree.Expr | None = None
    ) -> list[_Result]:
        """Follow several paths from one state, and join those that give a result.

        With a `test`, there are two: where it holds, and where it does not.
        """
        before, results, states = self.state, [], []
        self.forks += 1
        for number, arm in enumerate(arms):
            self.state = before.copy()
            if test is not None:
                self.narrow(test, number == 0)
            with self.assuming(test, number == 0):
                result = arm()
            if result is not None:
                results.append(result)
                states.append(self.state)
        self.forks -= 1
        if test is not None and len(states) == 2:
            one, two = (state.variables for state in states)
            for name in [n for n, value in one.items() if two.get(n, value) is not value]:
                one[name] = self.guarded(one[name], test, True)
                two[name] = self.guarded(two[name], test, False)
        self.state = joined(states) if states else before
        return results

    def branch(
        self,
        test: tree.Expr,
        body: Callable[[], _Result | None],
        orelse: Callable[[], _Result | None],
    ) -> list[_Result]:
        """Follow the arms that a condition allows."""
        truth = self.truth_of(self.evaluate(test))
        if truth is None and not self.analysis.is_exhaustive:
            truth = self._truth_by_round(test)
        if truth is None:
            return self.fork([body, orelse], test)
        result = body() if truth else orelse()
        return [] if result is None else [result]

    def _truth_by_round(self, test: tree.Expr) -> bool | None:
        """For a test such as `i < n - 1`, which asks whether a loop is in its last round."""
        match test:
            case tree.Compare(
                operands=[tree.Name(id=name), tree.BinOp(op="-", right=tree.Constant(value=1))]
                | [tree.BinOp(left=tree.Name(id=name), op="+", right=tree.Constant(value=1)), _],
                ops=["<" | "!=" | "==" | ">=" as op],
            ) if name in self.loop_sources:
                return self.is_last_round == (op in ("==", ">="))
        return None

    @contextmanager
    def assuming(self, test: tree.Expr | None, holds: bool) -> Iterator[None]:
        """Know it if a condition rules out training."""
        was_inferring = self.is_inferring
        self.is_inferring |= test is not None and self._excludes_training(test, holds)
        yield
        self.is_inferring = was_inferring

    def _excludes_training(self, test: tree.Expr, holds: bool) -> bool:
        match test:
            case tree.UnaryOp(op="not"):
                return self._excludes_training(test.operand, not holds)
            case tree.BoolOp() if holds == (test.op == "and"):
                return any(self._excludes_training(part, holds) for part in (test.left, test.right))
        return not holds and isinstance(test, tree.Attribute) and test.attr == "training"

    def _condition(self, test: tree.Expr, holds: bool) -> tuple[str, bool]:
        if isinstance(test, tree.UnaryOp) and test.op == "not":
            return self._condition(test.operand, not holds)
        text = self.text(test)
        return text.replace(" is not ", " is "), holds != (" is not " in text)

    def guarded(self, value: Value, test: tree.Expr, holds: bool) -> Value:
        """A value that has its memory where a condition holds, or does not."""
        guard = {self._condition(test, holds)}
        return value.with_refs(ref._replace(guards=ref.guards | guard) for ref in value.refs)

    def narrow(self, test: tree.Expr, holds: bool) -> None:
        """Drop from the variables what a condition rules out."""
        variables = self.state.variables
        match test:
            case tree.UnaryOp(op="not"):
                return self.narrow(test.operand, not holds)
            case tree.BoolOp() if holds == (test.op == "and"):
                self.narrow(test.left, holds)
                return self.narrow(test.right, holds)
            case tree.Compare(operands=[tree.Name(id=name), tree.Constant(value=None)], ops=[op]):
                if name in variables and holds == (op in ("is", "==")):
                    variables[name] = Value(None)
                elif name in variables:
                    variables[name] = variables[name].known_as(
                        either(alternatives(variables[name].known))
                    )
            case tree.Call(args=[tree.Name(id=name), cls]) if holds and name in variables:
                if self.scope.external_name(cls) == TENSOR.name:
                    variables[name] = variables[name].known_as(TENSOR)
        excluded = self._condition(test, not holds)
        for name, value in variables.items():
            if value.refs and any(excluded in ref.guards for ref in value.refs):
                refs = (
                    r.at_most(Certainty.POSSIBLE) if excluded in r.guards else r for r in value.refs
                )
                variables[name] = value.with_refs(refs)
        return None

    def _spread(self, nodes: Sequence[tree.Expr], values: Sequence[Value]) -> list[Elements]:
        """What each item of a display stands for."""
        return [
            containers.elements(self, value)
            if isinstance(node, tree.Starred)
            else Elements([value])
            for node, value in zip(nodes, values, strict=True)
        ]

    def subscript(self, node: tree.Subscript, owner: Value, indices: Sequence[Value]) -> Value:
        is_slice = isinstance(node.index, tree.Slice)
        is_layers = isinstance(owner.known, Object) and is_container(owner.known)
        if isinstance(node.index, tree.Slice) and (is_layers or containers.is_sequence(owner)):
            parts = node.index.lower, node.index.upper, node.index.step
            bounds = [self.evaluate(part).known if part else None for part in parts]
            return containers.sliced(self, node, owner, bounds)
        is_data = bool(owner.refs) and all(ref.memory.shape == "data" for ref in owner.refs)
        is_grid = isinstance(node.index, tree.Tuple | tree.Compare) or is_slice
        if is_data and (is_tensor(owner) or is_grid or is_tensor(indices[0])):
            return torch_calls.indexed(
                self, node, owner if is_slice else owner.known_as(TENSOR), indices
            )
        if is_slice:
            return owner.known_as(ANY)
        key = containers.key_of(indices[0]) if len(indices) == 1 else ...
        value = containers.item(self, owner, key, Step("part", self.site(node)))
        return value.at_most(Certainty.POSSIBLE) if is_data and indices[0].refs else value

    def operands(self, node: tree.Subscript) -> tuple[Value, list[Value]]:
        owner, *values = self.evaluate_all([node.value, *node.indices])
        return owner, values or [Value()]

    def binary(self, node: tree.Node, left: Value, op: str, right: Value) -> Value:
        if not (left.refs or right.refs):
            known = operations.binary(left.known, op, right.known)
            return Value(widened(known) if self.is_vague else known)
        if op in "+*" and (containers.is_sequence(left) or containers.is_sequence(right)):
            return containers.combined(self, node, left, op, right)
        if op == "|" and (containers.is_mapping(left) or containers.is_mapping(right)):
            made = containers.copy(self, left, node)
            containers.update(self, made, right, node)
            return made
        return torch_calls.operator(self, node, op, left, right)

    def closure(self, node: tree.Lambda | tree.FunctionDef) -> Value:
        body = [node.body] if isinstance(node, tree.Lambda) else node.body
        names = {name.id for name in tree.walk(*body) if isinstance(name, tree.Name)}
        captured = {n: v for n, v in self.state.variables.items() if n in names}
        made = self.box(node, "object", {f".{name}": value for name, value in captured.items()})
        known = self.analysis.closure(self.scope, node, names)
        return made.known_as(known)

    def _Name(self, node: tree.Name) -> Value:
        return self.state.variables.get(node.id) or self.analysis.symbol(self.scope.lookup(node.id))

    def _Constant(self, node: tree.Constant) -> Value:
        return Value(node.value)

    def _FString(self, node: tree.FString) -> Value:
        self.evaluate_all(node.values)
        return Value(STR)

    def _Attribute(self, node: tree.Attribute) -> Value:
        return calls.attribute(self, self.evaluate(node.value), node)

    def _Subscript(self, node: tree.Subscript) -> Value:
        return self.subscript(node, *self.operands(node))

    def _Slice(self, node: tree.Slice) -> Value:
        self.evaluate_all(filter(None, (node.lower, node.upper, node.step)))
        return Value(INT)

    def _Starred(self, node: tree.Starred) -> Value:
        return self.evaluate(node.value)

    def _Call(self, node: tree.Call) -> Value:
        return calls.evaluate(self, node)

    def _UnaryOp(self, node: tree.UnaryOp) -> Value:
        operand = self.evaluate(node.operand)
        if node.op == "not":
            truth = self.truth_of(operand)
            return Value(BOOL if truth is None else not truth)
        if not operand.refs:
            return Value(operations.binary(0, node.op, operand.known))
        return operand if node.op == "+" else torch_calls.operator(self, node, node.op, operand)

    def _BinOp(self, node: tree.BinOp) -> Value:
        left, right = self.evaluate_all((node.left, node.right))
        return self.binary(node, left, node.op, right)

    def _BoolOp(self, node: tree.BoolOp) -> Value:
        left, goes_on = self.evaluate(node.left), node.op == "and"
        truth = self.truth_of(left)
        if truth is not None:
            return self.evaluate(node.right) if truth == goes_on else left
        ended = Value(not goes_on) if left.known == BOOL else left
        return join(self.fork([lambda: ended, lambda: self.evaluate(node.right)]))

    def _Compare(self, node: tree.Compare) -> Value:
        values, op = self.evaluate_all(node.operands), node.ops[0]
        is_identity = "i" in op  # `is`, `in`, and their negations
        if not is_identity and any(r.memory.shape == "data" for v in values for r in v.refs):
            return torch_calls.operator(self, node, op, *values)
        is_open = len(values) > 2 or (op.endswith("in") and values[1].refs)
        return Value(BOOL if is_open else operations.compare(values[0].known, op, values[1].known))

    def _IfExp(self, node: tree.IfExp) -> Value:
        def arm(source: tree.Expr, holds: bool) -> Value:
            return self.guarded(self.evaluate(source), node.test, holds)

        return join(
            self.branch(node.test, lambda: arm(node.body, True), lambda: arm(node.orelse, False))
        )

    def _Tuple(self, node: tree.Tuple | tree.List | tree.Set) -> Value:
        items = containers.concatenated(*self._spread(node.items, self.evaluate_all(node.items)))
        if isinstance(node, tree.Tuple):
            return containers.sequence(self, node, "tuple", items)
        kept = [value.through(Step("kept", self.site(node))) for value in items.values]
        exact = items.exact and isinstance(node, tree.List)
        return containers.sequence(self, node, "list", Elements(kept, exact))

    _List = _Set = _Tuple

    def _Dict(self, node: tree.Dict) -> Value:
        made = self.box(node, "dict", {})
        for key, value in zip(node.keys, self.evaluate_all(node.values), strict=True):
            if key is None:
                containers.update(self, made, value, node)
            else:
                kept = value.through(Step("kept", self.site(node)))
                self.store(made, containers.key_of(self.evaluate(key)), kept)
        return made

    def _Comprehension(self, node: tree.Comprehension) -> Value:
        made = self.box(node, "dict" if node.key else "list", {})
        names = {
            n.id for c in node.clauses for n in tree.walk(c.target) if isinstance(n, tree.Name)
        }
        outer = {name: self.state.variables[name] for name in names & self.state.variables.keys()}
        self._comprehend(node, node.clauses, made)
        self.state.variables = {
            n: v for n, v in self.state.variables.items() if n not in names
        } | outer
        return made

    def _comprehend(
        self, node: tree.Comprehension, clauses: list[tree.Clause], made: Value
    ) -> None:
        if not clauses:
            element = self.evaluate(node.element)
            if node.key:
                self.store(made, containers.key_of(self.evaluate(node.key)), element)
            else:
                containers.extend(self, made, Elements([element]), node)
            return

        def body(item: Value) -> bool:
            self.assign(clauses[0].target, item)
            self.evaluate_all(clauses[0].conditions)
            self._comprehend(node, clauses[1:], made)
            return True

        items = containers.elements(self, self.evaluate(clauses[0].iter))
        self.repeat(items, body)
        if clauses[0].conditions or not items.exact:
            self.store(made, ..., NOTHING)

    def _Lambda(self, node: tree.Lambda) -> Value:
        return self.closure(node)

    def _NamedExpr(self, node: tree.NamedExpr) -> Value:
        self.assign(node.target, value := self.evaluate(node.value))
        return value

    def _Suspend(self, node: tree.Suspend) -> Value:
        value = self.evaluate(node.value) if node.value else Value(None)
        self.read([value], node)
        self.escape(value)  # whoever gets it may do anything before the function goes on
        self.yielded.append(value)
        return self.unknown(node)


# Any: each method takes its own class of node.
_METHODS: dict[type, Callable[[Evaluator, Any], Value]] = {
    cls: getattr(Evaluator, f"_{cls.__name__}")
    for cls in vars(tree).values()
    if isinstance(cls, type) and hasattr(Evaluator, f"_{cls.__name__}")
}
