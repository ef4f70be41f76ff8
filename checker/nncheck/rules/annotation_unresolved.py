"""annotation-unresolved: a function or a display of types stands where a type belongs."""

from collections.abc import Iterator

from nncheck.analysis.names.annotations import NOT_A_TYPE, written
from nncheck.analysis.names.scopes import Class, Function, Scope, Site
from nncheck.rules import fixes
from nncheck.rules.base import Detection, Unit, is_module_code
from nncheck.source import tree
from nncheck.types import TENSOR

_MEANT = {
    "torch.tensor": "torch.Tensor",
    "numpy.array": "numpy.ndarray",
    "builtins.any": "typing.Any",
    "builtins.callable": "collections.abc.Callable",
    "builtins.iter": "collections.abc.Iterable",
}
"""Functions that are often written for the type of a like name."""
_GENERIC = ("typing.", "builtins.", "collections.")
_OF_VALUES = ("typing.Literal", "typing.Annotated")


def check(unit: Unit) -> Iterator[Detection]:
    for owner, annotation in _annotations(unit):
        yield from detections(owner, annotation)


def detections(owner: Class | Function, annotation: tree.Expr) -> Iterator[Detection]:
    scope = owner.annotation_scope
    for node in _non_types(scope, annotation):
        yield _detection(owner, annotation, node, scope.external_name(node))


def _annotations(unit: Unit) -> Iterator[tuple[Class | Function, tree.Expr]]:
    for cls in unit.module_classes:
        yield from ((cls, item.annotation) for item in cls.annotations.values())
    for function in unit.definitions:
        if isinstance(function, Function) and is_module_code(function):
            nodes = (*(each.annotation for each in function.node.parameters), function.node.returns)
            yield from ((function, node) for node in nodes if node is not None)


def _non_types(scope: Scope, node: tree.Expr) -> Iterator[tree.Expr]:
    match node:
        case tree.Tuple() | tree.List():
            yield node
        case tree.Quoted(value=tree.Tuple() | tree.List()):
            pass  # a description, such as of the axes
        case tree.Quoted():
            yield from _non_types(scope, node.value)
        case tree.BinOp(op="|"):
            yield from (*_non_types(scope, node.left), *_non_types(scope, node.right))
        case tree.Subscript():
            base = scope.external_name(node.value) or ""
            if base.startswith(_GENERIC) and base not in _OF_VALUES:
                for item in node.indices:
                    takes_list = base.endswith(".Callable") and isinstance(item, tree.List)
                    yield from () if takes_list else _non_types(scope, item)
        case tree.Name() | tree.Attribute():
            # A function of the project may be bound only after the annotation is evaluated.
            name = scope.external_name(node)
            if name and (name in _MEANT or written(scope, node) == NOT_A_TYPE):
                yield node


def _detection(
    owner: Class | Function, annotation: tree.Expr, node: tree.Expr, name: str | None
) -> Detection:
    if name is None:
        noun = type(node).__name__.lower()
        what, hint = f"a {noun}", f"Put the types in `{noun}[...]`."
    else:
        what = f"the function `{tree.dotted(node)}`"
        hint = (
            f"Write `{_MEANT[name]}`."
            if name in _MEANT
            else "Annotate it with a class, such as `torch.Tensor`."
        )
    message = f"an annotation of `{owner.qualname}` has {what} where a type belongs"
    site = Site(owner, annotation)
    detection = Detection(site, "annotation-unresolved", message, hint, covers=site)
    if name == "torch.tensor" and not any(
        isinstance(n, tree.Quoted) for n in tree.walk(annotation)
    ):
        detection.fix = fixes.set_annotation(owner, node, TENSOR, is_safe=True)
    return detection
