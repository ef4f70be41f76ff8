"""The memory domain: what comes into a function, and what its summary means to a caller."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from nncheck.analysis.domains.memory.accesses import Accesses
from nncheck.analysis.domains.memory.evidence import declares_writing
from nncheck.analysis.domains.memory.model import (
    WILDCARD,
    Certainty,
    Gradient,
    History,
    Memory,
    Ref,
    Saved,
    Spoiled,
    Step,
    Write,
    Written,
    bounded,
    is_surely_tensor,
    memories,
    memory,
    merged,
    own_places,
)
from nncheck.analysis.models.tensors import PARAMETER
from nncheck.analysis.names.scopes import Definition, Function, Site
from nncheck.analysis.python.application import Summary
from nncheck.analysis.python.domain import Translator
from nncheck.analysis.python.parts import reachable
from nncheck.analysis.python.summaries import Summarising
from nncheck.analysis.python.values import (
    NOTHING,
    Object,
    Place,
    Tracked,
    Value,
    doubted,
    either,
    place_of,
)
from nncheck.facts.aliasing import stops_gradients
from nncheck.types import ANY, TENSOR, Type

_LONGEST_PART, _LONGEST_CHAIN, _LONGEST_NAME = 4, 12, 3
_CACHES = ("functools.cache", "functools.lru_cache")


class Mode(NamedTuple):
    """Whether autograd watches, and the parameter that is taken to have a gradient."""

    is_tracked: bool = True
    input: str = ""


class MemoryDomain(Accesses):
    def __init__(self, machine: Summarising, mode: Hashable) -> None:
        assert isinstance(mode, Mode)
        scope = machine.frame.scope
        is_off = isinstance(scope, Definition) and any(map(stops_gradients, scope.decorators))
        super().__init__(machine, mode.is_tracked and not is_off)
        self._input = mode.input

    def mode(self) -> Mode:
        return Mode(self.is_tracked)

    def opened(self, place: Place, known: Type, facts: Any) -> Value:
        gradient = facts.gradient if facts else Gradient.NONE
        if place.origin == "argument" and place.root.name == self._input:
            gradient = Gradient.IF_INPUT_HAS
        if is_parameter(place, known):
            return Tracked(known, Memory((Ref(place),), Gradient.LEARNED))
        return Tracked(
            known, Memory((Ref(place),), gradient, frozenset([place] if gradient else []))
        )

    def outline(self, leaf: Tracked | None) -> Hashable:
        if leaf:
            return frozenset(
                (ref.place.name, ref.place.origin, ref.place in self.escaped)
                for ref in leaf.facts.refs
            )
        written = {
            written.target.place.name
            for written in self.writes
            if written.target.place.origin != "made"
        }
        return frozenset(written), frozenset(p.name for p in self.escaped), bool(self.not_followed)

    @cached_property
    def lasting(self) -> set[Place]:
        """The memory that a caller can reach once the function has returned."""
        kept = memories(self.machine.summary.result, *self.machine.altered)
        return {ref.place for facts in kept for ref in facts.refs}

    @cached_property
    def outside_writes(self) -> list[Written]:
        """The writes that a caller can see, each place in the code once for each named memory."""
        found: dict[object, Written] = {}
        for written in self.writes:
            write, place = written.write, written.target.place
            if place.origin != "made":
                key = (
                    (place.name, None)
                    if place.origin == "unknown"
                    else (place, write.origin or write.site)
                )
                old = found.setdefault(key, written)
                if (
                    write.certainty
                    and written.target.certainty
                    and not (old.write.certainty and old.target.certainty)
                ):
                    found[key] = written
        return list(found.values())

    def translated(self, application: Translator, leaf: Tracked) -> Value:
        step, refs, others = Step("result", application.call.site), list[Ref](), list[Value]()
        for ref in leaf.facts.refs:
            is_made = ref.place.origin == "made"
            chain = (
                tuple(s for s in ref.chain if s.how != "kept") if is_made else (*ref.chain, step)
            )
            refs += self._refs(application, ref._replace(chain=chain))
            if not is_made and not is_surely_tensor(leaf):  # it may be a container after all
                others += filter(place_of, application.hidden(ref.place))
        history = self._history(application, leaf.facts.history)
        return either(
            (
                Tracked(leaf.known, Memory(bounded(merged(refs)), leaf.facts.gradient, history)),
                *map(doubted, others),
            )
        )

    def _refs(self, application: Translator, ref: Ref) -> tuple[Ref, ...]:
        place = ref.place
        if place.parent is None and place.origin in ("made", "unknown"):
            if place is WILDCARD.place or (twin := application.twin(place)) is None:
                return (WILDCARD,)
            twin.name = place.name and self._callers_name(application, place.name)
            return (ref._replace(place=twin, marks=frozenset()),)
        refs = [
            own._replace(
                certainty=min(own.certainty, ref.certainty),
                part=(own.part + ref.part)[:_LONGEST_PART],
                chain=(own.chain + ref.chain)[-_LONGEST_CHAIN:],
            )
            for own in memory(application.meaning(place)).refs
        ]
        held = (own for part in application.hidden(place) for own in memory(part).refs)
        return merged([*refs, *(Ref(own.place, Certainty.POSSIBLE) for own in held)])

    def _history(self, application: Translator, history: History) -> History:
        found: set[Place | Saved | Spoiled] = set()
        for item in history:
            if isinstance(item, Place):
                found.update(*(facts.history for facts in memories(application.meaning(item))))
            elif not isinstance(item, Saved):
                found.add(
                    item._replace(target=item.target.at_most(max(self.certainty, Certainty.SHOWN)))
                )
            elif item.place.origin != "made" or item.place in application.summary.domain.lasting:
                refs = self._refs(application, Ref(item.place))
                found |= {
                    item._replace(place=r.place)
                    for r in refs
                    if r.certainty and not r.passes("eval")
                }
        return frozenset(found)

    def apply(self, application: Translator, result: Value) -> Value:
        callee: MemoryDomain = application.summary.domain
        node, arguments = application.call.node, application.arguments
        writes = [(w, self._refs(application, w.target)) for w in callee.outside_writes]
        escaped = [application.meaning(p) for p in callee.escaped if p.origin == "argument"]
        for place, part in callee.reads.items():
            if not isinstance(arguments[place.root.name], Object):
                self.read(
                    [Tracked(ANY, Memory(self._refs(application, Ref(place, part=part))))], node
                )
        # What the arguments' backward needs was saved before the call, so before its writes.
        earlier = {i for f in memories(*arguments.values()) for i in f.history} if writes else set()
        for written, refs in writes:
            write = self._write(application, written, refs)
            result = self.spoil(result, earlier, write, refs)
        for place, certainty in callee.changes.items():
            for ref in (
                memory(application.meaning(place)).refs if place.origin == "argument" else ()
            ):
                self.changes[ref.place] = max(
                    self.changes.get(ref.place, Certainty.POSSIBLE), min(certainty, self.certainty)
                )
        for place, twin in application.twins.items():
            if twin and place in callee.escaped:
                self.escaped.add(twin)
            if twin and place in callee.written:
                self.changes.setdefault(twin, Certainty.POSSIBLE)
        made = (v for v in reachable(result) if (own := place_of(v)) and own in self.escaped)
        self.escape(*escaped, *made, is_exposed=bool(callee.not_followed))
        for name, is_held in callee.not_followed.items():
            self.not_followed[self._callers_name(application, name)] = is_held
        if not self.machine.is_vague:
            self.spoiled |= callee.spoiled
        return self._cached(application, result)

    @cached_property
    def written(self) -> set[Place]:
        return {*self.changes, *(written.target.place for written in self.writes)}

    def _write(self, application: Translator, written: Written, refs: tuple[Ref, ...]) -> Write:
        inner, place, call = written.write, written.target.place, application.call
        summary: MemorySummary = application.summary
        self.machine.steps += 1
        name = place.root.name
        argument = (
            application.arguments.get(name, NOTHING) if place.origin == "argument" else NOTHING
        )
        is_state = place.origin == "global" or isinstance(argument, Object)
        write = replace(
            inner,
            site=call.site,
            inner=inner,
            parameter=name,
            origin=inner.origin or inner.site,
            sources=(),
            is_out=False,
        )
        write.certainty = min(inner.certainty, self.certainty)
        write.is_inferring |= self.is_inferring
        write.is_declared = not is_state and declares_writing(summary, name)
        holders, is_direct = self.holders(call.source(argument))
        # A helper that reads the tensor again only in its loop's next round is there to fill it.
        user = summary.domain.consumed.get(inner, NOTHING)
        is_used = user is None or (user is not NOTHING and user.end > inner.site.node.start)  # type: ignore[union-attr]
        if call.is_used and summary.result not in (None, NOTHING) and is_used:
            self.consumed[write] = None
            holders, is_direct = [], False
        holders += [f".{place.key}"] * place.is_attribute
        is_named = place.parent is not None or place.origin != "unknown"
        gradient = max(
            written.gradient,
            memory(application.meaning(place)).gradient if is_named else Gradient.NONE,
        )
        self.write(Memory(refs, gradient), write, holders, is_direct or is_state)
        return write

    def _callers_name(self, application: Translator, name: str) -> str:
        """Such as `self.block.act` for what the callee knows as `self.act`."""
        root, dot, rest = name.partition(".")
        match own_places(application.arguments.get(root)):
            case [Place(origin="argument", name=own)]:
                return f"{own}{dot}{rest}" if name.count(".") < _LONGEST_NAME else own
        return name

    def _cached(self, application: Translator, result: Value) -> Value:
        """A function with a cache gives the same tensor again."""
        function = application.summary.scope
        if (
            not isinstance(function, Function)
            or function.decorators.keys().isdisjoint(_CACHES)
            or not is_surely_tensor(result)
        ):
            return result
        kept = self.machine.opened_global(
            function, f"{function.name}()", TENSOR, Site(function.parent, function.node)
        )
        facts, given = (
            memory(result),
            (ref for ref in memory(result).refs if ref.place.origin != "made"),
        )
        return Tracked(
            TENSOR,
            facts.with_refs(
                [*memory(kept).through(Step("result", application.call.site)).refs, *given]
            ),
        )


MemorySummary: TypeAlias = Summary[MemoryDomain]


def is_parameter(place: Place, known: Value) -> bool:
    """Whether it is declared as one, or is the weight of one of torch's layers."""
    owner = place.parent.value if place.parent else None
    if not (isinstance(owner, Object) and owner.is_module):
        return False
    is_of_layer = place.key in ("weight", "bias") and place.key not in owner.model.state.sites
    return known == PARAMETER or (known == TENSOR and is_of_layer)
