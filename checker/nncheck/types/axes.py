"""Match a shape against axis patterns in jaxtyping's notation."""

import ast
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

Sizes: TypeAlias = dict[str, tuple[int, ...]]
"""The size that each axis name has taken so far in one call."""

DTYPE_CLASSES = {
    "Float": frozenset({"float16", "bfloat16", "float32", "float64"}),
    "Int": frozenset({"int8", "int16", "int32", "int64"}),
    "Bool": frozenset({"bool"}),
    "Shaped": frozenset[str](),
}
"""Those of jaxtyping's that are written. The last allows any dtype."""

_Size = TypeVar("_Size")
_ARITHMETIC: dict[type[ast.operator], Callable[[Any, Any], Any]] = {  # Any: a size
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}


def shape_matches(shape: Sequence[int], axes: Sequence[int | str], sizes: Sizes) -> bool:
    """Whether `shape` fits `axes`. Names that are new to `sizes` are bound there."""
    patterns = [str(axis).rpartition("=")[2] for axis in axes]
    spread = [index for index, pattern in enumerate(patterns) if is_variadic(pattern)]
    spare = len(shape) - len(patterns)
    if spare < -len(spread) or (spare and not spread):
        return False
    groups: list[tuple[int, ...]] = [(size,) for size in shape]
    if spread:
        start, stop = spread[0], spread[0] + spare + 1
        groups[start:stop] = [tuple(shape[start:stop])]
    return all(_fits(*pair, sizes) for pair in zip(groups, patterns, strict=True))


def is_variadic(pattern: str) -> bool:
    return pattern == "..." or pattern.lstrip("#_?").startswith("*")


def _fits(group: tuple[int, ...], pattern: str, sizes: Sizes) -> bool:
    name = pattern.lstrip("#*_?")
    modifiers = pattern.removesuffix(name)
    if name == "..." or "_" in modifiers or "?" in modifiers:
        return True
    if "#" in modifiers and ("*" in modifiers or group == (1,)):
        return True
    if name.isidentifier():
        return sizes.setdefault("*" * ("*" in modifiers) + name, group) == group
    try:
        return group == (size_of(name, lambda other: sizes[other][0]),)
    except KeyError:
        return True


def size_of(axis: str, named: Callable[[str], _Size]) -> _Size | int:
    """The size that an axis such as `2*width` stands for. KeyError where that is not known."""

    def evaluate(node: ast.expr) -> _Size | int:
        match node:
            case ast.Constant(int(size)):
                return size
            case ast.Name(name):
                return named(name)
            case ast.BinOp(left, operation, right):
                found: _Size = _ARITHMETIC[type(operation)](evaluate(left), evaluate(right))
                return found
        raise KeyError(axis)

    try:
        return evaluate(ast.parse(axis, mode="eval").body)
    except (SyntaxError, ValueError, ZeroDivisionError) as error:
        raise KeyError(axis) from error
