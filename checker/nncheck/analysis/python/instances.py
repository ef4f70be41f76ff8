"""Instances of a module class: what its attributes and submodules are after `__init__`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from nncheck.analysis.eager.frame import Frame
from nncheck.analysis.eager.interpreter import Interpreter, Observer
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Class, External, Function, Site, Variable
from nncheck.analysis.python.contradiction import contradicting
from nncheck.analysis.python.values import (
    Arguments,
    Object,
    Value,
    either,
    is_callable,
    is_container,
    options,
    type_of,
    widened,
)
from nncheck.source import tree
from nncheck.types import ANY, NONE, alternatives


class Builder:
    """Builds instances for one run of the analysis.

    If it `doubts` another's results, it takes no annotation for true that they contradict.
    """

    def __init__(self, doubts: "Builder | None" = None) -> None:
        self._doubts = doubts
        self._believed: dict[Function, bool] = {}
        self.constants: dict[Variable, Value] = {}
        self._variants: dict[Class, tuple[list[Object], Iterator[Object]]] = {}
        self._summaries: dict[Class, Object | None] = {}
        self._results: dict[object, Value] = {}

    def interpreter(self, guess: bool | None, observer: Observer | None = None) -> Interpreter:
        return Interpreter(self, guess, observer)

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
                arguments.exact = not is_container(made)  # an empty one is of no use
                made.build()
                was_guessed = interpreter.guesses > 0
                yield made
                if not was_guessed:
                    break

    def general(self, cls: Class, observer: Observer | None = None) -> Object:
        """One object that stands for every instance, at any time in its life.

        An attribute that depends on the arguments is a `OneOf`, a type, or `ANY`.
        """
        interpreter = self.interpreter(None, observer)
        arguments = Arguments(exact=False)
        for function, parameter in _parameters(cls):
            default = _default(interpreter, function, parameter)
            if is_callable(default) or isinstance(default, External):
                arguments.named[parameter.name] = default
        made = interpreter.new(cls, arguments, Site(cls.parent, cls.node))
        attributes, changing = made.state.attributes, assigned_later(cls)
        for name, value in attributes.items():
            is_open = name in changing or None in options(value)
            attributes[name] = ANY if is_open else either(map(widened, options(value)))
        return made

    def summarise(self, made: Object) -> None:
        """Give an object the attributes that any instance of its class has."""
        assert isinstance(made.cls, Class)
        made.state.exact = False
        if general := self._summary(made.cls):
            for name, value in general.state.attributes.items():
                made.state.attributes[name] = value if isinstance(value, Object) else type_of(value)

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
                state = replace(general.state, attributes=dict(general.state.attributes))
                positional.insert(0, replace(general, built=state))
            arguments = Arguments(positional, named, given.exact)
            if general or not cls:
                result = self.interpreter(None).run(function, function.node, arguments, {})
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


def assigned_later(cls: Class) -> dict[str, list[Function]]:
    """For each attribute that a method other than `__init__` assigns, those methods."""
    found: dict[str, list[Function]] = {}
    for base in cls.mro:
        for method in base.functions if isinstance(base, Class) else ():
            if method.name != "__init__":
                for name in method.assigned_attributes:
                    found.setdefault(name, []).append(method)
    return found


def _parameters(cls: Class) -> Iterator[tuple[Function, tree.Parameter]]:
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
    return Frame(interpreter, function.parent, {}).evaluate(parameter.default)


def _undecided(interpreter: Interpreter, cls: Class) -> Arguments:
    """One choice for each required parameter that allows for several types."""
    arguments = Arguments()
    for function, parameter in _parameters(cls):
        promised = declared(function.parent, parameter.annotation)
        if parameter.default is None and len(alternatives(promised) - {NONE}) > 1:
            arguments.named[parameter.name] = interpreter.sample(promised)
    return arguments


def _flipped(interpreter: Interpreter, cls: Class) -> Arguments:
    arguments = Arguments()
    for function, parameter in _parameters(cls):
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
