"""Follow `if` statements and loops."""

from collections.abc import Sequence

from nncheck.analysis.index.predicates import readings, structure
from nncheck.analysis.names.scopes import Function, bound_names, nested_statements, target_names
from nncheck.analysis.python import operations
from nncheck.analysis.python.assignments import Assignments
from nncheck.analysis.python.heap import Snapshot
from nncheck.analysis.python.paths import sampled
from nncheck.analysis.python.values import NOTHING, Items, Object, Value, options, type_of, widened
from nncheck.source import tree
from nncheck.types import ANY


class Control(Assignments):
    """A method that follows statements gives None if the path goes on after them, else NOTHING."""

    def block(self, body: Sequence[tree.Stmt]) -> Value:
        raise NotImplementedError

    def _receiver(self) -> Value:
        scope = self.frame.scope
        first = (
            scope.node.parameters[:1] if isinstance(scope, Function) and scope.has_receiver else []
        )
        return self.frame.variables.get(first[0].name) if first else None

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

    def _loop(self, node: tree.For | tree.While) -> Value:
        if isinstance(node, tree.While):
            return self._rounds(node, Items("list", [ANY], exact=False))
        source = self.evaluate(node.iter)
        if self.is_exact and all(type(each) is Items for each in options(source)):
            return self.each(source, lambda each: self._rounds(node, self.items(each, node.iter)))
        return self._rounds(node, self.items(source, node.iter))

    def _rounds(self, node: tree.For | tree.While, items: Items) -> Value:
        frame = self.frame
        outer, breaks = frame.jumps, list[Snapshot]()
        is_endless = isinstance(node, tree.While) and isinstance(node.test, tree.Constant)

        def body(item: Value) -> bool:
            if isinstance(node, tree.For):
                self.assign(node.target, item)
                if self.summarises:
                    names = [n.id for n in tree.walk(node.iter) if isinstance(n, tree.Name)]
                    counter = target_names(node.target)[:1] if self._counts(node.iter) else []
                    frame.rounds |= dict.fromkeys(counter, self.position)
                    frame.loop_sources |= dict.fromkeys(target_names(node.target), names)
            elif self.truth(node.test) is None and not self.narrow(node.test, True):
                return False
            frame.jumps = {"break": breaks, "continue": (ends := list[Snapshot]())}
            goes_on = self.block(node.body) is None
            if ends:
                self.restore(*ends, *([self.snapshot()] if goes_on else []))
            return goes_on or bool(ends)

        is_whole = items.exact and (
            self.is_exact or (isinstance(node, tree.For) and _configures(node))
        )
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

    def _counts(self, source: tree.Expr) -> bool:
        """Whether a loop over this gives a number first, which starts at 0."""
        if not (isinstance(source, tree.Call) and len(source.args) == 1 and not source.keywords):
            return False
        return self.frame.scope.external_name(source.func) in (
            "builtins.range",
            "builtins.enumerate",
        )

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


def _configures(loop: tree.For) -> bool:
    """Whether it sets attributes of its items, so that none may be left out."""
    names = target_names(loop.target)
    for statement in nested_statements(loop.body):
        match statement:
            case tree.ExprStmt(value=tree.Call(func=tree.Name(id="setattr"))):
                return True
            case tree.Assign(targets=targets):
                owners = (t.value for t in targets if isinstance(t, tree.Attribute))
                if any(tree.dotted(owner) in names for owner in owners):
                    return True
    return False
