"""Try out the usual causes of a difference, so that none is named on a guess."""

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from types import FrameType

import torch
from torch.nn import Module

from nncheck.runtime.frameworks import functions_behind
from nncheck.runtime.replay.compare import difference
from nncheck.runtime.replay.gradients import Gradients
from nncheck.runtime.replay.lockstep import Lockstep
from nncheck.runtime.replay.targets import eager_state


def frozen_attribute(
    pair: Lockstep, new_twin: Callable[[], Module], *, gradients: bool
) -> str | None:
    """An attribute that only the eager module changes, if freezing those ends the difference."""
    kept = dict(pair.target.state(pair.twin, pair.eager))
    after = dict(eager_state(pair.eager))
    changed = [
        name
        for name, before in eager_state(pair.job.module())
        if name not in kept and difference(before, after.get(name), name)
    ]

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


def _frozen(root: Module, names: Iterable[str]) -> Module:
    """Set these attributes back before each call."""
    state = dict(eager_state(root))
    first = {name: deepcopy(state[name]) for name in names}

    def reset(*_: object) -> None:
        for name, value in first.items():
            path, _dot, attribute = name.rpartition(".")
            setattr(root.get_submodule(path), attribute, deepcopy(value))

    root.register_forward_pre_hook(reset, prepend=True)
    return root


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
