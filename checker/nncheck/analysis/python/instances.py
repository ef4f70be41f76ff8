"""Instances of a module class: what its attributes and submodules are after `__init__`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from nncheck.analysis.index.contents import assigned_later
from nncheck.analysis.names.annotations import declared, instances_of, is_enum
from nncheck.analysis.names.scopes import Class, External, Function, Site, Variable
from nncheck.analysis.python import operations
from nncheck.analysis.python.calls import Library
from nncheck.analysis.python.contradiction import contradicting
from nncheck.analysis.python.domain import Observer
from nncheck.analysis.python.interpreter import Interpreter
from nncheck.analysis.python.kinds import is_callable, is_container
from nncheck.analysis.python.policies import Believing, Following
from nncheck.analysis.python.values import (
    Arguments,
    Items,
    Object,
    OneOf,
    Table,
    Value,
    either,
    fingerprint,
    options,
    type_of,
    widened,
)
from nncheck.source import tree
from nncheck.types import ANY, NONE, alternatives


class Builder:
    """Builds instances for one run of the analysis.

    If it `doubts` another's results, it takes no annotation for true that they contradict, and
    takes the time to rule out paths that test one thing with two outcomes.
    """

    def __init__(self, library: Library, doubts: "Builder | None" = None) -> None:
        self.library = library
        self._doubts = doubts
        self._believed: dict[Function, bool] = {}
        self._constants: dict[Variable, Value] = {}
        self._variants: dict[Class, tuple[list[Object], Iterator[Object]]] = {}
        self._summaries: dict[Class, Object | None] = {}
        self._results: dict[object, Value] = {}
        self._representatives: dict[object, Object] = {}

    def interpreter(self, guess: bool | None, observer: Observer | None = None) -> Interpreter:
        """On one path it follows calls. On all paths it believes their annotations."""
        if guess is not None:
            return Following(self, self.library, guess, observer)
        interpreter = Believing(self, self.library, None, observer)
        interpreter.splits = self._doubts is not None
        return interpreter

    def constant(self, variable: Variable) -> Value:
        if variable not in self._constants:
            self._constants[variable] = ANY
            self._constants[variable] = self._evaluate_once(variable)
        return self._constants[variable]

    def _evaluate_once(self, variable: Variable) -> Value:
        scope, values = variable.scope, []
        if isinstance(scope, Class) and is_enum(scope):
            return instances_of(scope)
        for statement in variable.statements:
            if isinstance(scope, Function) or not isinstance(
                statement, tree.Assign | tree.AnnAssign
            ):
                return ANY
            self.interpreter(None).run_body(scope, [statement], variables := dict[str, Value]())
            values.append(variables.get(variable.name, ANY))
        value = operations.soft_join(values)
        if variable.name in scope.module.rebound:
            return widened(value) if isinstance(value, int | float | str) else ANY
        return _shared(value)

    def representative(self, made: Object) -> Object:
        if made not in self._representatives:
            key = (fingerprint(made), made.manner) if isinstance(made.cls, Class) else made
            self._representatives[made] = self._representatives.setdefault(key, made)
        return self._representatives[made]

    def variants(self, cls: Class, most: int = 4) -> list[Object]:
        """A few instances that could be built, and that differ as much as they can.

        The first has the default arguments. Another has each flag flipped, and a value for each
        None. Each is built once more if a condition had to be guessed, with the other guess.
        """
        if cls not in self._variants:
            self._variants[cls] = [], self._build_variants(cls)
        built, rest = self._variants[cls]
        built += islice(rest, max(0, most - len(built)))
        return built[:most]

    def _build_variants(self, cls: Class) -> Iterator[Object]:
        for is_flipped in (False, True):
            for guess in (True, False):
                interpreter = self.interpreter(guess)
                interpreter.is_coarse = True
                arguments = (_flipped if is_flipped else _undecided)(interpreter, cls)
                if is_flipped and not arguments.named:
                    return
                made = interpreter.new(cls, arguments, Site(cls.parent, cls.node))
                made.arguments.exact = not is_container(made)  # an empty one is of no use
                made.state  # noqa: B018 - builds it
                was_guessed = interpreter.guesses > 0
                yield made
                if not was_guessed:
                    break

    def general(self, cls: Class, observer: Observer | None = None) -> Object:
        """One object that stands for every instance, at any time in its life.

        An attribute that depends on the arguments is a `OneOf`, a type, or `ANY`.
        """
        interpreter = self.interpreter(None, observer)
        return at_any_time(interpreter, cls, default_layers(interpreter, cls))

    def summarise(self, made: Object) -> None:
        """Give an object the attributes that any instance of its class has."""
        assert isinstance(made.cls, Class)
        general = self._summary(made.cls)
        found = general.state.attributes.items() if general else ()
        made.members.entries = {n: v if isinstance(v, Object) else type_of(v) for n, v in found}
        made.members.exact = False

    def result_of(self, function: Function, cls: Class | None, given: Arguments) -> Value:
        """What a function without an annotation may return; a method, on any instance of `cls`."""

        def outline(value: Value) -> Value:
            return value if isinstance(value, bool) else type_of(value)

        positional = [outline(value) for value in given.positional[cls is not None :]]
        named = {name: outline(value) for name, value in given.named.items()}
        key = function, cls, given.exact, *positional, *named.items()
        if key not in self._results:
            self._results[key] = ANY
            general = self._summary(cls) if cls else None
            if general is not None:
                members = replace(general.members)
                state = replace(general.state, members=members)
                positional.insert(0, replace(general, built=state, members=members))
            if general or not cls:
                interpreter, arguments = (
                    self.interpreter(None),
                    Arguments(positional, named, given.exact),
                )
                result = interpreter.run(function, function.node, arguments, {})
                interpreter.heap.undo()
                # A path through a method may be one that the instance at hand never takes.
                self._results[key] = (
                    type_of(result) if cls else either(map(type_of, options(result)))
                )
        return self._results[key]

    def results(self, function: Function) -> list[Value]:
        """What a function may return in Python, whatever it is annotated with."""
        owner, receiver = function.owner, list[Value]()
        if owner and owner.is_module and function.has_receiver:
            receiver.append(self.general(owner))
        given = Arguments(receiver, exact=False)
        return options(self.interpreter(None).run(function, function.node, given, {}))

    def believes(self, function: Function) -> bool:
        """Whether callers may go by the annotation of a function's result."""
        parts = tree.walk(*filter(None, [function.node.returns]))
        if any(isinstance(part, tree.TypeVariable) and part.bound for part in parts):
            return False  # each call gives something narrower than the bound
        if declared(function.parent, function.node.returns) == NONE:
            given = (s.value for s in function.statements if isinstance(s, tree.Return))
            return all(each is None or isinstance(each, tree.Constant) for each in given)
        if self._doubts is None:
            return True
        if function not in self._believed:
            promised = declared(function.parent, function.node.returns)
            results = [] if promised is ANY else self._doubts.results(function)
            # The body of an abstract method gives None, and says nothing of its overrides.
            self._believed[function] = results == [None] or not any(
                contradicting(result, promised, tuple_is_list=True) for result in results
            )
        return self._believed[function]

    def _summary(self, cls: Class) -> Object | None:
        if cls not in self._summaries:
            self._summaries[cls] = None  # for a class that holds itself
            self._summaries[cls] = self.general(cls)
        return self._summaries[cls]


def default_layers(interpreter: Interpreter, cls: Class) -> dict[str, Value]:
    """The classes and functions that are defaults of a constructor."""
    defaults = {p.name: _default(interpreter, f, p) for f, p in constructor_parameters(cls)}
    return {n: v for n, v in defaults.items() if is_callable(v) or isinstance(v, External)}


def at_any_time(interpreter: Interpreter, cls: Class, named: dict[str, Value]) -> Object:
    """An instance whose other arguments are not known, after users have set flags and the like."""
    made = interpreter.new(cls, Arguments([], named, exact=False), Site(cls.parent, cls.node))

    def loosened(name: str, value: Value) -> Value:
        is_changed = name in assigned_later(cls) and isinstance(interpreter, Believing)
        return ANY if is_changed or None in options(value) else either(map(widened, options(value)))

    made.members.entries = {n: loosened(n, v) for n, v in made.state.attributes.items()}
    return made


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


def constructor_parameters(cls: Class) -> Iterator[tuple[Function, tree.Parameter]]:
    """Those of the constructor. One that only passes all on has those of its base's."""
    constructor = cls.member("__init__")
    if isinstance(constructor, Function):
        kinds = [parameter.kind for parameter in constructor.node.parameters[1:]]
        if kinds == ["*", "**"]:
            constructor = cls.member("__init__", constructor.owner)
    if isinstance(constructor, Function):
        for parameter in constructor.node.parameters[1:]:
            if parameter.kind in ("ordinary", "keyword"):
                yield constructor, parameter


def _default(interpreter: Interpreter, function: Function, parameter: tree.Parameter) -> Value:
    if parameter.default is None:
        return ANY
    return interpreter.evaluate_in(function.parent, parameter.default)


def _undecided(interpreter: Interpreter, cls: Class) -> Arguments:
    """One choice for each required parameter that allows for several types."""
    arguments = Arguments()
    for function, parameter in constructor_parameters(cls):
        promised = declared(function.parent, parameter.annotation)
        if parameter.default is None and len(alternatives(promised) - {NONE}) > 1:
            arguments.named[parameter.name] = interpreter.sample(promised)
    return arguments


def _flipped(interpreter: Interpreter, cls: Class) -> Arguments:
    arguments = Arguments()
    for function, parameter in constructor_parameters(cls):
        default = _default(interpreter, function, parameter)
        promised = declared(function.parent, parameter.annotation)
        other = interpreter.sample(promised, last=True)
        if isinstance(default, bool):
            other = not default
        elif parameter.default is None:
            if len(alternatives(promised)) < 2:
                continue
            other = None if NONE in alternatives(promised) else other
        elif default is not None:
            if not isinstance(default, int | float | str):
                continue
            other = widened(default) if other is ANY else other
        arguments.named[parameter.name] = other
    return arguments
