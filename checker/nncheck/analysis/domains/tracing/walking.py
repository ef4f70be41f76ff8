"""The interpreter as tracing needs it: along all paths, with a few rounds of each loop.

Its layers each have a file: `Walking`, `Recording`, `Keeping`, `Using`, `Remembering`, `Externals`,
`Calling` and `Tracer`.
"""

from collections.abc import Callable, Iterable, Sequence, Sized

from nncheck.analysis.domains.tracing.model import BLANK, flow_of, held_by
from nncheck.analysis.names.scopes import Class, External, Function, Scope
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.exact import Exact, ExactHeap
from nncheck.analysis.python.kinds import is_tensor
from nncheck.analysis.python.parts import rebuilt
from nncheck.analysis.python.running import Running, StoppedError
from nncheck.analysis.python.values import (
    NOTHING,
    Items,
    Object,
    Tracked,
    Value,
    either,
    fingerprint,
    is_live,
    options,
    type_of,
    widened,
)
from nncheck.source import tree
from nncheck.types import ANY, BOOL, TENSOR, Instance

MOST_STEPS = 50_000
_FEW_ROUNDS = 4
_MOST_ROUNDS = 24
_SHORT = 3


class Walking(Running):
    """It is sure where it depends on no open condition, other than on a tensor's values."""

    most_steps = MOST_STEPS
    longest = 64
    deepest, most_recursions = 40, 1
    follows_generators = True
    is_whole = False
    """Whether to follow all that is built and called. Else other classes are left to their turn."""
    is_fair = False
    """Whether the next fork is on a tensor's values, so that the same call can go both ways."""
    has_raised = False
    """Whether a call has surely raised. What follows runs only for some subclass, if at all."""

    @property
    def is_sure(self) -> bool:
        return not (self.doubts or self._left or self.has_raised)

    @property
    def is_exhausted(self) -> bool:
        return self.steps > self.most_steps

    def evaluate(self, node: tree.Expr) -> Value:
        if type(node) is tree.Name and node.id in self.frame.variables:
            value = self.frame.variables[node.id]
        elif type(node) is tree.Constant:
            return node.value
        else:
            value = self.methods[type(node)](self, node) if type(node) in self.methods else ANY
        return Tracked(TENSOR, BLANK) if type(value) is Instance and is_tensor(value) else value

    def evaluate_all(self, nodes: Iterable[tree.Expr], *before: Value) -> list[Value]:
        return [*before, *[self.evaluate(node) for node in nodes]]

    def _spread(self, node: tree.Call, call: Call) -> None:
        """Samples stand for what a star hides."""
        starred = [
            v
            for v, arg in zip(call.positional, node.args, strict=False)
            if type(arg) is tree.Starred
        ]
        super()._spread(node, call)
        hidden = (each.values for each in starred if type(each) is Items and not each.exact)
        call.rest = either(value for values in hidden for value in values)

    def binary(self, node: tree.Node, left: Value, op: str, right: Value) -> Value:
        """`|` and `&` of flags, one of which settles the result."""
        for flag, other in ((left, right), (right, left)) if op in ("|", "&") else ():
            if type(flag) is bool and type_of(other) in (BOOL, ANY) and not is_live(other):
                return flag if flag == (op == "|") else other
        return super().binary(node, left, op, right)

    def fork(self, arms: Iterable[Callable[[], Value]]) -> Value:
        frame, is_open, self.is_fair = self.frame, not self.is_fair, False
        exits: list[Sized] = [frame.results, *frame.jumps.values()]
        before = sum(map(len, exits))
        self.doubts += is_open
        result = Exact.fork(self, arms)
        self.doubts -= is_open
        if is_open and sum(map(len, exits)) > before:
            self._left.add(id(frame))
        return result

    def run_body(
        self, scope: Scope, body: Sequence[tree.Stmt], variables: dict[str, Value]
    ) -> Value:
        left, result = set(self._left), Exact.run_body(self, scope, body, variables)
        self._left = left
        self.has_raised |= result is NOTHING and self.is_sure
        return result

    def _if(self, node: tree.If) -> Value:
        """What an arm does before it raises is of no interest."""
        for failing, passing in ((node.body, node.orelse), (node.orelse, node.body)):
            if failing and type(failing[-1]) is tree.Raise and not _leaves_otherwise(failing):
                is_passed = self.expect(node.test, failing is node.orelse)
                return self.block(passing) if is_passed else NOTHING
        ways = (lambda: self.block(node.body)), lambda: self.block(node.orelse)
        return self.branch(node.test, self.condition(node.test), *ways)

    def expect(self, test: tree.Expr, holds: bool) -> bool:
        truth = self.decided(self.condition(test))
        return self.narrow(test, holds) if truth is None else truth == holds

    def _is_cheap(self, test: tree.Expr) -> bool:
        """A test is worked out once for each alternative, so it may call only short functions."""
        calls = (node for node in tree.walk(test) if type(node) is tree.Call)
        symbols = (self.frame.scope.resolve(call.func) for call in calls)
        return all(
            len(each.statements) <= _SHORT if isinstance(each, Function) else each is not None
            for each in symbols
        )

    def _try(self, node: tree.Try) -> Value:
        """The body is taken to pass, unless it raises itself."""
        results = len(self.frame.results)
        outcome = self.block([*node.body, *node.orelse])
        if type(node.body[-1]) is tree.Raise and len(self.frame.results) == results:
            self._bind_unknown(node)
            outcome = self.fork(lambda body=each.body: self.block(body) for each in node.handlers)
        return self.block(node.finalbody) or outcome

    def _loop(self, node: tree.For | tree.While) -> Value:
        left, results = set(self._left), len(self.frame.results)
        outcome = Exact._loop(self, node)
        if len(self.frame.results) == results:  # a `break` or `continue` ends no more than this
            self._left = left
        return outcome

    def repeat(self, items: Items, body: Callable[[Value], bool], is_whole: bool = False) -> bool:
        """Of many items, one of each kind. A loop is taken to have at least one round."""
        if self.is_exhausted:
            raise StoppedError
        if items.exact and (len(items.values) <= _FEW_ROUNDS or (self.building and self.is_whole)):
            return all(map(body, items.values))
        rounds = {_kind(item): item for item in map(_some, items.values or [ANY])}
        before, known = self.snapshot(), self._notable()
        self.repeats += 1
        goes_on = all(map(body, [*rounds.values()][:_MOST_ROUNDS]))
        now = self._notable()
        if goes_on and any(now.get(name, old) != old for name, old in known.items()):
            # The next round starts with something else than this one did.
            self.doubts += not items.exact
            goes_on = body(next(iter(rounds.values())))
            self.doubts -= not items.exact
        self.repeats -= 1
        after = self.snapshot() if goes_on else before
        # A number that changes is unknown afterwards, but a tensor is as the last round left it.
        kept = {n: v for n, v in after.variables.items() if type(v) is Tracked}
        self.restore(before, after)
        self.frame.variables |= kept
        return True

    def _notable(self) -> dict[str, tuple[object, ...]]:
        """For each variable, what a use of it may fail on."""
        variables = self.frame.variables.items()
        return {name: (held_by(value), bool(flow_of(value).gap)) for name, value in variables}

    def instantiate(self, cls: Class | External, call: Call) -> Value:
        """A module is built when it is first looked into."""
        if isinstance(cls, Class) and (self.is_record(cls) or not cls.may_be_module):
            return super().instantiate(cls, call)
        if cls == External("torch.nn.Sequential") and call.rest is not NOTHING:
            call = call.with_positional(*call.positional, *options(call.rest))
        made = self.new(cls, call, call.site)
        self.heap.members.add(made.members)
        return made

    def _construct(self, made: Object) -> None:
        """Its steps count towards those of the call that looks into it."""
        steps, followed = self.steps, self.followed
        super()._construct(made)
        self.steps = steps + self.followed - followed

    def new_heap(self) -> ExactHeap:
        heap = ExactHeap()
        heap.members = self.heap.members
        return heap


def _leaves_otherwise(body: Sequence[tree.Stmt]) -> bool:
    return any(type(node) in (tree.Return, tree.Simple) for node in tree.walk(*body[:-1]))


def _some(item: Value) -> Value:
    """An item of a loop that is not followed whole. A counter has only its type."""
    if type(item) is Items and item.kind == "tuple" and item.named is None:
        return rebuilt(item, lambda _, part: _some(part))
    return widened(item) if type(item) in (int, float) else item


def _kind(item: Value) -> object:
    if type(item) is Items:
        return tuple(map(_kind, item.values))
    if any(type(each) is Object for each in options(item)):
        return tuple(build_of(each) for each in options(item))
    return str if type(item) is str and not item.isidentifier() else fingerprint(item)


def build_of(made: Value) -> object:
    """Equal for modules that differ only in their sizes and rates."""
    if type(made) is not Object:
        return None
    given = [*made.arguments.positional, *made.arguments.named.values()]
    told = (each for each in given if type(each) in (bool, str, Object) or each is None)
    return made.cls, *(build_of(each) or each for each in told)
