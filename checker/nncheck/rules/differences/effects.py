"""Statements whose effects are others in TorchScript than in Python."""

from collections.abc import Iterator

from nncheck.analysis.names.scopes import Function
from nncheck.analysis.script.model import Compiled
from nncheck.facts.operators import schemas
from nncheck.facts.script_limits import IN_PLACE_OPERATORS, UNSUPPORTED_AUGMENTED
from nncheck.facts.script_types import GENERATOR, optional
from nncheck.rules.base import Detection
from nncheck.rules.differences.base import MUTATORS, called, warning
from nncheck.source import tree
from nncheck.types import TENSOR


def not_in_place(function: Function, record: Compiled) -> Iterator[Detection]:
    for node in function.statements:
        if isinstance(node, tree.AugAssign) and node.op not in (
            *IN_PLACE_OPERATORS,
            *UNSUPPORTED_AUGMENTED,
        ):
            target = node.target
            if isinstance(target, tree.Name) and record.types.get(target) == TENSOR:
                earlier = [b for b in function.bindings.get(target.id, []) if b.start < node.start]
                sources = [b for b in earlier if not isinstance(b, tree.AugAssign)]
                if sources and _is_shared(sources[-1]):
                    message = (
                        f"`{node.op}=` writes to the tensor behind `{target.id}` in Python, "
                        "and only rebinds the name in TorchScript"
                    )
                    hint = (
                        "Call the in-place method, such as `bitwise_and_`, or assign to a new name."
                    )
                    yield warning(function, node, "in-place", message, hint)


def _is_shared(binding: tree.Node) -> bool:
    """Whether a variable gets a tensor that is known under another name too."""
    if not isinstance(binding, tree.Assign):
        return isinstance(binding, tree.Parameter | tree.For)
    value = binding.value
    if isinstance(value, tree.Call) and isinstance(value.func, tree.Attribute):
        return isinstance(value.func.value, tree.Name) and _is_view(f"aten::{value.func.attr}")
    return isinstance(value, tree.Name | tree.Attribute | tree.Subscript)


def _is_view(operator: str) -> bool:
    return any(result.marks for schema in schemas(operator)[:1] for result in schema.results)


def generator(function: Function, record: Compiled) -> Iterator[Detection]:
    """Laziness shows where a generator is kept for later, or is not run to its end."""
    kept = [
        s.value
        for s in function.statements
        if isinstance(s, tree.Assign) and isinstance(s.targets[0], tree.Name)
    ]
    for node in record.types:
        if type(node) is tree.Call and called(record, node) in ("builtins.any", "builtins.all"):
            kept += [
                a
                for a in node.args
                if isinstance(a, tree.Comprehension) and _may_act(a.element, record)
            ]
    for node in kept:
        if (
            isinstance(node, tree.Comprehension)
            and node.kind == "generator"
            and node in record.types
        ):
            message = (
                "TorchScript computes all items of a generator at once, where Python "
                "computes only those that are needed"
            )
            yield warning(
                function,
                node,
                "generator",
                message,
                "Write a loop, or a list if you want all the items.",
            )


def _may_act(element: tree.Expr, record: Compiled) -> bool:
    """Whether working out an expression may have an effect, or fail."""
    calls = {site.node for site in record.uses.values()}
    for node in tree.walk(element):
        if isinstance(node, tree.Call):
            name = called(record, node).rpartition(".")[2] or getattr(node.func, "attr", "")
            if node in calls or name in MUTATORS or _writes_or_draws(f"aten::{name}"):
                return True
        elif isinstance(node, tree.Subscript) and isinstance(node.index, tree.Name):
            return True
    return False


def _writes_or_draws(operator: str) -> bool:
    """Whether an operator changes its first argument, or can take a source of random numbers."""
    found = schemas(operator)
    marks = (mark for schema in found for first in schema.arguments[:1] for mark in first.marks)
    types = (argument.type for schema in found for argument in schema.arguments)
    return any(mark.is_written for mark in marks) or optional(GENERATOR) in types
