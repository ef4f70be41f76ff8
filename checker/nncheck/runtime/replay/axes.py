"""The axes of a call's tensors: which of them varied, and the same call in other sizes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import Module
from torch.utils._pytree import (
    keystr,
    tree_flatten,
    tree_leaves,
    tree_leaves_with_path,
    tree_unflatten,
)

from nncheck.runtime.privacy import shown_name
from nncheck.runtime.replay.jobs import Call

Axis: TypeAlias = tuple[int, int]
"""A tensor's place among the leaves of a call's arguments, and one of its dimensions."""


def sizes_of(call: Call) -> dict[Axis, int]:
    return {
        (place, dimension): size
        for place, leaf in enumerate(tree_leaves((call.args, call.kwargs)))
        if isinstance(leaf, Tensor) and not leaf.is_nested
        for dimension, size in enumerate(leaf.shape)
    }


def varied_axes(sizes: Sequence[Mapping[Axis, int]]) -> dict[Axis, tuple[int, ...]]:
    """For calls of one form, each axis that was not always the same, with its size in each."""
    series = {axis: tuple(each[axis] for each in sizes) for axis in sizes[0]}
    return {axis: its for axis, its in series.items() if len(set(its)) > 1}


def resized(call: Call, sizes: Mapping[Axis, int]) -> Call:
    """Elements are repeated or cut off, so that indices and masks keep values that are valid."""
    leaves, structure = tree_flatten((call.args, call.kwargs))
    for (place, dimension), size in sizes.items():
        tensor = leaves[place]
        chosen = torch.arange(size) % tensor.size(dimension)
        longer = tensor.detach().index_select(dimension, chosen)
        leaves[place] = longer.requires_grad_().clone() if tensor.requires_grad else longer
    args, kwargs = tree_unflatten(leaves, structure)
    return replace(call, args=args, kwargs=kwargs)


def axis_names(call: Call, module: Module, axes: Iterable[Axis]) -> list[str]:
    """As the module's code would read them: `x.size(0)`, `batch['mask'].size(1)`."""
    names = _leaf_names(call, module)
    return [f"{names[place]}.size({dimension})" for place, dimension in axes]


def varied_numbers(calls: Iterable[Call], module: Module) -> list[str]:
    """The names of the plain numbers among the arguments that were not always the same."""
    seen: dict[str, set[str]] = {}
    for call in calls:
        leaves = tree_leaves((call.args, call.kwargs))
        for place, name in _leaf_names(call, module).items():
            if type(leaves[place]) in (int, float):
                seen.setdefault(name, set()).add(repr(leaves[place]))
    return [name for name, values in seen.items() if len(values) > 1]


def _leaf_names(call: Call, module: Module) -> dict[int, str]:
    leaves, structure = tree_flatten((call.args, call.kwargs))
    args, kwargs = tree_unflatten(range(len(leaves)), structure)
    return {
        place: f"{name}{shown_name(keystr(path))}"
        for name, argument in replace(call, args=args, kwargs=kwargs).named(module).items()
        for path, place in tree_leaves_with_path(argument)
    }
