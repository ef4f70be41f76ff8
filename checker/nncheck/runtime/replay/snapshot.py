"""Tell that a module's configuration is unchanged, in a small part of the time that reading takes.

This runs before each call of a loop, so every pass over the modules is left to built-in functions.
"""

from collections.abc import Callable, Iterator
from itertools import chain, compress, repeat
from operator import attrgetter, call, getitem, is_, itemgetter
from time import perf_counter
from typing import Any
from weakref import ref

from torch import Tensor
from torch.jit import ScriptModule
from torch.nn import Module

from nncheck.facts.runtime import HOOK_TABLES
from nncheck.runtime.changes import changes, still_true
from nncheck.runtime.replay.configuration import is_flag, outline, plain_attributes

_HOOKS = itemgetter(*HOOK_TABLES)
_MEMBERS = itemgetter("_parameters", "_buffers", "_modules")
_FORM = attrgetter("dtype", "ndim", "is_cpu")
_PAUSE_FOR_A_LOOK = 100
_LONGEST_PAUSE_SECONDS = 0.01
_flat = chain.from_iterable


class Snapshot:
    """It keeps no module and no tensor alive."""

    def __init__(self, root: Module) -> None:
        modules = [each for each in root.modules() if not isinstance(each, ScriptModule)]
        self._modules: list[Callable[[], object]] = list(map(ref, modules))
        plain = [list(plain_attributes(each)) for each in modules]
        self._owners = [index for index, names in enumerate(plain) for _ in names]
        self._names = list(_flat(plain))
        states = list(map(vars, modules))
        values = self._values(states)
        self._is_fixed = list(map(_is_fixed, values))
        self._is_tensor = list(map(isinstance, values, repeat(Tensor)))
        self._is_child = list(map(isinstance, values, repeat(Module)))
        self._is_other = [
            not (_is_fixed(each) or isinstance(each, Tensor | Module | int | float))
            for each in values
        ]
        self._fixed = list(compress(values, self._is_fixed))
        self._types = list(map(type, values))
        self._rest = self._read(states, values)
        self._is_heard = not any(self._is_other) and all(
            type(each).__setattr__ is Module.__setattr__ for each in modules
        )
        self._token = object()
        self._trusted_until = 0.0

    def holds(self) -> bool:
        """While no module has been changed, it looks only so often that this costs little."""
        start = perf_counter()
        if start < self._trusted_until and self._token in still_true:
            return True
        if not self._is_unchanged():
            return False
        if self._is_heard:
            changes.keep(self._token, self._modules[0]())
            pause = (perf_counter() - start) * _PAUSE_FOR_A_LOOK
            self._trusted_until = start + min(pause, _LONGEST_PAUSE_SECONDS)
        return True

    def _is_unchanged(self) -> bool:
        try:
            states = [*map(vars, map(call, self._modules))]
            values = self._values(states)
            return (
                [*map(type, values)] == self._types
                and all(map(is_, compress(values, self._is_fixed), self._fixed))
                and self._read(states, values) == self._rest
            )
        except Exception:  # a submodule or an attribute is gone
            return False

    def _values(self, states: list[dict[str, Any]]) -> list[object]:  # Any: a module's state
        members: Iterator[object] = _flat(
            map(dict.values, filter(None, _flat(map(_MEMBERS, states))))
        )
        return [*map(getitem, map(states.__getitem__, self._owners), self._names), *members]

    def _read(self, states: list[dict[str, Any]], values: list[object]) -> list[object]:
        return [
            sum(map(len, states)),
            *_flat(filter(None, _flat(map(_HOOKS, states)))),
            *map(id, compress(values, self._is_child)),
            *map(_FORM, compress(values, self._is_tensor)),
            *map(outline, compress(values, self._is_other), repeat(False)),
        ]


def _is_fixed(value: object) -> bool:
    """Whether a value cannot change, and costs nothing to keep."""
    if type(value) is tuple:
        return all(type(item) in (int, float) or _is_fixed(item) for item in value)
    return is_flag(value)
