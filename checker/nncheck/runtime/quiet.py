"""Keep nncheck's own work from showing in the program."""

import gc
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


@contextmanager
def no_collections() -> Iterator[None]:
    """Building a syntax tree would set off collections that each go through all of torch."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
