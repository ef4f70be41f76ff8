"""Find torch's modules and what they hold, without running any code of the program's."""

import gc
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator
from itertools import islice
from types import FrameType
from typing import Any, TypeVar

from torch import Tensor
from torch.nn import Module

DICTS = (dict, OrderedDict, defaultdict)
CONTAINERS = frozenset({list, tuple, deque, *DICTS})
_MOST_ITEMS = 64
_DEEPEST = 3

_Instance = TypeVar("_Instance")


def living(*classes: type[_Instance]) -> list[_Instance]:
    """Their instances. This goes through all objects of the process."""
    return [each for each in gc.get_objects() if issubclass(type(each), classes)]


def receiver_of(frame: FrameType) -> Module | None:
    """The module whose method runs in a frame."""
    code = frame.f_code
    name = code.co_varnames[0] if code.co_argcount and "." in code.co_qualname else "self"
    value = frame.f_locals.get(name) if name in (*code.co_varnames, *code.co_freevars) else None
    return value if issubclass(type(value), Module) else None


def children(module: Module) -> list[tuple[str, Module]]:
    table = vars(module).get("_modules", {})
    return [(name, child) for name, child in table.items() if child is not None]


def tree(*roots: Module) -> dict[int, Module]:
    """These modules and all that are registered in them, by their ids."""
    found: dict[int, Module] = {}
    waiting = list(roots)
    for module in waiting:
        if id(module) not in found:
            found[id(module)] = module
            waiting += (child for _, child in children(module))
    return found


def held_by(value: Any, depth: int = _DEEPEST) -> Iterator[tuple[tuple[object, ...], object]]:
    """The modules and tensors among the first items of a plain container, each with its keys.

    Any: the value of an attribute.
    """
    if depth and type(value) in CONTAINERS:
        items = value.items() if type(value) in DICTS else enumerate(value)
        for key, item in list(islice(items, _MOST_ITEMS)):
            if issubclass(type(item), (Module, Tensor)):
                yield (key,), item
            elif type(item) in CONTAINERS:
                yield from (((key, *keys), each) for keys, each in held_by(item, depth - 1))
