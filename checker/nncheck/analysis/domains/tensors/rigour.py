"""Whether the rules for sizes may presume what real code mostly does.

To find mistakes, they take a division to leave no rest, a slice to lie within its axis, and two
sizes that meet to be equal. A statement about every call must not rest on that.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_IS_RIGOROUS = ContextVar("is_rigorous", default=False)
is_rigorous = _IS_RIGOROUS.get


@contextmanager
def rigorous() -> Iterator[None]:
    token = _IS_RIGOROUS.set(True)
    try:
        yield
    finally:
        _IS_RIGOROUS.reset(token)
