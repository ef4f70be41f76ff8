"""Record the sizes of the tensors in calls, which `annotate --shapes` holds its axes to."""

from collections.abc import Hashable
from types import FrameType

from nncheck.runtime.call_log import CallLog
from nncheck.runtime.drafts import RESULT
from nncheck.runtime.fingerprint import Detail, Fingerprint, type_of
from nncheck.runtime.journal import SeenSizes
from nncheck.runtime.probe import Probe
from nncheck.runtime.torch_state import is_tracing
from nncheck.runtime.witness import MOST_SIGNATURES, Witness
from nncheck.types import ANY, TENSOR, ArrayType, TupleType, Type


class SizeLog(CallLog):
    """It has to see each call, so it lets the probe settle none."""

    def __init__(self, probe: Probe, defaults: dict[str, object], witness: Witness) -> None:
        super().__init__(probe, defaults, witness)
        self._sizes = witness.reader(Detail(shapes=True))
        self._given: dict[int, tuple[Fingerprint, ...]] = {}
        self._seen: set[tuple[Fingerprint, ...]] = set()
        self._outlines: set[Hashable] = set()

    def settles(self, classes: tuple[type, ...]) -> bool:
        return False

    def enter(self, frame: FrameType, values: tuple[object, ...]) -> None:
        super().enter(frame, values)
        self._given.pop(id(frame), None)
        try:
            if not is_tracing():
                self._given[id(frame)] = tuple(map(self._measured, values))
        except Exception as error:
            self._stumbled(error)

    def leave(self, frame: FrameType, receiver: object, result: object) -> None:
        super().leave(frame, receiver, result)
        try:
            if (given := self._given.pop(id(frame), None)) is not None:
                self._write((*given, self._measured(result)))
        except Exception as error:
            self._stumbled(error)

    def _measured(self, value: object) -> Fingerprint:
        return self._sizes.read(value, lambda _: None)

    def _write(self, values: tuple[Fingerprint, ...]) -> None:
        """Past the limit, only a call with new ranks or dtypes."""
        if values in self._seen:
            return
        types = tuple(_tensors(type_of(each)) for each in values)
        outline, has_room = tuple(map(_outline, types)), len(self._seen) < MOST_SIGNATURES
        if has_room or outline not in self._outlines:
            self._seen.add(values)
            self._outlines.add(outline)
            declaration = self._probe.contract.declaration
            names = [*(each.name for each in declaration.parameters), RESULT]
            named = tuple(zip(names, types, strict=True))
            self._witness.journal.write(SeenSizes(declaration.place, named))


def _tensors(type_: Type) -> Type:
    """Only tensors and the tuples around them, without the program's own classes."""
    if isinstance(type_, ArrayType):
        return ArrayType(TENSOR, type_.dtypes, type_.axes)
    return TupleType(tuple(map(_tensors, type_.items))) if isinstance(type_, TupleType) else ANY


def _outline(type_: Type) -> Hashable:
    if isinstance(type_, ArrayType):
        return type_.dtypes, len(type_.axes)
    return tuple(map(_outline, type_.items)) if isinstance(type_, TupleType) else None
