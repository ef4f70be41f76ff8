"""Meet torch and nnref when the program imports them, and never before."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType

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


reading_trace = ContextVar("reading_trace", default=False)
"""Whether listeners are being told, on purpose, of a call that `torch.compile` traces."""


def is_tracing() -> bool:
    """Whether values are being traced, so that even a size may come as a tensor."""
    torch = sys.modules.get("torch")
    if torch is None or reading_trace.get():
        return False
    return bool(torch.compiler.is_compiling() or torch.jit.is_tracing())


def unnoticed() -> AbstractContextManager[object]:
    """Keep nncheck's own use of tensors from the program's tensor subclasses and modes."""
    torch = sys.modules.get("torch")
    return torch._C.DisableTorchFunction() if torch else nullcontext()


_WRAPPING_ATTRIBUTES = ("__func__", "__wrapped__", "func", "fget", "fset", "fdel")
_DEEPEST_DECORATION = 16


def functions_behind(value: object, depth: int = 0) -> Iterator[FunctionType]:
    """The functions that a class member or a hook runs, under all decorators and descriptors."""
    if depth > _DEEPEST_DECORATION or issubclass(type(value), type):
        return
    inner = [_peek(value, name) for name in _WRAPPING_ATTRIBUTES]
    if type(value) is FunctionType and "__wrapped__" not in vars(value):
        yield value
        if value.__code__.co_qualname.rpartition(".")[0].endswith("<locals>"):
            inner += _enclosed_methods(value)
    for candidate in inner:
        if candidate is not None:
            yield from functions_behind(candidate, depth + 1)


def _peek(value: object, name: str) -> object:
    """An attribute, without running the object's `__getattr__`."""
    try:
        return object.__getattribute__(value, name)
    except Exception:
        return None


def _enclosed_methods(wrapper: FunctionType) -> Iterator[FunctionType]:
    """What a decorator that does not use `functools.wraps` has wrapped."""
    for cell in wrapper.__closure__ or ():
        value = _peek(cell, "cell_contents")
        if type(value) is FunctionType and value is not wrapper:
            yield value


def parameter_defaults(function: FunctionType) -> dict[str, object]:
    code = function.__code__
    names = reversed(code.co_varnames[: code.co_argcount])
    positional = zip(names, reversed(function.__defaults__ or ()), strict=False)
    return dict(positional) | (function.__kwdefaults__ or {})
