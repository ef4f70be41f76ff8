"""Try out the usual causes of a difference, so that none is named on a guess."""

import math
import pickle
import random
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from types import FrameType
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import Module
from torch.utils._pytree import tree_map_only

from nncheck.runtime.functions import functions_behind
from nncheck.runtime.replay.compare import difference
from nncheck.runtime.replay.gradients import Gradients
from nncheck.runtime.replay.jobs import Call, Job
from nncheck.runtime.replay.lockstep import Lockstep, seed
from nncheck.runtime.replay.targets import eager_state
from nncheck.runtime.sandbox.shadow import seen_through

_MANY_CALLS = 120_000  # most of the periods that people choose divide it


def frozen_attribute(
    pair: Lockstep, new_twin: Callable[[], Module], *, gradients: bool
) -> str | None:
    """An attribute that only the eager module changes, if freezing those ends the difference."""
    changed = sorted(_changed(pair), key=list(dict(eager_state(pair.eager))).index)

    def parts(twin: Module) -> bool:
        """From an eager module in which all of them are frozen."""
        trial = replace(pair, eager=_frozen(pair.job.module(), changed), twin=twin)
        return bool(trial.first_parting() or (gradients and trial.gradient_parting()))

    with suppress(Exception):  # then nothing is proved
        if changed and not parts(new_twin()):
            for name in changed:
                if parts(_frozen(pair.job.module(), set(changed) - {name})):
                    return name
    return None


def _changed(pair: Lockstep) -> set[str]:
    """The attributes that the calls changed or made in eager, of those that the twin lacks."""
    kept = dict(pair.target.state(pair.twin, pair.eager))
    before = dict(eager_state(pair.job.module()))
    return {
        name
        for name, value in eager_state(pair.eager)
        if name not in kept and (name not in before or difference(before[name], value, name))
    }


def lost_attributes(pair: Lockstep) -> set[str]:
    """The attributes whose updates the twin has not made, after calls on which the two agreed."""
    state = dict(eager_state(pair.eager))

    def in_twin(name: str) -> object:
        found: object = pair.twin
        for part in name.split("."):
            found = getattr(found, part, None)
        return found

    return {name for name in _changed(pair) if difference(state[name], in_twin(name), name)}


def needed_attribute(job: Job, calls: Sequence[Callable[[], Call]], lost: set[str]) -> str | None:
    """One of the `lost` attributes without whose updates some later result would be another.

    A cache that is computed again when it is missing is not needed, nor is an unread log.
    """

    def results(module: Module, made: Sequence[Callable[[], Call]]) -> list[object]:
        found = []
        with seen_through({}):
            for step, call in enumerate(made):
                seed(step)
                found.append(tree_map_only(Tensor, _snapshot, call().on(module)))
        return found

    def differ(module: Module, expected: list[object], made: Sequence[Callable[[], Call]]) -> bool:
        return difference(expected, results(module, made), "") is not None

    twice, names = [*calls, *calls], sorted(lost)
    with suppress(Exception):  # then nothing is proved
        expected = results(job.module(), twice)
        if differ(_frozen(job.module(), names), expected, twice):
            if differ(job.module(), expected, twice):
                return None
            # Of a cache and its length, neither can be frozen alone. So they are thawed one by one.
            for count, name in enumerate(names, 1):
                if not differ(_frozen(job.module(), names[count:]), expected, twice):
                    return name
        # A counter may start to matter only after many calls.
        for name, first, step in _counters(job, calls[0], names):
            for count in (_MANY_CALLS - 1, _MANY_CALLS):
                module = job.module()
                _set(module, name, first + count * step)
                if differ(module, expected[:1], calls[:1]):
                    return None if differ(job.module(), expected[:1], calls[:1]) else name
    return None


def _snapshot(tensor: Tensor) -> Tensor:
    return tensor.detach().clone()


def _counters(
    job: Job, call: Callable[[], Call], names: Iterable[str]
) -> Iterator[tuple[str, float, float]]:
    """The numbers that each call moves by the same step, with their first value and that step."""
    module = job.module()
    states = [dict(eager_state(module))]
    if numbers := [name for name in names if type(states[0].get(name)) in (int, float)]:
        with seen_through({}):
            for _ in range(2):
                call().on(module)
                states.append(dict(eager_state(module)))
    for name in numbers:
        first, second, third = (cast(float, state[name]) for state in states)
        if second != first and math.isclose(third - second, second - first):
            yield name, first, second - first


def _frozen(root: Module, names: Collection[str]) -> Module:
    """Set these attributes back before each call."""
    state = dict(eager_state(root))
    first = {name: deepcopy(state[name]) for name in names if name in state}

    def reset(*_: object) -> None:
        for name in names:
            if name in first:
                _set(root, name, deepcopy(first[name]))
            else:
                path, _dot, attribute = name.rpartition(".")
                with suppress(AttributeError):
                    delattr(root.get_submodule(path), attribute)

    root.register_forward_pre_hook(reset, prepend=True)
    return root


def _set(root: Module, name: str, value: Any) -> None:  # Any: whatever the attribute held
    path, _, attribute = name.rpartition(".")
    setattr(root.get_submodule(path), attribute, value)


def draws_in_python(pair: Lockstep) -> bool:
    """Whether the eager calls take numbers from Python's or NumPy's global generator."""

    def states() -> bytes:
        numpy = sys.modules.get("numpy")
        return pickle.dumps((random.getstate(), numpy and numpy.random.get_state()))

    module, calls = pair.job.module(), [*map(pair.call, pair.indices)]
    before = states()
    with seen_through({}), suppress(Exception):
        for call in calls:
            call.on(module)
    return states() != before


def has_own_backward(pair: Lockstep, index: int) -> bool:
    """Whether a call attaches a gradient hook, or applies a custom `autograd.Function`."""
    ways = (torch.Tensor.register_hook, torch.autograd.Function.apply)
    codes = {function.__code__ for way in ways for function in functions_behind(way)}
    found: list[bool] = []

    def on_event(frame: FrameType, event: str, _: object) -> None:
        if frame.f_code in codes:
            found.append(True)

    module, call = pair.job.module(), pair.call(index)
    sys.setprofile(on_event)
    try:
        with suppress(Exception):
            Gradients(module, call)
    finally:
        sys.setprofile(None)
    return bool(found)
