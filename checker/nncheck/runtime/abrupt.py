"""Finish observing a program that ends with `os._exit`, and let it end as abruptly."""

import gc
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import wraps
from typing import NoReturn

from nncheck.runtime.quiet import no_warnings

_WAIT = """
import os, sys
code = os.waitstatus_to_exitcode(os.waitpid(int(sys.argv[1]), 0)[1])
os._exit(code if code >= 0 else 128 - code)
"""


def before_abrupt_exit(finish: Callable[[int], int], prepare: Callable[[], None]) -> ExitStack:
    """Until the result is closed, `finish` gets the exit code, and gives the one to end with.

    It runs in a fork, while this process becomes one that only waits for it. So the program's
    other threads stop at once, and what it has not flushed is never written. `prepare` runs before
    the fork.
    """
    real, owner, undo = os._exit, os.getpid(), ExitStack()
    armed = [True]

    @wraps(real, assigned=("__name__", "__qualname__", "__doc__"))
    def exit_(status: int) -> NoReturn:
        if os.getpid() == owner and isinstance(status, int) and armed and armed.pop():
            try:
                prepare()
                status = _apart(finish, status) if hasattr(os, "fork") else finish(status)
            except BaseException:
                status = status or 2
        real(status)

    def restore() -> None:
        armed.clear()
        if os._exit is exit_:
            os._exit = real

    exit_.__module__ = "os"  # so that it is pickled by the name that it has here
    os._exit = exit_
    undo.callback(restore)
    return undo


def _apart(finish: Callable[[int], int], status: int) -> int:
    """Returns only in the fork, unless this process cannot be replaced."""
    with no_warnings():  # about threads
        finisher = os.fork()
    if finisher == 0:
        gc.freeze()  # a collection would finalise objects of the program's
        return finish(status)
    with suppress(OSError):
        os.execv(sys.executable, [sys.executable, "-IS", "-c", _WAIT, str(finisher)])
    return os.waitstatus_to_exitcode(os.waitpid(finisher, 0)[1])
