"""Remember what was read of modules until any module is changed, so that a loop reads nothing.

A write straight to `__dict__` is not seen here, so each user also reads again from time to time.
"""

import sys
from contextlib import suppress
from types import ModuleType

from nncheck.runtime.files import NoSource
from nncheck.runtime.functions import functions_behind
from nncheck.runtime.taps import Listener, Taps

_CHANGERS = (
    "__delattr__",
    "__init__",
    "__setattr__",
    "__setstate__",
    "_apply",
    "add_module",
    "register_buffer",
    "register_parameter",
)
_MOST_KEPT = 1 << 16

still_true: set[object] = set()
"""Whatever was found to be so since the last change."""


class Changes(Listener):
    def __init__(self) -> None:
        self._bases: tuple[type, ...] = ()

    def watch(self, framework: ModuleType, taps: Taps) -> None:
        base = framework.nn.Module
        members = [vars(base).get(name) for name in _CHANGERS]
        if handle := vars(sys.modules[base.__init__.__module__]).get("RemovableHandle"):
            members += [handle.__init__, handle.remove]
        with suppress(NoSource):
            for member in members:
                for function in functions_behind(member):
                    taps.attach(function, self)
            self._bases += (base,)

    def stop(self) -> None:
        self._bases = ()
        still_true.clear()

    def keep(self, finding: object, module: object) -> None:
        """Add to `still_true`, if a change of this module would be seen."""
        setter: object = type(module).__setattr__
        if any(setter is base.__setattr__ for base in self._bases):
            if len(still_true) >= _MOST_KEPT:
                still_true.clear()
            still_true.add(finding)

    def pass_on(self, key: str, receiver: object, result: object, depth: int = 1) -> object:
        still_true.clear()
        return result

    def leave(self, frame: object, receiver: object, result: object) -> None:
        still_true.clear()


changes = Changes()
