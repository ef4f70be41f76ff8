"""Look a construct up in the tables, and record an event if the target does not take it."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import overload

from nncheck.analysis.domains.tracing.model import (
    BLANK,
    Claim,
    Event,
    Flow,
    flow_of,
    held_by,
    is_traced,
)
from nncheck.analysis.domains.tracing.numbers import follows
from nncheck.analysis.domains.tracing.results import size_of
from nncheck.analysis.domains.tracing.walking import Walking
from nncheck.analysis.models import dispatch
from nncheck.analysis.names.scopes import Site
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.paths import Frame
from nncheck.analysis.python.values import Tracked, Value, type_of
from nncheck.facts.tracing import calls
from nncheck.facts.tracing.cases import Case, Parameter
from nncheck.facts.tracing.python import DATA, USES, Held
from nncheck.facts.tracing.rows import Outcome, Row, Target
from nncheck.source import tree
from nncheck.types import ANY, INT, TENSOR

_CLOCK = calls.CALLS["time.time"]
_DECISIONS = ("condition", "check", "assert", "membership")
_READS = ("item", "tensor as size")


class Recording(Walking):
    """Events count only while it `is_tracing`, and not in a constructor."""

    def __init__(self, world: World, target: Target) -> None:
        super().__init__(world, dispatch)
        self.target = target
        self.events: dict[Hashable, Event] = {}
        self.is_tracing = False
        self.allows_splits = True
        """False under `fullgraph=True`, which traces what would else split the graph."""
        self.calls: list[Site] = []
        self.conditions: list[tuple[Site, bool]] = []
        self.muted = self.caught = 0
        """How many blocks around expect an error, and how many hide those of export."""
        self.vouched: dict[Site | None, list[Claim]] = {}
        """What the converter has been told of the numbers from each source."""
        self.validates = True
        """Whether distributions check their arguments, as they do by default."""
        self._refused: dict[Site | None, Event] = {}

    @property
    def is_inside(self) -> bool:
        """Whether the code at hand runs under the converter."""
        return self.is_tracing and not self.building

    @property
    def is_heard(self) -> bool:
        return self.is_inside and not self.muted

    @contextmanager
    def unobserved(self) -> Iterator[None]:
        self.muted += 1
        yield
        self.muted -= 1

    @contextmanager
    def afresh(self) -> Iterator[None]:
        """Follow some code as if it were sure to run, and had no callers."""
        outer = self.doubts, self._left, self.has_raised, self.conditions, self.calls
        self.doubts, self._left, self.has_raised = 0, set(), False
        self.conditions, self.calls = [], []
        yield
        self.doubts, self._left, self.has_raised, self.conditions, self.calls = outer

    def event(self, row: Row, node: tree.Node, flow: Flow = BLANK) -> Event | None:
        """None if the construct is fine here."""
        outcome = row.under(self.target)
        is_hidden = self.caught and outcome == "refused" and self.target == "export"
        is_traced = outcome == "splits" and not self.allows_splits
        if outcome == "fine" or is_hidden or is_traced or not self.is_heard:
            return None
        site, is_sure = self.site(node), self.is_sure and flow.is_sure
        context = (*self.calls,), (*self.conditions,), self.frame.statement
        return Event(site, outcome, row.topic, is_sure, *context, flow=flow)

    def add(self, event: Event) -> None:
        if event.outcome == "refused" and event.held == "number" and event.flow.is_sure:
            first = self._refused.setdefault(event.flow.source, event)
            is_after = event.conditions[: len(first.conditions)] == first.conditions
            if first.site.scope is not event.site.scope and is_after:
                self.events.get(first.key, first).later.setdefault(event.site, event)
                return
        old = self.events.setdefault(event.key, event)
        if (event.is_sure, event.flow.is_batched) > (old.is_sure, old.flow.is_batched):
            self.events[event.key] = event

    def record(self, row: Row, node: tree.Node, flow: Flow = BLANK, name: str = "") -> None:
        if event := self.event(row, node, flow):
            event.name = name
            self.add(event)

    def computes_with(self, *values: Value) -> None:
        """A clock, and a tensor's `.data`, count only once an operation gets them."""
        for value in values:
            flow: Flow = value.facts if type(value) is Tracked else BLANK
            site = flow.source if flow.kind == "clock" else None if flow.kind else flow.data
            if site and (event := self.event(_CLOCK if flow.kind else DATA, site.node)):
                self.add(replace(event, site=site, statement=None))

    def record_call(self, name: str, call: Call) -> None:
        """A call of something by its dotted name."""
        case = calls.CALLS_WHEN.get(name) or calls.BUILT_IN_FORWARD.get(name)
        row = case.row if case and holds(case, call) else calls.CALLS.get(name)
        if row is None or (row.topic == "clock" and self.target == "export"):
            return  # a clock counts only once a tensor depends on it
        if row.topic != "validation":
            self.record(row, call.node)
        elif self.validates and any(_may_be_invalid(value) for value in call.values):
            self.record(row, call.node, Flow(is_sure=False))  # other code may have turned it off

    @contextmanager
    def at_caller(self) -> Iterator[tree.Node]:
        """Record what follows at the call of the present function."""
        call, frame = self.calls.pop(), self.frame
        self.frame = Frame(call.scope, {}, call.node)
        yield call.node
        self.calls.append(call)
        self.frame = frame

    def note_sizing(self, call: tree.Node) -> None:
        """An operation that takes any size is called. A `len` in its arguments goes only to it."""
        for event in self.events.values():
            if event.topic == "length" and isinstance(call, tree.Call):
                event.is_only_sizing |= any(each is event.site.node for each in _terms(call.args))

    @overload
    def as_tensor(self, value: Tracked, source: tree.Node | None) -> Tracked: ...
    @overload
    def as_tensor(self, value: Value, source: tree.Node | None) -> Value: ...
    def as_tensor(self, value: Value, source: tree.Node | None) -> Value:
        """An input of unknown type that is used as a tensor is one from then on."""
        if not (type(value) is Tracked and value.known is ANY and not value.facts.kind):
            return value
        tensor, variables = Tracked(TENSOR, value.facts), self.frame.variables
        if type(source) is tree.Name and variables.get(source.id) is value:
            variables[source.id] = tensor
        return tensor

    def has_real_values(self, flow: Flow) -> bool:
        """Export leaves a tensor that is a plain attribute as it is."""
        return flow.role == "plain" and self.target == "export"

    def is_unknown_to_torch(self, flow: Flow) -> bool:
        """Whether a number that is read from such a tensor has no value while it is traced."""
        return self.is_inside and not (flow.is_constant or self.has_real_values(flow))

    def goes_through(self, tensor: Value, node: tree.Node, subject: tree.Node) -> None:
        self.use("rows", size_of(flow_of(tensor), 0, self.site(node)), node, subject)

    def use(
        self, use: str, value: Value, node: tree.Node, subject: tree.Node | None = None
    ) -> Outcome:
        """Python does something with a value, which `subject` has given."""
        held, flow = held_by(value), flow_of(value)
        if use in _READS and held == "tensor" and type(value) is Tracked and flow is not BLANK:
            value.facts = flow._replace(is_read=True)
        return self.use_of(use, held, flow, node, subject) if held else "fine"

    def use_of(
        self, use: str, held: Held, flow: Flow, node: tree.Node, subject: tree.Node | None = None
    ) -> Outcome:
        row = USES.get((use, held))
        return self.judge(row, held, flow, node, subject) if row else "fine"

    def judge(
        self,
        row: Row,
        held: Held,
        flow: Flow,
        node: tree.Node,
        subject: tree.Node | None = None,
        axis: int = 0,
    ) -> Outcome:
        outcome = row.under(self.target)
        if outcome == "refused" and self._is_known(row.topic, held, flow):
            return "fine"
        if event := self.event(row, node, flow):
            event.held, event.subject, event.axis = held, subject or node, axis
            self.add(event)
        return outcome

    def _is_known(self, use: str, held: Held, flow: Flow) -> bool:
        """Whether torch may know enough of the value as it traces."""
        if held == "tensor" and flow.is_constant:
            return use not in ("numpy", "library") and (
                self.target == "export" or use not in _DECISIONS
            )
        if use == "scalar" and flow.is_read:
            return True
        checked = self.vouched.get(flow.source) if held == "number" else None
        if not checked or any(each.op == "==" for each in checked):
            return bool(checked)
        claims = [*checked, flow.claim or Claim("")]
        if use in _DECISIONS and all(each.bound is not None for each in claims):
            return follows(checked, claims[-1]) is not None
        return use in (*_DECISIONS, "number", "size")

    def vouch(self, condition: Value) -> None:
        """The converter is told that a condition holds."""
        flow = flow_of(condition)
        self.vouched.setdefault(flow.source, []).append(flow.claim or Claim(""))


def argument(parameter: Parameter, call: Call) -> Value:
    """None if it is left out."""
    position = len(call.positional) if parameter.position is None else parameter.position
    return call.get(position, parameter.name, None)


def holds(case: Case, call: Call) -> bool:
    """Whether the arguments of a call are surely those of a case."""
    for parameter, state in case.when.items():
        value = argument(parameter, call)
        flow = flow_of(value)
        is_met = {
            "absent": value is None,
            "true": value is True,
            "not false": value is None or value is True,
            "int": type_of(value) == INT and not flow.kind,
            "tensor": is_traced(value),
            "matrix": (is_traced(value) or flow.is_given) and flow.rank in (2, None),
            "computed": is_traced(value) and _is_computed(flow),
        }
        if not is_met[state]:
            return False
    return True


def _may_be_invalid(value: Value) -> bool:
    return is_traced(value) and not flow_of(value).is_constant


def _is_computed(flow: Flow) -> bool:
    is_input = flow.source is None or isinstance(flow.source.node, tree.Parameter)
    return not (flow.slot or is_input)


def _terms(nodes: Sequence[tree.Expr]) -> Iterator[tree.Expr]:
    """Some expressions, and those that they only add, multiply or put in a tuple."""
    for node in nodes:
        yield node
        if isinstance(node, tree.Tuple | tree.List):
            yield from _terms(node.items)
        elif isinstance(node, tree.BinOp) and node.op in ("+", "-", "*", "//"):
            yield from _terms([node.left, node.right])
