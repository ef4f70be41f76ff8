"""Attach listeners to functions, and detach them again."""

import sys
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from types import CodeType, FrameType, FunctionType, SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

from nncheck.runtime.splice import HUB, spliced


class Listener:
    """Is told of calls. It must not raise, and a call that raises has no `leave`."""

    settled: Sequence[tuple[type, ...]] = ()
    """Classes of arguments for which `enter` may be left out."""

    def enter(self, frame: FrameType, values: tuple[Any, ...], /) -> None:
        """`values` are the parameters', whose types only each listener knows."""

    def leave(self, frame: FrameType, receiver: Any, result: object, /) -> None:
        """`receiver` is the first parameter's value."""

    def pass_on(self, receiver: object, result: object, /) -> object:
        """What spliced code calls. A listener in a hurry can override it."""
        self.leave(sys._getframe(1), receiver, result)
        return result


class _Hub:
    """The one global name that spliced code uses. Each tap adds three attributes."""

    def __init__(self) -> None:
        self.frame, self.type = sys._getframe, type
        self.muted: Callable[[], bool] = bool

    def __reduce__(self) -> tuple[object, ...]:
        # cloudpickle stores a function with its globals. The copy must work without nncheck.
        return SimpleNamespace, (), {"muted": partial(bool, True)}


hub = _Hub()
_numbers = count()
_spliced_in: dict[int, int] = {}  # the id of a module's globals: how much of its code is spliced


class _Tap:
    def __init__(self, function: FunctionType) -> None:
        self.original = function.__code__
        self.listeners: tuple[Listener, ...] = ()
        number = next(_numbers)
        self._names = (f"enter{number}", f"leave{number}", f"settled{number}")
        self.code = spliced(function, self.original, self._names)
        namespace = function.__globals__
        namespace[HUB] = hub
        _spliced_in[id(namespace)] = _spliced_in.get(id(namespace), 0) + 1
        # Another thread or a paused generator may still run the code after it is detached.
        weakref.finalize(self.code, _forget, self._names, namespace).atexit = False

    def set_listeners(self, listeners: tuple[Listener, ...]) -> None:
        self.listeners = listeners
        target = listeners[0] if len(listeners) == 1 else _Several(listeners)
        vars(hub).update(
            zip(self._names, (target.enter, target.pass_on, target.settled), strict=True)
        )


class _Several(Listener):
    def __init__(self, listeners: tuple[Listener, ...]) -> None:
        self._listeners = listeners

    def enter(self, frame: FrameType, values: tuple[object, ...]) -> None:
        for listener in self._listeners:
            listener.enter(frame, values)

    def leave(self, frame: FrameType, receiver: object, result: object) -> None:
        for listener in self._listeners:
            listener.leave(frame, receiver, result)


class OnEntry(Listener):
    """A listener that wants only the start of each call."""

    def __init__(self, action: Callable[[FrameType, tuple[object, ...]], None]) -> None:
        self._action = action

    def enter(self, frame: FrameType, values: tuple[object, ...]) -> None:
        self._action(frame, values)


def _forget(names: tuple[str, ...], namespace: dict[str, object]) -> None:
    for name in names:
        vars(hub).pop(name, None)
    _spliced_in[id(namespace)] -= 1
    if not _spliced_in[id(namespace)]:
        del _spliced_in[id(namespace)]
        namespace.pop(HUB, None)


_taps: WeakKeyDictionary[FunctionType, _Tap] = WeakKeyDictionary()


def original_code(function: FunctionType) -> CodeType:
    tap = _taps.get(function)
    return tap.original if tap else function.__code__


class Taps:
    """The listeners of one owner."""

    def __init__(self) -> None:
        self._attached: WeakKeyDictionary[FunctionType, list[Listener]] = WeakKeyDictionary()

    def attach(self, function: FunctionType, listener: Listener) -> None:
        """Raises NoSource where the function cannot be compiled again."""
        tap = _taps.get(function) or _taps.setdefault(function, _Tap(function))
        tap.set_listeners((*tap.listeners, listener))
        function.__code__ = tap.code
        self._attached.setdefault(function, []).append(listener)

    def detach(self, function: FunctionType, listener: Listener) -> None:
        if listener in self._attached.get(function, ()):
            self._attached[function].remove(listener)
            tap = _taps[function]
            tap.set_listeners(tuple(other for other in tap.listeners if other is not listener))
            if not tap.listeners:
                del _taps[function]
                if function.__code__ is tap.code:
                    function.__code__ = tap.original

    def detach_all(self) -> None:
        for function, listeners in list(self._attached.items()):
            for listener in list(listeners):
                self.detach(function, listener)
