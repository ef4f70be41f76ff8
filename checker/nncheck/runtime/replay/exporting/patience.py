"""Give up on the slow parts of an export in time, so that the rest still gets a verdict."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from nncheck.runtime.replay.exporting.guards import after_each_call


class OutOfTime(BaseException):
    """It is no `Exception`, since torch and the user's code catch those."""


@contextmanager
def until(deadline: float) -> Iterator[None]:
    """End a trace at its first operator past the deadline. torch expects errors there."""
    from torch._subclasses.fake_tensor import FakeTensorMode  # slow to import

    def check(*_: object) -> None:
        if time.monotonic() > deadline:
            raise OutOfTime

    with after_each_call(FakeTensorMode, "dispatch", check):
        yield
