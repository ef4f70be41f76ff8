"""The tables in which the rules for sizes are registered.

A rule gives the result of one `Use`, refuses it, or raises `UnknownError`.
"""

from collections.abc import Callable
from typing import TypeAlias

from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.use import Use
from nncheck.analysis.models.table import registered_in

Rule: TypeAlias = Callable[[Use], Result]
Building: TypeAlias = Callable[[Use], dict[str, Result]]

FUNCTIONS: dict[str, Rule] = {}
"""By dotted name. A method or a property of tensors is under `torch.Tensor`.

An in-place method has the rule of its namesake. Operators go by `torch.Tensor.__add__` and so on,
with their operands in the order in which they are written, so the first may be a number.
`__getitem__` gets the indices one by one, and `__setitem__` the value before them.
"""
PROPERTIES: dict[str, Rule] = {}
LAYERS: dict[str, Rule] = {}
"""The `forward` of each of torch's layers, or by `Class.method` another method."""
CONSTRUCTORS: dict[str, Building] = {}
"""Each gives the attributes of the layer, with its weights. A `forward` reads only those."""


def functions(owners: str, names: str) -> Callable[[Rule], Rule]:
    return registered_in(FUNCTIONS, owners, names)


def operations(names: str) -> Callable[[Rule], Rule]:
    """Each is both a function of `torch` and a method of tensors."""
    return functions("torch torch.Tensor", names)


def methods(names: str) -> Callable[[Rule], Rule]:
    return functions("torch.Tensor", names)


def functional(names: str) -> Callable[[Rule], Rule]:
    return functions("torch.nn.functional", names)


def properties(names: str) -> Callable[[Rule], Rule]:
    return registered_in(PROPERTIES, "torch.Tensor", names)


def layers(names: str, owners: str = "torch.nn") -> Callable[[Rule], Rule]:
    return registered_in(LAYERS, owners, names)


def constructors(names: str, owners: str = "torch.nn") -> Callable[[Building], Building]:
    return registered_in(CONSTRUCTORS, owners, names)
