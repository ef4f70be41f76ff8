"""Attach listeners to functions, and detach them again."""

import os
import sys
import weakref
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from types import CodeType, FrameType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from nncheck.runtime.lanes import Lane
from nncheck.runtime.splice import HUB, spliced


@dataclass(frozen=True, slots=True)
class Traced:
    """A point in a call that `torch.compile` traces. Its values may be stand-ins."""

    part: object
    """The same at entry and exit. None at an exit, if a graph break lies between them."""
    line: int | None
    writes: Sequence[tuple[int, int, int]] = ()
    """At an exit, each written tensor: its parameter's index, its identity and its version."""
    written_inputs: Container[int] = ()
    """At an exit after a graph break, the identities of real tensors that this part will write."""


class Listener:
    """Is told of calls. It must not raise, and a call that raises has no `leave`."""

    settled: Container[tuple[type, ...]] = ()
    """Classes of arguments for which `enter` may be left out."""
    lane: Lane | None = None
    """A function that gets this as its first listener reads a lane, which is never freed."""
    gate: Callable[[], bool] | None = None
    """What is asked too, before a call takes the lane."""
    hears_tracing = False
    """Whether a function that gets this as its first listener tells of traced calls too."""

    def enter(self, frame: FrameType, values: tuple[Any, ...], /) -> None:
        """`values` are the parameters', whose types only each listener knows."""

    def leave(self, frame: FrameType, receiver: Any, result: object, /) -> None:
        """`receiver` is the first parameter's value."""

    def pass_on(self, key: str, receiver: object, result: object, depth: int = 1, /) -> object:
        """What spliced code calls, from `depth` frames out. A listener in a hurry overrides it."""
        self.leave(sys._getframe(depth), receiver, result)
        return result

    def joined_to(self, first: "Listener", /) -> "Listener":
        """One listener that does the work of both."""
        return _Several((first, self))

    def enter_traced(self, point: Traced, values: tuple[object, ...], /) -> None:
        """After a graph break, the rest of the call may be traced on its own, or run eagerly."""

    def enter_compiled(self, values: tuple[object, ...], /) -> None:
        """Compiled code is about to run. `NotImplemented` stands for each value that it makes."""

    def leave_traced(self, point: Traced, receiver: object, result: object, /) -> None:
        """Compiled code runs without telling, so this comes once for each compilation."""


class _Slot:
    """What one function's spliced code reads. A new one does nothing."""

    __slots__ = ("enter", "leave", "listeners", "settled", "target")

    def __init__(self, listeners: tuple[Listener, ...] = ()) -> None:
        match listeners:
            case (target,):
                pass
            case (first, second):
                target = second.joined_to(first)
            case _:
                target = _Several(listeners)
        self.listeners, self.target = listeners, target
        self.enter, self.leave, self.settled = target.enter, target.pass_on, target.settled


class _Hub:
    """The one global name that spliced code uses."""

    def __init__(self) -> None:
        self.imag: int = True
        """False where nothing is observed. While lanes are open, it is their ticket."""
        self.frame, self.type = sys._getframe, type
        self.slots: defaultdict[str, _Slot] = defaultdict(lambda: _Slot(self.for_strangers))
        self.for_strangers: tuple[Listener, ...] = ()
        """Code that was pickled in another process asks for a slot that no tap has here."""
        self.traces: Callable[[], bool] = bool
        self.enter_traced: Callable[[str, tuple[object, ...]], None]
        self.leave_traced: Callable[[str, object, object], object]

    @property
    def ticket(self) -> int | None:
        return None if isinstance(self.imag, bool) else self.imag

    def open_lanes(self) -> None:
        """For code that is spliced from now on. They must be closed before Dynamo can trace it."""
        if self.imag is True:
            self.imag = 2 + int.from_bytes(os.urandom(4)) % _TICKETS

    def close_lanes(self) -> None:
        self.imag = bool(self.imag)

    def __reduce__(self) -> tuple[object, ...]:
        """For a function that is pickled with its globals: the hub, where there is one."""
        return getattr, (sys, _HUB_IN_SYS, False)


_TICKETS = 1 << 29  # CPython compares faster below 2**30
_HUB_IN_SYS = "_call_observer"
hub = vars(sys)[_HUB_IN_SYS] = _Hub()
_spliced_in: dict[int, int] = {}  # the id of a module's globals: how much of its code is spliced
if hasattr(os, "register_at_fork"):  # either side may send the other code whose lane it lacks
    os.register_at_fork(after_in_child=hub.close_lanes)


class _Tap:
    def __init__(self, function: FunctionType, first: Listener) -> None:
        self.original = function.__code__
        self._key = os.urandom(8).hex()
        self._ticket = hub.ticket if first.lane else None
        self.code = spliced(
            function, self.original, self._key, traced=first.hears_tracing, ticket=self._ticket
        )
        self.set_listeners(())
        namespace = function.__globals__
        namespace[HUB] = hub
        _spliced_in[id(namespace)] = _spliced_in.get(id(namespace), 0) + 1
        # Another thread or a paused generator may still run the code after it is detached.
        weakref.finalize(self.code, _forget, self._key, namespace).atexit = False

    @property
    def listeners(self) -> tuple[Listener, ...]:
        return hub.slots[self._key].listeners

    def set_listeners(self, listeners: tuple[Listener, ...]) -> None:
        slot = hub.slots[self._key] = _Slot(listeners)
        if self._ticket:
            lane = slot.target.lane or Lane()
            lane.leave, lane.gate = slot.leave, slot.target.gate
            setattr(hub, self._key, lane)


class _Several(Listener):
    def __init__(self, listeners: tuple[Listener, ...]) -> None:
        self._listeners = listeners

    def pass_on(self, key: str, receiver: object, result: object, depth: int = 1) -> object:
        for listener in self._listeners:
            listener.pass_on(key, receiver, result, depth + 1)
        return result

    def enter(self, frame: FrameType, values: tuple[object, ...]) -> None:
        for listener in self._listeners:
            listener.enter(frame, values)


class OnEntry(Listener):
    """A listener that wants only the start of each call."""

    def __init__(self, action: Callable[[FrameType, tuple[object, ...]], None]) -> None:
        self._action = action

    def enter(self, frame: FrameType, values: tuple[object, ...]) -> None:
        self._action(frame, values)


def _forget(key: str, namespace: dict[str, object]) -> None:
    hub.slots.pop(key, None)
    _spliced_in[id(namespace)] -= 1
    if not _spliced_in[id(namespace)]:
        del _spliced_in[id(namespace)]
        namespace.pop(HUB, None)


_taps: WeakKeyDictionary[FunctionType, _Tap] = WeakKeyDictionary()


def original_code(function: FunctionType) -> CodeType:
    tap = _taps.get(function)
    return tap.original if tap else function.__code__


def rejoin(function: FunctionType) -> None:
    """Have a function's listeners joined again, as one of them would now do that differently."""
    if tap := _taps.get(function):
        tap.set_listeners(tap.listeners)


def remove_all_taps() -> None:
    """For a fork that is to run the program's code as it was written."""
    hub.imag = False
    for function, tap in list(_taps.items()):
        if function.__code__ is tap.code:
            function.__code__ = tap.original


class Taps:
    """The listeners of one owner."""

    def __init__(self) -> None:
        self._attached: WeakKeyDictionary[FunctionType, list[Listener]] = WeakKeyDictionary()

    def attach(self, function: FunctionType, listener: Listener) -> None:
        """Raises NoSource where the function cannot be compiled again."""
        if function not in _taps:
            _taps[function] = _Tap(function, listener)
        tap = _taps[function]
        tap.set_listeners((*tap.listeners, listener))
        if function.__code__ is not tap.code:  # this makes CPython optimise its callers anew
            function.__code__ = tap.code
        self._attached.setdefault(function, []).append(listener)

    def has(self, function: FunctionType) -> bool:
        return bool(self._attached.get(function))

    def detach(self, function: FunctionType, listener: Listener) -> None:
        if listener in self._attached.get(function, ()):
            self._attached[function].remove(listener)
            tap = _taps[function]
            tap.set_listeners(tuple(other for other in tap.listeners if other is not listener))
            if not tap.listeners:
                del _taps[function]
                if function.__code__ is tap.code:
                    function.__code__ = tap.original

    def suspend(self) -> Callable[[], None]:
        """Detach all. The result attaches them again, in this process, and compiles nothing."""
        held = [
            (function, _taps[function], tuple(listeners))
            for function, listeners in list(self._attached.items())
            if listeners
        ]
        self.detach_all()
        if hasattr(os, "register_at_fork"):  # TorchScript would find the hub among the globals
            os.register_at_fork(after_in_child=held.clear)

        def resume() -> None:
            for function, tap, listeners in held:
                if function.__code__ in (tap.original, _taps.get(function, tap).code):
                    _taps.setdefault(function, tap)
                    for listener in listeners:
                        self.attach(function, listener)
            held.clear()

        return resume

    def detach_all(self) -> None:
        for function, listeners in list(self._attached.items()):
            for listener in list(listeners):
                self.detach(function, listener)
