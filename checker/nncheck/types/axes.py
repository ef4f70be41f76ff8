"""Match a shape against axis patterns in jaxtyping's notation."""

import ast
import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias

Sizes: TypeAlias = dict[str, tuple[int, ...]]
"""The size that each axis name has taken so far in one call."""

_ARITHMETIC: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}


def shape_matches(shape: Sequence[int], axes: Sequence[int | str], sizes: Sizes) -> bool:
    """Whether `shape` fits `axes`. Names that are new to `sizes` are bound there."""
    patterns = [str(axis).rpartition("=")[2] for axis in axes]
    spread = [index for index, pattern in enumerate(patterns) if _is_variadic(pattern)]
    spare = len(shape) - len(patterns)
    if spare < -len(spread) or (spare and not spread):
        return False
    groups: list[tuple[int, ...]] = [(size,) for size in shape]
    if spread:
        start, stop = spread[0], spread[0] + spare + 1
        groups[start:stop] = [tuple(shape[start:stop])]
    return all(_fits(*pair, sizes) for pair in zip(groups, patterns, strict=True))


def _is_variadic(pattern: str) -> bool:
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
        return group == (_evaluate(ast.parse(name, mode="eval").body, sizes),)
    except (SyntaxError, KeyError, ZeroDivisionError):
        return True


def _evaluate(node: ast.expr, sizes: Sizes) -> int:
    """The size that an axis such as `2*width` stands for. KeyError where that is not known."""
    match node:
        case ast.Constant(int(size)):
            return size
        case ast.Name(name):
            return sizes[name][0]
        case ast.BinOp(left, operation, right):
            return _ARITHMETIC[type(operation)](_evaluate(left, sizes), _evaluate(right, sizes))
    raise KeyError(node)
