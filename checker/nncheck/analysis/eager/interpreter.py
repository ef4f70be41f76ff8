"""Follow calls and constructors, and keep the attributes of objects."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nncheck.analysis.eager import builtin_calls, torch_calls
from nncheck.analysis.eager.frame import Frame
from nncheck.analysis.names.annotations import (
    CALLABLE,
    class_of,
    declared,
    instances_of,
    is_enum,
    is_named_tuple,
    record_fields,
)
from nncheck.analysis.names.scopes import (
    Class,
    External,
    Function,
    Module,
    Scope,
    Site,
    Symbol,
    Variable,
)
from nncheck.analysis.python import operations
from nncheck.analysis.python.values import (
    Arguments,
    Closure,
    Items,
    Member,
    Object,
    OneOf,
    Partial,
    Super,
    Table,
    Value,
    Wrapped,
    children,
    either,
    is_container,
    type_of,
    widened,
)
from nncheck.facts import library
from nncheck.facts.script_limits import HOOKING_WRAPPERS
from nncheck.facts.script_types import held
from nncheck.source import tree
from nncheck.types import (
    ANY,
    BOOL,
    NONE,
    TENSOR,
    Instance,
    LiteralType,
    Type,
    UnionType,
    spell,
)

if TYPE_CHECKING:
    from nncheck.analysis.python.instances import Builder

_MOST_STEPS = 4000
_DEEPEST_CALLS = 10
_TRANSPARENT = ("builtins.", "torch.", "abc.", "typing.", "functools.lru_cache", "functools.cache")


class Observer:
    """Is told what the interpreter sees."""

    follows_every_call = False
    """Otherwise a call is skipped if it can change no value."""

    def returned(self, site: Site, value: Value) -> None: ...
    def annotated(self, site: Site, value: Value) -> None: ...
    def attribute_set(self, site: Site, owner: Object, name: str, value: Value) -> None: ...
    def called(self, site: Site, function: Function, arguments: Arguments) -> None: ...
    def scripted(self, site: Site, value: Value) -> None: ...


class Interpreter:
    """With a `guess`, each condition that is not known is settled by it, so there is one path and
    each object is one that could be built. Without, all paths are followed and their values joined.
    """

    def __init__(self, builder: "Builder", guess: bool | None, observer: Observer | None) -> None:
        self.guess = guess
        self.observer = observer or Observer()
        self.is_coarse = False
        """Whether to forget the sizes that go to constructors, so that more objects are alike."""
        self.guesses = self.steps = self.forks = self.repeats = 0
        self._builder = builder
        self._calls: list[tree.Node] = []
        self._building = 0

    @property
    def is_exhausted(self) -> bool:
        return self.steps > _MOST_STEPS

    @contextmanager
    def unobserved(self) -> Iterator[None]:
        observer, self.observer = self.observer, Observer()
        yield
        self.observer = observer

    def decide(self) -> bool | None:
        self.guesses += 1
        return self.guess

    def raised(self, receiver: Value) -> None:
        if self.guess is not None:
            operations.disturb(receiver)

    def sample(self, type_: Type, *, last: bool = False) -> Value:
        """A value of a declared type. With one path, it takes one alternative of a union."""
        if self.guess is None:
            return type_
        choice = type_
        if isinstance(type_, UnionType):
            choice = (sorted(type_.items - {NONE}, key=spell) or [ANY])[-last]
        if isinstance(choice, LiteralType):
            return choice.fallback
        return bool(self.decide()) if choice == BOOL else choice

    def value_of(self, symbol: Symbol | None) -> Value:
        if not isinstance(symbol, Variable):
            return symbol or ANY
        constants = self._builder.constants
        if symbol not in constants:
            constants[symbol] = ANY
            constants[symbol] = self._builder.interpreter(None)._evaluate_once(symbol)
        return constants[symbol]

    def _evaluate_once(self, variable: Variable) -> Value:
        scope, values = variable.scope, []
        if isinstance(scope, Class) and is_enum(scope):
            return instances_of(scope)
        for statement in variable.statements:
            if isinstance(scope, Function) or not isinstance(
                statement, tree.Assign | tree.AnnAssign
            ):
                return ANY
            frame = Frame(self, scope, {})
            frame.run([statement])
            values.append(frame.variables.get(variable.name, ANY))
        value = operations.soft_join(values)
        if variable.name in scope.module.rebound:
            return widened(value) if isinstance(value, int | float | str) else ANY
        return _shared(value)

    def attribute(self, owner: Value, name: str, site: Site) -> Value:
        match owner:
            case Object():
                return self._object_attribute(owner, name, site)
            case External():
                return owner.member(name)
            case Module():
                return self.value_of(owner.member(name))
            case Class():
                return self._bound(owner.member(name), owner, site)
            case Super(receiver=Object(cls=Class() as cls) as receiver):
                member = cls.member(name, owner.after)
                if member is None and None in cls.mro:
                    operations.disturb(receiver)
                return self._bound(member, receiver, site)
            case Items() | Table() | str():
                return Member(owner, name)
            case Instance() if operations.is_tensor(owner):
                return torch_calls.tensor_attribute(name)
            case OneOf():
                return either(self.attribute(option, name, site) for option in owner.values)
        if (known := class_of(owner)) and (field := record_fields(known).get(name)):
            return self.sample(declared(field[0], field[1].annotation))
        return ANY

    def _object_attribute(self, owner: Object, name: str, site: Site) -> Value:
        member: Symbol | None = None
        is_known = isinstance(owner.cls, Class)
        if is_known or any(library.has_member(base, name) for base in owner.torch_classes):
            member = owner.cls.member(name)
        if not isinstance(member, External) and not (name == "forward" and owner.is_summary):
            if name in owner.state.attributes:
                value = owner.state.attributes[name]
                return value.value if isinstance(value, Wrapped) else value
            if member is None:
                return torch_calls.layer_attribute(owner, name)
        value = self._bound(member, owner, site)
        # A subclass, or code that was not followed, may give a class attribute another value.
        is_sure = self.guess is not None and (owner.is_module or owner.state.exact)
        return value if not operations.is_constant(value) or is_sure else ANY

    def _bound(self, member: Symbol | None, receiver: Object | Class, site: Site) -> Value:
        if isinstance(member, External) and library.layer(member.name.rpartition(".")[0]):
            return Member(receiver, member.name) if isinstance(receiver, Object) else member
        if not isinstance(member, Function) or not member.has_receiver:
            return self.value_of(member)
        if "builtins.classmethod" in member.decorators:
            receiver = receiver if isinstance(receiver, Class) else receiver.cls  # type: ignore[assignment]
        elif isinstance(receiver, Class):
            return member
        method = Partial(member, Arguments([receiver]), is_method=True)
        return self.call(method, Arguments(), site) if member.is_property else method

    def set_attribute(self, owner: Value, name: str, value: Value, site: Site) -> None:
        if not isinstance(owner, Object):
            return
        self.observer.attribute_set(site, owner, name, value)
        state = owner.state
        if self.forks and name in state.attributes:
            value = either((state.attributes[name], value))
        state.attributes[name], state.sites[name] = value, site

    def set_item(self, owner: Value, key: Value, value: Value, site: Site) -> None:
        if isinstance(owner, Object) and is_container(owner):
            self.add_child(owner, str(key) if isinstance(key, int) else key, value, site)
        elif isinstance(owner, Table) and not owner.is_shared:
            operations.store(owner, key, ANY if self.forks else value)
            owner.exact &= not self.forks
        elif isinstance(owner, Items) and not owner.is_shared:
            value = operations.acyclic(owner, value)
            is_sure = owner.exact and not self.forks and isinstance(key, int)
            if is_sure and isinstance(key, int) and -len(owner.values) <= key < len(owner.values):
                owner.values[key] = value
            else:
                owner.values = [
                    value if old is None else operations.soft_join([old, value])
                    for old in owner.values
                ]

    def add_child(self, owner: Object, name: Value, value: Value, site: Site) -> None:
        """Set an attribute whose name is computed."""
        if not isinstance(name, str):
            name, owner.state.exact = str(len(owner.state.attributes)), False
        self.set_attribute(owner, name, value, site)

    def extend(self, owner: Value, more: Items, site: Site) -> None:
        is_sure = more.exact and not self.forks and not self.repeats
        if isinstance(owner, Items) and not owner.is_shared:
            owner.values += [operations.acyclic(owner, value) for value in more.values]
            operations.bounded(owner).exact &= is_sure
        elif isinstance(owner, Object):
            for value in list(more.values):
                self.set_attribute(owner, str(len(children(owner))), value, site)
            owner.state.exact &= is_sure

    def call(self, callee: Value, given: Arguments, site: Site, is_used: bool = True) -> Value:
        match callee:
            case Function():
                return self._call_function(callee, given, site, is_used)
            case Partial(arguments=first):
                positional, named = first.positional + given.positional, first.named | given.named
                both = Arguments(positional, named, first.exact and given.exact)
                return self.call(callee.callee, both, site, is_used)
            case External():
                return self._call_external(callee, given, site)
            case Class():
                return self._instantiate(callee, given, site)
            case Member(receiver=Object() as receiver):
                return torch_calls.module_method(self, receiver, callee.name, given, site)
            case Member(receiver=Instance()):
                return torch_calls.tensor_method(callee.name, given)
            case Member():
                return builtin_calls.method(self, callee.receiver, callee.name, given, site)
            case Object():
                name = "forward" if callee.is_module else "__call__"
                return self.call(self._object_attribute(callee, name, site), given, site, is_used)
            case Closure(node=tree.FunctionDef() as node):
                return self.run(callee.scope.define(node), node, given, callee.variables)
            case Closure():
                return self.run(callee.scope, callee.node, given, callee.variables)
            case OneOf():
                return either(self.call(option, given, site, is_used) for option in callee.values)
        self._escape(given)
        return self.sample((held(callee, CALLABLE) or held(callee, "builtins.type") or (ANY,))[0])

    def _escape(self, given: Arguments) -> None:
        """Code that is not followed may add to an object that is being built."""
        for value in (*given.positional, *given.named.values()):
            if isinstance(value, Object):
                operations.disturb(value)

    def _call_external(self, callee: External, given: Arguments, site: Site) -> Value:
        owner = callee.name.rpartition(".")[0]
        if library.layer(callee.name):
            return self.new(callee, given, site)
        if library.layer(owner) and isinstance(receiver := given.get(0, "self"), Object):
            rest = Arguments(given.positional[1:], given.named, given.exact)
            return torch_calls.module_method(self, receiver, callee.name, rest, site)
        if callee.name == "torch.jit.script":
            self.observer.scripted(site, given.get(0, "obj"))
            return given.get(0, "obj")
        if callee.name.startswith("torch.nn.utils.") and callee.name.endswith("_norm"):
            if isinstance(wrapped := given.get(0, "module"), Object):
                operations.disturb(wrapped)
                wrapped.state.hooks += [(True, callee, site)] * (callee.name in HOOKING_WRAPPERS)
            return wrapped
        if owner.startswith(("torch", "math")):
            return torch_calls.function(callee.name, given)
        return builtin_calls.function(self, callee.name, given, site)

    def _call_function(
        self, callee: Function, given: Arguments, site: Site, is_used: bool
    ) -> Value:
        self.observer.called(site, callee, given)
        if callee.is_generator:
            return ANY
        if not is_used:
            values = (*given.positional, *given.named.values())
            is_wanted = self.observer.follows_every_call and callee.module is site.scope.module
            if not is_wanted and not any(isinstance(v, Object | Items | Table) for v in values):
                return ANY
        promised = declared(callee.parent, callee.node.returns)
        receiver = given.get(0, "self")
        if self.guess is None and not (self._building and not is_used):
            return self._result(callee, promised, given) if is_used else ANY
        if promised == TENSOR and not isinstance(receiver, Object):
            return promised
        guesses, result = self.guesses, self.run(callee, callee.node, given, {})
        if self.guesses > guesses and isinstance(result, Items) and not result.values:
            operations.disturb(result)  # it may only be the guess that left it empty
        is_guessed_flag = promised == BOOL and (result is BOOL or self.guesses > guesses)
        return self.sample(promised) if result is ANY or is_guessed_flag else result

    def _result(self, callee: Function, promised: Type, given: Arguments) -> Value:
        """On all paths at once, an annotation is believed: it is checked where it stands."""
        if callee.overloads or not all(name.startswith(_TRANSPARENT) for name in callee.decorators):
            return ANY
        if callee.node.returns is not None:
            return promised if self._builder.believes(callee) else ANY
        receiver = given.get(0, "self")
        if isinstance(receiver, Object) and isinstance(receiver.cls, Class) and receiver.is_summary:
            return self._builder.result_of(callee, receiver.cls, given)
        if not callee.has_receiver and not self._building:
            return self._builder.result_of(callee, None, given)
        with self.unobserved():
            return self.run(callee, callee.node, given, {})

    def run(
        self,
        scope: Scope,
        node: tree.FunctionDef | tree.Lambda,
        given: Arguments,
        outer: dict[str, Value],
    ) -> Value:
        """Follow one call of a function, whose names are those of `scope` and `outer`."""
        if self.is_exhausted or len(self._calls) > _DEEPEST_CALLS or self._calls.count(node) > 1:
            self._escape(given)
            return ANY
        self._calls.append(node)
        frame = Frame(self, scope, outer | self._bind(scope.parent or scope, node, given))
        result = (
            frame.evaluate(node.body) if isinstance(node, tree.Lambda) else frame.run(node.body)
        )
        self._calls.pop()
        return result

    def _bind(
        self, scope: Scope, node: tree.FunctionDef | tree.Lambda, given: Arguments
    ) -> dict[str, Value]:
        positional, named = given.positional[::-1], dict(given.named)
        bound: dict[str, Value] = {}
        for parameter in node.parameters:
            value: Value = ANY
            if parameter.kind == "*":
                value, positional = Items("tuple", positional[::-1], given.exact), []
            elif parameter.kind == "**":
                value = Table.of(named, given.exact)
            elif positional and parameter.kind != "keyword":
                value = positional.pop()
            elif parameter.name in named:
                value = named.pop(parameter.name)
            elif parameter.default is not None and (given.exact or self.guess is not None):
                value = Frame(self, scope, {}).evaluate(parameter.default)
            if value is ANY and parameter.annotation is not None:
                value = self.sample(declared(scope, parameter.annotation))
            bound[parameter.name] = value
        return bound

    def _instantiate(self, cls: Class, given: Arguments, site: Site) -> Value:
        if is_enum(cls):
            return instances_of(cls)
        if is_named_tuple(cls):
            return declared(cls.parent, tree.Name(0, 0, cls.name))
        if cls.member("__new__") is not None or (cls.node.keywords and not cls.is_module):
            return ANY
        made = self.new(cls, _coarse(given) if self.is_coarse else given, site)
        if self.guess is None and cls.is_module:
            made.construct, made.is_summary = self._builder.summarise, True
        if isinstance(constructor := cls.member("__init__"), Function):
            own = Arguments([made, *given.positional], given.named, given.exact)
            self.observer.called(site, constructor, own)
        return made

    def new(self, cls: Class | External, given: Arguments, site: Site) -> Object:
        return Object(cls, given, site, self._construct, (self.guess, self.is_coarse))

    def _construct(self, made: Object) -> None:
        """Follow a constructor. It has a budget of its own, wherever its object is first used."""
        if len(self._calls) > 3 * _DEEPEST_CALLS:
            made.state.exact = False
            return
        outer = self.steps, self.forks, self.repeats
        self.steps = self.forks = self.repeats = 0
        self._building += 1
        guesses = self.guesses
        constructor = made.cls.member("__init__")
        own = Arguments(
            [made, *made.arguments.positional], made.arguments.named, made.arguments.exact
        )
        if isinstance(constructor, Function):
            self.run(constructor, constructor.node, own, {})
        elif isinstance(constructor, External):
            torch_calls.module_method(self, made, constructor.name, made.arguments, made.site)
        elif isinstance(made.cls, Class):
            self._fill_record(made, made.cls)
        made.state.exact &= not self.is_exhausted
        for value in made.state.attributes.values() if self.guesses > guesses else ():
            if isinstance(value, Object) and is_container(value) and not children(value):
                value.state.exact = False  # it may only be the guess that left it empty
        self.steps, self.forks, self.repeats = outer
        self._building -= 1

    def _fill_record(self, made: Object, cls: Class) -> None:
        made.state.exact = False
        if "dataclasses.dataclass" not in cls.decorators or cls.member("__post_init__"):
            return
        for position, (name, (base, field)) in enumerate(record_fields(cls).items()):
            default = Frame(self, base, {}).evaluate(field.value) if field.value else ANY
            value = made.arguments.get(position, name, default)
            promised = self.sample(declared(base, field.annotation))
            made.state.attributes[name] = promised if value is ANY else value


def _coarse(given: Arguments) -> Arguments:
    def blur(value: Value) -> Value:
        if isinstance(value, Items):
            return Items(value.kind, [blur(item) for item in value.values], value.exact)
        is_size = type(value) is int and value > 2
        return widened(value) if is_size or (type(value) is float and value) else value

    named = {name: blur(value) for name, value in given.named.items()}
    return Arguments([blur(value) for value in given.positional], named, given.exact)


def _shared(value: Value, depth: int = 0) -> Value:
    """A global value as all may use it: none can change it, and others may have added to it."""
    if isinstance(value, Object | OneOf) or depth > 6:
        return type_of(value) if isinstance(value, Object) else ANY
    if isinstance(value, Items):
        values = [_shared(item, depth + 1) for item in value.values]
        is_whole = value.exact and (value.kind == "tuple" or bool(values))
        return Items(value.kind, values, is_whole, is_shared=True)
    if isinstance(value, Table):
        entries = {key: _shared(item, depth + 1) for key, item in value.entries.items()}
        return Table(entries, exact=False, is_shared=True)
    return value
