"""Keep nncheck's own work from showing in the program."""

import gc
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress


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


def flush_files() -> None:
    """At exit Python may close a file before its buffer, in an order that any allocation shifts."""
    buffered = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
    for file in [each for each in gc.get_objects() if type(each) in buffered]:
        with suppress(Exception):
            if not file.closed and type(getattr(file, "buffer", file)) in buffered:
                file.flush()
