"""Follow all that a file defines, for what it shows: modules as they can be built, and hooks."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from nncheck.analysis.domains.memory.domain import MemoryDomain, MemorySummary, Mode
from nncheck.analysis.domains.memory.evidence import declares_writing
from nncheck.analysis.domains.memory.model import Written, is_surely_tensor, memories
from nncheck.analysis.domains.memory.suspects import Suspects
from nncheck.analysis.index.contents import index
from nncheck.analysis.names.scopes import (
    Class,
    Function,
    Module,
    Scope,
    Site,
    Variable,
    defaults_to_none,
)
from nncheck.analysis.python.calls import Library
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.instances import (
    Builder,
    at_any_time,
    constructor_parameters,
    default_layers,
)
from nncheck.analysis.python.parts import reachable
from nncheck.analysis.python.policies import Following
from nncheck.analysis.python.summaries import Effort, Summaries, TooLongError, is_module_method
from nncheck.analysis.python.values import Items, Object, Tracked, Value
from nncheck.source import tree
from nncheck.types import ANY, TENSOR

_FEW_STATEMENTS = 60


@dataclass(frozen=True)
class Run:
    """One way into the code. A method has one for each of its class's `instances`."""

    kind: Literal["forward", "function", "hook"]
    summary: MemorySummary
    site: Site
    summaries: list[MemorySummary]
    """Its own and those of all that it calls, unless the run of another function has them."""
    instances: int = 1
    is_inner: bool = False
    """Whether only other modules of its file build it, and give it tensors of their own making."""

    @cached_property
    def writes(self) -> list[Written]:
        return [written for summary in self.summaries for written in summary.domain.shown_writes]


class Survey:
    """It serves one file."""

    def __init__(self, builder: Builder, effort: Effort) -> None:
        self._builder = builder
        self._summaries = Summaries(builder, MemoryDomain, effort)
        self._suspects = Suspects(self._is_writer, self._calls_writer)
        self._home: Module | None = None

    def runs(self, module: Module) -> tuple[list[Run], dict[Scope, str]]:
        """Also the definitions that could not be followed, each with the reason."""
        self._home = module
        runs: list[Run] = []
        refused: dict[Scope, str] = {}

        @contextmanager
        def following(scope: Scope) -> Iterator[None]:
            try:
                yield
            except TooLongError as error:
                refused[scope] = str(error)

        definitions = list(module.definitions())
        classes = [item for item in definitions if isinstance(item, Class) and item.is_module]
        for cls in filter(self._suspects.has_class, classes):
            with following(cls.functions_by_name.get("forward", [cls])[-1]):
                runs += self._forward(cls)
        inner = _inner_classes(module, runs)
        runs = [replace(run, is_inner=run.site.node in inner) for run in runs]
        known: set[MemorySummary] = set()
        # What a `forward` calls has been seen in its context, which may be `no_grad`, for one.
        seen = {callee.scope for run in runs for callee in run.summaries}
        for function in definitions:
            if isinstance(function, Function) and function not in seen and self._is_entry(function):
                with following(function):
                    summary = self.entry(function, self._receiver(function))
                    runs.append(
                        Run(
                            "function",
                            summary,
                            Site(function, function.node),
                            summary.with_callees(known),
                        )
                    )
        for scope in (module, *definitions):
            if isinstance(scope, Module) or not isinstance(scope.parent, Function):
                for call in index(scope).calls_of("register_forward_hook"):
                    with following(scope):
                        runs += self._hook(_innermost(scope, call), call)
        return runs, refused

    def entry(self, function: Function, receiver: Value) -> MemorySummary:
        """What a function does for any arguments of the declared types. Raises TooLongError."""
        first = function.node.parameters[function.has_receiver :][: function.name == "forward"]
        return self._summaries.entry(function, receiver, Mode(input=first[0].name if first else ""))

    def unfollowed(self, function: Function) -> MemorySummary:
        """What a function may do, whatever its body."""
        templates: dict[str, Value] = {
            parameter.name: ANY for parameter in function.node.parameters
        }
        machine, summary = self._summaries.start(function, templates, Mode())
        machine.give_to_unknown_code(function.node)
        return summary

    def instances(self, cls: Class) -> list[Object]:
        """One whose arguments are not known, which stands for all.

        If layers or functions are defaults of the constructor, another has those: it shows more.
        """
        machine = Following(self._builder, self._builder.library, None)
        named = default_layers(machine, cls)
        for function, parameter in constructor_parameters(cls):
            if defaults_to_none(parameter) and function.bindings[parameter.name][1:]:
                named[parameter.name] = None  # its real default is set in the body
        return [at_any_time(machine, cls, given) for given in ([{}, named] if named else [{}])]

    def _hook(self, scope: Scope, node: tree.Call) -> Iterator[Run]:
        """Call the hook that a call registers. Its inputs are the parameter `args`."""
        named = {keyword.name: keyword.value for keyword in node.keywords}
        for source in (node.args or [named["hook"]] if node.args or "hook" in named else [])[:1]:
            match scope.resolve(source):
                case Variable(value=tree.Expr() as value):  # such as `hook = make_hook(0)`
                    source = value
            first = (
                scope.node.parameters[: scope.has_receiver] if isinstance(scope, Function) else []
            )
            own = {parameter.name: self._receiver(scope) for parameter in first}
            hook = self._builder.interpreter(True).evaluate_in(scope, source, own)
            self._summaries.begin()
            inputs = Items("tuple", [TENSOR], exact=False)
            machine, summary = self._summaries.start(scope, {"args": inputs}, Mode(input="args"))
            others = [machine.unknown(n) for n in range(2 + ("with_kwargs" in named))]
            call = Call(
                [others[0], summary.parameters["args"], *others[1:]], site=Site(scope, node)
            )
            summary.result = machine.call(machine.unknown(node, hook), call)
            yield Run("hook", summary, call.site, summary.with_callees())

    def _is_entry(self, function: Function) -> bool:
        is_method = function.owner is not None and function.owner.is_module
        if is_method and function.name == "forward":
            return False
        return (is_method or function.module.uses_torch) and self._suspects.has_function(function)

    def _forward(self, cls: Class) -> list[Run]:
        """For the default instance, and for a few that differ from it as much as they can."""
        forward = cls.member("forward")
        if not isinstance(forward, Function):
            return []
        summaries = [self.entry(forward, self._builder.variants(cls, 1)[0])]
        if not _is_large(summaries[0]):
            others = self._builder.variants(cls)[1:]
            summaries += [self.entry(forward, made) for made in others]
        return [
            Run("forward", item, Site(cls.parent, cls.node), item.with_callees(), len(summaries))
            for item in summaries
        ]

    def _receiver(self, scope: Scope) -> Value:
        if not (isinstance(scope, Function) and scope.owner and scope.has_receiver):
            return ANY
        return self._builder.variants(scope.owner, 1)[0]

    def _calls_writer(self, cls: Class) -> bool:
        with suppress(TooLongError):
            summaries = [summary for run in self._forward(cls) for summary in run.summaries]
            own = [s for s in summaries if getattr(s.scope, "owner", None) in cls.mro]
            return not own or any(summary.domain.shown_writes for summary in own)
        return False

    def _is_writer(self, definition: Class | Function) -> bool:
        if definition.module is self._home:
            return self.may_write_argument(definition)
        return definition.module.project.ask(_Question(self._builder.library), definition)

    def may_write_argument(self, definition: Class | Function) -> bool:
        try:
            return self._writes_argument(definition)
        except TooLongError:
            return True

    def _writes_argument(self, definition: Class | Function) -> bool:
        if isinstance(definition, Function):
            summaries = [self.entry(definition, self._receiver(definition))]
        elif isinstance(definition.member("forward"), Function):
            # With its flag flipped, a layer writes only for those who ask it to, in their text.
            first, *others = (run.summary for run in self._forward(definition))
            summaries = [first, *(other for other in others if not declares_writing(other, ""))]
        else:
            return True  # such as a `Sequential` that starts with an in-place layer
        return any(
            w.target.place.origin == "argument" for s in summaries for w in s.domain.shown_writes
        )


@dataclass(frozen=True)
class _Question:
    """Whether a definition may write an argument, by a survey of its own."""

    library: Library

    def __call__(self, definition: Class | Function) -> bool:
        return Survey(Builder(self.library), DRAFT).may_write_argument(definition)


def _may_write(callee: Scope, call: Call) -> bool:
    """Whether a call matters to effects. A library that knows nothing of torch can be vast."""
    return not callee.module.is_foreign or bool(memories(*call.values))


def _may_compute(callee: Scope, call: Call) -> bool:
    """Whether a call can show a fault. Most that configure or load, in another file, cannot."""
    caller, is_foreign = call.site.scope, callee.module.is_foreign
    if not is_foreign and (callee.module is caller.module or is_module_method(callee)):
        return True
    takes_any = not is_foreign and is_module_method(caller)
    leaves = (value for value in reachable(*call.values) if isinstance(value, Tracked))
    return any(
        is_surely_tensor(v) or v.facts.gradient or (takes_any and v.known is ANY) for v in leaves
    )


FOR_RULES = Effort(_may_compute, patience=0, statements=200)
DRAFT = FOR_RULES._replace(is_draft=True)
FOR_EFFECTS = Effort(_may_write, patience=8, statements=math.inf)


def _inner_classes(module: Module, runs: list[Run]) -> set[tree.Node]:
    writers = set()
    for summary in {summary for run in runs for summary in run.summaries}:
        for write, target, _, _ in summary.domain.shown_writes:
            callee = write.inner.site.scope if write.inner else None
            if (
                isinstance(callee, Function)
                and callee.name == "forward"
                and not target.place.root.name
            ):
                writers.add(callee.owner)
    for scope in (module, *module.definitions()) if writers else ():
        if not (isinstance(scope, Function) and scope.owner and scope.owner.is_module):
            writers -= {scope.resolve(call.func) for call in index(scope)[tree.Call]}
    return {cls.node for cls in writers if cls}


def _is_large(summary: MemorySummary) -> bool:
    """A whole model costs much, and its blocks are followed for themselves."""
    return sum(each.cost for each in summary.with_callees()) > _FEW_STATEMENTS


def _innermost(scope: Scope, node: tree.Call) -> Scope:
    """The function, within a scope, whose own body has a call."""
    inner = (each for each in scope.functions if node in index(each)[tree.Call])
    return _innermost(found, node) if (found := next(inner, None)) else scope
