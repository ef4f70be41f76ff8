"""A module and a few of its calls, as files in a folder of their own."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from nncheck.runtime.journal import ModuleName, Place
from nncheck.runtime.replay import copies


def _autocast_dtype() -> torch.dtype | None:
    enabled = filter(torch.is_autocast_enabled, ("cpu", "cuda"))
    return next(map(torch.get_autocast_dtype, enabled), None)


@dataclass(frozen=True, slots=True)
class Call:
    method: str
    """`__call__`, or the name of a method that was called directly."""
    args: tuple[Any, ...]  # Any: the program's own values
    kwargs: dict[str, Any]
    with_gradients: bool = field(default_factory=torch.is_grad_enabled)
    autocast: torch.dtype | None = field(default_factory=_autocast_dtype)

    @contextmanager
    def modes(self) -> Iterator[None]:
        """The modes that the program made the call in."""
        with (
            torch.set_grad_enabled(self.with_gradients),
            torch.autocast("cpu", self.autocast) if self.autocast else nullcontext(),
        ):
            yield

    def on(self, module: object) -> object:
        with self.modes():
            return getattr(module, self.method)(*self.args, **self.kwargs)


@dataclass(frozen=True, slots=True)
class Job:
    """`sites` has the line that built each layer, by its path in the module."""

    folder: Path
    subject: str
    name: ModuleName | None
    """None where the module's class is not the user's."""
    place: Place
    caller: Place | None
    sites: dict[str, Place]
    targets: tuple[str, ...]

    @property
    def module_file(self) -> Path:
        return self.folder / "module"

    def call_file(self, index: int) -> Path:
        return self.folder / f"call-{index}"

    def module(self) -> torch.nn.Module:
        """A new copy of the module, as it was before its first call."""
        module: torch.nn.Module = copies.load(self.module_file)
        return module

    def call(self, index: int) -> Call:
        """A new copy of a call, with the arguments as they were before it."""
        call: Call = copies.load(self.call_file(index))
        return call

    def call_indices(self) -> list[int]:
        return sorted(int(path.name[5:]) for path in self.folder.glob("call-*"))

    def publish(self) -> None:
        draft = self.folder / "draft"
        draft.write_bytes(pickle.dumps(self))
        draft.replace(self.folder / "job")


def published_jobs(folder: Path) -> list[Job]:
    jobs: Iterator[Job] = (pickle.loads(path.read_bytes()) for path in folder.glob("*/job"))
    return sorted(jobs, key=lambda job: (job.place, job.folder))
