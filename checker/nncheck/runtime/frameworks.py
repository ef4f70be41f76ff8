"""Meet torch and nnref when the program imports them, and never before."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from nncheck.facts.runtime import FRAMEWORKS


class ImportWatcher:
    """Calls `action` with each framework once it is imported.

    Importing torch early would change a program that sets its environment variables first.
    """

    def __init__(self, action: Callable[[ModuleType], None]) -> None:
        self._action = action

    def start(self) -> None:
        sys.meta_path.insert(0, self)
        for name in FRAMEWORKS:
            if module := sys.modules.get(name):
                self._action(module)

    def stop(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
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
