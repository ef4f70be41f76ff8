"""Let Ctrl-C and SIGTERM cut a replay short without losing its findings."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from nncheck.runtime.journal import Failure

INTERRUPTED = Failure("the run was interrupted")


def on_first_stop(action: Callable[[], None]) -> ExitStack:
    """Until the result is closed, act on the first signal to stop, and ignore the rest.

    They come in pairs: `timeout` signals its child, and then its whole process group.
    """
    first = threading.Lock()
    return _handling(lambda _: action() if first.acquire(blocking=False) else None)


@contextmanager
def stops_postponed() -> Iterator[None]:
    """For a fork, whose hooks would swallow the exception that a signal's handler raises."""
    numbers: list[int] = []
    try:
        with _handling(numbers.append):
            yield
    finally:
        for number in numbers:
            signal.raise_signal(number)


def _handling(action: Callable[[int], None]) -> ExitStack:
    undo = ExitStack()

    def handle(number: int, frame: object) -> None:
        action(number)

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                undo.callback(signal.signal, number, signal.signal(number, handle))
    return undo
