"""Give up on the slow parts of an export in time, so that the rest still gets a verdict."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from nncheck.runtime.replay.exporting.guards import after_each_call


class OutOfTime(BaseException):
    """It is no `Exception`, since torch and the user's code catch those."""


class Clock:
    """Starts with a trial that may take `seconds`. Times are given as shares of those."""

    def __init__(self, seconds: float) -> None:
        self._start, self._seconds = time.monotonic(), seconds

    def is_past(self, share: float) -> bool:
        return time.monotonic() - self._start > share * self._seconds

    @contextmanager
    def until(self, share: float) -> Iterator[None]:
        """End a trace at its first operator past that time. torch expects errors there."""
        from torch._subclasses.fake_tensor import FakeTensorMode  # slow to import

        def check(*_: object) -> None:
            if self.is_past(share):
                raise OutOfTime

        with after_each_call(FakeTensorMode, "dispatch", check):
            yield
