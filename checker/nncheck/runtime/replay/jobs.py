"""A module and a few of its calls, as files in a folder of their own."""

import inspect
import os
import pickle
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import torch

from nncheck.facts.runtime import HOOK_TABLES
from nncheck.runtime.journal import ModuleName, Place
from nncheck.runtime.privacy import withhold
from nncheck.runtime.replay import copies
from nncheck.runtime.replay.configuration import plain_attributes
from nncheck.runtime.replay.devices import CPU, as_if_on

_LARGE = 64 * copies.MEGABYTE
_MOST_SETTINGS_SHOWN = 6


def autocast_dtype() -> torch.dtype | None:
    enabled = filter(torch.is_autocast_enabled, ("cpu", "cuda"))
    return next(map(torch.get_autocast_dtype, enabled), None)


@dataclass(frozen=True, slots=True)
class Enclosing:
    """The outermost call of another module that a call was a part of."""

    form: str
    sizes: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Call:
    method: str
    """`__call__`, or the name of a method that was called directly."""
    args: tuple[Any, ...]  # Any: the program's own values
    kwargs: dict[str, Any]
    with_gradients: bool = field(default_factory=torch.is_grad_enabled)
    autocast: torch.dtype | None = field(default_factory=autocast_dtype)
    enclosing: Enclosing | None = None
    device: str = CPU
    """The type of the device that it ran on. Its copy is always on the CPU."""
    pretends: bool = False
    """Whether the code is told that the tensors are on that device."""

    @contextmanager
    def modes(self) -> Iterator[None]:
        """The modes that the program made the call in."""
        with (
            as_if_on(self.device if self.pretends else CPU),
            torch.set_grad_enabled(self.with_gradients),
            torch.autocast("cpu", self.autocast) if self.autocast else nullcontext(),
        ):
            yield

    def on(self, module: object) -> object:
        with self.modes():
            return getattr(module, self.method)(*self.args, **self.kwargs)

    def named(self, eager: torch.nn.Module) -> dict[str, object]:
        """The arguments, by the names of their parameters."""
        method = getattr(eager, "forward" if self.method == "__call__" else self.method)
        try:
            return dict(inspect.signature(method).bind(*self.args, **self.kwargs).arguments)
        except (TypeError, ValueError):  # a pre-hook changes the arguments
            return {"args": self.args, **self.kwargs}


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
    number: int
    """Its turn among the recordings. The folder's name changes from run to run."""
    build: str
    """Equal for modules that differ only in their sizes and other numbers."""
    settings: dict[str, str]
    """The module's own attributes that are short enough to show."""
    likeness: str
    """As `build`, but equal in training and in evaluation."""
    kind: str
    """Equal for modules that can stand for each other, if their calls take the same path."""
    hook_sites: dict[int, Place] = field(default_factory=dict)
    """The line that attached each hook, by the id of its handle."""
    left_out: tuple[str, ...] = ()
    """The paths of layers that its copies lack. The others keep theirs."""

    @property
    def configuration(self) -> str:
        """The same under every target, and under every parent."""
        return self.folder.name.partition("-")[0]

    @property
    def module_file(self) -> Path:
        return self.folder / "module"

    @property
    def abridged_file(self) -> Path:
        """It may hold the module without the layers that are left out, which loads sooner."""
        return self.folder / "abridged"

    def call_file(self, index: int) -> Path:
        return self.folder / f"call-{index}"

    def module(self) -> torch.nn.Module:
        """A new copy of the module, as it was before its first call."""
        is_short = self.left_out and self.abridged_file.exists()
        module: torch.nn.Module = copies.load(self.abridged_file if is_short else self.module_file)
        for holder, _, name in (path.rpartition(".") for path in self.left_out):
            module.get_submodule(holder)._modules.pop(name, None)
        if passing := [int(path.name[5:]) for path in self.folder.glob("hook-*")]:
            for each, table, hook in product(module.modules(), HOOK_TABLES, passing):
                vars(each).get(table, {}).pop(hook, None)
        for each in module.modules():
            withhold(*plain_attributes(each).values())
        return module

    def size(self) -> int:
        files = (*self.folder.glob("module"), *self.folder.glob("call-*"))
        return sum(path.stat().st_size for path in files)

    def is_large(self) -> bool:
        return self.size() > _LARGE

    def as_compiled(self) -> Hashable:
        """Equal for jobs that a compiler, which reads types and not numbers, refuses alike."""
        left_out = len(list(self.folder.glob("hook-*")))
        sites = *self.sites.items(), *self.hook_sites.values()
        return self.build, self.place, sites, left_out

    def hooks_in_force(self) -> Hashable:
        """Which of the module's hooks are replayed, in a form that other jobs can share."""
        passing = {int(path.name[5:]) for path in self.folder.glob("hook-*")}
        sites = frozenset(site for hook, site in self.hook_sites.items() if hook not in passing)
        return sites, bool(passing)

    def leave_out_hook(self, handle_id: int) -> None:
        (self.folder / f"hook-{handle_id}").touch()

    @property
    def fatal_mark(self) -> Path:
        """A file that exists if the program died in scripting this module."""
        return self.folder / "fatal"

    def call(self, index: int) -> Call:
        """A new copy of a call, with the arguments as they were before it."""
        call: Call = copies.load(self.call_file(index))
        withhold(*call.args, *call.kwargs.values())
        return call

    def call_indices(self) -> list[int]:
        return sorted(int(path.name[5:]) for path in self.folder.glob("call-*"))

    def has_instructions(self) -> bool:
        """Whether the program has left more than calls: its options, or a mark that it died."""
        names = os.listdir(self.folder) if self.folder.exists() else ()  # noqa: PTH208
        return any(name.startswith(("options", "own-export-", "fatal")) for name in names)

    def is_published(self) -> bool:
        return (self.folder / "job").exists()

    def publish(self) -> None:
        draft = self.folder / "draft"
        draft.write_bytes(pickle.dumps(self))
        draft.replace(self.folder / "job")


def distinctions(jobs: list[Job]) -> dict[Path, str]:
    """For each job, a clause with those settings in which the jobs of its class differ."""
    values: dict[tuple[Place, str], set[str]] = {}
    for job in jobs:
        for name, value in job.settings.items():
            values.setdefault((job.place, name), set()).add(value)

    def clause(job: Job) -> str:
        own = [f"`{n}={v}`" for n, v in job.settings.items() if len(values[job.place, n]) > 1]
        return f", with {', '.join(own[:_MOST_SETTINGS_SHOWN])}" if own else ""

    return {job.folder: clause(job) for job in jobs}


def scripted_mark(journal: Path, likeness: str) -> Path:
    """A file that exists if the program itself has compiled such a module."""
    return journal / f"scripted-{likeness}"


def exported_mark(job: Job) -> Path:
    """A file that exists if the program itself has exported such a module."""
    return job.folder.parent / f"exported-{job.likeness}"


def published_jobs(folder: Path) -> list[Job]:
    jobs: Iterator[Job] = (pickle.loads(path.read_bytes()) for path in folder.glob("*/job"))
    return sorted(jobs, key=lambda job: (job.place, job.number, job.folder))
