"""Find the path that a job's calls take through the code, by running them. For use in a fork."""

import sys
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from types import CodeType, FrameType
from typing import Any, TypeAlias

import torch
from torch.nn import Module

from nncheck.runtime.replay.axes import Axis, sizes_of, varied_axes
from nncheck.runtime.replay.circumstances import form_of
from nncheck.runtime.replay.configuration import digest
from nncheck.runtime.replay.jobs import Job
from nncheck.runtime.replay.lockstep import seed
from nncheck.runtime.replay.variety import call_outline
from nncheck.runtime.sandbox.shadow import seen_through
from nncheck.runtime.scope import Scope, home_of

Traits: TypeAlias = frozenset[Hashable]
"""What a job's replay tries. It need not be replayed if another of its kind has all of these."""

_Tracer: TypeAlias = Callable[[FrameType, str, Any], Any]  # Any: as `sys.settrace` has it


def traits_of(job: Job, scope: Scope, copy: Module | None = None) -> Traits:
    """Raises what the module raises: where its calls would go from there is unknown."""
    module, indices = job.module() if copy is None else copy, job.call_indices()
    # A fault in the state shows only on a later call.
    traits: set[Hashable] = {("calls", count) for count in range(len(indices) + 1)}
    sizes: dict[str, list[dict[Axis, int]]] = {}
    forms: set[Hashable] = set()
    with seen_through({}):
        for step, index in enumerate(indices):
            call = replace(job.call(index), pretends=True)
            given = sizes_of(call)
            form = digest((call_outline(call), call.autocast, tuple(given)))
            sizes.setdefault(form, []).append(given)
            forms.add(form_of(call))  # a number that varies makes a compiler start again
            traits.add(("forms", len(forms)))
            jumps = _Jumps(module, scope)
            seed(step)
            jumps.follow(call.on, module)
            traits.add(("path", form, jumps.digest()))
    for form, series in sizes.items():
        traits.update(_variation(form, series))
    return frozenset(traits)


def _variation(form: str, series: list[dict[Axis, int]]) -> Iterator[Hashable]:
    for axis, sizes in varied_axes(series).items():
        yield from (("size", form, axis, size) for size in {0, 1} & set(sizes))
        yield from (("sizes", form, axis, count) for count in range(len(set(sizes) - {0, 1})))


def path_of(job: Job, index: int, scope: Scope, *, pretends: bool) -> str | Exception:
    """The path of one call, as if on its device or else on the CPU; or the error that ends it."""
    module, call = job.module(), replace(job.call(index), pretends=pretends)
    jumps = _Jumps(module, scope)
    seed(0)
    try:
        with seen_through({}):
            jumps.follow(call.on, module)
    except Exception as error:
        return error
    return jumps.digest()


class _Jumps:
    """The steps from one instruction to the next: `a if n > 1 else b` has two ways on one line."""

    def __init__(self, module: Module, scope: Scope) -> None:
        classes = {base for each in module.modules() for base in type(each).__mro__}
        homes = [vars(torch.nn.functional), *map(home_of, classes - set(Module.__mro__))]
        self._homes = set(map(id, homes))
        self._scope = scope
        self._steps: dict[CodeType, set[tuple[int, int]] | None] = {}

    def follow(self, action: Callable[[Module], object], module: Module) -> None:
        sys._getframe().f_trace_opcodes = True  # Python 3.12 wants one such frame beforehand
        sys.settrace(self._on_call)
        try:
            action(module)
        finally:
            sys.settrace(None)

    def digest(self) -> str:
        taken = (
            (code.co_filename, code.co_firstlineno, code.co_name, sorted(steps))
            for code, steps in self._steps.items()
            if steps
        )
        return digest(repr(sorted(taken)))

    def _on_call(self, frame: FrameType, event: str, _: object) -> _Tracer | None:
        if frame.f_code not in self._steps:
            home = frame.f_globals
            followed = id(home) in self._homes or self._scope.has_module(home)
            self._steps[frame.f_code] = set() if followed else None
        if (steps := self._steps[frame.f_code]) is None:
            return None
        frame.f_trace_opcodes = True
        last = -1

        def on_step(frame: FrameType, event: str, _: object) -> _Tracer:
            nonlocal last
            steps.add((last, last := frame.f_lasti))
            return on_step

        return on_step
