"""Hold the calls of one function to its annotations.

Only a new signature is turned into types and judged. A signature that its classes describe in full
is then settled, and later calls cost one comparison on the way in and a few on the way out.
"""

import dis
import sys
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from types import CodeType, FrameType, FunctionType

from nncheck.runtime.annotations.declared import Declaration
from nncheck.runtime.annotations.namespace import Namespace
from nncheck.runtime.annotations.resolve import Resolved
from nncheck.runtime.annotations.verdicts import Arguments, Contract, unresolved
from nncheck.runtime.attributes import AttributeProbe
from nncheck.runtime.changes import changes, still_true
from nncheck.runtime.fingerprint import (
    UNKNOWN,
    Detail,
    Fingerprint,
    Reader,
    StandIn,
    class_of,
    type_of,
)
from nncheck.runtime.functions import parameter_defaults
from nncheck.runtime.journal import METHODS, Place, Skip, Tally
from nncheck.runtime.lanes import Lane
from nncheck.runtime.splice import is_generator
from nncheck.runtime.taps import Listener, Traced
from nncheck.runtime.torch_state import is_tracing
from nncheck.runtime.way_out import AttributeLink, way_out
from nncheck.runtime.witness import MOST_SIGNATURES, Witness, detail_needed
from nncheck.types import ANY

_MOST_SETTLED = 8
_RETURNS = [number for name, number in dis.opmap.items() if name.startswith("RETURN_")]
_NONE_DEFAULTED: frozenset[str] = frozenset()


@dataclass(slots=True)
class _Call:
    """All calls with one signature."""

    classes: tuple[type, ...] | None
    """The classes of the arguments, where those say all that the annotations ask."""
    arguments: Arguments
    caller: Place | None
    attributes: tuple[AttributeProbe, ...]
    results: set[Fingerprint] = field(default_factory=set)


class Companion(Listener):
    """A listener that is told of a probe's calls, and skips the same ones."""

    def settles(self, classes: tuple[type, ...]) -> bool:
        """Whether it can do without `enter`, for calls like the one that has just ended."""
        return False

    def knows(self, frame: FrameType, receiver: object, result: object) -> bool:
        """Whether it can do without `leave`, for a call that it was not told of."""
        return False


class Probe(Listener):
    hears_tracing = True

    def __init__(
        self,
        function: FunctionType,
        code: CodeType,
        declaration: Declaration,
        namespace: Namespace,
        witness: Witness,
        attributes_for: Callable[[type], tuple[AttributeProbe, ...]],
        companion_for: Callable[["Probe"], Companion] | None,
    ) -> None:
        """`attributes_for` gives the attributes to check after a call on an instance of a class."""
        self.declaration = declaration
        self.companion = companion_for(self) if companion_for else None
        self._guest: Listener | None = None
        self._namespace = namespace
        self._witness = witness
        self._attributes_for = attributes_for
        self.subject = code.co_qualname.rpartition("<locals>.")[2]
        self._generator = is_generator(code)
        self._has_one_exit = sum(map(code.co_code[::2].count, _RETURNS)) == 1
        self._defaults = parameter_defaults(function) if declaration.overloads else {}
        self._calls: dict[Hashable, _Call] = {}
        # By frame. A call that raises leaves its entry, until a later frame has the same address.
        self._running: dict[int, _Call | None] = {}
        self._take = self._running.get if self._generator else self._running.pop
        self._exits: list[tuple[type, type]] = []
        self._settled_calls: dict[type, _Call] = {}
        self._settled: list[tuple[type, ...]] = []
        self.settled: list[tuple[type, ...]] = []
        self._traced: dict[object, _Call | None] = {}
        self._waiting = False
        self._way_out = way_out(self.leave, self._running)
        self._way_out.tell(self._overhear if self.companion else None, self)
        vars(self)["pass_on"] = self._way_out.pass_on
        self._lane = Lane()
        self.lane = self._lane if namespace.owner else None  # hooks may be made without end
        witness.loader.expect(declaration.place.path, lambda: self.contract.annotations())

    def enter(self, frame: FrameType, values: tuple[object, ...]) -> None:
        if self._guest:
            self._guest.enter(frame, values)
            if not self._running and tuple(map(type, values)) in self._settled:
                return
        self._unsettle()  # a call that skipped this could be taken for one that raised
        try:
            self._running[id(frame)] = self._admit(frame, values)
        except Exception as error:
            self._running[id(frame)] = None
            self._witness.stumbled(self.declaration.place, self.subject, error)
        if self.companion:
            self.companion.enter(frame, values)

    def _overhear(self, receiver: object, result: object, depth: int) -> None:
        """A settled call is ending, so many frames out."""
        if self.companion is not None:
            mark = self if self._has_one_exit else (self, sys._getframe(depth).f_lasti)
            if (end := (mark, id(receiver), type(result))) not in still_true or self._guest:
                if self.companion.knows(frame := sys._getframe(depth), receiver, result):
                    changes.keep(end, receiver)
                else:
                    self.companion.leave(frame, receiver, result)
        if self._guest is not None:
            self._guest.leave(sys._getframe(depth), receiver, result)

    def leave(self, frame: FrameType, receiver: object, result: object) -> None:
        if self.companion:
            self.companion.leave(frame, receiver, result)
        try:
            running = id(frame) in self._running
            call = self._take(id(frame)) if running else self._unentered(type(receiver))
            if call and self._conclude(frame, call, result):
                for attribute in call.attributes:
                    attribute.check(receiver)
                self._settle(call, receiver, result)
        except Exception as error:
            self._witness.stumbled(self.declaration.place, self.subject, error)
        if self._guest:
            self._guest.leave(frame, receiver, result)
        self._resettle()

    def invite(self, guest: Listener) -> None:
        """Tell another listener of every call, until it is sent away."""
        self._guest = guest
        self._way_out.tell(self._overhear, None)
        self._unsettle()

    def send_away(self, calls: int) -> None:
        """Invite the guest again when so many more calls have ended."""
        if guest := self._guest:
            self._guest = None
            self._way_out.tell(self._overhear if self.companion else None, self)
            self._way_out.after(calls, partial(self.invite, guest))
            self._resettle()

    def _resettle(self) -> None:
        if self._settled and not (self._running or self._guest):
            self.settled[:] = self._settled
            self._lane.open(self._settled[0])

    def _unsettle(self) -> None:
        self.settled.clear()
        self._lane.close()

    def enter_traced(self, point: Traced, values: tuple[object, ...]) -> None:
        self._traced[point.part] = self._admit(sys._getframe(), values)
        # After a graph break the call may end eagerly, and must then get to `leave`.
        self._way_out.settle(None)
        self._exits.clear()
        if self.companion:
            self.companion.enter_traced(point, values)
            self._settled.clear()
            self._unsettle()
        if self._guest:
            self._guest.enter_traced(point, values)

    def enter_compiled(self, values: tuple[object, ...]) -> None:
        call = self._admit(sys._getframe(), values)
        if call and not call.results:
            self._judge_start(call)

    def leave_traced(self, point: Traced, receiver: object, result: object) -> None:
        if self.companion:
            self.companion.leave_traced(point, receiver, result)
        take = self._traced.get if self._generator else self._traced.pop
        call = take(point.part, None) or self._unentered(class_of(receiver))
        self._conclude(sys._getframe(), call, result)
        if type(receiver) is not StandIn or receiver.real is not None:  # else it is being built
            for attribute in call.attributes:
                attribute.check(receiver)
        if self._guest:
            self._guest.leave_traced(point, receiver, result)

    def tally(self, *, done: bool) -> None:
        if any(self.declaration.annotations()):
            self._witness.journal.write(Tally(METHODS, self.declaration.place, self.subject, done))

    def annotations_in_use(self) -> Iterable[Resolved]:
        return self.contract.annotations() if self._calls else ()

    def finish(self, crashed_frames: Iterable[FrameType]) -> None:
        """Judge what had to wait for the end of the program, and for the loader.

        The arguments of a call that raised count only if that ended the program: tests pass wrong
        values on purpose.
        """
        if self._waiting:
            self._name_unresolved()
            for call in (*self._calls.values(), *self._settled_calls.values()):
                for result in list(call.results):
                    self._judge(call, result, call.caller)
        for frame in crashed_frames:
            crashed = self._running.get(id(frame))
            if crashed and frame.f_code.co_qualname == self._namespace.qualified_name:
                self._judge(crashed, None, None)

    @cached_property
    def contract(self) -> Contract:
        return Contract(self.subject, self.declaration, self._namespace, generator=self._generator)

    @cached_property
    def _readers(self) -> list[Reader | None]:
        """One for each parameter and one for the result; None where the class is enough."""
        contract, reader = self.contract, self._witness.reader
        if contract.overloads:
            shared = reader(detail_needed(contract.annotations()) | Detail(keys=True))
            return [shared] * (len(contract.parameters) + 1)
        slots = (*contract.parameters, contract.result)
        return [reader(detail_needed([resolved])) if resolved else None for resolved in slots]

    def _read(self, reader: Reader | None, value: object) -> Fingerprint:
        return reader.read(value, self._on_gap) if reader else class_of(value)

    def _on_gap(self, reason: str) -> None:
        self._witness.left_unread(self.declaration.place, self.subject, reason)

    def _unentered(self, receiver: type) -> _Call:
        """A call whose arguments no longer matter: they are settled, or before a graph break."""
        while self._traced:
            if started := self._traced.popitem()[1]:
                self._judge_start(started)
        if receiver not in self._settled_calls:
            unknown = Arguments((ANY,) * len(self.declaration.parameters))
            self._settled_calls[receiver] = _Call((), unknown, None, self._attributes_for(receiver))
        return self._settled_calls[receiver]

    def _admit(self, frame: FrameType, values: tuple[object, ...]) -> _Call | None:
        fingerprints = tuple(map(self._read, self._readers, values))
        defaulted = self._defaulted(values) if self._defaults else _NONE_DEFAULTED
        if known := self._calls.get((fingerprints, defaulted)):
            return known
        if is_tracing():
            return None
        if len(self._calls) >= MOST_SIGNATURES:
            self._own_up_to_forgetting()
            self._calls.clear()
        self._waiting |= not all(each.is_whole for each in self.contract.annotations())
        classes = tuple(map(class_of, values))
        call = self._calls[fingerprints, defaulted] = _Call(
            classes if fingerprints == classes and not self.declaration.overloads else None,
            Arguments(tuple(map(type_of, fingerprints)), defaulted),
            self._witness.caller(frame),
            self._attributes_for(classes[0]) if values else (),
        )
        return call

    def _defaulted(self, values: tuple[object, ...]) -> frozenset[str]:
        return frozenset(
            parameter.name
            for parameter, value in zip(self.declaration.parameters, values, strict=True)
            if parameter.name in self._defaults and value is self._defaults[parameter.name]
        )

    def _conclude(self, frame: FrameType, call: _Call, result: object) -> bool:
        """Judge a result that is new for its call. False if it is only being traced."""
        fingerprint = self._read(self._readers[-1], result)
        if fingerprint not in call.results:
            if is_tracing():
                return False
            if len(call.results) >= MOST_SIGNATURES:
                self._own_up_to_forgetting()
                call.results.clear()
            call.results.add(fingerprint)
            self._judge(call, fingerprint, self._witness.caller(frame))
        return True

    def _settle(self, call: _Call, receiver: object, result: object) -> None:
        if call.classes is None or self._generator:
            return
        if call.classes and call.classes not in self._settled:
            if len(self._settled) == _MOST_SETTLED:
                return
            if self.companion and not self.companion.settles(call.classes):
                return
            self._settled.append(call.classes)
        classes = (type(receiver), type(result))
        room = len(self._exits) < _MOST_SETTLED and classes not in self._exits
        if room and type(result) in call.results:
            link: AttributeLink | None = None
            for probe in call.attributes:
                link = probe.name, probe.plain_class(receiver), probe.check, link
            self._exits.append(classes)
            self._way_out.settle((*classes, link))

    def _judge(self, call: _Call, result: Fingerprint | None, caller: Place | None) -> None:
        contract, arguments = self.contract, call.arguments
        if self._witness.loader.complete_early(contract.annotations()):
            self._name_unresolved()
            vars(self).pop("_readers", None)
        known = any(each != ANY for each in arguments.types[1:])
        remark = f"called here, as `{contract.spell_call(arguments)}`" if known else "called here"
        self._witness.accuse(contract.argument_faults(arguments, {}), call.caller, remark)
        seen = ANY if result is None else type_of(result)
        self._witness.accuse(contract.result_faults(arguments, seen), caller, remark)
        self.tally(done=True)

    def _judge_start(self, call: _Call) -> None:
        """Judge a call whose result will not be seen."""
        call.results.add(UNKNOWN.cls)
        self._judge(call, None, None)

    def _name_unresolved(self) -> None:
        for resolved in self.contract.annotations():
            for record in unresolved(resolved, self.subject):
                self._witness.journal.write(record)

    def _own_up_to_forgetting(self) -> None:
        if any(each.may_change for each in self.contract.annotations()):
            reason = "it had too many distinct calls to keep until its annotations were resolved"
            subject = f"some calls of `{self.subject}`"
            self._witness.journal.write(Skip(self.declaration.place, subject, reason))
