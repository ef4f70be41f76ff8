"""Notice a `forward` that writes to its caller's tensors."""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import FrameType
from typing import Any
from weakref import ref

from nncheck.facts.runtime import TENSORS
from nncheck.runtime.annotations.declared import Declaration
from nncheck.runtime.files import FunctionNode, NoSource, source_file
from nncheck.runtime.fingerprint import is_one_of
from nncheck.runtime.frameworks import is_tracing, unnoticed
from nncheck.runtime.identity import identify
from nncheck.runtime.journal import Fact, Fault, Place
from nncheck.runtime.taps import Listener
from nncheck.runtime.witness import Witness

WATCHED_CALLS = 32
"""How many calls are watched after an instance is built, or is put in another mode."""

_MOST_TENSORS = 64
_MUTATORS = re.compile(r"append|extend|insert|pop|update|clear|remove|setdefault|\w+[^_]_")
_HINT = (
    "Write to a clone, or use the operator without the underscore. If callers expect the write, "
    "say so with an `inplace` flag."
)


@dataclass(slots=True)
class _Argument:
    name: str
    tensor: Callable[[], Any]  # a weak reference to torch's or nnref's Tensor
    version: int


class WriteWatch(Listener):
    """Compares version counters, so it sees writes through views too. `rest` detaches it."""

    def __init__(
        self,
        declaration: Declaration,
        subject: str,
        witness: Witness,
        blamed: dict[int, int],
        rest: Callable[["WriteWatch"], None],
    ) -> None:
        """`blamed` is shared: for each tensor's id, the last version that has been reported."""
        self.calls_left = WATCHED_CALLS
        self._declaration = declaration
        self._subject = subject
        self._witness = witness
        self._blamed = blamed
        self._rest = rest
        self._running: dict[int, tuple[bool, list[_Argument]]] = {}

    def enter(self, frame: FrameType, values: tuple[object, ...]) -> None:
        self._running.pop(id(frame), None)
        try:
            if values and not is_tracing():
                self._running[id(frame)] = self._before(values)
        except Exception as error:
            self._witness.stumbled(self._declaration.place, self._subject, error)

    def _before(self, values: tuple[object, ...]) -> tuple[bool, list[_Argument]]:
        """Whether the module says that it writes, and the tensors that it is given."""
        named = dict(zip((each.name for each in self._declaration.parameters), values, strict=True))
        arguments = [
            _Argument(name, ref(tensor), version)
            for name, value in list(named.items())[1:]
            for tensor, version in _versioned(value)
        ]
        flags = (named, getattr(values[0], "__dict__", {}))
        declared = type(values[0]).__name__.endswith("_") or any(
            where.get(flag) is True for where in flags for flag in ("inplace", "in_place")
        )
        return declared, arguments

    def leave(self, frame: FrameType, receiver: object, result: object) -> None:
        declared, arguments = self._running.pop(id(frame), (False, []))
        try:
            written = {each.name: each for each in arguments if _version_of(each) != each.version}
            for name, argument in written.items():
                if not declared and not name.endswith("_"):
                    self._report(frame, argument)
            if self._witness.records_calls and (module := identify(receiver, self._witness.scope)):
                for name in written or [""]:
                    self._witness.journal.write(Fact(module, "writes", name))
        except Exception as error:
            self._witness.stumbled(self._declaration.place, self._subject, error)
        self.calls_left -= 1
        if self.calls_left == 0:
            self._rest(self)

    def _report(self, frame: FrameType, argument: _Argument) -> None:
        identity, version = id(argument.tensor()), _version_of(argument)
        if self._blamed.get(identity) == version:  # a submodule did it, and has been reported
            return
        self._blamed.clear()
        self._blamed[identity] = version
        place = self._declaration.place
        line = None
        with suppress(NoSource):
            node = source_file(place.path).function_at(place.line)
            line = first_write(node, argument.name) if node else None
        fault = Fault(
            Place(place.path, line)
            if line
            else Place(place.path, place.line, "parameter", argument.name),
            "alias-input-write",
            f"`{self._subject}` writes to its caller's tensor `{argument.name}`",
            _HINT,
            severity="warning",  # harmless as long as every caller passes a temporary
        )
        self._witness.accuse([fault], self._witness.caller(frame), "called here")


def _version_of(argument: _Argument) -> int:
    # A tensor that is gone had no other owner, so nobody can see a write to it.
    return next((version for _, version in _versioned(argument.tensor())), argument.version)


def _versioned(value: object, depth: int = 2) -> Iterator[tuple[object, int]]:
    """The tensors in an argument. Those made in inference mode have no version, and are missed."""
    if depth and type(value) in (list, tuple, dict):
        assert isinstance(value, list | tuple | dict)
        for item in list(value.values() if isinstance(value, dict) else value)[:_MOST_TENSORS]:
            yield from _versioned(item, depth - 1)
    elif is_one_of(type(value), TENSORS):
        with suppress(RuntimeError):
            with unnoticed():
                version = object.__getattribute__(value, "_version")
            yield value, version


def first_write(function: FunctionNode, target: str) -> int | None:
    """The first line that evidently writes to `target`, such as `x` or `self.count`."""
    pattern = re.compile(rf"{re.escape(target)}\b")
    lines = (each.lineno for each in _written(function) if pattern.match(ast.unparse(each)))
    return min(lines, default=None)


def _written(function: FunctionNode) -> Iterator[ast.expr]:
    for node in ast.walk(function):
        match node:
            case ast.AugAssign():
                yield node.target
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                yield node
            case ast.Call(ast.Attribute(receiver, method)) if _MUTATORS.fullmatch(method):
                yield receiver
