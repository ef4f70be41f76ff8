"""Make the same calls on an eager module and on its converted twin, and find where they part."""

import inspect
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import torch
from torch import Tensor
from torch.nn import Module
from torch.utils._pytree import tree_leaves, tree_map

from nncheck.runtime.replay.compare import difference
from nncheck.runtime.replay.isolation import Announce
from nncheck.runtime.replay.jobs import Call, Job
from nncheck.runtime.replay.targets import Target, eager_state

EAGER = "eager"
"""The stage in which the user's own code runs unconverted, so that a crash is not the target's."""

Aspect: TypeAlias = Literal["result", "argument", "state", "gradient"]


class EagerFailed(Exception):
    """The copy of the module does not run, so there is nothing to compare with."""


@dataclass(frozen=True, slots=True)
class Parting:
    """The first call on which the two differ, counted from 0.

    `name` is the argument or the attribute that differs. `error` is set if the twin raised.
    """

    step: int
    aspect: Aspect
    clause: str = ""
    name: str = ""
    error: Exception | None = None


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
                break
            try:
                actual = self._run_twin(step, twin_call.on)
            except Exception as error:
                return Parting(step, "result", error=error)
            loose = self.target.turns_ints_to_floats(self.twin, call)
            for name, clause in self._argument_differences(call, twin_call):
                return Parting(step, "argument", clause, name)
            state = next(self._state_differences(unlike), None)
            if found := difference(expected, actual, "result", loose=loose):
                return Parting(step, "result", found, state[0] if state else "")
            if state:
                return Parting(step, "state", state[1], state[0])
        return None

    def gradient_parting(self) -> Parting | None:
        """Compare the gradients of the inputs, for the first call that was made with gradients."""
        calls = ((step, i) for step, i in enumerate(self.indices) if self.call(i).with_gradients)
        if (first := next(calls, None)) is None:
            return None
        step, index = first
        try:
            expected = self._run_eager(step, lambda module: self._gradients(module, index))
        except Exception:
            return None  # the eager module has no such gradient either
        try:
            actual = self._run_twin(step, lambda module: self._gradients(module, index))
        except Exception as error:
            # Export copies each updated buffer over itself, which spoils a backward pass. That is
            # no fault for a program that asks for none.
            call = self.call(index)
            given = tree_leaves((call.args, call.kwargs))
            wanted = any(isinstance(each, Tensor) and each.requires_grad for each in given)
            return Parting(step, "gradient", error=error) if wanted else None
        assert isinstance(expected, dict) and isinstance(actual, dict)
        for name, gradients in expected.items():
            if found := difference(gradients, actual[name], f"{name}.grad"):
                return Parting(step, "gradient", found, name)
        return None

    def call(self, index: int) -> Call:
        return self.target.adapt(self.job.call(index))

    def _run_eager(self, step: int, action: Callable[[Module], object]) -> object:
        self.announce(EAGER)
        seed(step)
        return action(self.eager)

    def _run_twin(self, step: int, action: Callable[[Module], object]) -> object:
        self.announce("running")
        seed(step)
        with self.target.running():
            return action(self.twin)

    def _named(self, call: Call) -> dict[str, object]:
        method = getattr(self.eager, "forward" if call.method == "__call__" else call.method)
        try:
            return dict(inspect.signature(method).bind(*call.args, **call.kwargs).arguments)
        except (TypeError, ValueError):  # a pre-hook changes the arguments
            return {"args": call.args, **call.kwargs}

    def _argument_differences(self, call: Call, twin_call: Call) -> Iterator[tuple[str, str]]:
        twin_arguments = self._named(twin_call)
        for name, value in self._named(call).items():
            if found := difference(value, twin_arguments[name], name):
                yield name, f"after the call, the argument {found}"

    def _state_differences(self, ignored: set[str]) -> Iterator[tuple[str, str]]:
        state = dict(eager_state(self.eager))
        for name, value in self.target.state(self.twin, self.eager):
            compared = name in state and name not in ignored
            if compared and (found := difference(state[name], value, f"self.{name}", loose=True)):
                yield name, f"after the call, {found}"

    def _gradients(self, module: Module, index: int) -> dict[str, object]:
        call = self.call(index)
        leaves: dict[int, Tensor] = {}

        def tracked(value: object) -> object:
            if not _is_differentiable(value):
                return value
            assert isinstance(value, Tensor)
            return leaves.setdefault(id(value), value.detach().requires_grad_()).clone()

        args, kwargs = tree_map(tracked, (call.args, call.kwargs))
        if not leaves:
            return {}
        result = replace(call, args=args, kwargs=kwargs).on(module)
        outputs = [y for y in tree_leaves(result) if _is_differentiable(y) and y.requires_grad]
        seed(0)
        # One scalar: passing weights to `grad` makes torch spend half a second on imports.
        loss = sum((output * torch.randn(output.shape)).sum().real for output in outputs)
        inputs = list(leaves.values())
        found = [torch.zeros_like(leaf) for leaf in inputs]
        if isinstance(loss, Tensor):
            found = list(torch.autograd.grad(loss, inputs, materialize_grads=True))
        by_leaf = dict(zip(leaves, found, strict=True))
        return {
            name: tree_map(lambda value: by_leaf.get(id(value)), argument)
            for name, argument in self._named(call).items()
        }


def _is_differentiable(value: object) -> bool:
    return isinstance(value, Tensor) and (value.is_floating_point() or value.is_complex())
