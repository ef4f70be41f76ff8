"""Decide conditions, follow their branches, and drop from variables what they rule out."""

from collections.abc import Callable

from nncheck.analysis.index.predicates import implied, mentioned, predicate, readings, subjects
from nncheck.analysis.names.annotations import instances_of
from nncheck.analysis.names.scopes import Class, External
from nncheck.analysis.python import operations
from nncheck.analysis.python.calls import Calls
from nncheck.analysis.python.kinds import is_inert
from nncheck.analysis.python.values import (
    NOTHING,
    OneOf,
    Tracked,
    Value,
    doubted,
    either,
    is_live,
    options,
    shown_options,
    type_of,
)
from nncheck.source import tree
from nncheck.types import ANY, BOOL, NONE, STR, TENSOR, UnionType, union

Arm = Callable[[], Value]
_MANY = (OneOf, UnionType, Tracked)


class Conditions(Calls):
    keeps_options = False
    """Whether `a or b` is one of the two values, and not just of their types."""
    _is_trying = False

    def condition(self, test: tree.Expr) -> Value:
        """A value that is true where a test is, with what this path is taken to have settled."""
        if isinstance(test, tree.BoolOp):
            return self.boolean(test, self.condition)
        value, assumed = self.evaluate(test), self.frame.assumed
        if (assumed or self.domain.is_sound) and operations.truth(value) is None:
            key, holds = predicate(test) if assumed else (None, True)
            if key in assumed:
                truth = assumed[key][0] == holds
                return truth if self._is_fixed(test) else self.presumed(truth)
            if (likely := self._by_round(test)) is not None:
                return self.presumed(likely)
        return value

    def boolean(self, node: tree.BoolOp, evaluate: Callable[[tree.Expr], Value]) -> Value:
        left, goes_on = evaluate(node.left), node.op == "and"
        if (truth := self.decided(left)) is not None:
            return evaluate(node.right) if truth == goes_on else left
        kept = [option for option in options(left) if operations.truth(option) is not goes_on]
        ended = either(kept) if self.keeps_options or is_live(left) else left
        ended = (not goes_on) if type_of(left) == BOOL or evaluate == self.condition else ended
        ways = (lambda: evaluate(node.right)), lambda: ended
        result = self.branch(node.left, left, *(ways if goes_on else ways[::-1]))
        is_kept = self.summarises or self.keeps_options
        return result if is_kept else operations.soft_join(options(result))

    def truth(self, test: tree.Expr) -> bool | None:
        """Whether a condition holds. None only where the interpreter does not guess."""
        return self.decided(self.condition(test))

    def decided(self, value: Value) -> bool | None:
        truth = operations.truth(value)
        if truth is not None or self.guess is None:
            return truth
        # An empty name or a missing argument would mostly give an instance that nobody builds.
        return value in (ANY, STR) or self.decide()

    def branch(self, test: tree.Expr, value: Value, body: Arm, orelse: Arm) -> Value:
        """Follow the ways that a test with this value allows."""
        if (truth := self.decided(value)) is not None:
            return body() if truth else orelse()
        likely = operations.common_truth(shown_options(value))

        def way(holds: bool, arm: Arm) -> Value:
            self.is_vague |= likely is (not holds)
            with self.domain.arm(test, holds):
                return arm() if self.narrow(test, holds) else NOTHING

        return self.fork((lambda: way(True, body), lambda: way(False, orelse)))

    def split(self, test: tree.Expr, rest: Arm) -> Value:
        """Follow some code once for each outcome of a test that it makes several times."""
        (key, holds), frame, before = predicate(test), self.frame, self.frame.assumed
        kept = set(before)

        def way(outcome: bool) -> Value:
            frame.assumed = before | {key: (outcome == holds, mentioned(test))}
            result = rest() if self.narrow(test, outcome) else NOTHING
            kept.intersection_update(frame.assumed)
            return result

        result = self.fork((lambda: way(True), lambda: way(False)))
        frame.assumed = {other: before[other] for other in kept}
        return result

    def _is_fixed(self, test: tree.Expr) -> bool:
        """Whether only an assignment can change the outcome of a test."""
        sides = test.operands if isinstance(test, tree.Compare) else [test]
        names = [side.id for side in sides if isinstance(side, tree.Name)]
        if len(names) + sum(isinstance(side, tree.Constant) for side in sides) < len(sides):
            return False
        is_identity = isinstance(test, tree.Compare) and test.ops[0] in operations.IDENTITY
        values = [self.frame.variables.get(name, NOTHING) for name in names]
        return all(value is not NOTHING and (is_identity or is_inert(value)) for value in values)

    def forget(self, name: str) -> None:
        """A variable or an attribute changes, so the tests of it may come out otherwise."""
        for key, (_, names) in list(self.frame.assumed.items()):
            if name in names:
                del self.frame.assumed[key]

    def narrow(self, test: tree.Expr, holds: bool) -> bool:
        """False if a variable is left with no value, so that the path cannot be taken."""
        variables = self.frame.variables
        for part, outcome in (
            implied(test, holds) if self.guess is None and not self._is_trying else ()
        ):
            for name in dict.fromkeys(subjects(part)):
                if type(variables.get(name)) in _MANY or isinstance(part, tree.Call):
                    if name not in variables:
                        continue
                    is_open = len(_cases(variables[name])) > 1 and self._is_cheap(part)
                    if is_open and not self._filter(name, part, outcome):
                        return False
                    variables[name] = self._refined(variables[name], part, outcome)
        return True

    def _is_cheap(self, test: tree.Expr) -> bool:
        """Whether it calls only plain functions, as it is worked out once for each alternative."""
        if isinstance(test, tree.Call) and not isinstance(test.func, tree.Name):
            return self.frame.scope.resolve(test.func) is not None
        return True

    def _filter(self, name: str, test: tree.Expr, holds: bool) -> bool:
        """Try a test on each possible value. If that settles nothing, the rest is unsure."""
        whole = self.frame.variables[name]
        before = self.snapshot() if self.summarises and _may_call(test) else None
        kept, is_settled, shown = [], False, shown_options(whole)
        self._is_trying = True
        with self.unobserved():
            for option in options(whole):
                is_shown = any(option is each for each in shown)
                for case in _cases(option):
                    self.frame.variables[name] = None if case == NONE else case
                    truth = operations.truth(self.evaluate(test))
                    if before:
                        self.restore(before)
                    is_settled |= truth is not None
                    if truth is not (not holds):
                        kept.append(case if is_shown else doubted(case))
        self._is_trying = False
        if self.summarises or (is_settled and not isinstance(whole, UnionType)):
            whole = either(kept)
        elif not is_live(whole):
            whole = union(map(type_of, kept))
        self.frame.variables[name] = whole
        self.is_vague |= bool(kept) and not shown_options(whole)
        return bool(kept)

    def _refined(self, value: Value, test: tree.Expr, holds: bool) -> Value:
        """What a test tells of a value whose type was not known well enough to decide it."""
        for left, op, right in readings(test) if isinstance(value, Tracked) else ():
            is_none = isinstance(right, tree.Constant) and right.value is None
            if is_none and isinstance(left, tree.Name) and holds == (op in ("is", "==")):
                return None
        if not (holds and isinstance(test, tree.Call) and isinstance(test.args[0], tree.Name)):
            return value
        scope = self.frame.scope
        name = scope.external_name(test.func)
        if name not in ("builtins.isinstance", "torch.is_tensor") or isinstance(value, OneOf):
            return value
        if operations.truth(self.evaluate(test)) is not None:
            return value
        if not isinstance(value, Tracked):
            return value if is_live(value) else ANY
        cls = scope.resolve(test.args[-1]) if test.args[1:] else External(TENSOR.name)
        if isinstance(cls, Class) or cls == External(TENSOR.name):
            return Tracked(instances_of(cls) if isinstance(cls, Class) else TENSOR, value.facts)
        is_number = isinstance(cls, External) and is_inert(instances_of(cls))
        return instances_of(cls) if is_number and isinstance(cls, External) else value

    def _by_round(self, test: tree.Expr) -> bool | None:
        """The outcome of a test that asks for a loop's first or last round, such as `i + 1 < n`."""
        rounds = self.frame.rounds
        for left, op, right in readings(test) if rounds else ():
            match self.frame.scope.bindings.get(tree.dotted(right) or ""):
                case [tree.Assign(targets=[tree.Name()], value=value)]:  # such as `last = n - 1`
                    right = value
            match left, right:
                case tree.Name(id=name), tree.Constant(value=0) if name in rounds:
                    return {
                        "==": rounds[name][0],
                        "!=": not rounds[name][0],
                        ">": not rounds[name][0],
                    }.get(op)
                case (tree.Name(id=name), tree.BinOp(op="-", right=tree.Constant(value=1))) | (
                    tree.BinOp(left=tree.Name(id=name), op="+", right=tree.Constant(value=1)),
                    _,
                ) if name in rounds and op in ("<", "!=", "==", ">="):
                    return rounds[name][1] == (op in ("==", ">="))
        return None


def _may_call(test: tree.Expr) -> bool:
    return any(isinstance(node, tree.Call) for node in tree.walk(test))


def _cases(value: Value) -> list[Value]:
    """The alternatives of a value, with a declared union taken apart."""
    match value:
        case OneOf():
            return [case for option in value.values for case in _cases(option)]
        case UnionType(items=items):
            return list(items)
        case Tracked(known=UnionType(items=items)):
            return [item if is_inert(item) else Tracked(item, value.facts) for item in items]
    return [value]
