"""Why one of torch's functions, methods or operators refuses its arguments.

A rule gets the arguments in the order of the parameters, with `None` for one that is not known.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from math import prod
from typing import TypeAlias

import torch
from torch import Tensor

from nncheck.findings.text import counted
from nncheck.runtime.sizes.misfit import (
    Misfit,
    clash,
    spelt,
    wrong_channels,
    wrong_ending,
    wrong_rank,
    wrong_size,
)

Arguments: TypeAlias = Sequence[object]
_GROUPS = 6  # the position of that parameter of a convolution


def operation_misfit(name: str, arguments: Arguments) -> Misfit | None:
    rule = _RULES.get(name) or (_broadcast if _is_pointwise(name) else None)
    return rule(arguments) if rule else None


def _is_pointwise(name: str) -> bool:
    packet = getattr(torch.ops.aten, name, None) if name.isidentifier() else None
    overloads = (getattr(packet, each) for each in packet.overloads()) if packet else ()
    return any(torch.Tag.pointwise in overload.tags for overload in overloads)


def _unequal(first: Sequence[int], second: Sequence[int]) -> tuple[int, int] | None:
    """The last two sizes that keep two shapes from broadcasting."""
    pairs = zip(reversed(first), reversed(second), strict=False)
    return next((pair for pair in pairs if pair[0] != pair[1] and 1 not in pair), None)


def _integers(arguments: Arguments) -> list[int] | None:
    """Given one by one, or in one sequence."""
    items = arguments[0] if len(arguments) == 1 else arguments
    items = items if isinstance(items, tuple | list) else [items]
    integers = [each for each in items if type(each) is int]
    return integers if len(integers) == len(items) else None


def _broadcast(arguments: Arguments) -> Misfit | None:
    for first, second in combinations((x for x in arguments if isinstance(x, Tensor)), 2):
        if pair := _unequal(first.shape, second.shape):
            return clash("broadcast", first, "with", second, f"{pair[0]} is not {pair[1]}")
    return None


def _product(arguments: Arguments) -> Misfit | None:
    match arguments:
        case [Tensor() as left, Tensor() as right, *_] if left.dim() and right.dim():
            inner = left.shape[-1], right.shape[-min(2, right.dim())]
            pair = inner if inner[0] != inner[1] else _unequal(left.shape[:-2], right.shape[:-2])
            if pair:
                return clash("multiply", left, "by", right, f"{pair[0]} is not {pair[1]}")
    return None


def _joining(arguments: Arguments, *, stacks: bool) -> Misfit | None:
    match (*arguments, 0):
        case [list(items) | tuple(items), int(axis), *_]:
            tensors = [x for x in items if isinstance(x, Tensor) and (stacks or x.shape != (0,))]
        case _:
            return None
    for other in tensors[1:]:
        first = tensors[0]
        if first.dim() != other.dim():
            return clash("join", first, "and", other, "they differ in their number of axes")
        for index, (one, two) in enumerate(zip(first.shape, other.shape, strict=True)):
            if one != two and (stacks or axis not in (index, index - first.dim())):
                return clash("join", first, "and", other, f"axis {index} has {one} and {two}")
    return None


def _reshaping(arguments: Arguments) -> Misfit | None:
    match arguments:
        case [Tensor() as x, *rest] if (sizes := _integers(rest)) and min(sizes) >= -1:
            known = prod(size for size in sizes if size != -1)
            if known and (x.numel() % known if -1 in sizes else x.numel() != known):
                wanted = f"{'a multiple of ' * (-1 in sizes)}{counted(known, 'element')}"
                text = f"takes {wanted} for {spelt(sizes)}, but gets {x.numel()} in {spelt(x)}{{}}"
                return Misfit(text, (x,))
    return None


def _permuting(arguments: Arguments) -> Misfit | None:
    match arguments:
        case [Tensor() as x, *rest] if axes := _integers(rest):
            return wrong_rank(x, len(axes))
    return None


def _linear(arguments: Arguments) -> Misfit | None:
    match arguments:
        case [Tensor() as x, Tensor() as weight, *_] if weight.dim():
            return wrong_size(x, -1, weight.shape[-1], "feature")
    return None


def _convolution(arguments: Arguments, *, axes: int) -> Misfit | None:
    groups = arguments[_GROUPS] if len(arguments) > _GROUPS else 1
    match arguments, groups:
        case [Tensor() as x, Tensor() as weight, *_], int(groups) if weight.dim() == axes + 2:
            return wrong_channels(x, weight.shape[1] * groups, axes)
    return None


def _layer_norm(arguments: Arguments) -> Misfit | None:
    match arguments:
        case [Tensor() as x, sizes, *_] if ending := _integers([sizes]):
            return wrong_ending(x, ending)
    return None


def _channel_norm(arguments: Arguments) -> Misfit | None:
    """Each of its other tensors has a number for each channel."""
    match [each for each in arguments if isinstance(each, Tensor)]:
        case [x, state, *_] if x is arguments[0] and state.dim() == 1:
            return wrong_size(x, 1, len(state), "channel")
    return None


def class_target(arguments: Arguments) -> Misfit | None:
    match arguments:
        case [Tensor() as scores, Tensor() as target, *_] if scores.dim() > 1:
            classes = (scores.shape[0], *scores.shape[2:])
            if target.shape not in (classes, scores.shape):
                wanted = scores.shape if target.is_floating_point() else classes
                return _wrong_target(scores, wanted, target)
    return None


def same_target(arguments: Arguments, *, broadcasts: bool = False) -> Misfit | None:
    match arguments:
        case [Tensor() as x, Tensor() as target, *_]:
            if _unequal(x.shape, target.shape) if broadcasts else x.shape != target.shape:
                return _wrong_target(x, x.shape, target)
    return None


def _wrong_target(x: Tensor, wanted: Sequence[int], target: Tensor) -> Misfit:
    text = (
        f"gets an input of {spelt(x)}{{}} and a target of {spelt(target)}{{}}, "
        f"but needs {spelt(wanted)}"
    )
    return Misfit(text, (x, target))


_RULES: dict[str, Callable[[Arguments], Misfit | None]] = {
    **dict.fromkeys(("matmul", "mm", "bmm"), _product),
    **dict.fromkeys(("cat", "concat", "concatenate"), partial(_joining, stacks=False)),
    "stack": partial(_joining, stacks=True),
    **dict.fromkeys(("view", "reshape"), _reshaping),
    "permute": _permuting,
    "linear": _linear,
    **{f"conv{axes}d": partial(_convolution, axes=axes) for axes in (1, 2, 3)},
    **dict.fromkeys(("layer_norm", "rms_norm"), _layer_norm),
    **dict.fromkeys(("batch_norm", "group_norm", "instance_norm"), _channel_norm),
    **dict.fromkeys(("cross_entropy", "nll_loss"), class_target),
    **dict.fromkeys(("binary_cross_entropy", "binary_cross_entropy_with_logits"), same_target),
    **dict.fromkeys(
        ("mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss"),
        partial(same_target, broadcasts=True),
    ),
}
