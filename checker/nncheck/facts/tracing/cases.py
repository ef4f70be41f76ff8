"""The forms of rows that hold only for some arguments."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple, TypeAlias

from nncheck.facts.tracing.rows import Row

State: TypeAlias = Literal["absent", "true", "not false", "int", "tensor", "matrix", "computed"]
"""What an argument has to be.

absent: left out, or None; for `num_classes`, also -1.
true: given as True.
not false: left out, None or True.
int: one int, as opposed to a list of them.
matrix: a tensor with two axes.
computed: a tensor that `forward` made, as opposed to one that it was given or has stored.
"""


class Parameter(NamedTuple):
    """A tensor method's receiver is at position 0, and so is a layer's first input."""

    name: str
    position: int | None
    """None if it can only be passed by keyword."""


class Case(NamedTuple):
    """A row that holds when each of these arguments is in its state."""

    row: Row
    when: Mapping[Parameter, State] = MappingProxyType({})


class Along(NamedTuple):
    """A case that holds only for the axis which the parameter `dim` selects."""

    case: Case
    dim: Parameter
    default_dim: int


class Builder(NamedTuple):
    """The rows for making a tensor from a list, by what the list holds. None is no trouble."""

    of_tensors: Row
    of_read_numbers: Row | None
    of_dynamic_sizes: Row | None
