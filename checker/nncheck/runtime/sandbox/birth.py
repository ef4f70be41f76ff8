"""Fork, and act in the child before the fork handlers of the program do.

Handlers run in the order in which they were registered, so import this before the program starts.
"""

import os
import threading
from collections.abc import Callable

_next = threading.local()


def fork(first: Callable[[], None]) -> int:
    """As `os.fork`. `first` must not raise."""
    _next.action = first
    try:
        return os.fork()
    finally:
        del _next.action


def _act() -> None:
    if action := getattr(_next, "action", None):
        action()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_act)
