"""Notice a `forward` that writes to its caller's tensors."""

import ast
import re
import sys
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import FrameType
from typing import TypeAlias
from weakref import ref

from nncheck.facts.runtime import WRITE_FLAG, WRITE_REMEDY, names_a_write
from nncheck.runtime.files import FunctionNode, NoSource, source_file
from nncheck.runtime.fingerprint import StandIn
from nncheck.runtime.functions import functions_behind
from nncheck.runtime.identity import identify
from nncheck.runtime.journal import Fact, Fault, Place
from nncheck.runtime.marks import Depth, Mark, is_changed, mark_of, tensors_in
from nncheck.runtime.probe import Probe
from nncheck.runtime.sampling import Sampler
from nncheck.runtime.taps import Listener, Traced
from nncheck.runtime.torch_state import is_tracing
from nncheck.runtime.witness import Witness

_SWITCHES = (bool, int, str)
_MUTATORS = re.compile(r"append|extend|insert|pop|update|clear|remove|setdefault|\w+[^_]_")


@dataclass(slots=True)
class _Argument:
    name: str
    tensor: ref[object]
    depth: Depth
    mark: Mark


_Start: TypeAlias = tuple[dict[str, object], list[_Argument]]
"""The flags that a call was given, and its tensors."""


class WriteWatch(Listener):
    """Looks at the tensors themselves, so it sees writes through views too."""

    def __init__(
        self,
        probe: Probe,
        witness: Witness,
        blamed: dict[int, Mark],
        on_call: Callable[[object], None],
    ) -> None:
        """`blamed` is shared: for each tensor's id, the last mark that has been reported.

        `on_call` gets the receiver of each call that is watched, as those of a new instance are.
        """
        self._on_call = on_call
        self._probe = probe
        self._declaration, self._subject = probe.declaration, probe.subject
        self._witness = witness
        self._blamed = blamed
        self._names = [each.name for each in probe.declaration.parameters[1:]]
        self._flags = [each for each in enumerate(self._names, 1) if WRITE_FLAG.search(each[1])]
        self._sampler = Sampler()
        self._running: dict[int, _Start] = {}
        self._traced_flags: dict[object, dict[str, object]] = {}
        self._split: _Start | None = None
        """The last traced call, until it ends. After a graph break its tensors are real ones."""

    def renew(self) -> None:
        self._sampler.renew()
        self._probe.invite(self)

    def enter(self, frame: FrameType, values: tuple[object, ...]) -> None:
        self._running.pop(id(frame), None)
        try:
            if values and not is_tracing():
                self._on_call(values[0])
                self._running[id(frame)] = self._start(values, self._sampler.depth)
        except Exception as error:
            self._witness.stumbled(self._declaration.place, self._subject, error)

    def leave(self, frame: FrameType, receiver: object, result: object) -> None:
        start = self._running.pop(id(frame), None) or self._split
        if start is None:
            return
        self._split = None
        try:
            self._conclude(frame, receiver, start[0], _written(start[1]))
        except Exception as error:
            self._witness.stumbled(self._declaration.place, self._subject, error)
        if gap := self._sampler.pause():
            self._probe.send_away(gap)

    def enter_traced(self, point: Traced, values: tuple[object, ...]) -> None:
        self._traced_flags[point.part] = self._flags_among(values)
        self._split = self._start(values, Depth.VERSION)

    def leave_traced(self, point: Traced, receiver: object, result: object) -> None:
        split, self._split = self._split, None
        real = receiver.real if type(receiver) is StandIn else receiver
        flags = self._traced_flags.pop(point.part, None)
        self._on_call(real)
        if real is not None and flags is not None:
            written: dict[str, tuple[int, Mark]] = {
                self._names[index - 1]: (identity, (version, None, None))
                for index, identity, version in point.writes
                if index
            }
            self._conclude(sys._getframe(), real, flags, written)
        elif real is not None and split:
            self._conclude(
                sys._getframe(), real, split[0], _written(split[1], point.written_inputs)
            )

    def _start(self, values: tuple[object, ...], depth: Depth) -> _Start:
        return self._flags_among(values), [
            _Argument(name, ref(tensor), depth, mark_of(tensor, depth))
            for name, value in zip(self._names, values[1:], strict=True)
            for tensor in tensors_in(value)
        ]

    def _flags_among(self, values: tuple[object, ...]) -> dict[str, object]:
        return {name: values[index] for index, name in self._flags}

    def _conclude(
        self,
        frame: FrameType,
        receiver: object,
        flags: dict[str, object],
        written: dict[str, tuple[int, Mark]],
    ) -> None:
        for name, write in written.items():
            if not names_a_write(name) and not _declares_writing(receiver, flags):
                self._report(frame, name, *write)
        if self._witness.records_calls and (module := identify(receiver, self._witness.scope)):
            for name in written or [""]:
                self._witness.journal.write(Fact(module, "writes", name))

    def _report(self, frame: FrameType, name: str, identity: int, mark: Mark) -> None:
        if identity in self._blamed and not is_changed(self._blamed[identity], mark):
            return  # a submodule did it, and has been reported
        self._blamed.clear()
        self._blamed[identity] = mark
        place = self._declaration.place
        line = None
        with suppress(NoSource):
            node = source_file(place.path).function_at(place.line)
            line = first_write(node, name) if node else None
        fault = Fault(
            Place(place.path, line) if line else Place(place.path, place.line, "parameter", name),
            "alias-input-write",
            f"`{self._subject}` writes to its caller's tensor `{name}`",
            WRITE_REMEDY,
            severity="warning",  # harmless as long as every caller passes a temporary
        )
        self._witness.accuse([fault], self._witness.caller(frame), "called here")


def _written(arguments: list[_Argument], due: Container[int] = ()) -> dict[str, tuple[int, Mark]]:
    """By name, the identity and the mark of each tensor that is written, or `due` to be."""
    # A tensor that is gone had no other owner, so nobody can see a write to it.
    return {
        each.name: (id(tensor), mark)
        for each in arguments
        if (tensor := each.tensor()) is not None
        and (is_changed(each.mark, mark := mark_of(tensor, each.depth)) or id(tensor) in due)
    }


def _declares_writing(receiver: object, given: dict[str, object]) -> bool:
    """Whether a module says that it writes: by its name, or by a flag of its own or the call's."""
    cls = type(receiver)
    constructor = next(vars(base)["__init__"] for base in cls.__mro__ if "__init__" in vars(base))
    flags: dict[str, object] = {}
    for function in functions_behind(constructor):  # a flag that is not kept may have been set
        code = function.__code__
        flags |= dict.fromkeys(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], True)
    for table in (*map(vars, cls.__mro__[::-1]), getattr(receiver, "__dict__", {}), given):
        flags |= table
    return names_a_write(cls.__name__) or any(
        WRITE_FLAG.search(name) and type(value) in _SWITCHES and value
        for name, value in flags.items()
    )


def first_write(function: FunctionNode, target: str) -> int | None:
    """The first line that evidently writes to `target`, such as `x` or `self.count`."""
    pattern = re.compile(rf"{re.escape(target)}\b")
    lines = (each.lineno for each in _targets(function) if pattern.match(ast.unparse(each)))
    return min(lines, default=None)


def _targets(function: FunctionNode) -> Iterator[ast.expr]:
    for node in ast.walk(function):
        match node:
            case ast.AugAssign():
                yield node.target
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                yield node
            case ast.Call(ast.Attribute(receiver, method)) if _MUTATORS.fullmatch(method):
                yield receiver
