"""Python's operators, on values that are partly known."""

import operator
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from nncheck.analysis.names.scopes import External
from nncheck.analysis.python.kinds import (
    DEFINITIONS,
    NUMBERS,
    as_items,
    is_callable,
    is_constant,
    is_container,
    is_module,
    is_tensor,
)
from nncheck.analysis.python.values import (
    Closure,
    Constant,
    Items,
    Object,
    OneOf,
    Partial,
    Table,
    Value,
    either,
    is_live,
    type_of,
    widened,
)
from nncheck.types import ANY, BOOL, FLOAT, INT, NONE, STR, TENSOR, alternatives, union

_ARITHMETIC: dict[str, Callable[[Any, Any], Constant]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "//": operator.floordiv, "%": operator.mod,
}  # fmt: skip
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt,
    ">=": operator.ge, "is": operator.is_, "is not": operator.is_not,
    "in": lambda part, whole: part in whole, "not in": lambda part, whole: part not in whole,
}  # fmt: skip
IDENTITY, MEMBERSHIP = ("is", "is not"), ("in", "not in")


def truth(value: Value) -> bool | None:
    if is_constant(value):
        return bool(value)
    match value:
        case Items(exact=True, kind="tuple" | "list"):
            return bool(value.values)
        case Table(exact=True):
            return bool(value.entries)
        case OneOf():
            return common_truth(value.values)
        case Object() if is_container(value):
            return None
    return True if is_callable(value) or is_module(value) or isinstance(value, External) else None


def common_truth(values: Iterable[Value]) -> bool | None:
    truths = set(map(truth, values))
    return truths.pop() if len(truths) == 1 else None


def flag(answer: bool | None) -> Value:
    return BOOL if answer is None else answer


def binary(left: Value, op: str, right: Value) -> Value:
    """Of numbers, strings and tensors."""
    if isinstance(left, int | float) and isinstance(right, int | float) and op in _ARITHMETIC:
        with suppress(ArithmeticError):
            result = _ARITHMETIC[op](left, right)
            return (
                result if isinstance(result, int | float) and abs(result) < 1e9 else widened(result)
            )
    if isinstance(left, str) and isinstance(right, str) and op == "+" and len(left) < 200:
        return left + right
    one, other = type_of(left), type_of(right)
    if is_tensor(one) or is_tensor(other):
        return TENSOR
    if one in NUMBERS and other in NUMBERS:
        if op == "**" and FLOAT not in (one, other):
            return ANY if not isinstance(right, int) else INT if right >= 0 else FLOAT
        if op in ("&", "|", "^") and one == other:
            return one
        return FLOAT if op == "/" or FLOAT in (one, other) else INT
    return STR if one == STR and op in ("+", "%", "*") else ANY


def compare(left: Value, op: str, right: Value) -> Value:
    """True or False where it is known, else the type of the result."""
    if is_constant(left) and is_constant(right):
        with suppress(TypeError):
            return _COMPARISONS[op](left, right)
    if op in MEMBERSHIP:
        found = _contains(right, left)
        return BOOL if found is None else found == (op == "in")
    if op in (*IDENTITY, "==", "!=") and (same := _same(left, right)) is not None:
        return same == (op in ("is", "=="))
    if op in IDENTITY:
        return BOOL
    if is_tensor(left) or is_tensor(right):
        return TENSOR
    return ANY if ANY in (type_of(left), type_of(right)) else BOOL


def _same(left: Value, right: Value) -> bool | None:
    if is_constant(left) and is_constant(right):
        return left == right
    if isinstance(left, DEFINITIONS) and isinstance(right, DEFINITIONS):
        return left == right
    if left is None or right is None:
        other = right if left is None else left
        if isinstance(other, (*DEFINITIONS, Closure, Partial, Object, Items)):
            return False
        return None if {NONE, ANY} & alternatives(type_of(other)) else False
    return None


def _contains(whole: Value, part: Value) -> bool | None:
    if not isinstance(whole, Items | Table) or (whole.place and not whole.exact):
        return None
    items = as_items(whole)
    answers = {_same(part, item) for item in items.values}
    return True if True in answers else False if items.exact and None not in answers else None


def any_of(values: Sequence[Value]) -> Value:
    """Some one of these. It is not known which, so no path is sure to give any of them."""
    found = either(map(widened, values)) if values else ANY
    if not isinstance(found, OneOf) or is_live(found):
        return found
    return values[0] if all(map(is_module, values)) else type_of(found)


def soft_join(values: Sequence[Value]) -> Value:
    """One of these, without the claim that each occurs."""
    joined = either(values) if values else ANY
    is_claim = isinstance(joined, OneOf) and not (joined.doubtful or is_live(joined))
    return union(map(type_of, values)) if is_claim else joined
