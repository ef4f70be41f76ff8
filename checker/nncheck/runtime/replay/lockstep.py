"""Make the same calls on an eager module and on its converted twin, and find where they part."""

import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, TypeVar

import torch
from torch import Tensor
from torch.nn import Module
from torch.utils._pytree import tree_leaves

from nncheck.runtime.replay import messages
from nncheck.runtime.replay.compare import Difference, difference
from nncheck.runtime.replay.gradients import Gradients
from nncheck.runtime.replay.isolation import Announce
from nncheck.runtime.replay.jobs import Call, Job
from nncheck.runtime.replay.residency import residency
from nncheck.runtime.replay.targets import Target, eager_state
from nncheck.runtime.room import lack_of_room
from nncheck.runtime.sandbox.kernel import refused_deed
from nncheck.runtime.sandbox.shadow import View, seen_through

EAGER = "eager"
"""The stage in which the user's own code runs unconverted, so that a crash is not the target's."""

Aspect: TypeAlias = Literal["result", "argument", "state", "gradient"]
_LEAD_INS = {"argument": "after the call, the argument ", "state": "after the call, "}
_Result = TypeVar("_Result")


class EagerFailed(Exception):
    """The copy of the module does not run, so there is nothing to compare with."""


@dataclass(frozen=True, slots=True)
class Parting:
    """The first call on which the two differ, counted from 0.

    `name` is the argument or the attribute that differs. `error` is set if the twin raised.
    """

    step: int
    aspect: Aspect
    difference: Difference | None = None
    name: str = ""
    error: Exception | None = None

    @property
    def clause(self) -> str:
        if self.error:
            return messages.reason(self.error)
        assert self.difference is not None
        return _LEAD_INS.get(self.aspect, "") + self.difference.clause


def needs_threads(error: BaseException) -> bool:
    """Where there is a GPU, the program's first backward pass starts threads that no fork has."""
    return "Unable to handle autograd's threading" in str(error)


def backward_refusal() -> Exception | None:
    """The error that every backward pass in this process ends with, if there is one."""
    try:
        with torch.enable_grad():
            torch.autograd.backward(torch.ones((), requires_grad=True) * 2)
    except RuntimeError as error:
        return error if needs_threads(error) else None
    return None


def seed(number: int) -> None:
    torch.default_generator.manual_seed(number)
    random.seed(number)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(number)


@dataclass
class Lockstep:
    job: Job
    target: Target
    indices: list[int]
    eager: Module
    twin: Module
    announce: Announce
    backward_error: Exception | None = None
    """Why the gradients could not be compared, where that is no fault."""
    later_error: Exception | None = None
    """Why the eager module could not make all of the calls."""
    _eager_files: View = field(default_factory=dict, init=False)
    _twin_files: View = field(default_factory=dict, init=False)

    def first_parting(self) -> Parting | None:
        # Some attributes differ from the start, by design: a dtype becomes an int.
        unlike = {name for name, _ in self._state_differences(set())}
        for step, index in enumerate(self.indices):
            call, twin_call = self.call(index), self.call(index)
            try:
                expected = self._run_eager(step, call.on)
            except Exception as error:
                if step == 0:
                    raise EagerFailed from error
                del self.indices[step:]  # it relied on something that happened between the calls
                self.later_error = error
                break
            try:
                actual = self._run_twin(step, twin_call.on)
            except Exception as error:
                return Parting(step, "result", error=error)
            loose = self.target.turns_ints_to_floats(self.twin, call)
            for name, changed in self._argument_differences(call, twin_call):
                return Parting(step, "argument", changed, name)
            state = next(self._state_differences(unlike), None)
            if found := difference(expected, actual, "result", loose=loose):
                return Parting(step, "result", found, state[0] if state else "")
            if state:
                return Parting(step, "state", state[1], state[0])
        return None

    def gradient_parting(self) -> Parting | None:
        """Compare the gradients, for the first call that was made with gradients."""
        calls = ((step, i) for step, i in enumerate(self.indices) if self.call(i).with_gradients)
        if (first := next(calls, None)) is None:
            return None
        step, index = first
        call, twin_call = self.call(index), self.call(index)
        try:
            expected = self._run_eager(step, lambda module: Gradients(module, call))
        except Exception as error:
            self.backward_error = (
                error
                if refused_deed(error) or lack_of_room(error) or needs_threads(error)
                else None
            )
            return None  # the eager module has no such gradient either
        try:
            found = self._run_twin(step, lambda twin: expected.first_difference(twin, twin_call))
        except Exception as error:
            # Export writes in place to a buffer that eager replaces, which can spoil a backward
            # pass. That is no fault for a program that may ask for none.
            given = tree_leaves((call.args, call.kwargs))
            wanted = any(isinstance(each, Tensor) and each.requires_grad for each in given)
            if wanted:
                return Parting(step, "gradient", error=error)
            self.backward_error = error
            return None
        return Parting(step, "gradient", found) if found else None

    def call(self, index: int) -> Call:
        return self.target.adapt(self.job.call(index))

    def _run_eager(self, step: int, action: Callable[[Module], _Result]) -> _Result:
        self.announce(EAGER)
        residency.relieve()
        seed(step)
        with seen_through(self._eager_files):
            return action(self.eager)

    def _run_twin(self, step: int, action: Callable[[Module], _Result]) -> _Result:
        self.announce("running")
        residency.relieve()
        seed(step)
        with self.target.running(), seen_through(self._twin_files):
            return action(self.twin)

    def _argument_differences(
        self, call: Call, twin_call: Call
    ) -> Iterator[tuple[str, Difference]]:
        twin_arguments = twin_call.named(self.eager)
        for name, value in call.named(self.eager).items():
            if found := difference(value, twin_arguments[name], name):
                yield name, found

    def _state_differences(self, ignored: set[str]) -> Iterator[tuple[str, Difference]]:
        state = dict(eager_state(self.eager))
        for name, value in self.target.state(self.twin, self.eager):
            residency.relieve()
            compared = name in state and name not in ignored
            if compared and (found := difference(state[name], value, f"self.{name}", loose=True)):
                yield name, found
