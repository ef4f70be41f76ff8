"""What a call is like apart from its sizes, and what went on around it."""

import sys
from collections.abc import Hashable
from dataclasses import replace
from itertools import chain

import torch
from torch import Tensor
from torch.nn import Module
from torch.utils._pytree import tree_flatten

from nncheck.runtime.replay.axes import sizes_of
from nncheck.runtime.replay.configuration import digest
from nncheck.runtime.replay.devices import CPU
from nncheck.runtime.replay.jobs import Call, Enclosing
from nncheck.runtime.scope import stack_from
from nncheck.runtime.torch_state import unnoticed

_STATE = ("_parameters", "_buffers")


def form_of(call: Call) -> Hashable:
    """Equal for calls whose arguments differ only in the sizes and values of their tensors."""
    leaves, structure = tree_flatten((call.args, call.kwargs))
    return str(structure), *map(_fixed_part, leaves)


def _fixed_part(leaf: object) -> Hashable:
    if isinstance(leaf, Tensor):
        return leaf.dtype, leaf.layout, leaf.is_nested, leaf.ndim
    return repr(leaf) if isinstance(leaf, int | float | str | None) else id(type(leaf))


def as_recorded(call: Call, module: Module) -> Call:
    """The call that is being made, with what is too slow to find out unless it is kept."""
    device = _device(call, module)
    is_cast = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    autocast = torch.get_autocast_dtype(device) if is_cast else None
    return replace(call, enclosing=_enclosing(module), device=device, autocast=autocast)


def _device(call: Call, module: Module) -> str:
    """The type of the accelerator that has an argument or a part of the module, if any has."""
    leaves, _ = tree_flatten((call.args, call.kwargs))
    tables = (vars(each).get(name, {}) for each in module.modules() for name in _STATE)
    held = (value for table in tables for value in table.values())
    with unnoticed():
        types = (each.device.type for each in chain(leaves, held) if isinstance(each, Tensor))
        return next((each for each in types if each not in (CPU, "meta")), CPU)


def _enclosing(module: Module) -> Enclosing | None:
    for frame in reversed(list(stack_from(sys._getframe()))):
        if frame.f_code is Call.on.__code__:
            outer = frame.f_locals["self"]
        elif frame.f_code.co_qualname == "Module._call_impl":
            given = frame.f_locals
            if given["self"] is module:
                return None
            outer = Call("__call__", given["args"], given["kwargs"])
        else:
            continue
        return Enclosing(digest(form_of(outer)), tuple(sizes_of(outer).values()))
    return None
