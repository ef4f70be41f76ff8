"""Call a function through its summary: bind the parameters, and apply what it does to them."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from nncheck.analysis.aliases import containers
from nncheck.analysis.aliases.arguments import Given
from nncheck.analysis.aliases.containers import Elements
from nncheck.analysis.aliases.model import (
    NOTHING,
    SOME,
    Certainty,
    Gradient,
    History,
    Known,
    Memory,
    Ref,
    Saved,
    Spoiled,
    Step,
    Value,
    merged,
)
from nncheck.analysis.aliases.state import Contents
from nncheck.analysis.aliases.suspects import text_of
from nncheck.analysis.aliases.tracker import Summary, Written, is_tensor
from nncheck.analysis.eager.frame import Frame as EagerFrame
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Function, Scope
from nncheck.analysis.python import operations
from nncheck.analysis.python.values import Items, Object, Table, is_module, widened
from nncheck.facts.runtime import WRITE_FLAG, names_a_write
from nncheck.source import tree
from nncheck.types import ANY, STR, TupleType

if TYPE_CHECKING:
    from nncheck.analysis.aliases.expressions import Evaluator

_MOST_RESULTS = 32
_DEEPEST_DESCRIPTION = 3


def call(
    frame: "Evaluator",
    scope: Scope,
    node: tree.FunctionDef | tree.Lambda,
    given: Given,
    captured: dict[str, Value],
) -> Value:
    arguments = captured | _bind(frame, scope, node, given)
    if not (frame.analysis.is_exhaustive or _can_show_anything(frame, scope, arguments)):
        return frame.unknown(
            given.node, declared(scope.parent or scope, getattr(node, "returns", None))
        )
    context = {
        name: Value(_described(frame, value), value.refs[:1], _gradient(frame, value))
        for name, value in arguments.items()
    }
    for name, value in arguments.items():  # a number counts only where it picks a branch
        if (
            type(value.known) is int
            and isinstance(scope, Function)
            and f"{name} ==" in text_of(scope)
        ):
            context[name] = value
    if frame.analysis.is_exhaustive and not _may_compute(frame, scope, arguments):
        context = {name: value.known_as(_blurred(value.known)) for name, value in context.items()}
    summary = frame.analysis.summarise(scope, node, context, frame.is_tracked)
    frame.summary.callees[summary] = None
    return _Application(frame, summary, arguments, given).apply()


def _can_show_anything(frame: "Evaluator", callee: Scope, arguments: dict[str, Value]) -> bool:
    """Whether a call is worth following for what is shown. Most that configure or load are not."""
    if callee.module.is_foreign:
        return any(map(is_tensor, frame.state.reachable(*arguments.values())))
    return callee.module is frame.scope.module or _may_compute(frame, callee, arguments)


def _may_compute(frame: "Evaluator", callee: Scope, arguments: dict[str, Value]) -> bool:
    if _is_module_method(callee):
        return True
    takes_any = _is_module_method(frame.scope)
    return any(
        is_tensor(value) or value.gradient or (takes_any and value.refs and value.known is ANY)
        for value in frame.state.reachable(*arguments.values())
    )


def _blurred(known: Known) -> Known:
    """Each name and table of settings would cost another summary of the code that loads them."""
    return (
        Table({}, exact=False) if isinstance(known, Table) else STR if type(known) is str else known
    )


def _is_module_method(scope: Scope) -> bool:
    return isinstance(scope, Function) and scope.owner is not None and scope.owner.is_module


def declares_writing(summary: Summary, parameter: str) -> bool:
    """Whether a function says that it writes an argument: by a flag, or a trailing underscore."""
    function = summary.scope
    names = [parameter, function.name]
    flags = {name: value.known for name, value in summary.parameters.items()}
    receiver = next(iter(flags.values()), None)
    if isinstance(receiver, Object):
        names.append(receiver.cls.name)
        flags |= (
            receiver.state.layer_arguments | receiver.arguments.named | receiver.state.attributes
        )
        if isinstance(function, Function) and function.owner:
            constructor = function.owner.member("__init__")
            bound = (
                [*function.owner.bindings, *(p.name for p in constructor.node.parameters)]
                if isinstance(constructor, Function)
                else [*function.owner.bindings]
            )
            flags = dict.fromkeys(bound, ANY) | flags
    if any(map(names_a_write, names)):
        return True
    return _has_flag(flags)


def takes_flag(summary: Summary) -> bool:
    """Whether its caller has asked, or may have, for work in place."""
    return _has_flag({name: value.known for name, value in summary.parameters.items()})


def _has_flag(flags: dict[str, Known]) -> bool:
    return any(
        WRITE_FLAG.search(n) and not is_module(v) and operations.truth(v) is not False
        for n, v in flags.items()
    )


def _bind(
    frame: "Evaluator", scope: Scope, node: tree.FunctionDef | tree.Lambda, given: Given
) -> dict[str, Value]:
    positional, named, rest = given.positional[::-1], dict(given.named), given.rest
    bound: dict[str, Value] = {}
    for parameter in node.parameters:
        place = given.node, parameter
        if parameter.kind == "*":
            items = Elements([*positional[::-1], *([rest] if rest else [])], rest is None)
            value, positional = containers.sequence(frame, place, "tuple", items), []
        elif parameter.kind == "**":
            contents: Contents = {...: rest} if rest else {}
            value = frame.box(place, "dict", contents | dict(named.items()))
        elif positional and parameter.kind != "keyword":
            value = positional.pop()
        elif parameter.name in named:
            value = named.pop(parameter.name)
        elif rest or parameter.default is None:
            value = rest or Value()
        else:
            outer = EagerFrame(frame.analysis.eager, scope.parent or scope, {})
            value = frame.unknown(place, outer.evaluate(parameter.default))
        bound[parameter.name] = value
    return bound


def _described(frame: "Evaluator", value: Value, depth: int = 0) -> Known:
    """What a callee is told of an argument. The less, the more calls share a summary."""
    known = value.known
    contents = containers.own_contents(frame, value)
    if contents is None or value.refs[0].memory.shape == "object" or isinstance(known, TupleType):
        return widened(known) if type(known) in (int, float) else known
    if depth >= _DEEPEST_DESCRIPTION:
        return known
    inner = {k: _described(frame, v, depth + 1) for k, v in contents.items() if v is not NOTHING}
    exact = ... not in contents
    match value.refs[0].memory.shape:
        case "list" | "tuple" as kind:
            return Items(kind, list(inner.values()), exact)
    return Table({key: item for key, item in inner.items() if key is not ...}, exact)


def _gradient(frame: "Evaluator", value: Value) -> Gradient:
    if isinstance(value.known, Object):
        return Gradient.NONE
    return max(each.gradient for each in frame.state.reachable(value))


class _Application:
    """One use of a summary. All that it names is looked up before anything is changed."""

    def __init__(
        self, frame: "Evaluator", summary: Summary, arguments: dict[str, Value], given: Given
    ) -> None:
        self._frame = frame
        self._summary = summary
        self._arguments = arguments
        self._given = given
        self._meanings: dict[Memory, Value] = {}
        self._contents: dict[Memory, Contents] = {}
        self._copies = 0

    def apply(self) -> Value:
        frame, summary, node = self._frame, self._summary, self._given.node
        result = self._value(summary.result or NOTHING)
        stores = [
            (self._meaning(memory), key, self._value(value))
            for memory, contents in summary.state.heap.items()
            if memory.origin in ("argument", "global")
            for key, value in contents.items()
        ]
        writes = [(w, self._refs(w.target)) for w in _outside(summary.writes)]
        escaped = [self._meaning(m) for m in summary.escaped if m.origin == "argument"]
        passed = (set(frame.state.memories(value)) for value in self._arguments.values() if stores)
        boxes = [memory for memories in passed for memory in memories if memory.is_box]
        for memory, part in summary.reads.items():
            if not isinstance(self._arguments[memory.root.name].known, Object):
                frame.read([Value(ANY, self._refs(Ref(memory, part=part)))], node)
        for written, refs in writes:
            self._write(written, refs)
        for memory, contents in self._contents.items():
            frame.fill(memory, contents)
        for owner, key, value in stores:
            frame.store(owner, key, value)
        frame.escape(*escaped)
        if summary.not_followed:
            frame.lose(map(self._callers_name, summary.not_followed), *escaped)
        if len(set(boxes)) < len(boxes):  # the callee took them for different ones
            frame.lose([summary.scope.qualname], *self._arguments.values(), result)
        frame.summary.spoiled |= summary.spoiled
        return result

    def _callers_name(self, name: str) -> str:
        """Such as `self.block.act` for what the callee knows as `self.act`."""
        root, dot, rest = name.partition(".")
        refs = self._arguments.get(root, NOTHING).refs
        is_named = len(refs) == 1 and refs[0].memory.origin == "argument"
        if is_named and name.count(".") < _DEEPEST_DESCRIPTION:
            return f"{refs[0].memory.name}{dot}{rest}"
        return refs[0].memory.name if is_named else name

    def _write(self, written: Written, refs: tuple[Ref, ...]) -> None:
        frame, inner, memory = self._frame, written.write, written.target.memory
        frame.analysis.step()
        name = memory.root.name
        argument = self._arguments.get(name, NOTHING) if memory.origin == "argument" else NOTHING
        is_state = memory.origin == "global" or isinstance(argument.known, Object)
        write = replace(inner, site=frame.site(self._given.node), inner=inner, parameter=name)
        write.certainty = min(inner.certainty, frame.new_write(self._given.node).certainty)
        if memory.shape != "data" and any(ref.memory.shape == "data" for ref in refs):
            write.certainty = Certainty.POSSIBLE  # the callee knows it for a container
        write.is_inferring |= frame.is_inferring
        write.is_declared = not is_state and declares_writing(self._summary, name)
        holders, is_direct = frame.holders(self._given.sources.get(argument))
        gives_result = self._summary.result is not None and self._summary.result.known is not None
        if self._given.is_used and gives_result and inner in self._summary.consumed:
            frame.summary.consumed[write] = None
            holders, is_direct = [], False
        gradient = max(written.gradient, self._meaning(memory).gradient)
        frame.write(Value(ANY, refs, gradient), write, holders, is_direct or is_state)

    def _meaning(self, memory: Memory) -> Value:
        """What some memory of the callee is to the caller."""
        if memory not in self._meanings:
            frame = self._frame
            if memory.parent is not None and memory.origin != "global":
                known = SOME[memory.shape]
                value = frame.load(self._meaning(memory.parent), memory.key, known)
                for ref in value.refs:
                    if ref.memory.key == memory.key:
                        ref.memory.definition = ref.memory.definition or memory.definition
                self._meanings[memory] = value
            elif memory.origin == "argument":
                self._meanings[memory] = self._arguments[memory.name]
            elif memory.origin == "global":
                self._meanings[memory] = Value(ANY, (Ref(memory),))
            else:
                self._copy(memory)
        return self._meanings[memory]

    def _copy(self, memory: Memory) -> None:
        """Give this call its own version of what the callee made."""
        frame, summary = self._frame, self._summary
        self._copies += 1
        if self._copies > _MOST_RESULTS:  # the rest joins the wildcard set, with all it holds
            self._meanings[memory] = self._rest.at_most(Certainty.POSSIBLE)
            held = summary.state.memories(Value(ANY, (Ref(memory),)))
            frame.escape(*(self._meaning(m) for m in held if m.origin == "argument"))
            return
        place = self._given.node, self._copies
        made = frame.allocate(place, memory.origin, memory.shape, memory.is_blank)
        made.is_many |= memory.is_many
        self._meanings[memory] = Value(ANY, (Ref(made),))
        if frame.analysis.is_exhaustive and memory in summary.written:
            write = replace(frame.new_write(self._given.node), certainty=Certainty.POSSIBLE)
            frame.write(self._meanings[memory], write)
        if memory in summary.escaped:
            frame.summary.escaped.add(made)
        if (contents := summary.state.heap.get(memory)) is not None:
            self._contents[made] = {key: self._value(value) for key, value in contents.items()}

    @cached_property
    def _rest(self) -> Value:
        return self._frame.unknown(self._given.node)

    def _refs(self, ref: Ref) -> tuple[Ref, ...]:
        meaning = self._meaning(ref.memory)
        refs = [
            Ref(
                o.memory,
                min(o.certainty, ref.certainty),
                (o.part + ref.part)[:4],
                (o.chain + ref.chain)[-12:],
                o.marks,
                o.guards,
            )
            for o in meaning.refs
        ]
        is_opaque = (
            ref.memory.origin == "argument" and ref.memory.shape == "data" and bool(ref.part)
        )
        if is_opaque and self._frame.analysis.is_exhaustive:  # its part may be an item
            held = self._frame.state.memories(meaning)
            refs += [Ref(memory, Certainty.POSSIBLE) for memory in held]
        return merged(refs)

    def _value(self, value: Value) -> Value:
        if not (value.refs or value.history):
            return value
        step = Step("result", self._frame.site(self._given.node))
        refs: list[Ref] = []
        for ref in value.refs:
            if ref.memory.origin == "made":
                refs += self._refs(
                    ref._replace(chain=tuple(s for s in ref.chain if s.how != "kept"))
                )
            else:
                refs += self._refs(ref._replace(chain=(*ref.chain, step)))
        self._frame.analysis.step()
        history = self._history(value.history)
        return self._frame.bounded(Value(value.known, merged(refs), value.gradient, history))

    def _history(self, history: History) -> History:
        found: set[Memory | Saved | Spoiled] = set()
        for item in history:
            if isinstance(item, Memory):
                for value in self._frame.state.reachable(self._meaning(item)):
                    found |= value.history
            elif not isinstance(item, Saved):
                certainty = Certainty.SHOWN if self._frame.forks else Certainty.SURE
                found.add(item._replace(target=item.target.at_most(certainty)))
            elif item.memory.origin != "made" or item.memory in self._summary.lasting:
                refs = self._meaning(item.memory).refs
                found |= {
                    item._replace(memory=r.memory)
                    for r in refs
                    if r.certainty and not r.passes("eval")
                }
        return frozenset(found)


def _outside(writes: list[Written]) -> list[Written]:
    """The writes that a caller can see, each place in the code once for each named memory."""
    found: dict[object, Written] = {}
    for written in writes:
        if written.target.memory.origin != "made":
            memory = written.target.memory
            key = memory, memory.origin == "unknown" or written.write.trail[-1].site
            is_shown = written.write.certainty and written.target.certainty
            old = found.setdefault(key, written)
            if is_shown and not (old.write.certainty and old.target.certainty):
                found[key] = written
    return list(found.values())
