"""Decide a parameter's annotation, from its values and from what the code provides for."""

import re
from collections.abc import Iterator

from nncheck.analysis.names.scopes import bound_names
from nncheck.commands.annotate.changes import File, Wanted
from nncheck.commands.annotate.generalise import annotation_for, is_none
from nncheck.runtime.journal import Seen, SeenCall
from nncheck.source import tree
from nncheck.source.locate import Definition
from nncheck.types import FLOAT, INT, NONE, Instance, KeyedType, TupleType, as_instance, widen

_RATES = re.compile(r"drop|prob|decay|momentum|ratio|^p$")
_TYPE_TESTS = ("isinstance", "torch.is_tensor", "torch.jit.isinstance")


def for_parameter(
    file: File, definition: Definition, parameter: tree.Parameter, calls: list[SeenCall]
) -> Wanted | None:
    """The parameter has no annotation, or a false one."""
    function, values = definition.node, list(_values(parameter, calls))
    assert isinstance(function, tree.FunctionDef)
    if parameter.annotation is None:
        if parameter.kind == "**":  # mostly passed on, so one run's values say little about it
            return None
        if _expects_more(function, parameter, values):
            why = "the code asks for its type, and the calls gave only one"
            file.remarks.append((definition, f"`{parameter.name}` was not annotated: {why}"))
            return None
        if _expects_none(function, parameter):
            values.append(Seen(NONE, fits=False))
    wanted = annotation_for(file, values, parameter.annotation, may_narrow=False)
    is_rate = wanted and wanted.type == INT and function.name == "__init__" and _is_rate(parameter)
    return Wanted(FLOAT) if is_rate else wanted


def _expects_none(function: tree.FunctionDef, parameter: tree.Parameter) -> bool:
    """Whether the code provides for None, and does not just refuse it."""
    for statement in tree.walk(*function.body, skip=(tree.Expr, tree.FunctionDef, tree.Assert)):
        refuses = isinstance(statement, tree.If) and isinstance(statement.body[0], tree.Raise)
        if not refuses and _tests_none(statement, parameter.name):
            return True
        if isinstance(statement, tree.Assign) and parameter.name in bound_names(statement):
            return _tests_none(statement.value, parameter.name)
    return False


def _expects_more(function: tree.FunctionDef, parameter: tree.Parameter, seen: list[Seen]) -> bool:
    """Whether the code provides for several types, of which the run has shown just one."""
    kinds = {widen(each.type) for each in seen} - {NONE}
    branches = (
        node
        for node in tree.walk(*function.body, skip=(tree.FunctionDef, tree.Assert))
        if isinstance(node, tree.IfExp)
        or (
            isinstance(node, tree.If)
            and not any(isinstance(s, tree.Raise) for s in (node.body[0], *node.orelse[:1]))
        )
    )
    return len(kinds) == 1 and any(
        isinstance(call, tree.Call)
        and tree.dotted(call.func) in _TYPE_TESTS
        and [tree.dotted(each) for each in call.args[:1]] == [parameter.name]
        for branch in branches
        for call in tree.walk(branch.test)
    )


def _tests_none(branch: tree.Node, name: str) -> bool:
    return isinstance(branch, tree.If | tree.IfExp) and any(
        isinstance(node, tree.Compare)
        and tree.dotted(node.operands[0]) == name
        and is_none(node.operands[1])
        for node in tree.walk(branch.test)
    )


def _is_rate(parameter: tree.Parameter) -> bool:
    """Such as `drop=0`, which is seldom given anything else in a test."""
    zero = isinstance(parameter.default, tree.Constant) and parameter.default.value == 0
    return zero and _RATES.search(parameter.name) is not None


def _values(parameter: tree.Parameter, calls: list[SeenCall]) -> Iterator[Seen]:
    """What a parameter received, with its default; for `*args` and `**kwargs`, the items."""
    for call in calls:
        for name, seen, default in call.parameters:
            if name != parameter.name:
                continue
            if parameter.kind not in ("*", "**"):
                yield from filter(None, (seen, default))
            elif isinstance(seen.type, Instance | TupleType | KeyedType):
                yield Seen(as_instance(seen.type).arguments[-1], fits=False)
