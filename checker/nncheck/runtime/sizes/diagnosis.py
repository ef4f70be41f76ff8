"""From an error that ended a program or a test to the finding that its traceback lacks.

The frames tell which layer failed, but not the operands of `self.a(x) + self.b(x)`, nor what made a
tensor. For those a confined fork calls the module again. If it does not fail in the same way, the
frames and autograd's graph have to do.
"""

from collections.abc import Callable, Container, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import product

import torch
from torch.nn import Module

from nncheck.runtime.census import children, living
from nncheck.runtime.journal import Fault, Place
from nncheck.runtime.plan import Plan
from nncheck.runtime.privacy import causes, sources
from nncheck.runtime.replay.isolation import Announce, Forks, Task, can_isolate
from nncheck.runtime.scope import Scope
from nncheck.runtime.sizes.crash import Crash
from nncheck.runtime.sizes.names import Names
from nncheck.runtime.sizes.origins import Tracer, remembered_origin, tensors_among
from nncheck.runtime.sizes.wording import fault_for, misfit_of
from nncheck.runtime.taps import remove_all_taps

_ERRORS = (RuntimeError, ValueError, IndexError, AssertionError)
_MOST_SECONDS = 10


def diagnose(
    error: BaseException,
    plan: Plan,
    scope: Scope,
    site_of: Callable[[Module], Place | None],
    explained: Container[Place],
) -> Fault | None:
    """`site_of` gives the line that built a layer, if that was seen. A line gets one finding."""
    for crash in _crashes(error, scope):
        assert crash.error.__traceback__ is not None
        place = crash.place or scope.caller(crash.error.__traceback__.tb_frame)
        if place is None or place in explained:
            continue
        operation = crash.operation()
        if misfit_of(crash, operation) or crash.complaint or _compiled(crash):
            names = Names(_models(crash), scope, site_of)
            if crash.calls and can_isolate():
                sources.read_ahead([place.path])
                task = Task(partial(_call_again, crash, place, scope, names), alone=True)
                brief = replace(plan, seconds=min(plan.seconds, _MOST_SECONDS))
                with closing(Forks(brief)) as forks:
                    if isinstance(fault := forks.result(task), Fault):
                        return fault
            origin_of = partial(remembered_origin, names=names)
            if fault := fault_for(crash, operation, place, names, origin_of):
                return fault
    return None


def _crashes(error: BaseException, scope: Scope) -> Iterator[Crash]:
    """The error, and those that it was raised `from`. One that was merely handled was caught."""
    for each in causes(error):
        if isinstance(each, _ERRORS) and each.__traceback__:
            crash = Crash(each, scope)
            if not crash.is_deliberate():
                yield crash
        if each.__cause__ is None:
            return


def _models(crash: Crash) -> list[Module]:
    """Those that were running; and all others, if one of those may have made a tensor."""
    given = [[*args, *kwargs.values()] for _, args, kwargs in crash.calls[:1]]
    if given and not any(tensor.grad_fn for tensor in tensors_among(given)):
        return crash.modules
    modules = living(Module)
    held = {id(child) for module in modules for _, child in children(module)}
    return [*crash.modules, *(module for module in modules if id(module) not in held)]


def _compiled(crash: Crash) -> bool:
    """Whether `torch.compile` met the error while it traced, and has words of its own for it."""
    return type(crash.error).__name__ == "TorchRuntimeError"


def _call_again(
    crash: Crash, place: Place, scope: Scope, names: Names, _: Announce
) -> Fault | None:
    """A module that has changed its state may fail anew; one further in may still fail alike."""
    remove_all_taps()
    for (module, args, kwargs), gradients in product(crash.calls, (False, True)):
        tracer = Tracer(names)
        try:
            with torch._C._EnableTorchFunction(), torch.set_grad_enabled(gradients), tracer:
                module(*args, **kwargs)
        except Exception as error:
            again = Crash(error, scope)
            alike = type(error) is type(crash.error) and str(error) == str(crash.error)
            if (alike and again.place in (place, None)) or (
                _compiled(crash) and not again.is_deliberate()
            ):
                failed = tracer.failed
                operation = failed[1] if failed and failed[0] is error else again.operation()
                return fault_for(again, operation, again.place or place, names, tracer.origin)
    return None
