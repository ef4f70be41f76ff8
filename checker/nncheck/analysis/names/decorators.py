"""Find the code behind a decorator, and tell whether it leaves a function's behaviour alone."""

from nncheck.analysis.names.scopes import Definition, Function, Symbol
from nncheck.source import tree

_ACCESSORS = (".getter", ".setter", ".deleter")
_DISPATCHERS = ("functools.singledispatch", "functools.singledispatchmethod")


def named_by(definition: Definition, decorator: tree.Expr) -> Symbol | None:
    """`name`, for both `@name` and `@name(...)`."""
    named = decorator.func if isinstance(decorator, tree.Call) else decorator
    return definition.parent.resolve(named)


def applied(definition: Definition, decorator: tree.Expr) -> Symbol | None:
    """What is called with the definition: for `@name(...)`, the function that `name` returns."""
    symbol = named_by(definition, decorator)
    return returned_function(symbol) if isinstance(decorator, tree.Call) else symbol


def returned_function(function: Symbol | None) -> Function | None:
    """The inner function that a function is sure to return."""
    if isinstance(function, Function) and (name := _returned_name(function)):
        inner = function.own(name)
        return inner if isinstance(inner, Function) and inner.parent is function else None
    return None


def wrapping_decorators(function: Function) -> list[tree.Expr]:
    """Those that may run other code around the function, or in its place.

    torch's and Python's own only mark it, cache it or set a mode.
    """
    return [
        node
        for name, node in function.decorators.items()
        if name in _DISPATCHERS
        or (name.startswith("?") and not name.endswith(_ACCESSORS) and not _keeps(function, node))
    ]


def _keeps(function: Function, decorator: tree.Expr) -> bool:
    """Whether it returns the function that it is given, as one that fills a registry does."""
    called = applied(function, decorator)
    if not isinstance(called, Function) or called.decorators:
        return False
    given = called.node.parameters[called.has_receiver :][:1]
    return bool(given) and called.bindings.get(_returned_name(called) or "") == given


def _returned_name(function: Function) -> str | None:
    match [item for item in function.statements if isinstance(item, tree.Return)]:
        case [tree.Return(value=tree.Name(id=name))]:
            return name
    return None
