"""Meet torch and nnref when the program imports them, and never before."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from nncheck.facts.runtime import FRAMEWORKS

_DYNAMO = "torch._dynamo"


class ImportWatcher:
    """Calls `action` with each framework once it is imported.

    Importing torch early would change a program that sets its environment variables first.
    """

    def __init__(
        self, action: Callable[[ModuleType], None], before_dynamo: Callable[[], None]
    ) -> None:
        """`before_dynamo` is called before Dynamo is imported, or once that could go unnoticed."""
        self._action = action
        self._before_dynamo = before_dynamo

    def start(self) -> None:
        sys.meta_path.insert(0, self)
        if _DYNAMO in sys.modules:
            self._before_dynamo()
        for name in FRAMEWORKS:
            if module := sys.modules.get(name):
                self._action(module)

    def stop(self) -> None:
        self._before_dynamo()
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.startswith(_DYNAMO):
            self._before_dynamo()
        if name not in FRAMEWORKS:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is None or spec.loader is None or spec.origin is None:
            return spec
        loader, execute = spec.loader, spec.loader.exec_module

        def execute_and_tell(module: ModuleType) -> None:
            vars(loader).pop("exec_module", None)
            execute(module)
            if hasattr(module, "nn"):
                self._action(module)

        vars(loader)["exec_module"] = execute_and_tell
        return spec
