"""When two modules, or two calls, count as the same for replay."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import is_dataclass
from enum import Enum
from functools import partial
from types import BuiltinFunctionType, FunctionType

import torch

from nncheck.facts.runtime import HOOK_TABLES, MEMBER_TABLES
from nncheck.runtime.functions import functions_behind
from nncheck.runtime.privacy import may_show, shown_name

_BUILT_IN_STATE = frozenset(vars(torch.nn.Module())) - {"training"}
_MODES = ("training", "__overloads__")  # scripting a module leaves the second on it
_FLAGS = (bool, str, type(None), Enum, torch.dtype)
_DATA = (*_FLAGS, int, float, list, tuple, dict)
_MOST_OPTIONS = 512
ITEMS_READ = 16
DEEPEST = 4
_NUMBERS = (int, float, torch.dtype)
_LONGEST_SETTING = 24
_LONG_INTEGER = 1_000_000


def plain_attributes(module: torch.nn.Module) -> dict[str, object]:
    """What a module keeps beside its parameters, buffers, children and hooks."""
    return {name: value for name, value in vars(module).items() if name not in _BUILT_IN_STATE}


def settings(module: torch.nn.Module) -> dict[str, str]:
    """The public flags, numbers and words of a module that may be shown, as text."""
    public = (item for item in plain_attributes(module).items() if not item[0].startswith("_"))
    texts = {shown_name(name): repr(value) for name, value in public if _is_setting(value)}
    return {name: text for name, text in texts.items() if len(text) <= _LONGEST_SETTING}


def _is_setting(value: object) -> bool:
    items = value if type(value) is list or type(value) is tuple else [value]
    return len(items) <= ITEMS_READ and all(
        _is_plain_number(item) or (not isinstance(item, Enum) and may_show(item)) for item in items
    )


def _is_plain_number(value: object) -> bool:
    """A long integer is less often a size than the number of an account."""
    return abs(value) < _LONG_INTEGER if type(value) is int else type(value) in _NUMBERS


def configuration(module: torch.nn.Module, *, numbers: bool, modes: bool = True) -> Hashable:
    """Classes, flags and hooks, down the whole tree; and with `numbers`, sizes and the like."""
    parts: list[Hashable] = []
    for each in module.modules():
        state = vars(each)
        if isinstance(each, torch.jit.ScriptModule):  # its class may be made for this instance
            parts.append(getattr(each, "original_name", ""))
            continue
        parts.append(id(type(each)))
        plain = plain_attributes(each)
        if not modes:
            plain = {name: value for name, value in plain.items() if name not in _MODES}
        for table in (plain, *(state[name] for name in MEMBER_TABLES)):
            parts += [(name, outline(value, numbers)) for name, value in table.items()]
        parts += [outline(hook, False) for name in HOOK_TABLES for hook in state[name].values()]
    return tuple(parts)


def is_flag(value: object) -> bool:
    """Whether a value counts in full, and not by its type alone."""
    return isinstance(value, _FLAGS)


def likeness(module: torch.nn.Module) -> str:
    """Equal for modules that a compiler reads alike."""
    return digest(configuration(module, numbers=False, modes=False))


def kind(module: torch.nn.Module, is_own: Callable[[type], bool]) -> Hashable:
    """As `configuration` without numbers, and whatever the count and order of equal layers.

    A 0 or a 1 hides faults, as in `x * self.scale`, so those count in the user's own classes.
    In other layers only a rate of 0.0 does: it makes a dropout draw no random numbers.
    """
    layers: set[str] = set()
    for each in module.modules():
        state, own = vars(each), is_own(type(each))
        if isinstance(each, torch.jit.ScriptModule):
            layers.add(getattr(each, "original_name", ""))
            continue
        parts: set[Hashable] = {id(type(each))}
        for table in (plain_attributes(each), *(state[name] for name in MEMBER_TABLES)):
            for name, value in table.items():
                items = value[:ITEMS_READ] if type(value) is list else [value]
                label = "" if name.isdecimal() else name
                parts.add((label, type(value).__name__))
                parts.update((label, outline(item, False)) for item in items)
                if type(value) is float or (own and type(value) is int):
                    parts.add((label, value == 0, own and value == 1, own and value < 0))
        parts.update(
            (name, outline(hook, False)) for name in HOOK_TABLES for hook in state[name].values()
        )
        layers.add(repr(sorted(map(repr, parts))))
    return id(type(module)), tuple(sorted(layers))


def digest(identity: Hashable) -> str:
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:32]


def outline(value: object, numbers: bool, depth: int = 0) -> Hashable:
    """What of a value could send code down another path."""
    if isinstance(value, torch.Tensor):
        if torch.nn.parameter.is_lazy(value) or value.is_nested:
            return "tensor without a shape"
        return str(value.dtype), value.is_cpu, tuple(value.shape) if numbers else value.ndim
    if isinstance(value, _FLAGS) or (numbers and isinstance(value, int | float)):
        return repr(value)
    if isinstance(value, FunctionType | partial):
        return tuple(function.__qualname__ for function in functions_behind(value))
    if isinstance(value, BuiltinFunctionType):
        return value.__qualname__
    if depth < DEEPEST and isinstance(value, dict):
        value = [*dict.items(value)][:ITEMS_READ]
    if depth < DEEPEST and isinstance(value, list | tuple):
        items = tuple(outline(item, numbers, depth + 1) for item in value[:ITEMS_READ])
        return type(value).__name__, items
    if depth < DEEPEST and (options := _options(value)):
        flags = ((name, outline(item, False, depth + 1)) for name, item in options.items())
        return type(value).__name__, tuple(flags)
    return type(value).__name__


def _options(value: object) -> dict[str, object]:
    """The public fields of an object that holds settings, such as a model's `config`.

    Its numbers may be counters, and its sizes show in the weights, so only flags count.
    """
    try:  # its class may have a `__getattribute__`, which is the user's code
        fields = object.__getattribute__(value, "__dict__")
    except (AttributeError, TypeError):
        return {}
    if type(fields) is not dict or len(fields) > _MOST_OPTIONS:
        return {}
    is_plain = is_dataclass(type(value)) or all(isinstance(v, _DATA) for v in fields.values())
    return {k: v for k, v in fields.items() if not str(k).startswith("_")} if is_plain else {}
