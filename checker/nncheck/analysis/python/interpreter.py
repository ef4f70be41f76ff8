"""Follow statements, and whole calls."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

from nncheck.analysis.index.contents import index
from nncheck.analysis.index.predicates import predicate, readings, structure
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import (
    Function,
    Scope,
    bound_names,
    nested_statements,
    target_names,
)
from nncheck.analysis.python import operations
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.calls import DEEPEST_CALLS, Callee, Library
from nncheck.analysis.python.domain import Call, Observer
from nncheck.analysis.python.expressions import Expressions
from nncheck.analysis.python.heap import Snapshot, samples
from nncheck.analysis.python.kinds import is_container, is_sequence, is_tensor, leaf_of
from nncheck.analysis.python.paths import Frame, sampled, vague
from nncheck.analysis.python.values import (
    NOTHING,
    Arguments,
    Closure,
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
    type_of,
    widened,
)
from nncheck.source import tree
from nncheck.types import ANY

_MOST_SPLITS = 2


class Interpreter(Expressions):
    """A method that follows statements gives None if the path goes on after them, else NOTHING.

    If it `splits`, code that tests one thing several times is followed once for each outcome.
    """

    splits = False

    def __init__(
        self, world: World, library: Library, guess: bool | None, observer: Observer | None = None
    ) -> None:
        super().__init__(guess, observer)
        self.world, self.library = world, library
        self.stack = []
        self.frame = Frame(None, {})  # type: ignore[arg-type]  # each way in brings a scope

    def run(self, scope: Scope, node: Callee, given: Arguments, outer: dict[str, Value]) -> Value:
        """Follow one call of a function, whose names are those of `scope` and `outer`."""
        if self.is_exhausted or len(self.stack) > DEEPEST_CALLS or self.stack.count(node) > 1:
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
            self.summarises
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
        for group in index(self.frame.scope).repeated_tests:
            test = next((test for test in group if start <= test.start < after), None)
            if test and predicate(test).key not in self.frame.assumed and self._is_open(test):
                end = max(statement.end for statement in nested_statements(body[-1:]))
                if last := max((t.start for t in group if after <= t.start < end), default=0):
                    return test, sum(statement.start <= last for statement in body)
        return None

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
                bodies = [*(case.body for case in node.cases), []]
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
            case tree.Delete(target=tree.Subscript(value=owner)):
                self.each(self.evaluate(owner), self._shuffle)
            case tree.Delete(target=tree.Attribute(value=owner, attr=name)):
                if isinstance(made := self.evaluate(owner), Object):
                    kept = {key: v for key, v in made.state.attributes.items() if key != name}
                    self.alter(made.members, Table.of(kept, made.state.exact))
        return None

    def _shuffle(self, owner: Value) -> None:
        self.domain.store(self.frame.statement or _NOWHERE, owner, None) if isinstance(
            owner, Tracked
        ) else self.disturb(owner)

    def _return(self, value: Value, node: tree.Node) -> Value:
        self.domain.returned(node, value)
        is_only_way = node is self.frame.last and not (
            self.frame.results or self.forks > self.frame.forks
        )
        self.frame.results.append((value, _AS_IT_IS if is_only_way else self.snapshot()))
        return NOTHING

    def _receiver(self) -> Value:
        scope = self.frame.scope
        first = (
            scope.node.parameters[:1] if isinstance(scope, Function) and scope.has_receiver else []
        )
        return self.frame.variables.get(first[0].name) if first else None

    def _assign_all(self, node: tree.Stmt, targets: list[tree.Expr], source: tree.Expr) -> None:
        value = self.evaluate(source)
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
        frame.variables[name] = self.tamed(value) if type(value) is OneOf else value
        if frame.assumed:
            self.forget(name)
        if self.summarises:
            frame.loop_sources.pop(name, None)
            self.domain.bound(node, name, value)
            if name not in frame.scope.bindings and any(
                name in s.names for s in index(frame.scope)[tree.Simple]
            ):
                self.domain.escape(value)  # it is `global` or `nonlocal`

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
                    self._shuffle(option)
                    self.domain.escape(change)
                return option if is_list else self.binary(node, option, node.op, change)
            return option

        new = self.each(old, updated) if is_live(old) else updated(old)
        if new is old and not isinstance(target, tree.Name):
            return
        if not isinstance(target, tree.Subscript):
            sources = dict(self.frame.loop_sources)
            if isinstance(target, tree.Name) or not is_live(old):
                self.assign(target, new)
            self.frame.loop_sources = sources
        elif not leaf_of(owner) and not (leaf_of(old) and _is_from_outside(owner)):
            self._store(target, owner, indices, new)

    def _if(self, node: tree.If) -> Value:
        if self.guess is not None:
            # A check of the arguments is taken to pass: only instances that exist are of interest.
            for failing, passing in ((node.body, node.orelse), (node.orelse, node.body)):
                if failing and isinstance(failing[-1], tree.Raise):
                    self._require(node.test, failing is node.orelse)
                    return self.block(passing)
        guesses, value = self.guesses, self.condition(node.test)
        if self.guess is not None and not (value := self.decided(value)) and self.guesses > guesses:
            value = self._is_last_case(node)
        elif node is self.frame.last_class_test and operations.truth(value) is None:
            value = self.presumed(True)
        match node.orelse:
            case [tree.If(orelse=[]) as last] if self._unknown_subject(node.test) is not None:
                if self._unknown_subject(node.test) == self._unknown_subject(last.test):
                    self.frame.last_class_test = last
        return self.branch(
            node.test, value, lambda: self.block(node.body), lambda: self.block(node.orelse)
        )

    def _unknown_subject(self, test: tree.Expr) -> str | None:
        """The variable of unknown type that a test asks for its class."""
        match test:
            case tree.Call(args=[tree.Name(id=name), _]) if self.guess is None:
                is_unknown = type_of(self.frame.variables.get(name)) is ANY
                if (
                    is_unknown
                    and self.frame.scope.external_name(test.func) == "builtins.isinstance"
                ):
                    return name
        return None

    def _require(self, test: tree.Expr, holds: bool) -> None:
        """A constructor that refuses a None has no such instance: what is None is then unknown."""
        if self.guess is None or not isinstance(receiver := self._receiver(), Object):
            return
        nodes = list(tree.walk(test))
        if any(isinstance(node, tree.Constant) and node.value is None for node in nodes):
            guesses, truth = self.guesses, self.truth(test)
            if truth != holds and self.guesses == guesses:
                names = (tree.dotted(node) for node in nodes if isinstance(node, tree.Expr))
                receiver.state.required |= {name.rpartition(".")[2] for name in names if name}
            self.guesses = guesses

    def _is_last_case(self, node: tree.If) -> bool:
        """Of a value that is not known, assume that it is one of those that are provided for."""
        sides = [left for left, op, _ in readings(node.test) if op in ("==", "in")]
        subjects = {structure(side) for side in sides if not isinstance(side, tree.Constant)}
        if not subjects:
            return False
        is_last = bool(subjects & self.frame.unmatched) and not node.orelse
        self.frame.unmatched = set() if is_last else subjects
        return is_last

    def _with(self, node: tree.With) -> Value:
        with self.domain.within():
            for item in node.items:
                self.domain.entered(manager := self.evaluate(item.context))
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
        outcome = self.fork([tried, *arms]) if arms and self.guess is None else tried()
        if outer is not None:
            outer += caught
        if node.finalbody and self.domain.is_sound:
            self.restore(self.snapshot(), *caught, *(vague(p) for _, p in frame.results[returns:]))
        return self.block(node.finalbody) or outcome

    def _loop(self, node: tree.For | tree.While) -> Value:
        frame, items = self.frame, Items("list", [ANY], exact=False)
        if isinstance(node, tree.For):
            items = self.items(self.evaluate(node.iter), node.iter)
        outer, breaks = frame.jumps, list[Snapshot]()
        is_endless = isinstance(node, tree.While) and isinstance(node.test, tree.Constant)

        def body(item: Value) -> bool:
            if isinstance(node, tree.For):
                self.assign(node.target, item)
                if self.summarises:
                    names = [n.id for n in tree.walk(node.iter) if isinstance(n, tree.Name)]
                    frame.loop_sources |= dict.fromkeys(target_names(node.target), names)
            elif self.truth(node.test) is None and not self.narrow(node.test, True):
                return False
            frame.jumps = {"break": breaks, "continue": (ends := list[Snapshot]())}
            goes_on = self.block(node.body) is None
            if ends:
                self.restore(*ends, *([self.snapshot()] if goes_on else []))
            return goes_on or bool(ends)

        is_whole = items.exact and isinstance(node, tree.For) and _configures(node)
        is_sampled = not (is_whole or (items.exact and sampled(items) is items))
        self._widen_counters(node.body if is_sampled else ())
        goes_on = self.repeat(items, body, is_whole)
        frame.jumps = outer
        if is_sampled:
            self._widen_counters(node.body)
            self._allow_for_more_attributes(node.body)
        goes_on = goes_on and not is_endless and self.block(node.orelse) is None
        if breaks:
            self.restore(*breaks, *([self.snapshot()] if goes_on else []))
        return None if goes_on or breaks else NOTHING

    def _widen_counters(self, body: Sequence[tree.Stmt]) -> None:
        """After an unknown number of rounds, only the types of changing numbers are known."""
        variables = self.frame.variables
        for statement in nested_statements(body):
            for name in bound_names(statement):
                if name in variables:
                    variables[name] = widened(variables[name])

    def _allow_for_more_attributes(self, body: Sequence[tree.Stmt]) -> None:
        """Rounds that were not followed may set some, even if those that were did not."""
        for statement in nested_statements(body):
            match statement:
                case tree.ExprStmt(
                    value=tree.Call(func=tree.Name(id="setattr"), args=[tree.Name(id=name), *_])
                    | tree.Call(func=tree.Attribute(value=tree.Name(id=name), attr="add_module"))
                ):
                    self.disturb(self.frame.variables.get(name))


_NOWHERE = tree.Node(0, 0)
_AS_IT_IS = Snapshot({}, {}, is_vague=False)


def _is_from_outside(value: Value) -> bool:
    return any(place and place.origin != "made" for place in map(place_of, options(value)))


def _configures(loop: tree.For) -> bool:
    """Whether it sets attributes of its items, so that none may be left out."""
    names = target_names(loop.target)
    assignments = (s for s in nested_statements(loop.body) if isinstance(s, tree.Assign))
    targets = (target for item in assignments for target in item.targets)
    return any(isinstance(t, tree.Attribute) and tree.dotted(t.value) in names for t in targets)


def _expects_error(context: tree.Expr) -> bool:
    """Whether it is such as `pytest.raises(...)` or `self.assertRaises(...)`."""
    called = tree.dotted(context.func) if isinstance(context, tree.Call) else None
    name = (called or "").rpartition(".")[2]
    return name == "raises" or name.startswith(("assertRaises", "assert_raises"))
