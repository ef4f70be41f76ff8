"""Follow the statements of one call."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

from nncheck.analysis.eager.expressions import Evaluator
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Site, bound_names, nested_statements
from nncheck.analysis.python import operations
from nncheck.analysis.python.values import (
    Closure,
    Items,
    Object,
    Value,
    as_items,
    either,
    is_container,
    widened,
)
from nncheck.source import tree
from nncheck.types import ANY

Exit: TypeAlias = Literal["return", "break", "continue"] | None
Variables: TypeAlias = dict[str, Value]


def _expects_error(context: tree.Expr) -> bool:
    """Whether it is such as `pytest.raises(...)` or `self.assertRaises(...)`."""
    called = tree.dotted(context.func) if isinstance(context, tree.Call) else None
    name = (called or "").rpartition(".")[2]
    return name == "raises" or name.startswith(("assertRaises", "assert_raises"))


class Frame(Evaluator):
    def run(self, body: Sequence[tree.Stmt]) -> Value:
        """The result of a function with this body."""
        self._results: list[Value] = []
        self._loop_exits: list[Variables] = []
        self._unmatched = ""
        if self.block(body) is None:
            self._results.append(None)
        return either(self._results)

    def block(self, body: Sequence[tree.Stmt]) -> Exit:
        for statement in body:
            self.interpreter.steps += 1
            if leaving := self._statement(statement):
                return leaving
        return None

    def _statement(self, node: tree.Stmt) -> Exit:
        match node:
            case tree.Assign():
                value = self.evaluate(node.value)
                for target in node.targets:
                    self.assign(target, value)
            case tree.ExprStmt(value=tree.Call() as call):
                self.call(call, is_result_used=False)
            case tree.ExprStmt(value=tree.Tuple()):
                self.evaluate(node.value)
            case tree.If():
                return self._if(node)
            case tree.Return():
                self._results.append(self.evaluate(node.value) if node.value else None)
                self.interpreter.observer.returned(Site(self.scope, node), self._results[-1])
                return "return"
            case tree.AnnAssign(value=tree.Expr() as given):
                value = self.evaluate(given)
                self.interpreter.observer.annotated(Site(self.scope, node), value)
                is_lost = value is ANY and self.interpreter.guess is not None
                self.assign(
                    node.target, declared(self.scope, node.annotation) if is_lost else value
                )
            case tree.AugAssign():
                self._augment(node)
            case tree.For() | tree.While():
                return self._loop(node)
            case tree.With():
                for item in node.items:
                    self.evaluate(item.context)
                self._forget(node)
                if any(_expects_error(item.context) for item in node.items):
                    with self.interpreter.unobserved():  # what is wrong there is meant to be
                        self.block(node.body)
                    return None
                return self.block(node.body)
            case tree.Try():
                return self._try(node)
            case tree.Match():
                self._forget(node)
                return self._fork([*(self._arm(case.body) for case in node.cases), self._arm([])])
            case tree.Raise() | tree.Assert(test=tree.Constant(value=False)):
                self.interpreter.raised(self.variables.get("self"))
                return "return"
            case tree.Assert():
                if self.interpreter.observer.follows_every_call:
                    self.evaluate(node.test)
                self._require(node.test, True)
                self.narrow(node.test, True)
            case tree.Simple(keyword="break" | "continue" as keyword):
                self._loop_exits.append(dict(self.variables))
                return keyword
            case tree.FunctionDef(decorators=[]) if self.scope.parent is not None:
                self.variables[node.name] = Closure(self.scope, node, self.variables)
            case tree.Delete(target=tree.Subscript(value=owner)):
                operations.disturb(self.evaluate(owner))
            case tree.Delete(target=tree.Attribute(value=owner, attr=name)):
                if isinstance(value := self.evaluate(owner), Object):
                    value.state.attributes.pop(name, None)
        return None

    def _augment(self, node: tree.AugAssign) -> None:
        old, change = self.evaluate(node.target), self.evaluate(node.value)
        is_list = isinstance(old, Items) and old.kind == "list"
        if node.op == "+" and (is_list or (isinstance(old, Object) and is_container(old))):
            self.interpreter.extend(old, as_items(change), Site(self.scope, node))
        else:
            self.assign(node.target, operations.binary(old, node.op, change))

    def _forget(self, node: tree.Stmt) -> None:
        self.variables.update(dict.fromkeys(bound_names(node), ANY))

    def _if(self, node: tree.If) -> Exit:
        if self.interpreter.guess is not None:
            # A check of the arguments is taken to pass: only instances that exist are of interest.
            for failing, passing in ((node.body, node.orelse), (node.orelse, node.body)):
                if failing and isinstance(failing[-1], tree.Raise):
                    self._require(node.test, failing is node.orelse)
                    return self.block(passing)
        guesses, truth = self.interpreter.guesses, self.truth(node.test)
        if truth is False and self.interpreter.guesses > guesses:
            truth = self._is_last_case(node)
        if truth is not None:
            return self.block(node.body if truth else node.orelse)
        return self._fork(
            [self._arm(node.body, node.test), self._arm(node.orelse, node.test, False)]
        )

    def _require(self, test: tree.Expr, holds: bool) -> None:
        """A constructor that refuses a None has no such instance: what is None is then unknown."""
        receiver, interpreter = self.variables.get("self"), self.interpreter
        if interpreter.guess is None or not isinstance(receiver, Object):
            return
        if "None" in self.scope.module.file.text[test.start : test.end]:
            guesses, truth = interpreter.guesses, self.truth(test)
            if truth != holds and interpreter.guesses == guesses:
                names = (tree.dotted(n) for n in tree.walk(test) if isinstance(n, tree.Expr))
                receiver.state.required |= {name.rpartition(".")[2] for name in names if name}
            interpreter.guesses = guesses

    def _is_last_case(self, node: tree.If) -> bool:
        """Of a value that is not known, assume that it is one of those that are provided for."""
        if not isinstance(node.test, tree.Compare) or node.test.ops not in (["=="], ["in"]):
            return False
        subject = node.test.operands[0]
        text = self.scope.module.file.text[subject.start : subject.end]
        is_last = text == self._unmatched and not node.orelse
        self._unmatched = "" if is_last else text
        return is_last

    def _arm(
        self, body: Sequence[tree.Stmt], test: tree.Expr | None = None, holds: bool = True
    ) -> Callable[[], Exit]:
        def run() -> Exit:
            if test is not None:
                self.narrow(test, holds)
            return self.block(body)

        return run

    def _fork(self, arms: Sequence[Callable[[], Exit]]) -> Exit:
        """Follow each of several paths from the same variables, and join those that go on."""
        before, outcomes, exits = dict(self.variables), [], set()
        self.interpreter.forks += 1
        for arm in arms:
            self._become([before])
            exits.add(leaving := arm())
            if leaving is None:
                outcomes.append(dict(self.variables))
        self.interpreter.forks -= 1
        self._become(outcomes or [before])
        return None if outcomes else "return" if exits == {"return"} else "continue"

    def _become(self, outcomes: Sequence[Variables]) -> None:
        joined = dict(outcomes[0])
        for other in outcomes[1:]:
            for name, value in other.items():
                if joined.setdefault(name, value) is not value:
                    joined[name] = either((joined[name], value))
        self.variables.clear()  # in place, as closures share it
        self.variables.update(joined)

    def _try(self, node: tree.Try) -> Exit:
        self._forget(node)
        arms = [self._arm(node.body + node.orelse)]
        if self.interpreter.guess is None:
            arms += [self._arm(handler.body) for handler in node.handlers]
        leaving = self._fork(arms) if len(arms) > 1 else arms[0]()
        return self.block(node.finalbody) or leaving

    def _loop(self, node: tree.For | tree.While) -> Exit:
        items = Items("list", [ANY], exact=False)
        if isinstance(node, tree.For):
            items = operations.sampled(as_items(self.evaluate(node.iter)))
        if not items.exact:
            self._widen_counters(node.body)
        outer_exits, self._loop_exits = self._loop_exits, []
        self.interpreter.repeats += not items.exact
        leaving: Exit = None
        for item in items.values:
            if isinstance(node, tree.For):
                self.assign(node.target, item)
            elif self.truth(node.test) is None:
                self.narrow(node.test, True)
            leaving = self.block(node.body)
            if self.interpreter.guess is None and self._loop_exits:
                self._become([*self._loop_exits, *([] if leaving else [self.variables])])
                leaving = None
            if leaving in ("return", "break") or self.interpreter.is_exhausted:
                break
        self.interpreter.repeats -= not items.exact
        self._loop_exits = outer_exits
        if not items.exact:
            self._widen_counters(node.body)
            self._allow_for_more_attributes(node.body)
        is_endless = isinstance(node, tree.While) and isinstance(node.test, tree.Constant)
        if leaving == "return" and (items.exact or is_endless):
            return leaving
        return None if leaving == "break" else self.block(node.orelse)

    def _widen_counters(self, body: Sequence[tree.Stmt]) -> None:
        """After an unknown number of rounds, only the types of changing numbers are known."""
        for statement in nested_statements(body):
            for name in bound_names(statement):
                if name in self.variables:
                    self.variables[name] = widened(self.variables[name])

    def _allow_for_more_attributes(self, body: Sequence[tree.Stmt]) -> None:
        """Rounds that were not followed may set some, even if those that were did not."""
        for statement in nested_statements(body):
            match statement:
                case tree.ExprStmt(
                    value=tree.Call(func=tree.Name(id="setattr"), args=[tree.Name(id=name), *_])
                    | tree.Call(func=tree.Attribute(value=tree.Name(id=name), attr="add_module"))
                ):
                    operations.disturb(self.variables.get(name))
