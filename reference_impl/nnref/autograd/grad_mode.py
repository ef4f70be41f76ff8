"""Switches for recording the graph and for carrying tangents. Each thread has its own."""

import contextlib
import functools
import threading
from collections.abc import Callable, Generator, Iterator
from types import GeneratorType
from typing import ParamSpec, TypeVar, cast

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class _Modes(threading.local):
    reverse = True
    forward = True


modes = _Modes()


def is_grad_enabled() -> bool:
    return modes.reverse


@contextlib.contextmanager
def switched(*, reverse: bool | None = None, forward: bool | None = None) -> Iterator[None]:
    """Set the modes that are named for the length of a block."""
    before = modes.reverse, modes.forward
    modes.reverse = before[0] if reverse is None else reverse
    modes.forward = before[1] if forward is None else forward
    try:
        yield
    finally:
        modes.reverse, modes.forward = before


class _GradMode:
    """A context manager and a decorator that turns recording on or off."""

    def __init__(self, mode: bool) -> None:
        self._mode = mode
        self._previous: list[bool] = []

    def __enter__(self) -> None:
        self._previous.append(modes.reverse)
        modes.reverse = self._mode

    def __exit__(self, *exception: object) -> None:
        modes.reverse = self._previous.pop()

    def __call__(self, function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        @functools.wraps(function)
        def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
            with switched(reverse=self._mode):
                result = function(*args, **kwargs)
            if isinstance(result, GeneratorType):
                return cast(_Result, self._resume(result))  # it yields what the generator does
            return result

        return call

    def _resume(
        self, generator: Generator[object, object, object]
    ) -> Generator[object, object, object]:
        """Hold the mode while the generator runs, and not while its caller does."""
        step: Callable[[], object] = generator.__next__
        while True:
            try:
                with switched(reverse=self._mode):
                    item = step()
            except StopIteration as stop:
                return stop.value
            try:
                step = functools.partial(generator.send, (yield item))
            except BaseException as error:
                step = functools.partial(generator.throw, error)


class no_grad(_GradMode):
    """Record nothing for reverse mode. Forward mode is not affected."""

    def __init__(self) -> None:
        super().__init__(False)


class enable_grad(_GradMode):
    """Record for reverse mode, even inside `no_grad`."""

    def __init__(self) -> None:
        super().__init__(True)


class set_grad_enabled(_GradMode):
    """Set the mode at once. As a context manager, put the old mode back at the end."""

    def __init__(self, mode: bool) -> None:
        super().__init__(mode)
        super().__enter__()

    def __enter__(self) -> None:
        if not self._previous:
            super().__enter__()

    def __call__(self, function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        self.__exit__()  # a decorator sets the mode during calls only
        return super().__call__(function)
