"""Stop an analysis in the middle of a file, once its result is no longer wanted."""

from collections.abc import Callable
from contextvars import ContextVar


class OutdatedError(BaseException):
    """There is more urgent work. No `except Exception` may take it for a fault of the analysis."""


is_outdated: ContextVar[Callable[[], object]] = ContextVar("is_outdated", default=bool)
"""What the analysis on this thread asks now and then. By default the answer is no."""


def stop_if_outdated() -> None:
    """Call it only where nothing that outlives the analysis is half made."""
    if is_outdated.get()():
        raise OutdatedError
