"""Let Ctrl-C and SIGTERM cut a replay short without losing its findings."""

import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack

from nncheck.runtime.journal import Failure

INTERRUPTED = Failure("the run was interrupted")


def on_first_stop(action: Callable[[], None]) -> ExitStack:
    """Until the result is closed, act on the first signal to stop, and ignore the rest.

    They come in pairs: `timeout` signals its child, and then its whole process group.
    """
    undo, first = ExitStack(), threading.Lock()

    def handle(number: int, frame: object) -> None:
        if first.acquire(blocking=False):
            action()

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                undo.callback(signal.signal, number, signal.signal(number, handle))
    return undo
