"""Follow all that a file defines, for what it shows: modules as they can be built, and hooks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from nncheck.analysis.aliases.arguments import Given
from nncheck.analysis.aliases.binding import declares_writing
from nncheck.analysis.aliases.frame import Frame
from nncheck.analysis.aliases.model import Gradient, Known, Memory, Ref, Value
from nncheck.analysis.aliases.summaries import Analysis, TooLongError
from nncheck.analysis.aliases.suspects import Suspects
from nncheck.analysis.aliases.tracker import Summary, Written
from nncheck.analysis.eager.frame import Frame as EagerFrame
from nncheck.analysis.names.scopes import Class, Function, Module, Scope, Site, Variable
from nncheck.analysis.python.instances import Builder
from nncheck.analysis.python.values import Items
from nncheck.source import tree
from nncheck.types import ANY, TENSOR

_FEW_BLOCKS = 4


@dataclass(frozen=True)
class Run:
    """One way into the code. A method has one for each of its class's `instances`."""

    kind: Literal["forward", "function", "hook"]
    summary: Summary
    site: Site
    instances: int = 1

    @cached_property
    def summaries(self) -> list[Summary]:
        """Its own, and those of all that it calls."""
        return self.summary.with_callees()

    @cached_property
    def writes(self) -> list[Written]:
        return [written for summary in self.summaries for written in summary.shown_writes]


class Survey:
    """What the files of one run share."""

    def __init__(self, builder: Builder) -> None:
        self._analysis = Analysis(builder, is_exhaustive=False)
        self._suspects = Suspects(self._may_write_argument)

    def runs(self, module: Module) -> tuple[list[Run], dict[Scope, str]]:
        """Also the definitions that could not be followed, each with the reason."""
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
        # What a `forward` calls has been seen in its context, which may be `no_grad`, for one.
        seen = {callee.scope for run in runs for callee in run.summaries}
        for function in definitions:
            if isinstance(function, Function) and function not in seen and self._is_entry(function):
                with following(function):
                    summary = self._analysis.entry(function, self._receiver(function))
                    runs.append(Run("function", summary, Site(function, function.node)))
        if "register_forward_hook" in module.file.text:
            for scope in (module, *definitions):
                with following(scope):
                    runs += _hooks(self._analysis, scope, self._receiver)
        return runs, refused

    def _is_entry(self, function: Function) -> bool:
        is_method = function.owner is not None and function.owner.is_module
        if is_method and function.name == "forward":
            return False
        return (is_method or function.module.uses_torch) and self._suspects.has_function(function)

    def _forward(self, cls: Class) -> list[Run]:
        """For the default instance, and for a few that differ from it as much as they can."""
        forward, analysis = cls.member("forward"), self._analysis
        if not isinstance(forward, Function):
            return []
        summaries = [analysis.entry(forward, analysis.builder.variants(cls, 1)[0])]
        if not _is_large(summaries[0]):
            others = analysis.builder.variants(cls)[1:]
            summaries += [analysis.entry(forward, made) for made in others]
        return [
            Run("forward", item, Site(cls.parent, cls.node), len(summaries)) for item in summaries
        ]

    def _receiver(self, scope: Scope) -> Known:
        if not (isinstance(scope, Function) and scope.owner and scope.has_receiver):
            return ANY
        return self._analysis.builder.variants(scope.owner, 1)[0]

    def _may_write_argument(self, definition: Class | Function) -> bool:
        try:
            return self._writes_argument(definition)
        except TooLongError:
            return True

    def _writes_argument(self, definition: Class | Function) -> bool:
        if isinstance(definition, Function):
            summaries = [self._analysis.entry(definition, self._receiver(definition))]
        elif isinstance(definition.member("forward"), Function):
            # With its flag flipped, a layer writes only for those who ask it to, in their text.
            first, *others = (run.summary for run in self._forward(definition))
            summaries = [first, *(other for other in others if not declares_writing(other, ""))]
        else:
            return True  # such as a `Sequential` that starts with an in-place layer
        return any(w.target.memory.origin == "argument" for s in summaries for w in s.shown_writes)


def _is_large(summary: Summary) -> bool:
    """A model of many blocks costs much, and these are followed for themselves."""
    return sum(item.scope.name == "forward" for item in summary.with_callees()) > _FEW_BLOCKS


def _hooks(analysis: Analysis, scope: Scope, receiver: Callable[[Scope], Known]) -> Iterator[Run]:
    """Call each forward hook that a scope registers. Its inputs are the parameter `args`."""
    for node in tree.walk(*scope.body, skip=(tree.FunctionDef, tree.ClassDef)):
        match node:
            case tree.Call(func=tree.Attribute(attr="register_forward_hook")):
                named = [keyword.value for keyword in node.keywords if keyword.name == "hook"]
                for source in (node.args or named)[:1]:
                    summary = _call_hook(
                        analysis, scope, node, _hook(analysis, scope, source, receiver(scope))
                    )
                    yield Run("hook", summary, Site(scope, node))


def _hook(analysis: Analysis, scope: Scope, source: tree.Expr, receiver: Known) -> Known:
    variables: dict[str, Known] = {}
    if isinstance(scope, Function) and scope.has_receiver and scope.node.parameters:
        variables[scope.node.parameters[0].name] = receiver
    frame = EagerFrame(analysis.builder.interpreter(True), scope, variables)
    match scope.resolve(source):
        case Variable(value=tree.Expr() as value):  # such as `hook = make_hook(0)`
            source = value
    return frame.evaluate(source)


def _call_hook(analysis: Analysis, scope: Scope, node: tree.Call, hook: Known) -> Summary:
    memory, known = Memory("argument", "tuple", "args"), Items("tuple", [TENSOR], exact=False)
    inputs = Value(known, (Ref(memory),), Gradient.IF_INPUT_HAS, frozenset([memory]))
    summary = Summary(scope, {"args": inputs})
    analysis.begin()
    frame = Frame(analysis, summary, is_tracked=True)
    keywords = [
        frame.unknown(keyword) for keyword in node.keywords if keyword.name == "with_kwargs"
    ]
    given = Given(node, [frame.unknown(node), inputs, *keywords, frame.unknown(scope)])
    summary.result = frame.call(frame.unknown(hook, hook), given)
    return summary
