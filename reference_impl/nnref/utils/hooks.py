"""Adding a hook to an ordered set of hooks, and taking it out again."""

import itertools
from collections import OrderedDict
from collections.abc import Iterable, MutableMapping
from typing import Any, Self, TypeVar

_Hook = TypeVar("_Hook")
_ids = itertools.count()


class RemovableHandle:
    """Removes its hook on `remove()`, or at the end of a `with` block."""

    # The handle only deletes keys, so the tables may hold anything.
    def __init__(self, id: int, tables: Iterable[MutableMapping[int, Any]]) -> None:
        self.id = id
        self._tables = tuple(tables)

    def remove(self) -> None:
        for table in self._tables:
            table.pop(self.id, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def add_hook(
    hooks: OrderedDict[int, _Hook],
    hook: _Hook,
    *,
    prepend: bool = False,
    marks: Iterable[tuple[OrderedDict[int, bool], bool]] = (),
) -> RemovableHandle:
    """Put `hook` in `hooks`, and its id in each table of `marks` that is paired with True."""
    # Hooks that were unpickled carry ids from another process.
    key = next(key for key in _ids if key not in hooks)
    hooks[key] = hook
    hooks.move_to_end(key, last=not prepend)
    marked = [table for table, wanted in marks if wanted]
    for table in marked:
        table[key] = True
    return RemovableHandle(key, [hooks, *marked])
