"""What replay needs to know of a target."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from types import FunctionType
from typing import Any

from torch.nn import Module

from nncheck.runtime.journal import Fault
from nncheck.runtime.plan import Plan
from nncheck.runtime.replay.configuration import plain_attributes
from nncheck.runtime.replay.jobs import Call, Job


class Target(ABC):
    """`Any` in these methods is the target's own form of a converted module."""

    name: str
    title: str
    adjective: str
    remedies: tuple[tuple[str, str], ...]
    general_remedy: str
    mismatch_remedy: str
    traces: bool
    """Whether it converts by running the code on one call, rather than by reading it."""
    doubt: str | None = None
    """Set by a conversion after which a fault would prove nothing. It says why."""
    pretends = False
    """Whether code that is traced is told that its tensors are on the device of the real call."""

    def configure(self, plan: Plan) -> None:  # noqa: B027  # most have no settings
        """Take the user's settings for this target."""

    def prepare(self) -> None:
        """Do, once and before forking, what each trial would otherwise repeat."""
        importlib.import_module("numpy.random")
        preload(["utils.serialization"])

    def tapped(self) -> Iterable[FunctionType]:
        """The functions of torch that its trials listen to."""
        return ()

    @abstractmethod
    def sequences(self, job: Job) -> list[list[int]]:
        """The calls to replay, in groups that one conversion can serve."""

    def running(self) -> AbstractContextManager[object]:
        return nullcontext()

    @abstractmethod
    def convert(self, module: Module, first: Call | None) -> Any: ...

    def runnable(self, converted: Any) -> Module:
        assert isinstance(converted, Module)
        return converted

    def save(self, converted: Any, path: Path) -> None:
        """This and `load` are only for a target whose form can be stored."""
        raise NotImplementedError

    def load(self, path: Path) -> Any:
        raise NotImplementedError

    @abstractmethod
    def state(self, runnable: Module, eager: Module) -> Iterator[tuple[str, object]]:
        """Those of the eager module's attributes that the converted one keeps, by their paths."""

    def eager_around(self, job: Job, converted_children: Iterable[str]) -> Module:
        """A copy of the module in which only these submodules are converted."""
        module = job.module()
        for path in converted_children:
            child = self.convert(module.get_submodule(path), None)
            module.set_submodule(path, self.runnable(child))
        return module

    def covers(self, submodule: Module, *, was_called: bool) -> bool:
        """Whether a submodule has been checked once its parent has."""
        return not self.traces or was_called or type(submodule).forward is Module.forward

    def schema(self, converted: Any, path: str) -> str | None:
        """The signature that a submodule's `forward` was given, if the target gives it one."""
        return None

    def only_at_the_top(self, fault: Fault) -> bool:
        """Whether a fault is in what a module takes or gives, and harmless inside a parent."""
        return False

    def adapt(self, call: Call) -> Call:
        """The call as it is made on both sides."""
        return replace(call, method="__call__", pretends=self.pretends) if self.traces else call

    def turns_ints_to_floats(self, runnable: Module, call: Call) -> bool:
        return False


def preload(names: Iterable[str]) -> None:
    """Import these modules of torch."""
    for name in names:
        with suppress(ImportError):  # another torch may have other private modules
            importlib.import_module(f"torch.{name}")


def eager_state(module: Module) -> Iterator[tuple[str, object]]:
    for path, each in module.named_modules():
        tables = (plain_attributes(each), each._parameters, each._buffers)
        for name, value in chain.from_iterable(table.items() for table in tables):
            yield f"{path}.{name}".lstrip("."), value
