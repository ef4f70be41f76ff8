"""The places in a signature that hold a tensor."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from nncheck.types import NONE, Instance, TupleType, Type, alternatives, union

RESULT = "return"
Path: TypeAlias = tuple[tuple[int, int], ...]
"""For each tuple on the way, its length and the index in it."""
_TENSORS = ("torch.Tensor", "torch._tensor.Tensor")


class Slot(NamedTuple):
    """In a parameter, or in the `RESULT`."""

    name: str
    path: Path = ()

    def item(self, length: int, index: int) -> "Slot":
        return Slot(self.name, (*self.path, (length, index)))


def _is_tensor(type_: Type) -> bool:
    return isinstance(type_, Instance) and type_.name in _TENSORS


def _items(type_: Type) -> Iterator[tuple[tuple[int, int], Type]]:
    if isinstance(type_, TupleType) and type_.fallback.name == "builtins.tuple":
        for index, item in enumerate(type_.items):
            yield (len(type_.items), index), item


def paths(type_: Type) -> list[Path]:
    """To the plain tensors in a type."""
    found: set[Path] = set()
    for option in alternatives(type_):
        found.update([()] * _is_tensor(option))
        found.update((step, *rest) for step, item in _items(option) for rest in paths(item))
    return sorted(found)


def is_plain(type_: Type) -> bool:
    """Whether it is a tensor, or a tuple with some, and otherwise at most None."""
    return len(alternatives(type_) - {NONE}) == 1 and bool(paths(type_))


def replaced(type_: Type, slot: Slot, change: Callable[[Slot, Instance], Type]) -> Type:
    """With something else for each plain tensor."""

    def changed(option: Type) -> Type:
        if isinstance(option, Instance) and _is_tensor(option):
            return change(slot, option)
        items = [replaced(item, slot.item(*step), change) for step, item in _items(option)]
        return (
            TupleType(tuple(items), option.fallback)
            if items and isinstance(option, TupleType)
            else option
        )

    return union(map(changed, alternatives(type_)))
