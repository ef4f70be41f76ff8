"""Follow statements, and whole calls."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext

from nncheck.analysis.index.contents import index
from nncheck.analysis.index.predicates import predicate
from nncheck.analysis.names.scopes import Function, Scope, nested_statements
from nncheck.analysis.python import operations
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.calls import Callee, Library
from nncheck.analysis.python.control import Control
from nncheck.analysis.python.domain import Call, Observer
from nncheck.analysis.python.heap import Snapshot, samples
from nncheck.analysis.python.paths import Frame, vague
from nncheck.analysis.python.values import (
    NOTHING,
    Arguments,
    Closure,
    Object,
    Table,
    Value,
    is_live,
)
from nncheck.source import tree
from nncheck.source.abandoning import stop_if_outdated
from nncheck.types import ANY

_MOST_SPLITS = 2


class Interpreter(Control):
    """If it `splits`, code that tests one thing several times is followed once for each outcome."""

    splits = False
    follows_generators = False
    """Whether a call of a generator gives all that it yields."""

    def __init__(
        self, world: World, library: Library, guess: bool | None, observer: Observer | None = None
    ) -> None:
        super().__init__(guess, observer)
        self.world, self.library = world, library
        self.stack = []
        self.frame = Frame(None, {})  # type: ignore[arg-type]  # each way in brings a scope

    def run(self, scope: Scope, node: Callee, given: Arguments, outer: dict[str, Value]) -> Value:
        """Follow one call of a function, whose names are those of `scope` and `outer`."""
        if (
            self.is_exhausted
            or len(self.stack) > self.deepest
            or self.stack.count(node) > self.most_recursions
        ):
            return self.unfollowed(ANY, given) if isinstance(given, Call) else ANY
        self.stack.append(node)
        variables = outer | self.bind(scope.parent or scope, node, given)
        if isinstance(node, tree.Lambda):
            result = self.evaluate_in(scope, node.body, variables)
        else:
            result = self.run_body(scope, node.body, variables)
        self.stack.pop()
        return ANY if result is NOTHING else result

    def run_body(
        self, scope: Scope, body: Sequence[tree.Stmt], variables: dict[str, Value]
    ) -> Value:
        stop_if_outdated()
        outer, frame = self.frame, Frame(scope, variables)
        self.frame = frame
        last = body[-1] if body else _NOWHERE
        frame.last, frame.forks = last, self.forks
        if self.block(body) is None:
            self._return(None, last)
        result = frame.results[0][0] if len(frame.results) == 1 else NOTHING
        if frame.results and frame.results[0][1] is not _AS_IT_IS:
            result = self.gather(frame.results)
        if (
            self.follows_generators
            and isinstance(scope, Function)
            and body is scope.body
            and scope.is_generator
        ):
            result = self.make(scope, samples("iterator", frame.yielded))
        self.frame = outer
        return result

    def block(self, body: Sequence[tree.Stmt]) -> Value:
        frame, number = self.frame, 0
        while number < len(body):
            first, number = number, number + 1
            self.steps += 1
            self.followed += 1
            frame.statement = body[first]
            if self.splits and number < len(body) and (found := self._repeated_test(body, first)):
                test, number = found
                outcome = self.split(test, lambda part=body[first:number]: self.block(part))  # type: ignore[misc]
            else:
                outcome = self._statement(body[first])
            if frame.caught is not None:
                frame.caught.append(vague(self.snapshot()))
            if outcome is NOTHING:
                return NOTHING
        return None

    def _repeated_test(self, body: Sequence[tree.Stmt], first: int) -> tuple[tree.Expr, int] | None:
        """A test in one statement that a later one makes again, and the end of that stretch."""
        if len(self.frame.assumed) >= _MOST_SPLITS or self.is_vague or self.is_thrifty:
            return None
        start, after = body[first].start, body[first + 1].start
        found: list[tuple[tree.Expr, int]] = []
        for group in index(self.frame.scope).repeated_tests:
            test = next((test for test in group if start <= test.start < after), None)
            if test and predicate(test).key not in self.frame.assumed and self._is_open(test):
                end = max(statement.end for statement in nested_statements(body[-1:]))
                if last := max((t.start for t in group if after <= t.start < end), default=0):
                    found.append((test, sum(statement.start <= last for statement in body)))
        return max(found, key=lambda pair: pair[1], default=None)  # the others lie within it

    def _is_open(self, test: tree.Expr) -> bool:
        """Whether a test can be worked out ahead, harmlessly, and may go either way."""
        frame, nodes = self.frame, list(tree.walk(test))
        names = {node.id for node in nodes if isinstance(node, tree.Name)}
        if any(name in frame.scope.bindings for name in names - frame.variables.keys()):
            return False
        has_effect = any(isinstance(node, tree.Call | tree.NamedExpr) for node in nodes)
        return has_effect or operations.truth(self.evaluate(test)) is None

    def _statement(self, node: tree.Stmt) -> Value:
        match node:
            case tree.Assign():
                self._assign_all(node, node.targets, node.value)
            case tree.ExprStmt(value=tree.Call() as call):
                self.evaluate_call(call, is_used=False)
            case tree.ExprStmt():
                self.evaluate(node.value)
            case tree.If():
                return self._if(node)
            case tree.Return():
                value = self.evaluate(node.value) if node.value else None
                self.observer.returned(self.site(node), value)
                return self._return(value, node)
            case tree.AnnAssign(value=tree.Expr() as source):
                self._assign_all(node, [node.target], source)
            case tree.AugAssign():
                self._augment(node)
            case tree.For() | tree.While():
                return self._loop(node)
            case tree.With():
                return self._with(node)
            case tree.Try():
                return self._try(node)
            case tree.Match():
                self.domain.escape(self.evaluate(node.subject))
                self._bind_unknown(node)
                bodies = [case.body for case in node.cases] + [[]] * (not node.cases[-1].catches)
                return self.fork(lambda body=body: self.block(body) for body in bodies)
            case tree.Raise() | tree.Assert(test=tree.Constant(value=False)):
                if self.guess is not None:
                    self.disturb(self._receiver())
                return NOTHING
            case tree.Assert():
                if self.observer.follows_every_call or self.domain.is_sound:
                    with self.domain.asserting():
                        self.evaluate(node.test)
                self._require(node.test, True)
                return None if self.narrow(node.test, True) else NOTHING
            case tree.Simple(keyword="break" | "continue" as keyword):
                self.frame.jumps.get(keyword, []).append(self.snapshot())
                return NOTHING
            case tree.FunctionDef() if self.frame.scope.parent is not None:
                if self.summarises or not node.decorators:
                    self._bind(
                        node.name, Closure(self.frame.scope, node, self.frame.variables), node
                    )
            case tree.Delete(target=tree.Subscript() as target):
                self._delete_item(node, target)
            case tree.Delete(target=tree.Attribute(value=owner, attr=name)):
                if isinstance(made := self.evaluate(owner), Object):
                    kept = {key: v for key, v in made.state.attributes.items() if key != name}
                    self.alter(made.members, Table.of(kept, made.state.exact))
        return None

    def _return(self, value: Value, node: tree.Node) -> Value:
        self.domain.returned(node, value)
        is_only_way = node is self.frame.last and not (
            self.frame.results or self.forks > self.frame.forks
        )
        self.frame.results.append((value, _AS_IT_IS if is_only_way else self.snapshot()))
        return NOTHING

    def _with(self, node: tree.With) -> Value:
        with self.domain.within():
            for item in node.items:
                self.domain.entered(manager := self.evaluate(item.context), item.context)
                if item.target:  # one that holds no tensor, such as a file, gives none
                    self.assign(item.target, self.unknown(item.target) if is_live(manager) else ANY)
            is_meant = any(_expects_error(item.context) for item in node.items)
            with self.unobserved() if is_meant else nullcontext():
                outcome = self.block(node.body)
        return None if is_meant else outcome

    def _try(self, node: tree.Try) -> Value:
        frame = self.frame
        outer, caught, returns = frame.caught, list[Snapshot](), len(frame.results)

        def tried() -> Value:
            frame.caught = caught if self.domain.is_sound else None
            outcome = self.block(node.body)
            frame.caught = outer
            return outcome or self.block(node.orelse)

        def handled(handler: tree.Branch) -> Value:
            self.restore(self.snapshot(), *caught)
            self._bind_unknown(node)
            return self.block(handler.body)

        arms: list[Callable[[], Value]] = [lambda h=h: handled(h) for h in node.handlers]  # type: ignore[misc]
        outcome = (
            self.fork(self._ways_through_try(tried, arms))
            if arms and self.guess is None
            else tried()
        )
        if outer is not None:
            outer += caught
        if node.finalbody and self.domain.is_sound:
            self.restore(self.snapshot(), *caught, *(vague(p) for _, p in frame.results[returns:]))
        return self.block(node.finalbody) or outcome

    def _ways_through_try(
        self, tried: Callable[[], Value], others: list[Callable[[], Value]]
    ) -> Iterator[Callable[[], Value]]:
        return iter([tried, *others])


_NOWHERE = tree.Node(0, 0)
_AS_IT_IS = Snapshot({}, {}, is_vague=False)


def _expects_error(context: tree.Expr) -> bool:
    """Whether it is such as `pytest.raises(...)` or `self.assertRaises(...)`."""
    called = tree.dotted(context.func) if isinstance(context, tree.Call) else None
    name = (called or "").rpartition(".")[2]
    return name in ("raises", "suppress") or name.startswith(("assertRaises", "assert_raises"))
