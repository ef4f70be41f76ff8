"""Keep nncheck's own work out of the program's output."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def no_warnings() -> Iterator[None]:
    """Like `catch_warnings`, which would make warnings that show only once show again."""
    filters = warnings.filters
    assert isinstance(filters, list)
    ignore_all = ("ignore", None, Warning, None, 0)
    filters.insert(0, ignore_all)
    try:
        yield
    finally:
        if ignore_all in filters:
            filters.remove(ignore_all)


def one_line(error: BaseException) -> str:
    """An exception's class and the first line of its message."""
    first = next(iter(str(error).strip().splitlines()), "")
    return f"{type(error).__name__}: {first}".removesuffix(": ")
