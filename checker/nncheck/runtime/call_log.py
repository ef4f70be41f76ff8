"""Record the types of calls and buffers, for a baseline's contracts and for `annotate`."""

from collections.abc import Callable
from dataclasses import replace
from operator import itemgetter
from types import FrameType
from typing import Any

from nncheck.runtime.drafts import UNLOGGED
from nncheck.runtime.files import class_place
from nncheck.runtime.fingerprint import Detail, Fingerprint, StandIn, type_of
from nncheck.runtime.identity import identify
from nncheck.runtime.journal import Seen, SeenAttribute, SeenCall, Tally
from nncheck.runtime.privacy import concealed
from nncheck.runtime.probe import Companion, Probe
from nncheck.runtime.taps import Traced
from nncheck.runtime.torch_state import is_tracing
from nncheck.runtime.witness import MOST_SIGNATURES, Witness
from nncheck.types import ANY, Instance, LiteralType, TupleType, Type, UnionType, is_subtype, union

_FLAG_TYPES = (bool, type(None))


class CallLog(Companion):
    """It lets the probe settle one signature, so a call that ends without having begun has that."""

    def __init__(self, probe: Probe, defaults: dict[str, object], witness: Witness) -> None:
        self._probe = probe
        self._defaults = defaults
        self._witness = witness
        self._reader = witness.reader(Detail(literals=frozenset({bool})))
        self._running: dict[object, tuple[Fingerprint, ...]] = {}
        self._logged: set[object] = set()
        self._last: tuple[Fingerprint, ...] | None = None
        self._usual: tuple[Fingerprint, ...] | None = None
        self._was_traced = False
        self._flags: dict[type, Callable[[dict[str, object]], object]] = {}
        """For each class, what reads the attributes that may be among its flags."""
        self._flag_names: dict[type, set[str]] = {}
        self._usual_ends: set[object] = set()

    def settles(self, classes: tuple[type, ...]) -> bool:
        if self._usual is None and self._last == classes:
            self._usual = classes
        return self._usual == classes and not self._was_traced

    def knows(self, frame: FrameType, receiver: Any, result: object) -> bool:  # Any: a Module
        try:
            state = receiver.__dict__
            flags = self._flags[type(receiver)](state)
            held = (*map(type, buffers.values()),) if (buffers := state["_buffers"]) else ()
            end = type(receiver), type(result), frame.f_lasti, len(state), flags, held
            return end in self._usual_ends
        except Exception:
            return False

    def enter(self, frame: FrameType, values: tuple[object, ...]) -> None:
        self._running.pop(id(frame), None)
        try:
            if not is_tracing():
                self._running[id(frame)] = tuple(map(self._read, values))
        except Exception as error:
            self._stumbled(error)

    def leave(self, frame: FrameType, receiver: object, result: object) -> None:
        try:
            if (arguments := self._running.pop(id(frame), None)) is not None:
                self._last = arguments
                self._log(frame.f_lineno, receiver, arguments, self._read(result))
            elif self._usual and not self._was_traced:
                if not is_tracing():
                    self._log(frame.f_lineno, receiver, self._usual, seen := self._read(result))
                    if seen is type(result):
                        self._learn_end(frame, receiver, type(result))
            elif not is_tracing():
                self._missed()  # it started in compiled code
        except Exception as error:
            self._stumbled(error)

    def enter_traced(self, point: Traced, values: tuple[object, ...]) -> None:
        self._was_traced = True
        self._running[point.part] = tuple(map(self._read, values))

    def leave_traced(self, point: Traced, receiver: object, result: object) -> None:
        real = receiver.real if type(receiver) is StandIn else receiver
        if (arguments := self._running.pop(point.part, None)) is None:
            self._missed()
        else:
            self._log(point.line, real, arguments, self._read(result))

    def _learn_end(self, frame: FrameType, receiver: object, result: type) -> None:
        """Let `knows` answer for the next call that ends as this one does."""
        cls, state = type(receiver), getattr(receiver, "__dict__", {})
        if "_buffers" not in state or len(self._usual_ends) >= MOST_SIGNATURES:
            return
        public = ((name, value) for name, value in state.items() if not name.startswith("_"))
        names = self._flag_names.setdefault(cls, set())
        if new := {name for name, value in public if type(value) in _FLAG_TYPES} - names:
            names |= new
            self._flags[cls] = itemgetter(*names)
            self._usual_ends.clear()
        if not names or any(type(state.get(name, self)) not in _FLAG_TYPES for name in names):
            return
        held = tuple(map(type, state["_buffers"].values()))
        self._usual_ends.add(
            (cls, result, frame.f_lasti, len(state), self._flags[cls](state), held)
        )

    def _stumbled(self, error: Exception) -> None:
        contract = self._probe.contract
        self._witness.stumbled(contract.declaration.place, contract.subject, error)
        self._missed()

    def _missed(self, _reason: str = "") -> None:
        """The log does not show all that the method takes and gives."""
        contract = self._probe.contract
        place = contract.declaration.place
        self._witness.journal.write(Tally(UNLOGGED, place, contract.subject, done=False))

    def _read(self, value: object) -> Fingerprint:
        return self._reader.read(value, self._missed)

    def _log(
        self,
        line: int | None,
        receiver: object,
        arguments: tuple[Fingerprint, ...],
        result: Fingerprint,
    ) -> None:
        module = identify(receiver, self._witness.scope)
        buffers = getattr(receiver, "__dict__", {}).get("_buffers", {}) if module else {}
        held = tuple((name, type(value)) for name, value in buffers.items())
        key = (module, arguments, result, line, held)
        if key in self._logged:
            return
        if len(self._logged) >= MOST_SIGNATURES:
            self._missed()
            return
        self._logged.add(key)
        contract = self._probe.contract
        parameters = []
        for parameter, resolved, fingerprint in zip(
            contract.declaration.parameters, contract.parameters, arguments, strict=True
        ):
            declared = resolved.type if resolved else ANY
            default = None
            if parameter.name in self._defaults:
                default = _seen(self._read(self._defaults[parameter.name]), declared)
            parameters.append((parameter.name, _seen(fingerprint, declared), default))
        place = contract.declaration.place
        returned = _seen(result, contract.result_type)
        write = self._witness.journal.write
        name = self._probe.subject.rpartition(".")[2]
        write(SeenCall(place, name, module, tuple(parameters), returned, line))
        for base in filter(self._witness.scope.has_class, type(receiver).__mro__) if held else ():
            for name, cls in held:
                write(
                    SeenAttribute(class_place(base), name, Seen(portable(type_of(cls)), fits=True))
                )


def _seen(fingerprint: Fingerprint, declared: Type) -> Seen:
    seen = type_of(fingerprint)
    return Seen(portable(concealed(seen)), is_subtype(seen, declared))


def portable(type_: Type) -> Type:
    """The type without the program's own classes, which another process cannot load."""
    match type_:
        case Instance(name, arguments):
            live = type_.live if name in _BUILT_IN else None
            return replace(type_, arguments=tuple(map(portable, arguments)), live=live)
        case TupleType(items, fallback):
            bare = portable(fallback)
            assert isinstance(bare, Instance)
            return TupleType(tuple(map(portable, items)), bare)
        case UnionType(items):
            return union(map(portable, items))
        case LiteralType(bool()):
            return type_
    return ANY


_BUILT_IN = {
    f"builtins.{name}"
    for name in ("NoneType", "bool", "complex", "dict", "float", "int", "list", "str", "tuple")
}
