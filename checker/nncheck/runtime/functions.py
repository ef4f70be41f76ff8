"""Read function objects: what a decorator wraps, and the defaults of parameters."""

from collections.abc import Iterator
from types import FunctionType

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
