"""What decorators make of functions and classes, as far as the compiler is concerned."""

from nncheck.analysis.names.decorators import applied, named_by, returned_function
from nncheck.analysis.names.scopes import Class, Function, Site
from nncheck.analysis.script.model import Fault
from nncheck.facts.script_limits import GRADIENT_MODES, UNCOMPILED
from nncheck.source import tree

_MARKS = ("builtins.staticmethod", "torch.jit.export")
"""They leave a function as it is."""
_LEADS_BACK = frozenset({"__original_fn", "__prepare_scriptable__"})
"""Attributes of a wrapper from which the compiler takes the function to compile."""
_WRAPPING = ("functools.update_wrapper", "functools.wraps")
_DESCRIPTIVE = frozenset({"__doc__", "__name__", "__qualname__", "__module__"})


def is_transparent(function: Function) -> bool:
    """Whether the compiler sees a function's own source, in spite of its decorators."""
    for name, node in function.decorators.items():
        if name.startswith("functools."):
            return False
        if name.startswith("?") and not name.endswith((".setter", ".getter")):
            decorator = named_by(function, node)
            if not isinstance(decorator, Function):
                return False
            inner = [f for f in decorator.definitions() if isinstance(f, Function)]
            if any(_is_variadic(f) and "functools.wraps" not in f.decorators for f in inner):
                return False
    return True


def wrapper_faults(function: Function) -> list[Fault]:
    """A wrapper that does not say what it wraps is compiled in the function's place."""
    wrapper = _wrapper(function)
    if wrapper is None or wrapper.decorators or not _is_variadic(wrapper):
        return []
    decorator = wrapper.parent
    assert isinstance(decorator, Function)
    if decorator.assigned_attributes or _calls(decorator, *_WRAPPING, *UNCOMPILED):
        return []
    message = (
        f"this decorator replaces `{function.name}` by `{wrapper.name}`, "
        "whose `*` parameter TorchScript does not support"
    )
    return [Fault("variadic", Site(function, function.node.decorators[0]), message)]


def hiding_decorator(function: Function, name: str) -> str | None:
    """The compiler looks global names up around a wrapper, and not around what that wraps."""
    outermost = next((mark for mark in function.decorators if mark not in _MARKS), "")
    if outermost in GRADIENT_MODES:
        return None if name in GRADIENT_MODES[outermost] else outermost
    wrapper = _wrapper(function)
    if wrapper is None or wrapper.lookup(name) is not None or "*" in wrapper.module.bindings:
        return None
    return outermost.removeprefix("?")


def may_add_members(cls: Class) -> bool:
    """Whether a decorator of the class or of an ancestor is seen to change it."""
    bases = [base for base in cls.mro if isinstance(base, Class)]
    decorators = [named_by(base, node) for base in bases for node in base.node.decorators]
    parts = [p for d in decorators if isinstance(d, Function) for p in (d, *d.definitions())]
    return any(
        part.assigned_attributes - _DESCRIPTIVE or _calls(part, "builtins.setattr", "builtins.type")
        for part in parts
        if isinstance(part, Function)
    )


def _wrapper(function: Function) -> Function | None:
    """The inner function that the outermost decorator is sure to return."""
    for node in [node for name, node in function.decorators.items() if name not in _MARKS][:1]:
        decorator = named_by(function, node)
        if isinstance(decorator, Function) and decorator.assigned_attributes & _LEADS_BACK:
            return None
        return returned_function(applied(function, node))
    return None


def _is_variadic(function: Function) -> bool:
    return any(parameter.kind == "*" for parameter in function.node.parameters)


def _calls(function: Function, *names: str) -> bool:
    calls = (node for node in tree.walk(*function.body) if isinstance(node, tree.Call))
    return any(function.external_name(call.func) in names for call in calls)
