"""What stands for any argument of a parameter."""

from collections.abc import Callable
from typing import TypeAlias

from nncheck.analysis.domains.tensors.opens import opened
from nncheck.analysis.domains.tensors.signatures.machine import Covering
from nncheck.analysis.names.scopes import Function, defaults_to_none
from nncheck.analysis.python.kinds import NUMBERS, is_tensor
from nncheck.analysis.python.values import Value
from nncheck.source import tree
from nncheck.types import ANY, NONE, STR, Type, alternatives, union

Types: TypeAlias = Callable[[Function, str], Type]
"""The type of a parameter, or of the `RESULT`."""


def accepted(types: Types, function: Function, parameter: tree.Parameter) -> Type:
    type_ = types(function, parameter.name)
    return union((type_, NONE)) if defaults_to_none(parameter) else type_


def argument(
    machine: Covering,
    types: Types,
    function: Function,
    parameter: tree.Parameter,
    is_of_call: bool = False,
) -> Value:
    """Its type only tells whether it may be a tensor: one from a run may be too narrow."""
    type_, default = accepted(types, function, parameter), parameter.default
    default = default.operand if isinstance(default, tree.UnaryOp) else default
    is_scalar = isinstance(default, tree.Constant) and default.value is not None
    is_simple = is_scalar or alternatives(type_) <= {*NUMBERS, STR, NONE}
    if any(map(is_tensor, alternatives(type_))) or (is_of_call and not is_simple):
        return opened("unknown", "?", type_ if is_tensor(type_) else ANY)
    value = opened("argument", parameter.name)
    machine.domain.numbers.update([value.facts] * is_simple)
    machine.never_none.update([value.facts] * is_scalar)
    return value
