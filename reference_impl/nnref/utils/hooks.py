"""Adding a hook to an ordered set of hooks, and taking it out again."""

import weakref
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

_Hook = TypeVar("_Hook")
# A handle only deletes keys, so a table may hold anything.
_Table: TypeAlias = dict[int, Any]


class RemovableHandle:
    """Removes the entries under its `id` on `remove()`, or at the end of a `with` block.

    It refers to the tables weakly, so it keeps neither a hook nor a module alive.
    """

    next_id: ClassVar[int] = 0

    def __init__(
        self, hooks_dict: _Table, *, extra_dict: _Table | list[_Table] | None = None
    ) -> None:
        key = RemovableHandle.next_id
        while key in hooks_dict:  # hooks that were unpickled carry ids from another process
            key += 1
        extra = [extra_dict] if isinstance(extra_dict, dict) else extra_dict or []
        self._refer(key, hooks_dict, *extra)

    def _refer(self, key: int, hooks: _Table, *extra: _Table) -> None:
        self.id = key
        self.hooks_dict_ref = weakref.ref(hooks)
        self.extra_dict_ref = tuple(map(weakref.ref, extra))
        RemovableHandle.next_id = max(RemovableHandle.next_id, key + 1)

    def _tables(self) -> list[_Table]:
        """An empty table stands in for one that has been freed."""
        tables = (reference() for reference in (self.hooks_dict_ref, *self.extra_dict_ref))
        return [OrderedDict() if table is None else table for table in tables]

    def remove(self) -> None:
        for table in self._tables():
            table.pop(self.id, None)

    def __getstate__(self) -> dict[str, object]:
        """Stored pickles hold these keys, so later releases must go on reading them."""
        return {"id": self.id, "_tables": tuple(self._tables())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._refer(state["id"], *state["_tables"])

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
    marked: list[_Table] = [table for table, wanted in marks if wanted]
    handle = RemovableHandle(hooks, extra_dict=marked)
    hooks[handle.id] = hook
    hooks.move_to_end(handle.id, last=not prepend)
    for table in marked:
        table[handle.id] = True
    return handle
