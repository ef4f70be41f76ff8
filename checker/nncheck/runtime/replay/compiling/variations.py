"""Carry on what varied between the recorded calls, to values that none of them had."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from math import gcd

from torch.nn import Module

from nncheck.runtime.replay.axes import Axis, axis_names, resized, sizes_of, varied_axes
from nncheck.runtime.replay.configuration import outline
from nncheck.runtime.replay.jobs import Call

_MOST_VALUES = 16


@dataclass(frozen=True, slots=True)
class Variation:
    """`name` is as code would read the value. `call_with` makes a call that has another."""

    name: str
    seen: tuple[int, ...]
    call_with: Callable[[int], Call]

    def new_values(self) -> list[int]:
        """Near the largest, and first below it: a model has limits, and may need a multiple."""
        step, top = gcd(*self.seen), max(self.seen)
        below = islice(range(top - step, 1, -step), _MOST_VALUES // 2)
        values = (*below, *range(top + step, top + step * _MOST_VALUES, step))
        return [value for value in values if value not in self.seen][:_MOST_VALUES]


def by_form(calls: Sequence[Call]) -> list[list[Call]]:
    """Calls that differ only in numbers and sizes go together."""
    groups: dict[Hashable, list[Call]] = {}
    for call in calls:
        form = outline((call.args, call.kwargs, call.with_gradients), numbers=False)
        groups.setdefault((form, *sizes_of(call)), []).append(call)
    return list(groups.values())


def variations(calls: Sequence[Call], module: Module) -> Iterator[Variation]:
    for group in by_form(calls):
        together: dict[tuple[int, ...], list[Axis]] = {}
        for axis, series in varied_axes(list(map(sizes_of, group))).items():
            together.setdefault(series, []).append(axis)
        for series, axes in together.items():
            largest = group[series.index(max(series))]
            name = axis_names(largest, module, axes)[0]
            yield Variation(name, series, partial(_with_size, largest, axes))
    yield from _of_plain_arguments(calls, module)


def _with_size(call: Call, axes: list[Axis], size: int) -> Call:
    return resized(call, dict.fromkeys(axes, size))


def _of_plain_arguments(calls: Sequence[Call], module: Module) -> Iterator[Variation]:
    """Whole numbers, and the lengths of lists and tuples."""
    given = [dict(enumerate(call.args)) | call.kwargs for call in calls]
    together: dict[tuple[int, ...], list[int | str]] = {}
    for key, value in given[-1].items():
        alike = [each[key] for each in given if type(each.get(key)) is type(value)]
        if type(value) is int:
            together.setdefault(tuple(alike), []).append(key)
        elif type(value) in (list, tuple) and value:
            together.setdefault(tuple(map(len, alike)), []).append(key)
    for series, keys in together.items():
        if len(set(series)) > 1:
            value = given[-1][keys[0]]
            marked = _with_argument(calls[-1], keys[0], mark := object()).named(module)
            name = next((name for name, each in marked.items() if each is mark), "args")
            name = name if type(value) is int else f"len({name})"
            yield Variation(name, series, partial(_with_count, calls[-1], keys))


def _with_count(call: Call, keys: list[int | str], count: int) -> Call:
    for key in keys:
        old = call.args[key] if isinstance(key, int) else call.kwargs[key]
        new = count if type(old) is int else type(old)(islice(cycle(old), count))
        call = _with_argument(call, key, new)
    return call


def _with_argument(call: Call, key: int | str, value: object) -> Call:
    if isinstance(key, str):
        return replace(call, kwargs=call.kwargs | {key: value})
    return replace(call, args=(*call.args[:key], value, *call.args[key + 1 :]))
