"""The whole state of an interpreter, to go back to any number of times.

The heap can take back only lists and dicts. A run also changes sizes, shapes and open values.
"""

from collections import deque
from functools import cache
from itertools import repeat
from typing import Any

from nncheck.analysis.domains.tensors.sizes import Expression, Symbol
from nncheck.analysis.python.constants import Globals

_OF_A_RUN = ("nncheck.analysis.python.", "nncheck.analysis.domains.", "nncheck.analysis.models.")
"""Objects from elsewhere, such as trees, scopes and types, are the same for all runs."""


class Checkpoint:
    """Of all that `root` leads to. Each object keeps its identity."""

    def __init__(self, root: object) -> None:
        self._owners: list[object] = []
        self._names: list[str] = []
        self._values: list[object] = []
        self._lists: list[list[object]] = []
        self._tables: list[dict[Any, Any] | set[Any]] = []  # Any: they are only copied
        self._free: list[Symbol] = []
        seen, waiting = set[int](), [root]
        while waiting:
            cls: type = type(each := waiting.pop())
            if _may_change(cls) and id(each) not in seen:
                seen.add(id(each))
                waiting += self._note(each, cls)
        self._list_copies = [each.copy() for each in self._lists]
        self._table_copies = [each.copy() for each in self._tables]
        self.size = len(seen)

    def _note(self, found: object, cls: type) -> list[object]:
        """Gives what it holds."""
        if isinstance(found, tuple | frozenset):
            return [*found]
        if isinstance(found, list):
            self._lists.append(found)
            return found
        if isinstance(found, dict | set):
            self._tables.append(found)
            return [*found, *found.values()] if isinstance(found, dict) else [*found]
        if isinstance(found, Expression):
            return [*found.symbols]
        if isinstance(found, Symbol) and found.value is None:
            self._free.append(found)
        names = _slots(cls)
        values = [*map(getattr, repeat(found), names)]
        self._owners += [found] * len(names)
        self._names += names
        self._values += values
        return [*values, getattr(found, "__dict__", None)]

    def restore(self) -> None:
        deque(map(object.__setattr__, self._owners, self._names, self._values), 0)
        for items, copy in zip(self._lists, self._list_copies, strict=True):
            items[:] = copy
        for table, contents in zip(self._tables, self._table_copies, strict=True):
            if table or contents:
                table.clear()
                table.update(contents)

    def free_symbols(self) -> None:
        """Take back the values that they got since, as the results of other runs share them."""
        for symbol in self._free:
            symbol.value = None


@cache
def _may_change(cls: type) -> bool:
    """Or hold something that may."""
    is_container = issubclass(cls, tuple | frozenset | list | dict | set)
    is_ours = cls.__module__.startswith(_OF_A_RUN) and not issubclass(cls, Globals | int)
    return is_container or is_ours


@cache
def _slots(cls: type) -> list[str]:
    return [name for base in cls.__mro__ for name in vars(base).get("__slots__", ())]
