"""Dicts of keyword arguments, such as `options = {"device": device, "dtype": dtype}`.

Once its values have types, mypy takes such a dict to hold `object`, and rejects every `**options`.
So it is declared along with them.
"""

from collections.abc import Collection, Iterator

from nncheck.analysis.index.contents import index
from nncheck.analysis.names.scopes import Function
from nncheck.source import tree


def keyword_dicts(function: Function, typed: Collection[str]) -> Iterator[tree.Name]:
    """Where the variables are first set that hold one of these parameters, and other values."""
    calls = index(function)[tree.Call]
    spread = {tree.dotted(k.value) for call in calls for k in call.keywords if k.name is None}
    spread -= index(function).shared_names | {each.name for each in function.node.parameters}
    for name, statements in function.bindings.items():
        if name in spread and tree.AnnAssign not in map(type, statements):
            match statements[0]:
                case tree.Assign(targets=[tree.Name() as target], value=value):
                    values = _values(function, value)
                    if values[1:] and any(tree.dotted(each) in typed for each in values):
                        yield target


def _values(function: Function, display: tree.Expr) -> list[tree.Expr]:
    if isinstance(display, tree.Call) and function.external_name(display.func) == "builtins.dict":
        return [each.value for each in display.keywords]
    return display.values if isinstance(display, tree.Dict) else []
