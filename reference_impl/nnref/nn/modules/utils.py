"""Helpers for writing modules and for moving their state."""

from collections.abc import Callable, Iterable, MutableMapping
from typing import Any, TypeVar

__all__ = ["consume_prefix_in_state_dict_if_present"]

_Item = TypeVar("_Item")


def consume_prefix_in_state_dict_if_present(
    state_dict: MutableMapping[str, Any],  # tensors, and whatever `get_extra_state` returns
    prefix: str,
) -> None:
    """Take `prefix`, such as `"module."`, off the keys that have it, and off those of `_metadata`.

    The entries that are renamed move to the end.
    """
    for key in [key for key in state_dict if key.startswith(prefix)]:
        state_dict[key.removeprefix(prefix)] = state_dict.pop(key)
    # Its keys are the paths of modules, which lack the last dot.
    versions = getattr(state_dict, "_metadata", None) or {}
    for path in [path for path in versions if path and f"{path}.".startswith(prefix)]:
        versions[path[len(prefix) :]] = versions.pop(path)


# Layers from other libraries read their sizes with these.


def _ntuple(n: int, name: str = "parse") -> Callable[[_Item | Iterable[_Item]], tuple[_Item, ...]]:
    def read(value: _Item | Iterable[_Item]) -> tuple[_Item, ...]:
        return tuple(value) if isinstance(value, Iterable) else (value,) * n

    read.__name__ = name
    return read


_single = _ntuple(1, "_single")
_pair = _ntuple(2, "_pair")
_triple = _ntuple(3, "_triple")
_quadruple = _ntuple(4, "_quadruple")
