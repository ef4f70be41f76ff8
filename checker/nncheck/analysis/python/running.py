"""A policy that follows one run of a program: every call, and every round of each loop.

Where a condition is not known it follows both ways, and is not sure of what happens on either.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager

from nncheck.analysis.names.annotations import is_enum
from nncheck.analysis.names.imports import imported_from
from nncheck.analysis.names.scopes import Class, External, Function, Scope, Symbol, bound_names
from nncheck.analysis.python import operations
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.calls import Callee, Library
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.exact import Exact, ExactHeap
from nncheck.analysis.python.heap import Snapshot
from nncheck.analysis.python.kinds import is_constant
from nncheck.analysis.python.values import (
    NOTHING,
    Arguments,
    Closure,
    Items,
    Object,
    State,
    Table,
    Value,
    fingerprint,
    known_of,
)
from nncheck.source import tree
from nncheck.source.cells import MAGIC
from nncheck.types import ANY

_HARMLESS = ("builtins.", "torch.", "abc.", "typing.", "functools.")
_CELLS_FOR_A_STEP = 40


class StoppedError(Exception):
    """The run surely raises here, or has used up its steps."""


class Running(Exact):
    most_steps = 50_000
    most_unsure_steps = 10_000
    """In a row. Nothing is reported there, and little is known afterwards."""
    deepest, most_recursions = 60, 6
    not_read: tuple[str, ...] = ()
    """The libraries whose names it takes for external ones, installed or not."""

    def __init__(self, world: World, library: Library) -> None:
        super().__init__(world, library, None)
        self.heap, self.doubts = ExactHeap(), 0
        self._last_sure = self.modules_built = 0
        self._left: set[int] = set()
        """The frames that some path has left early, so that the rest of them may not run."""
        self._decorated: dict[Function, Value] = {}
        self._symbols: dict[tuple[Scope, str], Symbol | None] = {}
        self.top_statement: tree.Stmt | None = None
        """The statement of the top level that is running."""

    @property
    def is_sure(self) -> bool:
        """Whether the run gets here however the unknown conditions turn out."""
        return not (self.forks or self.doubts or self._left)

    @property
    def is_exhausted(self) -> bool:
        if self.is_sure:
            self._last_sure = self.steps
        return self.steps > min(self.most_steps, self._last_sure + self.most_unsure_steps)

    @contextmanager
    def unobserved(self) -> Iterator[None]:
        self.doubts += 1
        yield
        self.doubts -= 1

    def symbol(self, name: str) -> Symbol | None:
        """What a name that is not local stands for."""
        if (key := (self.frame.scope, name)) not in self._symbols:
            whole = imported_from(*key, self.not_read)
            self._symbols[key] = External(whole) if whole else self.frame.scope.lookup(name)
        return self._symbols[key]

    def _Name(self, node: tree.Name) -> Value:
        symbol, scope = self.symbol(node.id), self.frame.scope
        if scope.module.is_renewed(node.id) and not self.is_not_read(symbol):
            symbol = scope.resolve(node)
        return self.value_of(symbol)

    def is_not_read(self, symbol: Symbol | None) -> bool:
        return type(symbol) is External and symbol.name.partition(".")[0] in self.not_read

    def fork(self, arms: Iterable[Callable[[], Value]]) -> Value:
        frame = self.frame
        if self.is_sure and not self.repeats:
            self.heap.commit()
        self.steps += len(self.heap.cells) // _CELLS_FOR_A_STEP
        exits: list[Sized] = [frame.results, *frame.jumps.values()]
        before, result = sum(map(len, exits)), super().fork(arms)
        if sum(map(len, exits)) > before:
            self._left.add(id(frame))
        return result

    def run(self, scope: Scope, node: Callee, given: Arguments, outer: dict[str, Value]) -> Value:
        if self.is_exhausted:
            raise StoppedError
        count, result = self.heap.count, super().run(scope, node, given, outer)
        self.heap.settle(count)
        return result

    def run_body(
        self, scope: Scope, body: Sequence[tree.Stmt], variables: dict[str, Value]
    ) -> Value:
        left, result = set(self._left), super().run_body(scope, body, variables)
        self._left = left
        if scope.parent is None:
            self.top_statement = None
        if result is NOTHING and self.is_sure:
            raise StoppedError
        return result

    def call_function(self, callee: Function, call: Call) -> Value:
        if not (call.is_used or self._may_matter(callee, call)):
            return ANY
        if callee.node.decorators and (wrapper := self._wrapper(callee)) is not None:
            return self.call(wrapper, call)
        return self.call_closure(callee, Closure(callee.parent, callee.node, {}), call)

    def call_closure(self, scope: Scope, callee: Closure, call: Call) -> Value:
        if isinstance(scope, Function) and scope.node is callee.node and scope.is_generator:
            return self.unfollowed(scope, call)
        return self.run(scope, callee.node, call, callee.variables)

    def _may_matter(self, callee: Function, call: Call) -> bool:
        """For a call whose result is dropped."""
        if callee.name == "__init__":
            return True
        if self.building:
            return any(isinstance(value, Object | Items | Table) for value in call.values)
        return not callee.module.is_foreign

    def _wrapper(self, function: Function) -> Value | None:
        """What its decorators make of a function. None if they leave it as it is."""
        if function not in self._decorated:
            self._decorated[function] = ANY
            bare = Closure(function.parent, function.node, {})
            made = self._decorate(function.parent, function.node, bare, {})
            self._decorated[function] = None if made is bare else made
        return None if function.name == "__init__" else self._decorated[function]

    def _decorate(
        self, scope: Scope, node: tree.FunctionDef, value: Value, variables: dict[str, Value]
    ) -> Value:
        for decorator in reversed(node.decorators):
            target = decorator.func if isinstance(decorator, tree.Call) else decorator
            if not (scope.external_name(target) or "").startswith(_HARMLESS):
                with self.unobserved():
                    maker = self.evaluate_in(scope, decorator, variables)
                    value = self.call(maker, Call([value], site=self.site(decorator)))
        return value

    def _statement(self, node: tree.Stmt) -> Value:
        frame = self.frame
        if frame.scope.parent is None:
            self._enter_top(node)
        if type(node) is tree.Assign:  # most are
            value = self.evaluate(node.value)
            for target in node.targets:
                self.assign(target, value)
            return None
        if type(node) is tree.If:
            return self._if(node)
        if type(node) is tree.Assert:
            return None if self.expect(node.test, True) else NOTHING
        if type(node) is tree.FunctionDef and node.decorators and frame.scope.parent:
            bare = Closure(frame.scope, node, frame.variables)
            self._bind(node.name, self._decorate(frame.scope, node, bare, frame.variables), node)
            return None
        return super()._statement(node)

    def _enter_top(self, node: tree.Stmt) -> None:
        """Forget the globals that something other than an assignment may have replaced."""
        self.top_statement, module, held = node, self.frame.scope.module, self.frame.variables
        stale = [name for name in module.rebound if type(held.get(name)) is not Object]
        if isinstance(node, tree.Definition | tree.Import):
            stale += filter(module.is_renewed, bound_names(node))
        for name in stale:
            held.pop(name, None)
        if isinstance(node, tree.Import) and node.module == MAGIC:
            held.update(dict.fromkeys(held.keys() - {"__name__"}, ANY))

    def _if(self, node: tree.If) -> Value:
        for failing, passing in ((node.body, node.orelse), (node.orelse, node.body)):
            if failing and type(failing[-1]) is tree.Raise and len(failing) < 3:
                return self.block(
                    passing if self.expect(node.test, failing is node.orelse) else failing
                )
        if type(value := self.condition(node.test)) is bool:
            return self.block(node.body if value else node.orelse)
        ways = (lambda: self.block(node.body)), lambda: self.block(node.orelse)
        return self.branch(node.test, value, *ways)

    def expect(self, test: tree.Expr, holds: bool) -> bool:
        """Take a check to pass. False if it surely does not."""
        match test:
            case tree.UnaryOp(op="not"):
                return self.expect(test.operand, not holds)
            case tree.BoolOp() if holds == (test.op == "and"):
                return self.expect(test.left, holds) and self.expect(test.right, holds)
            case tree.BoolOp():
                truth = self.truth(test.left)
                return truth is not (not holds) or self.expect(test.right, holds)
        if (value := self.evaluate(test)) is holds:
            return True
        return self.assume(value, holds) and self.narrow(test, holds)

    def _ways_through_try(
        self, tried: Callable[[], Value], others: list[Callable[[], Value]]
    ) -> Iterator[Callable[[], Value]]:
        """A body that has built a module is taken to pass: its handlers build the like."""
        modules = self.modules_built
        yield tried
        yield from others if self.modules_built == modules else ()

    def assume(self, value: Value, holds: bool) -> bool:
        return operations.truth(value) is not (not holds)

    def _loop(self, node: tree.For | tree.While) -> Value:
        """A `while` without a jump is followed round by round, for as long as its test is known."""
        if isinstance(node, tree.While) and tree.Simple not in map(type, tree.walk(*node.body)):
            for _ in range(self.longest):
                if not (truth := self.truth(node.test)):
                    return self.block(node.orelse) if truth is False else super()._loop(node)
                if self.block(node.body) is NOTHING:
                    return NOTHING
        return super()._loop(node)

    def repeat(self, items: Items, body: Callable[[Value], bool], is_whole: bool = False) -> bool:
        """After an unknown number of rounds, only what two of them left as it was is known."""
        if items.exact:
            for item in items.values:
                if self.is_exhausted:
                    raise StoppedError
                if not body(item):
                    return False
            return True
        is_alike = len(items.values) == 1 and items.kind == "iterator"
        is_alike |= len(items.values) == 1 and known_of(items.values[0]) is ANY
        self.repeats += 1
        for number, item in enumerate((items.values if is_alike else [ANY]) * 2):
            before = self.snapshot()
            self.doubts += (is_doubtful := number > 0 or not is_alike)
            goes_on = body(item)
            self.doubts -= is_doubtful
            has_changed = goes_on and self._has_changed(before)
            self.restore(before, *[self.snapshot()] * goes_on)
            if not has_changed:
                break
        self.repeats -= 1
        return True

    def _has_changed(self, before: Snapshot) -> bool:
        now = self.frame.variables
        return bool(self.heap.versions(self.heap.cells, before.cells)) or any(
            now.get(name) is not old and fingerprint(now.get(name)) != fingerprint(old)
            for name, old in before.variables.items()
        )

    def _widen_counters(self, body: Sequence[tree.Stmt]) -> None:
        """`repeat` sees to that."""

    def _instantiate(self, cls: Class, call: Call) -> Value:
        if cls.module.is_foreign and not (self.is_record(cls) or is_enum(cls)):
            return self.unfollowed(cls, call)
        if is_enum(cls):
            return value if is_constant(value := call.get(0, "value")) and is_mixed(cls) else ANY
        return super()._instantiate(cls, call)

    def instantiate(self, cls: Class | External, call: Call) -> Value:
        """It is built at once, as its constructor may fail or change what it is given."""
        made = Object(cls, call, call.site)
        made.built = State(self.make(call.node, made.members))
        self.heap.members.add(made.members)
        self.constructing(made)
        constructor = cls.member("__init__")
        self.building += 1
        if isinstance(cls, Class) and (record := self._record(cls.mro)):
            self.fill_record(made, record, call)
        elif isinstance(constructor, Function):
            self.run(
                constructor, constructor.node, call.with_positional(made, *call.positional), {}
            )
        elif isinstance(constructor, External):
            self.library.call_member(self, made, constructor.name, call)
        elif not (isinstance(cls, Class) and all(isinstance(base, Class) for base in cls.mro)):
            self.disturb(made)
        self.building -= 1
        return made if made.is_module or not _intercepts(cls) else ANY

    def fill_record(self, made: Object, record: Class, call: Call) -> None:
        self.fill(made.members, Table.of(made.state.attributes | self.fields(record, call)))
        if isinstance(after := made.cls.member("__post_init__"), Function):
            self.run(after, after.node, Arguments([made]), {})

    def constructing(self, made: Object) -> None:
        """Its constructor is about to run."""

    def unfollowed(self, callee: Value, call: Call, known: Value = ANY) -> Value:
        for value in call.values:
            if isinstance(value, Items | Table):
                self.disturb(value)
        return super().unfollowed(callee, call, known)


def is_mixed(enum: Class) -> bool:
    """Whether its members equal their values."""
    bases = {"builtins.str", "builtins.int", "enum.StrEnum", "enum.IntEnum"}
    return not bases.isdisjoint(enum.external_bases)


def _intercepts(cls: Class | External) -> bool:
    """Whether its attributes need not be what was assigned to them."""
    return any(isinstance(cls.member(n), Function) for n in ("__setattr__", "__getattribute__"))
