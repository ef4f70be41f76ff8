"""Summarise functions, once for each kind of arguments, and recursive ones to a fixed point."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

from nncheck.analysis.aliases.frame import Frame
from nncheck.analysis.aliases.model import (
    SOME,
    Certainty,
    Gradient,
    Known,
    Memory,
    Ref,
    Step,
    Value,
    is_plain,
    is_surely_tensor,
    join,
    shape_of,
)
from nncheck.analysis.aliases.state import kinds
from nncheck.analysis.aliases.tracker import Summary
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.decorators import wrapping_decorators
from nncheck.analysis.names.scopes import Class, Function, Scope, Site, Symbol, Variable
from nncheck.analysis.python import operations
from nncheck.analysis.python.instances import Builder, assigned_later
from nncheck.analysis.python.values import (
    Arguments,
    Closure,
    Items,
    Object,
    Partial,
    Super,
    Table,
    fingerprint,
    is_callable,
    widened,
)
from nncheck.facts.aliasing import stops_gradients
from nncheck.facts.script_types import optional
from nncheck.source import tree
from nncheck.source.file import SourceError
from nncheck.types import ANY, TENSOR

MOST_STATEMENTS = 50_000
"""How many are followed for one function, with all that it calls."""
_DEEPEST_CALLS = 40
_MOST_RECURSIONS = 8
_MOST_KINDS = 6
_CACHES = ("functools.cache", "functools.lru_cache")
_LARGEST_RECURSIVE_HEAP = 100  # each round copies it once for every recursive call


class TooLongError(SourceError):
    """A function, with all that it calls, is past the limit."""

    def __init__(self) -> None:
        super().__init__(f"it takes more than {MOST_STATEMENTS:,} steps to follow")


@dataclass(slots=True)
class _Call:
    """A summary in the making, since step `start`. Meanwhile recursive calls get the `guess`."""

    node: tree.Node
    start: int
    guess: Summary
    is_recursive: bool = False
    dependents: list[object] = field(default_factory=list)


class Analysis:
    """Unless it `is_exhaustive`, it looks for what is shown, and skips what is only possible."""

    def __init__(self, builder: Builder, *, is_exhaustive: bool) -> None:
        self.is_exhaustive = is_exhaustive
        self.builder = builder
        self.eager = builder.interpreter(None)
        self._summaries: dict[object, Summary] = {}
        self._calls: dict[object, _Call] = {}
        self._steps = 0
        self._globals: dict[Variable | Function, Value] = {}
        self._representatives: dict[object, Object] = {}
        self._changing: dict[Class, dict[str, list[Function]]] = {}
        self._closures: dict[tree.Node, Closure] = {}

    def entry(self, function: Function, receiver: Known = ANY) -> Summary:
        """What a function does for any arguments of the declared types. Raises TooLongError."""
        context = {}
        parameters = function.node.parameters
        for position, parameter in enumerate(parameters, -function.has_receiver):
            known = receiver if position < 0 else _expected(function, parameter)
            is_input = function.name == "forward" and position == 0
            context[parameter.name] = Value(known, _SOME, Gradient(is_input))
        self.begin()
        return self.summarise(function, function.node, context, is_tracked=True)

    def unfollowed(self, function: Function) -> Summary:
        """What a function may do, whatever its body."""
        context = {parameter.name: Value(ANY, _SOME) for parameter in function.node.parameters}
        return _anything(function, _parameters(function, function.node, context))

    def begin(self) -> None:
        """Start counting steps, and drop what a refusal has left unfinished."""
        self._steps = 0
        while self._calls:
            self._forget(self._calls.popitem()[1])

    def step(self) -> None:
        self._steps += 1
        if self._steps > MOST_STATEMENTS:
            for key, call in list(self._calls.items())[1:] if self.is_exhaustive else ():
                if call.start < MOST_STATEMENTS // 2:  # its other callers need not try again
                    self._summaries[key] = _anything(call.guess.scope, call.guess.parameters)
            raise TooLongError

    def summarise(
        self,
        scope: Scope,
        node: tree.FunctionDef | tree.Lambda,
        context: dict[str, Value],
        is_tracked: bool,
    ) -> Summary:
        """`context` says what each parameter is, its gradient, and whether it has any memory."""
        outer_calls = [call for call in self._calls.values() if call.node is node]
        earlier = [call.guess.parameters for call in outer_calls]
        if not self.is_exhaustive:
            earlier = [outer for outer in earlier if _is_recursion(outer, context)]
        if earlier:
            context = {name: _general(name, value, earlier) for name, value in context.items()}
        described = ((n, kinds(v), bool(v.refs), v.gradient) for n, v in context.items())
        key = (node, is_tracked, *described)
        if key in self._summaries:
            return self._summaries[key]
        if key in self._calls and self.is_exhaustive:
            self._calls[key].is_recursive = True
            return self._calls[key].guess
        parameters = _parameters(scope, node, context)
        is_deep = len(self._calls) >= _DEEPEST_CALLS or len(outer_calls) > _MOST_KINDS
        if is_deep or key in self._calls or (len(earlier) > 1 and not self.is_exhaustive):
            return _anything(scope, parameters)
        if isinstance(scope, Function) and scope.node is node:
            is_tracked &= not any(map(stops_gradients, scope.decorators))
        call = self._calls[key] = _Call(node, self._steps, Summary(scope, parameters))
        for _ in range(_MOST_RECURSIONS):
            summary = Summary(scope, parameters)
            Frame(self, summary, is_tracked).run(node)
            if self.is_exhaustive and isinstance(scope, Function) and scope.node is node:
                for decorator in wrapping_decorators(scope):
                    named = decorator.func if isinstance(decorator, tree.Call) else decorator
                    _add_unknown_code(summary, f"@{tree.dotted(named) or 'decorator'}")
            if call.is_recursive and len(summary.state.heap) > _LARGEST_RECURSIVE_HEAP:
                self._forget(call)
                summary = _anything(scope, parameters)
                break
            if not call.is_recursive or _outline(summary) == _outline(call.guess):
                break
            call.guess = summary
            self._forget(call)
        else:
            summary = _anything(scope, parameters)
        del self._calls[key]
        self._summaries[key] = summary
        for outer in self._calls.values():
            if outer.is_recursive:
                outer.dependents.append(key)
        return summary

    def _forget(self, call: _Call) -> None:
        """Drop the summaries that may rest on a guess."""
        while call.dependents:
            self._summaries.pop(call.dependents.pop(), None)

    def representative(self, made: Object) -> Object:
        """One object for all that are built alike, so that they share their summaries."""
        if made not in self._representatives:
            own = self.eager.new(made.cls, made.arguments, made.site) if made.is_summary else made
            key = (fingerprint(own), own.manner) if isinstance(own.cls, Class) else own
            self._representatives[made] = self._representatives.setdefault(key, own)
        return self._representatives[made]

    def closure(
        self, scope: Scope, node: tree.Lambda | tree.FunctionDef, names: Iterable[str]
    ) -> Closure:
        """One for each definition, so that its calls share summaries."""
        own = {parameter.name for parameter in node.parameters}
        outer = (name for name in sorted(names) if name not in own and _is_variable(scope, name))
        return self._closures.setdefault(node, Closure(scope, node, dict.fromkeys(outer, ANY)))

    def symbol(self, symbol: Symbol | None) -> Value:
        """The value of a name that is not local."""
        if not isinstance(symbol, Variable):
            return Value(symbol) if symbol else _UNRESOLVED
        if isinstance(made := symbol.value, tree.Call) and (
            symbol.scope.external_name(made.func) in ("logging.getLogger", "re.compile")
        ):
            return Value()
        if symbol not in self._globals:
            known = _changeable(self.eager.value_of(symbol))
            memory = Memory("global", shape_of(known), symbol.name)
            memory.definition = Site(symbol.scope, symbol.statements[0]), known
            self._globals[symbol] = Value(known, () if is_plain(known) else (Ref(memory),))
        return self._globals[symbol]

    def cached(self, function: Function, result: Value, call: Site) -> Value:
        """The result of a function that gives the same tensor again, if it has a cache."""
        if function.decorators.keys().isdisjoint(_CACHES) or not is_surely_tensor(result.known):
            return result
        memory = Memory("global", "data", f"{function.name}()", is_many=True)
        memory.definition = Site(function.parent, function.node), TENSOR
        kept = self._globals.setdefault(function, Value(TENSOR, (Ref(memory),)))
        given = (ref for ref in result.refs if ref.memory.origin != "made")
        return result.with_refs([*kept.through(Step("result", call)).refs, *given])

    def member(self, owner: Known, name: str, site: Site) -> Known:
        """What an attribute is at any time after the constructor. A property stays a method."""
        made = owner.receiver if isinstance(owner, Super) else owner
        self.eager.steps = 0
        if isinstance(made, Object) and isinstance(cls := made.cls, Class):
            found = cls.member(name, owner.after if isinstance(owner, Super) else None)
            if isinstance(found, Function) and found.is_property:
                return Partial(found, Arguments([made]), is_method=True)
            if cls not in self._changing:
                self._changing[cls] = assigned_later(cls)
            if name in self._changing[cls]:
                known = self.eager.attribute(owner, name, site)
                if operations.is_tensor(known) or isinstance(known, Object):
                    return known
                if name in made.state.buffers:
                    return optional(TENSOR)
                return widened(known) if isinstance(known, int | float | str) else ANY
        return _changeable(self.eager.attribute(owner, name, site))


_UNRESOLVED = Value(
    ANY, (Ref(Memory("global", "data", "<unknown>", is_many=True), Certainty.POSSIBLE),)
)
_SOME = (Ref(Memory("unknown", "data")),)


def _is_variable(scope: Scope | None, name: str) -> bool:
    while isinstance(scope, Function) and name not in scope.bindings:
        scope = scope.parent
    return isinstance(scope, Function)


def _changeable(known: Known) -> Known:
    """A list or dict that outlives a call may have gained items."""
    if isinstance(known, Items) and known.kind == "list":
        return (
            known
            if known.values and is_plain(known)
            else Items("list", known.values or [ANY], exact=False)
        )
    return Table(known.entries, exact=False) if isinstance(known, Table) else known


def _is_recursion(outer: dict[str, Value], inner: dict[str, Value]) -> bool:
    """Whether a call within a call of the same function is more than a block within a block."""
    first, second = (next(iter(given.values()), _UNRESOLVED).known for given in (outer, inner))
    return first is second or not (isinstance(second, Object) and second.is_module)


def _general(name: str, value: Value, earlier: list[dict[str, Value]]) -> Value:
    """An argument of a recursive call. Each kind of call multiplies the work, so there are few."""
    known = value.known
    is_same = known is earlier[-1].get(name, value).known and known is not ANY
    if len(earlier) == 1 and (is_same or is_surely_tensor(known) or is_callable(known)):
        return value
    if (isinstance(known, Object) and (is_same or known.is_module)) or (
        is_same and is_callable(known)
    ):
        return value
    shape = shape_of(known)
    return Value(SOME[shape] if len(earlier) == 1 and shape != "object" else ANY, _SOME)


def _expected(function: Function, parameter: tree.Parameter) -> Known:
    known: Known = declared(function.parent, parameter.annotation)
    if parameter.kind in ("*", "**"):
        return Items("tuple", [known], exact=False) if parameter.kind == "*" else Table({}, False)
    default = parameter.default
    if known is ANY and isinstance(default, tree.Constant) and default.value is not None:
        return widened(default.value)
    return known


def _parameters(
    scope: Scope, node: tree.FunctionDef | tree.Lambda, context: dict[str, Value]
) -> dict[str, Value]:
    annotations = {p.name: p.annotation for p in node.parameters if p.kind not in ("*", "**")}
    parameters = {}
    for name, given in context.items():
        known = given.known
        if known is ANY:
            known = declared(scope.parent or scope, annotations.get(name))
        parameters[name] = Value(known)
        if given.refs and not (is_plain(known) and shape_of(known) != "list"):
            memory = Memory("argument", shape_of(known), name)
            history = frozenset([memory] if given.gradient else [])
            parameters[name] = Value(known, (Ref(memory),), given.gradient, history)
    return parameters


def _anything(scope: Scope, parameters: dict[str, Value]) -> Summary:
    """The summary of a function that is not followed."""
    summary = Summary(scope, parameters)
    _add_unknown_code(summary, scope.qualname)
    return summary


def _add_unknown_code(summary: Summary, name: str) -> None:
    """Code that is given the arguments and the result, and may return anything."""
    result = Value(ANY, (Ref(Memory("unknown", "data")),))
    arguments = {ref.memory for value in summary.parameters.values() for ref in value.refs}
    if summary.result is not None:
        summary.escaped.update(ref.memory for ref in summary.result.refs)
        result = join((summary.result, result))
    summary.result = result
    summary.escaped |= arguments
    summary.reads = dict.fromkeys(arguments, ()) | summary.reads
    summary.not_followed.add(name)


def _outline(summary: Summary) -> object:
    """Equal for summaries that tell a caller the same."""

    @cache  # values share memory, so without it the work is exponential in the depth
    def of_memory(memory: Memory, depth: int) -> int:
        contents = summary.state.heap.get(memory, {}) if depth < 4 else {}
        held = frozenset((key, outline(item, depth + 1)) for key, item in contents.items())
        return hash((memory.name, memory.origin, memory in summary.escaped, held))

    def outline(value: Value, depth: int) -> object:
        return kinds(value), frozenset(of_memory(ref.memory, depth) for ref in value.refs)

    outside = [Value(ANY, (Ref(m),)) for m in summary.state.heap if m.name]
    return (
        summary.result and outline(summary.result, 0),
        {outline(value, 0) for value in outside},
        {
            written.target.memory.name
            for written in summary.writes
            if written.target.memory.origin != "made"
        },
        {memory.name for memory in summary.escaped},
        bool(summary.not_followed),
    )
