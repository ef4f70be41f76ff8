"""Find out what a call calls, bind its arguments, and build objects."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Protocol

from nncheck.analysis.index.arguments import map_arguments
from nncheck.analysis.names.annotations import (
    CALLABLE,
    declared,
    instances_of,
    is_enum,
    is_named_tuple,
    record_fields,
)
from nncheck.analysis.names.scopes import Class, External, Function, Scope, Site
from nncheck.analysis.python.attributes import Attributes, Members
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.heap import Heap
from nncheck.analysis.python.kinds import children, is_container, is_sequence
from nncheck.analysis.python.parts import rebuilt
from nncheck.analysis.python.paths import Frame
from nncheck.analysis.python.values import (
    NOTHING,
    Arguments,
    Closure,
    Items,
    Member,
    Object,
    OneOf,
    Partial,
    Table,
    Value,
    known_of,
    widened,
)
from nncheck.facts.script_types import held
from nncheck.source import tree
from nncheck.types import ANY, TupleType

DEEPEST_CALLS = 10
Callee = tree.FunctionDef | tree.Lambda


class Library(Members, Protocol):
    """The models of Python's builtins and of torch."""

    def call_external(self, machine: "Calls", name: str, call: Call) -> Value: ...
    def call_member(self, machine: "Calls", receiver: Value, name: str, call: Call) -> Value: ...


class Calls(Attributes):
    """How a function with source is called is left to `call_function`: the policy for calls."""

    library: Library
    is_coarse = False
    """Whether to forget the sizes that go to constructors, so that more objects are alike."""
    building = 0
    deepest, most_recursions = DEEPEST_CALLS, 1
    stack: list[tree.Node]

    def evaluate(self, node: tree.Expr) -> Value:
        raise NotImplementedError

    def run(self, scope: Scope, node: Callee, given: Arguments, outer: dict[str, Value]) -> Value:
        raise NotImplementedError

    def call_function(self, callee: Function, call: Call) -> Value:
        raise NotImplementedError

    def call_closure(self, scope: Scope, callee: Closure, call: Call) -> Value:
        return self.run(scope, callee.node, call, callee.variables)

    def evaluate_in(
        self, scope: Scope, node: tree.Expr, variables: dict[str, Value] | None = None
    ) -> Value:
        outer, self.frame = self.frame, Frame(scope, dict(variables or {}))
        value = self.evaluate(node)
        self.frame = outer
        return value

    def call(self, callee: Value, call: Call) -> Value:
        match callee:
            case Function():
                self.observer.called(call.site, callee, call)
                return self.call_function(callee, call)
            case Partial(arguments=first):
                both = call.with_positional(*first.positional, *call.positional)
                both.named, both.exact = first.named | call.named, first.exact and call.exact
                return self.call(callee.callee, both)
            case External():
                return self.library.call_external(self, callee.name, call)
            case Class():
                return self._instantiate(callee, call)
            case Member():
                return self.library.call_member(self, callee.receiver, callee.name, call)
            case Object(is_module=True):
                return self.library.call_member(self, callee, "__call__", call)
            case Object():
                return self.call(self.attribute(callee, "__call__", call.node), call)
            case Closure(scope=scope, node=node):
                own = scope.define(node) if isinstance(node, tree.FunctionDef) else scope
                return self.call_closure(own, callee, call)
            case OneOf():
                return self.each(callee, lambda option: self.call(option, call))
            case Items() if self.slices_modules and not any(map(is_sequence, callee.values)):
                # a slice of a `Sequential`
                return self.library.call_member(self, callee, "__call__", call)
        promised = held(known_of(callee), CALLABLE) or held(known_of(callee), "builtins.type")
        return self.unfollowed(callee, call, self.sample((promised or (ANY,))[0]))

    def unfollowed(self, callee: Value, call: Call, known: Value = ANY) -> Value:
        """Code that is not followed may add to an object that is being built."""
        for value in call.values:
            if isinstance(value, Object) and not value.prototype:
                self.disturb(value)
        return self.domain.unfollowed(callee, call, known)

    def bind(self, scope: Scope, node: Callee, given: Arguments) -> dict[str, Value]:
        """The parameters of a function that is defined in `scope`."""
        mapped = map_arguments(node.parameters, given.positional, given.named)
        hidden = given.rest if isinstance(given, Call) and self.summarises else NOTHING
        bound: dict[str, Value] = {}
        site, passed = getattr(given, "site", None), mapped.given
        for parameter in node.parameters:
            value: Value = ANY
            key = site, parameter
            if parameter in passed:
                value = passed[parameter]
            elif parameter.kind == "*":
                listed = [*mapped.other_positional, *[hidden] * (hidden is not NOTHING)]
                value = self.make(key, Items("tuple", listed, given.exact))
            elif parameter.kind == "**":
                value = self.make(
                    key, replace(Table.of(mapped.other_named, given.exact), rest=hidden)
                )
            elif parameter.default is not None and (given.exact or self.guess is not None):
                value = self.default(scope, parameter.default, key)
            elif hidden is not NOTHING:
                value = hidden
            if value is ANY and parameter.annotation is not None and not self.summarises:
                value = self.sample(declared(scope, parameter.annotation))
            bound[parameter.name] = value
        return bound

    def default(self, scope: Scope, node: tree.Expr, key: Hashable) -> Value:
        return self.evaluate_in(scope, node)

    def _instantiate(self, cls: Class, call: Call) -> Value:
        if is_enum(cls):
            return self.unknown(call.node, instances_of(cls))
        if is_named_tuple(cls):
            named = declared(cls.parent, tree.Name(0, 0, cls.name))
            if not ((self.summarises or self.is_exact) and isinstance(named, TupleType)):
                return named
            return self.make(
                call.node, Items("tuple", [*self.fields(cls, call).values()], named=named)
            )
        if cls.member("__new__") is not None or (cls.node.keywords and not cls.is_module):
            return self.domain.unfollowed(cls, call, ANY)
        made = self.instantiate(cls, call)
        if isinstance(constructor := cls.member("__init__"), Function):
            self.observer.called(
                call.site, constructor, call.with_positional(made, *call.positional)
            )
        return made

    def instantiate(self, cls: Class | External, call: Call) -> Value:
        return self.new(cls, call, call.site, self.is_coarse and isinstance(cls, Class))

    def new(
        self, cls: Class | External, given: Arguments, site: Site, blurs: bool = False
    ) -> Object:
        """An object whose constructor is followed later, with its arguments as they are now."""

        def fixed(value: Value, depth: int = 0) -> Value:
            if isinstance(value, Items | Table) and not value.is_shared and depth < 4:
                return rebuilt(value, lambda _, part: fixed(part, depth + 1))
            is_size = (type(value) is int and value > 2) or (type(value) is float and value)
            return widened(value) if blurs and is_size else value

        named = {name: fixed(value) for name, value in given.named.items()}
        arguments = Arguments(list(map(fixed, given.positional)), named, given.exact)
        made = Object(
            cls, arguments, site, self._construct, (type(self), self.guess, self.is_coarse)
        )
        self.heap.add(made.members)
        return made

    def _construct(self, made: Object) -> None:
        """Follow a constructor. It has a budget and a heap of its own, wherever that happens."""
        outer = self.heap, self.frame, self.steps, self.forks, self.repeats
        self.heap, self.frame = self.new_heap(), Frame(made.site.scope, {})
        self.steps = self.forks = self.repeats = 0
        self.building += 1
        guesses, given = self.guesses, made.arguments
        call = Call(given.positional, given.named, given.exact, site=made.site)
        constructor = made.cls.member("__init__")
        if len(self.stack) > 3 * DEEPEST_CALLS:
            self.disturb(made)
        elif isinstance(constructor, Function):
            self.run(
                constructor, constructor.node, call.with_positional(made, *call.positional), {}
            )
        elif isinstance(constructor, External):
            self.library.call_member(self, made, constructor.name, call)
        elif isinstance(made.cls, Class):
            self.fill(made.members, Table.of(self.fields(made.cls, call), exact=False))
        if self.is_exhausted:
            self.disturb(made)
        for value in made.state.attributes.values() if self.guesses > guesses else ():
            if isinstance(value, Object) and is_container(value) and not children(value):
                self.disturb(value)  # it may only be the guess that left it empty
        self.heap, self.frame, self.steps, self.forks, self.repeats = outer
        self.building -= 1

    def new_heap(self) -> Heap:
        return Heap()

    def blank_object(self, cls: Class, call: Call) -> Object:
        """In a summary: an instance whose constructor is yet to run, or a filled record."""
        site = Site(cls.parent, cls.node)
        blank = cls.derived.setdefault(Object, Object(cls, Arguments(), site))
        members = Table.of(self.fields(cls, call))
        return self.made_object(
            call.node, Object(cls, Arguments(), site, members=members, prototype=blank)
        )

    def is_record(self, cls: Class) -> bool:
        return is_record(cls)

    def fields(self, cls: Class, call: Call) -> dict[str, Value]:
        """Those of a named tuple or of a plain dataclass, as a call sets them."""
        if not (is_named_tuple(cls) or self.is_record(cls)):
            return {}
        found = {}
        for position, (name, (base, field)) in enumerate(record_fields(cls).items()):
            default = self.default(base, field.value, (call.site, name)) if field.value else ANY
            value = call.get(position, name, default)
            if value is ANY and self.summarises:
                value = ANY if call.rest is NOTHING else call.rest
            elif value is ANY:
                value = self.sample(declared(base, field.annotation))
            found[name] = value
        return found


def is_record(cls: Class) -> bool:
    return "dataclasses.dataclass" in cls.decorators and cls.member("__post_init__") is None
