"""Expressions whose value has another type in TorchScript than in Python."""

from collections.abc import Iterator

from nncheck.analysis.names.scopes import Function
from nncheck.analysis.script.model import Compiled
from nncheck.rules.base import Detection
from nncheck.rules.differences.base import called, warning
from nncheck.source import tree
from nncheck.types import ANY, BOOL, FLOAT, INT, TENSOR, spell


def boolean_value(function: Function, record: Compiled) -> Iterator[Detection]:
    for node in record.types:  # an `and` or `or` that is a condition is not among them
        if type(node) is tree.BoolOp:
            type_ = record.types.get(node.right, ANY)
            is_tensors = type_ == TENSOR == record.types.get(node.left) and isinstance(
                node.right, tree.Name
            )
            if type_ not in (ANY, BOOL, TENSOR) or is_tensors:
                message = (
                    f"`{node.op}` gives a `bool` in TorchScript, and one of its operands in Python"
                )
                yield warning(function, node, "boolean-value", message, "Write `a if a else b`.")


def float_result(function: Function, record: Compiled) -> Iterator[Detection]:
    types = record.types
    suspects = [
        node
        for node in types
        if type(node) in (tree.BinOp, tree.Call) and _is_whole_in_python(node, record)
    ]
    if not suspects:
        return
    parents = {child: node for node in types for child in tree.children(node)}
    for node in suspects:
        if not _is_absorbed(node, parents, record):
            name, shown = (
                ("power", "`int ** int`") if isinstance(node, tree.BinOp) else ("round", "`round`")
            )
            message = f"{shown} gives a `float` in TorchScript, and an `int` in Python"
            yield warning(function, node, name, message, "Wrap it in `int(...)`.")


def _is_whole_in_python(node: tree.Expr, record: Compiled) -> bool:
    match node:
        case tree.BinOp(op="**", right=tree.UnaryOp()):
            return False
        case tree.BinOp(op="**"):
            return record.types.get(node.left) == INT == record.types.get(node.right)
        case tree.Call(args=[_]) if called(record, node) == "builtins.round":
            return record.types[node] == FLOAT
    return False


def _is_absorbed(node: tree.Node, parents: dict[tree.Node, tree.Expr], record: Compiled) -> bool:
    """Whether the expression around a number comes out the same for an int and a float."""
    match parent := parents.get(node):
        case tree.Compare() | tree.BinOp(op="/"):
            return True
        case tree.Call():
            name = called(record, parent)
            return name in ("builtins.int", "builtins.float") or name.startswith("math.")
        case tree.BinOp():
            other = parent.left if parent.right is node else parent.right
            is_float = record.types.get(other, ANY) != INT and not _is_whole_in_python(
                other, record
            )
            return is_float or _is_absorbed(parent, parents, record)
        case tree.UnaryOp():
            return _is_absorbed(parent, parents, record)
    return False


def accumulator(function: Function, record: Compiled) -> Iterator[Detection]:
    subjects = [fault.subject for fault in record.faults if fault.kind == "return"]
    reported = {subject.id for subject in subjects if isinstance(subject, tree.Name)}
    for target, type_ in dict(record.narrowings).items():
        name = tree.dotted(target)
        is_unread = isinstance(target, tree.Name) and name not in map(tree.dotted, record.types)
        if name in reported or is_unread:
            continue
        message = (
            f"`{name}` becomes a tensor in Python, "
            f"and stays `{spell(type_)}` in TorchScript, without a gradient"
        )
        hint = "Start from a tensor, such as `torch.zeros(())`, or convert with `float(...)`."
        yield warning(function, target, "accumulator", message, hint)
