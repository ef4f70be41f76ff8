"""Copy each distinct module, and a short sequence of its calls, as the program makes them."""

import threading
import weakref
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Generic, TypeVar

import torch
from torch.nn import Module

from nncheck.runtime.files import class_place
from nncheck.runtime.identity import identify
from nncheck.runtime.journal import Failure, Journal, Place, Skip
from nncheck.runtime.privacy import one_line, shown_class
from nncheck.runtime.replay import copies
from nncheck.runtime.replay.axes import Axis, resized, sizes_of
from nncheck.runtime.replay.circumstances import as_recorded
from nncheck.runtime.replay.configuration import configuration, digest, kind, likeness, settings
from nncheck.runtime.replay.jobs import Call, Job
from nncheck.runtime.replay.passing_hooks import PassingHooks
from nncheck.runtime.replay.snapshot import Snapshot
from nncheck.runtime.replay.thinning import Thin, Thinning
from nncheck.runtime.replay.variety import Novelty, Variety
from nncheck.runtime.room import lack_of_room
from nncheck.runtime.scope import Scope

_MOST_JOBS_FOR_AN_INSTANCE = 8
_MOST_ROUTINE_KEYS = 4096
_READINGS_BEFORE_A_SNAPSHOT = 32

_Value = TypeVar("_Value")


class ByModule(Generic[_Value]):
    """A weak mapping by identity, since a module may define `__eq__`."""

    def __init__(self) -> None:
        self._values: dict[int, _Value] = {}

    def get(self, module: object) -> _Value | None:
        return self._values.get(id(module))

    def put(self, module: object, value: _Value) -> _Value:
        if id(module) not in self._values:
            weakref.finalize(module, self._values.pop, id(module), None).atexit = False
        self._values[id(module)] = value
        return value


@dataclass(slots=True)
class Recording:
    """A job that still takes calls. It has no `job` where another process records it.

    The job's files are removed if another job stands for it. A call with something new then starts
    it again.
    """

    job: Job | None
    kept: int = 0
    variety: Variety = field(default_factory=Variety)
    first_sizes: dict[Hashable, dict[Axis, int]] = field(default_factory=dict)
    """Those of the first call of each outline."""
    routine: set[Hashable] = field(default_factory=set)
    """The quick keys of calls that had nothing new."""

    def note_routine(self, key: Hashable) -> None:
        if len(self.routine) == _MOST_ROUTINE_KEYS:
            self.routine.clear()
        if key:
            self.routine.add(key)


@dataclass(slots=True)
class Draft:
    """A call that is stored, and counts once it returns."""

    recording: Recording
    files: list[Path]
    novelty: Novelty

    def commit(self) -> None:
        assert self.recording.job is not None
        for file in self.files:
            file.replace(self.recording.job.call_file(self.recording.kept))
            self.recording.kept += 1
        self.recording.variety.add(self.novelty)
        self.recording.job.publish()


@dataclass(frozen=True, slots=True)
class _InOtherSizes:
    """It is loaded as a call. Resizing it now would run operators in the program."""

    call: Call
    sizes: dict[Axis, int]

    def __reduce__(self) -> tuple[object, ...]:
        return resized, (self.call, self.sizes)


@dataclass(slots=True)
class _Instance:
    """What a module changes in itself is state. What others change is a new configuration."""

    by_flags: dict[Hashable, Recording | None] = field(default_factory=dict)
    flags_after_call: Hashable = None
    current: Recording | None = None
    is_held: bool = False
    last_held: Recording | None = None
    may_change_itself: bool = False
    """Whether its configuration must be read after each call, and not only before."""
    snapshot: Snapshot | None = None
    """Of `flags_after_call`, once those have been the same for a while."""
    was_training: bool = False
    equal_readings: int = 0

    def flags(self, module: Module) -> Hashable:
        if self.snapshot:
            if self.snapshot.holds():
                return self.flags_after_call
            self.snapshot, self.equal_readings = None, 0
            self.may_change_itself |= module.training == self.was_training
        flags = configuration(module, numbers=False)
        self.equal_readings = self.equal_readings + 1 if flags == self.flags_after_call else 0
        if self.equal_readings == _READINGS_BEFORE_A_SNAPSHOT:
            with suppress(Exception):  # a tensor may have no dtype or rank to read
                self.snapshot, self.was_training = Snapshot(module), module.training
        return flags


class Recorder:
    def __init__(
        self,
        scope: Scope,
        journal: Journal,
        folder: Callable[[], Path],
        megabytes: int,
        thin: Thin | None = None,
    ) -> None:
        self._thinning = thin and Thinning(thin)
        self.scope = scope
        self.sites: ByModule[Place] = ByModule()
        self.hooks = PassingHooks(scope)
        self._journal = journal
        self._folder = folder
        self._megabytes = megabytes
        self._instances: ByModule[_Instance] = ByModule()
        self._recordings: dict[Path, Recording | None] = {}

    def recording_for(
        self, module: Module, targets: tuple[str, ...], frame: FrameType
    ) -> Recording | None:
        """Where the calls of a module go, or None if it cannot be copied."""
        instance = self._instances.get(module) or self._instances.put(module, _Instance())
        flags = instance.flags(module)
        if flags is not instance.flags_after_call and flags != instance.flags_after_call:
            if (flags, targets) not in instance.by_flags:
                if len(instance.by_flags) == _MOST_JOBS_FOR_AN_INSTANCE:
                    reason = f"one instance had over {_MOST_JOBS_FOR_AN_INSTANCE} of them"
                    self.skip(module, "some configurations", reason)
                    return Recording(None)
                instance.by_flags[flags, targets] = self._start(module, targets, frame)
            instance.current = instance.by_flags[flags, targets]
        if instance.is_held and instance.current and instance.current is not instance.last_held:
            instance.last_held = instance.current
            self.hold(instance.current, module)
        instance.flags_after_call = flags
        return instance.current

    def latest_job(self, module: Module) -> Job | None:
        instance = self._instances.get(module)
        return instance.current.job if instance and instance.current else None

    def is_steady(self, module: Module) -> bool:
        """Whether the module is as it has been for many calls."""
        instance = self._instances.get(module)
        return bool(instance and instance.snapshot and instance.snapshot.holds())

    def is_routine(self, module: Module, key: Hashable) -> bool:
        """Whether a call is sure to have nothing new. `key` is its quick key."""
        instance = self._instances.get(module)
        if instance is None or instance.snapshot is None or instance.current is None:
            return False
        return key in instance.current.routine and instance.snapshot.holds()

    def returned(self, module: Module) -> None:
        instance = self._instances.get(module)
        if instance and (instance.may_change_itself or not instance.snapshot):
            instance.flags_after_call = instance.flags(module)

    def draft(self, module: Module, recording: Recording, call: Call) -> Draft | None:
        """Store a call, if it is among the first or unlike those before it."""
        if recording.job is None or (novelty := recording.variety.novelty(call)) is None:
            return None
        sizes = sizes_of(call)
        first = recording.first_sizes.setdefault(novelty.types, sizes)
        call = as_recorded(call, module)
        calls: list[object] = [call]
        if self._restart(recording, module) and first is not sizes and first.keys() == sizes.keys():
            # The earlier calls are gone. This shows that there were some, and what has varied.
            changed = {axis: first[axis] for axis, now in sizes.items() if first[axis] != now}
            calls += [_InOtherSizes(call, changed)] * all(map(sizes.get, changed))
        if recording.job is None:
            return None
        name = f"pending-{threading.get_ident()}"
        files = [recording.job.folder / f"{name}-{number}" for number in range(len(calls))]
        try:
            for each, file in zip(calls, files, strict=True):
                copies.store(each, file, self.scope, self._megabytes)
        except Exception as error:
            self.failed(module, "a call", "its arguments cannot be copied", error)
            recording.variety.spend(novelty)  # or a loop of such calls would pay for each
            recording.job.publish()
            return None
        return Draft(recording, files, novelty)

    def hold(self, recording: Recording, module: Module) -> None:
        """Keep the job of a module that the program converts itself."""
        if self._restart(recording, module):
            recording.variety, recording.first_sizes, recording.routine = Variety(), {}, set()
        self.hand_over(recording, None, module)

    def hold_all(self, module: Module) -> None:
        """The same, for each recording that the module's calls go to from now on."""
        instance = self._instances.get(module) or self._instances.put(module, _Instance())
        instance.is_held, instance.snapshot, instance.equal_readings = True, None, 0

    def hand_over(self, recording: Recording, holder: object, heir: object) -> None:
        if self._thinning and recording.job:
            self._thinning.hold(recording.job, heir, instead_of=holder)

    def publish(self, job: Job, marks: Iterable[Path] = ()) -> None:
        try:
            for mark in marks:
                mark.touch()
            job.publish()
        except OSError as error:
            self._journal.write(lack_of_room(error) or Failure(one_line(error)))

    def skip(self, module: Module, what: str, reason: str) -> None:
        subject = f"{what} of `{shown_class(type(module))}`"
        self._journal.write(Skip(self._place_of(module), subject, reason))

    def failed(self, module: Module, what: str, reason: str, error: Exception) -> None:
        if failure := lack_of_room(error):
            self._journal.write(failure)
        why = str(error) if isinstance(error, copies.TooLarge) else one_line(error)
        self.skip(module, what, f"{reason} ({why})")

    def _start(
        self, module: Module, targets: tuple[str, ...], frame: FrameType
    ) -> Recording | None:
        folder = self._folder() / "-".join((digest(configuration(module, numbers=True)), *targets))
        if folder not in self._recordings:
            self._recordings[folder] = self._copy(module, folder, targets, frame)
        return self._recordings[folder]

    def _copy(
        self, module: Module, folder: Path, targets: tuple[str, ...], frame: FrameType
    ) -> Recording | None:
        sites = {path: at for path, each in module.named_modules() if (at := self.sites.get(each))}
        caller, place = self.scope.caller(frame.f_back), self._place_of(module)
        job = Job(
            folder,
            shown_class(type(module)),
            identify(module, self.scope),
            place,
            caller,
            sites,
            targets,
            len(self._recordings),
            digest(configuration(module, numbers=False)),
            settings(module),
            likeness(module),
            digest((kind(module, self.scope.has_class), place, tuple(sorted({*sites.values()})))),
        )
        return self._store(module, job)

    def _restart(self, recording: Recording, module: Module) -> bool:
        """Copy the module again, as it is now, if its job has been removed."""
        if recording.job is None or recording.job.folder.exists():
            return False
        self._folder()
        again = self._store(module, recording.job)
        recording.job, recording.kept = again.job if again else None, 0
        return True

    def _store(self, module: Module, job: Job) -> Recording | None:
        if self._thinning and not job.folder.exists():
            self._thinning.admit(job)
        try:
            job.folder.mkdir(parents=True)
        except FileExistsError:
            return Recording(None)
        try:
            copies.store(module, job.module_file, self.scope, self._megabytes)
            self.hooks.copied(module, job)
        except Exception as error:
            self.failed(module, "replay", "it cannot be copied", error)
            return None
        return Recording(job)

    def _place_of(self, module: Module) -> Place:
        """The class statement; for a layer that is not the user's, the line that built it."""
        if not self.scope.has_class(type(module)) and (site := self.sites.get(module)):
            return site
        own = (type(each) for each in module.modules() if self.scope.has_class(type(each)))
        return class_place(next(own, type(module)))


def is_lazy(module: Module) -> bool:
    """Whether the module has parameters or buffers that its first call will make."""
    return any(map(torch.nn.parameter.is_lazy, (*module.parameters(), *module.buffers())))
