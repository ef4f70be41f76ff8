"""The types of a function once its change is written, and which of them can take axes."""

from nncheck.analysis.domains.tensors.signatures.slots import RESULT
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.imports import is_array
from nncheck.analysis.names.scopes import External, Function
from nncheck.commands.annotate.changes import Change, Wanted
from nncheck.source import tree
from nncheck.types import ANY, Type, union

_PLAIN = frozenset({
    "torch.Tensor", "typing.Optional", "typing.Union", "typing.Tuple", "builtins.tuple",
    "builtins.bool", "builtins.int", "builtins.float", "builtins.str",
})  # fmt: skip
"""An annotation with only these is spelt again without a loss."""
_READ_ANNOTATIONS = ("functools.singledispatch", "torch.jit.", "torch.library.", "torch.fx.")


def annotations(function: Function) -> dict[str, tree.Expr | None]:
    node = function.node
    return {each.name: each.annotation for each in node.parameters} | {RESULT: node.returns}


def _wanted(change: Change | None, name: str) -> Wanted | None:
    if change is None:
        return None
    return change.result if name == RESULT else change.names.get(name)


def type_of(function: Function, change: Change | None, name: str) -> Type:
    old, wanted = annotations(function).get(name), _wanted(change, name)
    parts = [wanted.type] if wanted else []
    if old and (not wanted or wanted.extends):
        parts.append(declared(function.parent, old))
    return union(parts) if parts else ANY


def open_names(function: Function, change: Change | None) -> list[str]:
    """The annotations that may be replaced.

    A function that has some axes gets no more: they would share names that mean other things.
    """
    written = annotations(function)
    nodes = tree.walk(*filter(None, written.values()))
    if any(isinstance(node, tree.Subscript) and is_array(function.parent, node) for node in nodes):
        return []
    if not _is_free(function, is_judged=change is not None):
        return []
    return [
        name
        for name, old in written.items()
        if ((wanted := _wanted(change, name)) and not (old and wanted.extends))
        or (old and _is_plain(function, old))
    ]


def _is_free(function: Function, is_judged: bool) -> bool:
    """Whether nothing acts on its annotations. Whoever proposed a change has seen to most."""
    for decorator in function.node.decorators:
        called = decorator.func if isinstance(decorator, tree.Call) else decorator
        symbol = function.parent.resolve(called)
        if (
            symbol.name.startswith(_READ_ANNOTATIONS)
            if isinstance(symbol, External)
            else not is_judged
        ):
            return False
    namesakes = function.parent.functions_by_name.get(function.name, ())
    return not (function.node.type_comment or function.is_generator or len(namesakes) > 1)


def _is_plain(function: Function, annotation: tree.Expr) -> bool:
    return all(
        function.parent.external_name(node) in _PLAIN
        if isinstance(node, tree.Name | tree.Attribute)
        else isinstance(node, tree.Subscript | tree.Tuple | tree.BinOp | tree.Quoted)
        or (isinstance(node, tree.Constant) and node.value is None)
        for node in tree.walk(annotation, skip=(tree.Attribute,))
    )
