"""Functions whose signatures must be left as they are."""

from nncheck.analysis.names.scopes import External, Function
from nncheck.source import tree
from nncheck.source.locate import Definition, Outline

_ACT_ON_ANNOTATIONS = ("functools.singledispatch", "torch.library.", "torch.fx.")
_READ_ANNOTATIONS = {
    "__annotations__", "annotation", "get_annotations", "get_type_hints", "return_annotation",
}  # fmt: skip


def is_declared(outline: Outline, definition: Definition) -> bool:
    """Whether overloads, or a declaration for type checkers, already speak for a function."""
    return any(
        other.parent is definition.parent
        and other.node.name == definition.node.name
        and other is not definition
        and [type(getattr(each, "value", None)) for each in other.node.body] == [tree.Special]
        for other in outline.definitions
    )


def obstacle(function: Function) -> str | None:
    """Why new annotations could do more than describe it."""
    if function.node.type_comment:
        return "it has a type comment"
    if function.overloads:
        return "it has overloads"
    for decorator in function.node.decorators:
        called = decorator.func if isinstance(decorator, tree.Call) else decorator
        if not _ignores_annotations(function, called):
            return f"its decorator `{tree.dotted(called) or '...'}` may act on annotations"
    return None


def _ignores_annotations(function: Function, decorator: tree.Expr) -> bool:
    """Whether a decorator is Python's or torch's, or the project's and does not read them."""
    match function.parent.resolve(decorator):
        case External(name=name):
            return not name.startswith(_ACT_ON_ANNOTATIONS)
        case Function() as own if not own.module.project.is_installed(own.module):
            names = (getattr(n, "attr", getattr(n, "id", "")) for n in tree.walk(*own.body))
            return _READ_ANNOTATIONS.isdisjoint(names)
    return isinstance(decorator, tree.Attribute) and decorator.attr in ("setter", "deleter")
