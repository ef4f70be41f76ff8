"""The tables in which models are registered."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

from nncheck.analysis.python.calls import Calls
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.values import OneOf, Value

UNMODELLED = OneOf([])
"""What a model gives for arguments that it does not cover."""

Model: TypeAlias = Callable[[Calls, str, Call], Value]
"""It gets the last part of the name. For a method, the first argument is the receiver."""
_Model = TypeVar("_Model")

MODELS: dict[str, Model] = {}
EXACT_MODELS: dict[str, Model] = {}
"""An interpreter that `is_exact` tries these first. To the others, such values are of no use."""


def models(owner: str, names: str, table: dict[str, Model] = MODELS) -> Callable[[Model], Model]:
    """Register a function as the model of some members of a module or class."""
    return registered_in(table, owner, names)


def registered_in(table: dict[str, _Model], owners: str, names: str) -> Callable[[_Model], _Model]:
    """`owners` and `names` are each separated by spaces. Every owner gets every name."""

    def register(model: _Model) -> _Model:
        table.update({f"{o}.{name}": model for o in owners.split() for name in names.split()})
        return model

    return register
