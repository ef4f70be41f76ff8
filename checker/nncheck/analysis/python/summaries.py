"""Summarise functions, once for each kind of arguments, and recursive ones to a fixed point."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Generic, NamedTuple, TypeVar

from nncheck.analysis.index.contents import assigned_later, index
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.decorators import wrapping_decorators
from nncheck.analysis.names.scopes import Class, External, Function, Scope, defaults_to_none
from nncheck.analysis.python.application import Application, Summary
from nncheck.analysis.python.calls import Callee, is_record
from nncheck.analysis.python.domain import Call, Domain
from nncheck.analysis.python.instances import Builder
from nncheck.analysis.python.interpreter import Interpreter
from nncheck.analysis.python.kinds import is_callable, is_constant, is_inert, is_module, is_tensor
from nncheck.analysis.python.outside import INERT
from nncheck.analysis.python.parts import parts, reachable, rebuilt
from nncheck.analysis.python.paths import Frame
from nncheck.analysis.python.policies import Following
from nncheck.analysis.python.values import (
    NOTHING,
    Arguments,
    Closure,
    Constant,
    Items,
    Object,
    OneOf,
    Place,
    Table,
    Tracked,
    Value,
    either,
    fingerprint,
    is_live,
    known_of,
    place_of,
    widened,
)
from nncheck.facts.script_types import optional
from nncheck.source import tree
from nncheck.source.file import SourceError
from nncheck.types import ANY, Type

MOST_STEPS = 50_000
"""How many statements are followed for one function, with all that it calls."""
_DEEPEST_CALLS = 40
_DEEPEST_DESCRIPTION = 3
_MOST_DESCRIBED = 16
_MOST_RECURSIONS = 8
_MOST_KINDS = 3

_Domain = TypeVar("_Domain", bound=Domain)
Templates = dict[str, Value]


class Effort(NamedTuple):
    """How much is followed. The rest counts as unknown code, so less is just as sound.

    Without `patience` for loops, recursive calls and those on vague paths are left out too.
    """

    is_wanted: Callable[[Scope, Call], bool]
    patience: int
    statements: float
    """After so many of a function, it is followed for no further kinds of arguments."""
    is_draft: bool = False
    """A draft splits no path and settles no loop. It only tells where more effort is worth it."""


class TooLongError(SourceError):
    """A function, with all that it calls, is past the limit."""

    def __init__(self) -> None:
        super().__init__(f"it takes more than {MOST_STEPS:,} steps to follow")


@dataclass(slots=True, eq=False)
class _Open(Generic[_Domain]):
    """A summary in the making. Meanwhile recursive calls get the `guess`."""

    node: tree.Node
    templates: Templates
    guess: Summary[_Domain] | None = None
    is_recursive: bool = False
    rests_on: "set[_Open[_Domain]]" = field(default_factory=set)
    dependents: list[Hashable] = field(default_factory=list)


class Summaries(Generic[_Domain]):
    """`make_domain` gives the domain for one function, which its summary then keeps."""

    def __init__(
        self,
        builder: Builder,
        make_domain: Callable[["Summarising", Hashable], _Domain],
        effort: Effort,
    ) -> None:
        self.builder = builder
        self.effort = effort
        self.steps = 0
        self._spent: Counter[tree.Node] = Counter()
        self._make_domain = make_domain
        self._done: dict[Hashable, tuple[Summary[_Domain], set[_Open[_Domain]]]] = {}
        self._open: dict[Hashable, _Open[_Domain]] = {}

    def entry(self, function: Function, receiver: Value, mode: Hashable) -> Summary[_Domain]:
        """What a function does for any arguments of the declared types. Raises TooLongError."""
        templates = {p.name: _expected(function.parent, p) for p in function.node.parameters}
        if function.has_receiver and function.node.parameters:
            templates[function.node.parameters[0].name] = receiver
        self.begin()
        summary = self.summarise(function, function.node, templates, mode)
        assert summary is not None
        return summary

    def begin(self) -> None:
        """Start counting steps, and drop what a refusal has left unfinished."""
        self.steps = 0
        while self._open:
            self._forget(self._open.popitem()[1])

    def start(
        self, scope: Scope, templates: Templates, mode: Hashable
    ) -> "tuple[Summarising, Summary[_Domain]]":
        """An interpreter at the start of a function, and the summary that it is to fill."""
        machine = Summarising(self.builder, self.builder.library, None)
        machine.summaries, machine.frame, machine.steps = self, Frame(scope, {}), self.steps
        machine.patience, machine.is_draft = self.effort.patience, self.effort.is_draft
        machine.splits = not machine.is_draft
        machine.domain = domain = self._make_domain(machine, mode)
        opened = {n: machine.opened(Place("argument", n), t) for n, t in templates.items()}
        machine.summary = Summary(scope, opened, domain, machine.altered)
        return machine, machine.summary

    def summarise(
        self, scope: Scope, node: Callee, templates: Templates, mode: Hashable
    ) -> Summary[_Domain] | None:
        """None for a call that is too deep."""
        outer = [each for each in self._open.values() if _recurs(each, node, templates)]
        if outer:
            templates = {n: _general(t, outer[-1].templates.get(n)) for n, t in templates.items()}
        key = node, mode, *((name, fingerprint(template)) for name, template in templates.items())
        if len(outer) > (_MOST_KINDS if self.effort.patience else 0):
            self._rest_on(outer[:1])
            return None
        if key in self._done:
            self._rest_on(self._done[key][1])
            return self._done[key][0]
        if making := self._open.get(key):
            making.is_recursive = True
            self._rest_on([making])
            return making.guess or self.start(scope, templates, mode)[1]
        is_spent = self._open and self._spent[node] > self.effort.statements
        if is_spent or len(self._open) >= _DEEPEST_CALLS:
            return None
        making = self._open[key] = _Open[_Domain](node, templates)
        for rounds_left in reversed(range(_MOST_RECURSIONS)):
            summary = self._follow(scope, node, templates, mode, gives_up=not rounds_left)
            self._forget(making)
            earlier, making.guess = making.guess, summary
            if not making.is_recursive or (earlier and earlier.outline == summary.outline):
                break
        del self._open[key]
        making.rests_on.discard(making)
        self._done[key] = summary, making.rests_on
        self._rest_on(making.rests_on)
        for each in making.rests_on:
            each.dependents.append(key)
        return summary

    def _rest_on(self, unfinished: Iterable[_Open[_Domain]]) -> None:
        """The summary in the making holds only for as long as these are unfinished."""
        if self._open:
            next(reversed(self._open.values())).rests_on.update(unfinished)

    def _follow(
        self, scope: Scope, node: Callee, templates: Templates, mode: Hashable, gives_up: bool
    ) -> Summary[_Domain]:
        machine, summary = self.start(scope, _annotated(scope, node, templates), mode)
        variables = dict(summary.parameters)
        is_definition = isinstance(scope, Function) and scope.node is node
        if isinstance(scope, Function) and is_definition and isinstance(scope.parent, Function):
            variables.setdefault(scope.name, Closure(scope.parent, node, variables))
        body = (
            [tree.Return(node.start, node.end, node.body)]
            if isinstance(node, tree.Lambda)
            else node.body
        )
        summary.result = machine.run_body(scope, body, variables)
        self.steps, summary.cost = machine.steps, machine.followed
        self._spent[node] += summary.cost
        if machine.is_exhausted:
            raise TooLongError
        wrappers: list[tree.Node] = [node] * gives_up
        wrappers += (
            wrapping_decorators(scope) if isinstance(scope, Function) and is_definition else ()
        )
        for wrapper in wrappers:
            machine.give_to_unknown_code(wrapper)
        return summary

    def _forget(self, making: _Open[_Domain]) -> None:
        """Drop the summaries that may rest on a guess."""
        while making.dependents:
            self._done.pop(making.dependents.pop(), None)


class Summarising(Interpreter):
    """Follows one function, and applies the summaries of those that it calls."""

    summarises = follows_generators = True
    most_steps = MOST_STEPS
    summaries: Summaries  # type: ignore[type-arg]  # of whatever domain
    summary: Summary  # type: ignore[type-arg]

    def call_function(self, callee: Function, call: Call) -> Value:
        return self._through_summary(callee, callee.node, call, {})

    def call_closure(self, scope: Scope, callee: Closure, call: Call) -> Value:
        captured = {str(name): value for name, value in parts(callee).items()}
        result = self._through_summary(scope, callee.node, call, captured)
        for statement in index(scope)[tree.Simple] if scope is not callee.scope else ():
            for name in captured.keys() & statement.names:  # `nonlocal`
                self.domain.escape(captured[name])
                self.forget(name)
                callee.variables[name] = self.unknown((call.node, name))
        return result

    def _through_summary(
        self, scope: Scope, node: Callee, call: Call, captured: Templates
    ) -> Value:
        whole = call.with_positional(*call.positional, *captured.values())
        if (self.is_vague and not self.patience) or not self.summaries.effort.is_wanted(
            scope, whole
        ):
            return self._as_unknown(scope, node, whole)
        arguments = captured | self.bind(scope.parent or scope, node, call)
        # Each name and number would cost a summary of its own, so few are told to the callee.
        computes = any(map(is_tensor, reachable(*arguments.values()))) or is_module_method(scope)
        templates = {}
        for name, value in arguments.items():
            is_told = type(value) is int and name in index(scope).tested_names
            templates[name] = value if is_told else _described(value, computes)
        self.summaries.steps = self.steps
        summary = self.summaries.summarise(scope, node, templates, self.domain.mode())
        self.steps = self.summaries.steps
        if summary is None:
            return self._as_unknown(scope, node, whole)
        self.summary.callees[summary] = None
        return Application(self, summary, arguments, call).apply()

    def _as_unknown(self, scope: Scope, node: Callee, call: Call) -> Value:
        if isinstance(scope, Function) and scope.node is node:
            return self.unfollowed(scope, call, declared(scope.parent, scope.node.returns))
        return self.unfollowed(ANY, call)

    def give_to_unknown_code(self, node: tree.Node) -> None:
        """Code around the function gets its arguments and its result, and may return anything."""
        summary = self.summary
        call = Call([*summary.parameters.values(), summary.result], site=self.site(node))
        other = self.unfollowed(NOTHING, call)
        summary.result = (
            other if summary.result is NOTHING else either((summary.result, self.possible(other)))
        )

    def _plain(self) -> Interpreter:
        """For what is the same in every call, such as a layer that is built."""
        return Following(self.world, self.library, None)

    def default(self, scope: Scope, node: tree.Expr, key: Hashable) -> Value:
        if isinstance(node, tree.Constant):
            return node.value
        return self.unknown(key, self._plain().evaluate_in(scope, node))

    def instantiate(self, cls: Class | External, call: Call) -> Value:
        holds_data = any(is_live(value) and not isinstance(value, Object) for value in call.values)
        if isinstance(cls, Class) and (is_record(cls) or (holds_data and _is_all_in_sight(cls))):
            made = self.blank_object(cls, call)
            if isinstance(constructor := cls.member("__init__"), Function):
                self.call(constructor, call.with_positional(made, *call.positional))
            return made
        named = {name: _stripped(value) for name, value in call.named.items()}
        given = Arguments(list(map(_stripped, call.positional)), named, call.exact)
        built = self._plain().new(cls, given, call.site)
        if isinstance(cls, Class) and any(map(is_live, call.values)):
            return self.unfollowed(cls, call, built)
        self.domain.escape(*call.values)
        return self.unknown(call.node, built)


def is_module_method(scope: Scope) -> bool:
    return isinstance(scope, Function) and scope.owner is not None and scope.owner.is_module


def _is_all_in_sight(cls: Class) -> bool:
    """Whether its `__init__` does all that making an instance does."""
    return all(isinstance(base, Class) and not base.decorators for base in cls.mro)


def _described(argument: Value, keeps_names: bool) -> Value:
    """What a callee is told of an argument. The less, the more calls share a summary."""
    budget = iter(range(_MOST_DESCRIBED, 0, -1))

    def described(value: Value, depth: int) -> Value:
        if isinstance(value, Tracked):
            return Tracked(value.known, value.facts.described())
        if type(value) in (int, float) or (type(value) is str and not keeps_names):
            return widened(value)
        if isinstance(value, Object) and (place := place_of(value)) and place.origin != "made":
            return replace(value, built=None, members=Table(_news(value)))
        if isinstance(value, Table) and not keeps_names:
            return Table({}, exact=False)
        if parts(value) and (depth > _DEEPEST_DESCRIPTION or not next(budget, 0)):
            return value if is_inert(value) else ANY
        deeper = depth + (not isinstance(value, OneOf))
        found = rebuilt(value, lambda _, part: described(part, deeper))
        if isinstance(value, Table) and isinstance(found, Table) and value.original:
            found.rest = NOTHING if value.exact else ANY
        return INERT if value is ANY else found

    return described(argument, 1)


def _news(made: Object) -> dict[Constant, Value]:
    """What was stored in a stand-in, where its prototype would mislead."""
    changing = assigned_later(made.cls) if isinstance(made.cls, Class) else {}
    return {
        name: value if is_constant(value) else ANY
        for name, value in made.members.entries.items()
        if name not in changing and is_inert(made.model.state.members.entries.get(name))
    }


def _stripped(value: Value, depth: int = 0) -> Value:
    """A value as code outside a summary knows it."""
    if isinstance(value, Object | Tracked):
        return value.model if isinstance(value, Object) else value.known
    return (
        ANY
        if depth > _DEEPEST_DESCRIPTION
        else rebuilt(value, lambda _, v: _stripped(v, depth + 1))
    )


def _expected(scope: Scope, parameter: tree.Parameter) -> Value:
    known, default = _promised(scope, parameter), parameter.default
    if parameter.kind in ("*", "**"):
        return Items("tuple", [known], exact=False) if parameter.kind == "*" else Table({}, False)
    is_typed = known is ANY and isinstance(default, tree.Constant) and default.value is not None
    return widened(default.value) if is_typed and isinstance(default, tree.Constant) else known


def _promised(scope: Scope, parameter: tree.Parameter) -> Type:
    known = declared(scope, parameter.annotation)
    return optional(known) if defaults_to_none(parameter) and known is not ANY else known


def _annotated(scope: Scope, node: Callee, templates: Templates) -> Templates:
    """An argument of unknown type has that of its annotation."""
    found = dict(templates)
    for parameter in node.parameters:
        given = templates[parameter.name]
        if (
            known_of(given) in (ANY, INERT)
            and parameter.annotation
            and parameter.kind not in ("*", "**")
        ):
            known = _promised(scope.parent or scope, parameter)
            if given is ANY or is_inert(known):
                found[parameter.name] = known
            elif isinstance(given, Tracked):
                found[parameter.name] = Tracked(known, given.facts)
    return found


def _recurs(outer: _Open[_Domain], node: tree.Node, templates: Templates) -> bool:
    """Whether a call within a call of the same function is more than a block within a block."""
    if outer.node is not node:
        return False
    first, second = (next(iter(given.values()), None) for given in (outer.templates, templates))
    if isinstance(first, Object) and isinstance(second, Object) and second.is_module:
        return first.model is second.model
    return True


def _general(template: Value, earlier: Value) -> Value:
    """An argument of a recursive call. Each kind of call multiplies the work, so there are few."""
    is_few = (
        isinstance(template, Tracked)
        or is_module(template)
        or (is_callable(template) and not is_live(template))
    )
    if is_few or fingerprint(template) == fingerprint(earlier):
        return template
    return widened(template) if isinstance(template, int | float | str) else ANY
