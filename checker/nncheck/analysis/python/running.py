"""A policy that follows one run of a program: every call, and every round of each loop.

Where a condition is not known it follows both ways, and is not sure of what happens on either.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar, cast

from nncheck.analysis.names.annotations import is_enum
from nncheck.analysis.names.scopes import Class, External, Function, Scope
from nncheck.analysis.python import operations
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.calls import Callee, Library
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.heap import Cells, Heap, Join, Snapshot
from nncheck.analysis.python.interpreter import Interpreter
from nncheck.analysis.python.kinds import DEFINITIONS, is_constant, is_container, is_module
from nncheck.analysis.python.values import (
    NOTHING,
    Arguments,
    Cell,
    Closure,
    Items,
    Object,
    Partial,
    State,
    Super,
    Table,
    Value,
    fingerprint,
    known_of,
    options,
)
from nncheck.facts import library
from nncheck.source import tree
from nncheck.types import ANY, BOOL, STR

SLICE, ELLIPSIS = External("builtins.slice"), External("builtins.Ellipsis")
"""A slice among several indices is a `Partial` of the first, with its three bounds."""

_HARMLESS = ("builtins.", "torch.", "abc.", "typing.", "functools.")
_LONGEST_TEXT = 1000
_CELLS_FOR_A_STEP = 40
_MOST_HELD = 5000
_Cell = TypeVar("_Cell", bound=Cell)
_NOWHERE = tree.Node(0, 0)


class StoppedError(Exception):
    """The run surely raises here, or has used up its steps."""


class _Heap(Heap):
    """A key that a dict has on one path only stays in it, with an unknown value."""

    def __init__(self) -> None:
        super().__init__()
        self.members: set[Table] = set()

    def joined(self, ours: Cells, theirs: Cells, join: Join) -> Cells:
        cells = super().joined(ours, theirs, join)
        for cell, (one, two) in self.versions(ours, theirs).items():
            both = cells[cell]
            if isinstance(one, Table) and isinstance(two, Table) and cell not in self.members:
                assert isinstance(both, Table)
                both.entries |= dict.fromkeys(one.entries.keys() ^ two.entries.keys(), ANY)
                both.exact = one.exact and two.exact
        return cells


class Running(Interpreter):
    heap: _Heap
    is_exact = True
    most_steps = 50_000
    most_unsure_steps = 1500
    """In a row. Nothing is reported there, and little is known afterwards."""
    longest = 256
    deepest, most_recursions = 60, 6

    def __init__(self, world: World, library: Library) -> None:
        super().__init__(world, library, None)
        self.heap, self.doubts = _Heap(), 0
        self._last_sure = self.modules_built = 0
        self._left: set[int] = set()
        """The frames that some path has left early, so that the rest of them may not run."""
        self._decorated: dict[Function, Value] = {}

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
        return super().run(scope, node, given, outer)

    def run_body(
        self, scope: Scope, body: Sequence[tree.Stmt], variables: dict[str, Value]
    ) -> Value:
        left, result = set(self._left), super().run_body(scope, body, variables)
        self._left = left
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

    def make(self, key: Hashable, cell: _Cell) -> _Cell:
        return super().make(key, _bounded(cell))

    def fill(self, cell: Cell, like: Cell, is_change: bool = False) -> None:
        super().fill(cell, like if cell in self.heap.members else _bounded(like), is_change)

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
        if type(node) is tree.Assert:
            return None if self.expect(node.test, True) else NOTHING
        if type(node) is tree.FunctionDef and node.decorators and frame.scope.parent:
            bare = Closure(frame.scope, node, frame.variables)
            self._bind(node.name, self._decorate(frame.scope, node, bare, frame.variables), node)
            return None
        return super()._statement(node)

    def _if(self, node: tree.If) -> Value:
        for failing, passing in ((node.body, node.orelse), (node.orelse, node.body)):
            if len(failing) in (1, 2) and isinstance(failing[-1], tree.Raise):
                return self.block(
                    passing if self.expect(node.test, failing is node.orelse) else failing
                )
        ways = (lambda: self.block(node.body)), lambda: self.block(node.orelse)
        return self.branch(node.test, self.condition(node.test), *ways)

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

    def compare(self, left: Value, op: str, right: Value) -> Value:
        if op in operations.IDENTITY and type(left) is type(right) and is_constant(left):
            return (left == right) == (op == "is")  # as for the members of an enum
        is_open = isinstance(right, Table) and is_constant(left) and right.entries.get(left) is ANY
        if isinstance(left, External) and isinstance(right, External) and left != right:
            is_open = library.kind(left.name) == "dtype"  # which has several names
        return BOOL if is_open else operations.compare(left, op, right)

    def decided(self, value: Value) -> bool | None:
        if type(value) is Table and {*map(id, value.entries.values())} == {id(ANY)}:
            return None
        if type(value) is Object:
            if is_container(value):
                return bool(items.values) if (items := self.items(value, _NOWHERE)).exact else None
            hooks = (value.cls.member(name) for name in ("__len__", "__bool__"))
            is_own = isinstance(value.cls, Class) and all(
                isinstance(b, Class) for b in value.cls.mro
            )
            return True if value.is_module or (is_own and not any(hooks)) else None
        return operations.truth(value)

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

    def items(self, value: Value, node: tree.Node) -> Items:
        if isinstance(value, str):
            return Items("list", [*value])
        found = super().items(value, node)
        if isinstance(value, Object) and isinstance(value.cls, Class):
            is_own = value.cls.member("__iter__"), value.cls.member("__getitem__")
            if any(isinstance(m, Function) for m in is_own) or not self.knows_children(value):
                return Items("list", [], exact=False)
        return found

    def item(self, owner: Value, key: Value, node: tree.Node) -> Value:
        if isinstance(owner, str) and isinstance(key, int) and -len(owner) <= key < len(owner):
            return owner[key]
        if isinstance(owner, Object) and isinstance(
            own := owner.cls.member("__getitem__"), Function
        ):
            return self.call(own, Call([owner, key], site=self.site(node)))
        if isinstance(key, Partial) and key.callee == SLICE and isinstance(owner, Items):
            return self.sliced(owner, key.arguments.positional, node)
        return super().item(owner, key, node)

    def sliced(self, owner: Value, bounds: Sequence[Value], node: tree.Node) -> Value:
        known = [bound for bound in bounds if bound is None or isinstance(bound, int)]
        if isinstance(owner, str) and len(known) == len(bounds) and known[-1] != 0:
            return owner[slice(*known)]
        return super().sliced(owner, bounds, node)

    def attribute(self, owner: Value, name: str, node: tree.Node) -> Value:
        match owner, name:
            case Partial(is_method=False), "func":
                return owner.callee
            case Partial(is_method=False), "keywords":
                return self.make(node, Table.of(owner.arguments.named, owner.arguments.exact))
            case Class() | Function(), "__name__":
                return owner.name
            case Super(receiver=Object(cls=Class(mro=mro)) as made), "__init__" if (
                owner.after in mro and (record := self._record(mro[mro.index(owner.after) + 1 :]))
            ):
                return Partial(External("dataclasses.__init__"), Arguments([made, record]))
            case Object(), "__class__":
                return owner.cls
        return super().attribute(owner, name, node)

    def knows_children(self, owner: Object) -> bool:
        """Whether it is known which of its attributes are modules."""
        held = (each for value in owner.state.attributes.values() for each in options(value))
        return not any(self.may_be_module(each) and not is_module(each) for each in held)

    def may_be_module(self, value: Value) -> bool:
        return known_of(value) is ANY

    def binary(self, node: tree.Node, left: Value, op: str, right: Value) -> Value:
        if op in ("**", "<<") and isinstance(left, int | float) and isinstance(right, int | float):
            if 0 < left < 1e6 and abs(right) <= 32 and op == "**":
                return power if abs(power := left**right) < 1e15 else ANY
            if isinstance(left, int) and isinstance(right, int) and 0 <= right <= 32:
                return left << right if op == "<<" else left**right
        if op == "%" and isinstance(left, str):
            given = right.values if isinstance(right, Items) and right.exact else [right]
            texts = left.replace("%d", "%s").replace("%i", "%s").split("%s")
            is_plain = len(texts) == len(given) + 1 and "%" not in "".join(texts)
            return _filled(texts, given) if is_plain else STR
        if any(isinstance(each, Items) and each.kind == "iterator" for each in (left, right)):
            return ANY  # such as a set, or an array
        if op == "|" and isinstance(left, Table):
            self.update(made := self.make(node, Table({})), left, node)
            self.update(made, right, node)
            return made
        return super().binary(node, left, op, right)

    def _FString(self, node: tree.FString) -> Value:
        if node.formatted or not set("".join(node.texts)).isdisjoint("\\{}"):
            return STR
        return _filled(node.texts, self.evaluate_all(node.values))

    def _Slice(self, node: tree.Slice) -> Value:
        bounds = (node.lower, node.upper, node.step)
        return Partial(
            SLICE, Arguments([self.evaluate(bound) if bound else None for bound in bounds])
        )

    def evaluate_call(self, node: tree.Call, is_used: bool = True) -> Value:
        """A generator that extends a list sees the items that it has added so far."""
        match node:
            case tree.Call(
                func=tree.Attribute(value=tree.Name(id=name), attr="extend"),
                args=[tree.Comprehension(kind="generator") as source],
            ) if type(owner := self.frame.variables.get(name)) is Items:
                self._comprehend(source, source.clauses, owner)
                return None
        return super().evaluate_call(node, is_used)

    def _Comprehension(self, node: tree.Comprehension) -> Value:
        if node.kind != "set":
            return super()._Comprehension(node)
        made = super()._Comprehension(replace(node, kind="generator"))
        return as_set(made) if isinstance(made, Items) else ANY

    def _Set(self, node: tree.Tuple | tree.List | tree.Set) -> Value:
        made = super()._Tuple(tree.Tuple(node.start, node.end, node.items))
        return as_set(made) if isinstance(made, Items) else ANY

    def _Special(self, node: tree.Special) -> Value:
        return ELLIPSIS if node.kind == "ellipsis" else ANY

    def default(self, scope: Scope, node: tree.Expr, key: Hashable) -> Value:
        return node.value if type(node) is tree.Constant else self.evaluate_in(scope, node)

    def is_record(self, cls: Class) -> bool:
        return "dataclasses.dataclass" in cls.decorators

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

    def _record(self, bases: Sequence[Class | External | None]) -> Class | None:
        """The dataclass among them whose constructor is the first, if that is a generated one."""
        for base in bases:
            if not isinstance(base, Class) or "__init__" in base.bindings:
                break
            if self.is_record(base):
                return base
        return None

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


def _bounded(cell: _Cell) -> _Cell:
    """Containers that hold each other many times over would take long to go through."""
    pending: list[Value] = [cell]
    for value in pending:
        if len(pending) > _MOST_HELD:
            empty = Items(cell.kind, [], False) if isinstance(cell, Items) else Table({}, False)
            return cast(_Cell, empty)
        if type(value) is Items:
            pending += value.values
        elif type(value) is Table:
            pending += value.entries.values()
    return cell


def as_set(items: Items) -> Items:
    """It is exact if it can be told which of them are equal."""
    is_told = all(is_constant(value) or isinstance(value, DEFINITIONS) for value in items.values)
    values = [*dict.fromkeys(items.values)] if is_told else items.values
    return Items("iterator", values, items.exact and is_told)


def is_mixed(enum: Class) -> bool:
    """Whether its members equal their values."""
    bases = {"builtins.str", "builtins.int", "enum.StrEnum", "enum.IntEnum"}
    return not bases.isdisjoint(enum.external_bases)


def _intercepts(cls: Class | External) -> bool:
    """Whether its attributes need not be what was assigned to them."""
    return any(isinstance(cls.member(n), Function) for n in ("__setattr__", "__getattribute__"))


def _filled(texts: Sequence[str], values: Sequence[Value]) -> Value:
    if not all(type(value) in (int, str) for value in values):
        return STR
    text = "".join(f"{before}{value}" for before, value in zip(texts, [*values, ""], strict=True))
    return text if len(text) <= _LONGEST_TEXT else STR
