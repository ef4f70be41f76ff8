"""Choose the calls of a module that are worth keeping: the first, and those with something new."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, TypeAlias

import torch

from nncheck.runtime.replay.configuration import DEEPEST, ITEMS_READ, outline
from nncheck.runtime.replay.jobs import Call, autocast_dtype

Reason: TypeAlias = Literal["first", "types", "sizes"]
ROOM: dict[Reason, int] = {"first": 4, "types": 4, "sizes": 6}
"""Each reason has its own room, so that calls of one kind cannot crowd out the others."""
_SIZES_FOR_AN_AXIS = 2
_LENGTHS_FOR_A_LIST = 3  # a compiler that settles needs two, so only a third shows that it does not

_Extent: TypeAlias = tuple[tuple[object, ...], int | None]
"""The path to a tensor and one of its dimensions, or the path to a list and None."""


@dataclass(frozen=True, slots=True)
class Novelty:
    """Why a call is kept, and what it adds."""

    reason: Reason
    types: Hashable
    sizes: dict[tuple[Hashable, _Extent], int]


class Variety:
    """What the calls that were kept of one module have between them."""

    def __init__(self) -> None:
        self._kept: Counter[Reason] = Counter()
        self._types: set[Hashable] = set()
        self._sizes: dict[tuple[Hashable, _Extent], set[int]] = {}

    def novelty(self, call: Call) -> Novelty | None:
        """None for a call that is not to be kept."""
        types = call_outline(call)
        known = types in self._types
        # Lists of two lengths have two outlines, so a length is compared across outlines.
        sizes = {
            (None if extent[1] is None else types, extent): size
            for extent, size in _extents((call.args, call.kwargs), ())
        }
        grown = any(
            (known or extent[1] is None) and self._is_new(form, extent, size)
            for (form, extent), size in sizes.items()
        )
        reasons: dict[Reason, bool] = {"first": True, "types": not known, "sizes": grown}
        for reason, holds in reasons.items():
            if holds and self._kept[reason] < ROOM[reason]:
                return Novelty(reason, types, sizes)
        return None

    def add(self, novelty: Novelty) -> None:
        self.spend(novelty)
        self._types.add(novelty.types)
        for key, size in novelty.sizes.items():
            self._sizes.setdefault(key, set()).add(size)

    def spend(self, novelty: Novelty) -> None:
        """Use up a call's room, though it may not have been kept."""
        self._kept[novelty.reason] += 1

    def _is_new(self, form: Hashable, extent: _Extent, size: int) -> bool:
        seen = self._sizes.get((form, extent))
        if seen is None or size in seen:
            return False
        most = _LENGTHS_FOR_A_LIST if extent[1] is None else _SIZES_FOR_AN_AXIS
        return size <= 1 or len(seen - {0, 1}) < most  # compilers treat 0 and 1 apart


def call_outline(call: Call) -> Hashable:
    """What of a call, beside its sizes and numbers, could send code down another path."""
    return outline(
        (call.method, call.args, call.kwargs, call.with_gradients, call.autocast), numbers=False
    )


def quick_key(method: str, args: tuple[object, ...], kwargs: dict[str, object]) -> Hashable:
    """Equal only for calls of which none is new beside another. None if it cannot tell quickly."""
    autocast = torch._C._is_any_autocast_enabled() and autocast_dtype()
    parts: list[object] = [method, torch.is_grad_enabled(), autocast, *kwargs]
    return tuple(parts) if _add_parts(parts, (*args, *kwargs.values()), 1) else None


def _add_parts(parts: list[object], values: Iterable[Any], depth: int) -> bool:  # Any: by `cls`
    for value in values:
        cls = type(value)
        parts.append(cls)
        if cls is torch.Tensor and not value.is_nested:
            parts += value.shape, value.dtype, value.is_cpu
        elif cls is bool or cls is str:
            parts.append(value)
        elif depth < DEEPEST and (cls is tuple or cls is list or cls is dict):
            parts.append(len(value))
            items = value.items() if cls is dict else value
            if not _add_parts(parts, islice(items, ITEMS_READ), depth + 1):
                return False
        elif not (value is None or cls is int or cls is float):
            return False
    return True


def _extents(value: object, path: tuple[object, ...]) -> Iterator[tuple[_Extent, int]]:
    if isinstance(value, torch.Tensor):
        if not (torch.nn.parameter.is_lazy(value) or value.is_nested):
            yield from (((path, dimension), size) for dimension, size in enumerate(value.shape))
    elif len(path) < DEEPEST and isinstance(value, dict):
        for index, item in zip(range(ITEMS_READ), dict.values(value), strict=False):
            yield from _extents(item, (*path, index))
    elif len(path) < DEEPEST and isinstance(value, list | tuple):
        yield (path, None), len(value)
        for index, item in enumerate(value[:ITEMS_READ]):
            yield from _extents(item, (*path, index))
