"""The program's own calls of `torch.export.export`: which axes it wants dynamic, and how."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from torch.nn import Module
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from nncheck.runtime.replay import copies
from nncheck.runtime.replay.axes import Axis, axis_names
from nncheck.runtime.replay.jobs import Call, Job, exported_mark
from nncheck.runtime.replay.recorder import Recorder, Recording
from nncheck.runtime.taps import Listener

_OPTIONS = ("dynamic_shapes", "strict", "prefer_deferred_runtime_asserts_over_guards")
_MOST_FOR_A_JOB = 4


@dataclass(frozen=True, slots=True)
class OwnExport:
    example: Call
    options: dict[str, Any]  # Any: as torch takes them
    dynamic: list[Axis]


@dataclass(frozen=True, slots=True)
class _Running:
    job: Job
    file: Path
    axes: list[str]
    module: Module
    recording: Recording
    example: Call


def own_exports(job: Job) -> list[Path]:
    """Each file holds an `OwnExport` of this very module."""
    return sorted(job.folder.glob("own-export-*"))


def declared_axes(job: Job) -> set[str] | None:
    """The axes that the program made dynamic, if it exported such a module in any mode or size."""
    mark = exported_mark(job)
    return set(mark.read_text(encoding="utf-8").splitlines()) if mark.exists() else None


class OwnExporting(Listener):
    """Listens to `torch.export.export`."""

    def __init__(
        self, recorder: Recorder, targets_of: Callable[[Module], tuple[str, ...]], megabytes: int
    ) -> None:
        self._recorder = recorder
        self._targets_of = targets_of
        self._megabytes = megabytes
        self._running: dict[int, _Running] = {}

    def enter(self, frame: FrameType, values: tuple[Any, ...]) -> None:  # Any: as `export`'s
        self._running.pop(id(frame), None)
        module = values[0]
        if isinstance(module, Module) and isinstance(values[1], tuple):
            try:
                if any("export" in self._targets_of(each) for each in module.modules()):
                    self._begin(frame, module, values)
            except Exception as error:
                self._recorder.failed(module, "the program's own export", "recording failed", error)

    def leave(self, frame: FrameType, module: Any, result: object) -> None:  # Any: a Module
        if running := self._running.pop(id(frame), None):
            try:
                self._commit(running)
            except Exception as error:
                self._recorder.failed(module, "the program's own export", "recording failed", error)

    def publish_fatal(self, crashed_frames: Iterable[FrameType]) -> None:
        """Have these exports replayed. A failure that the program catches is its own affair."""
        for frame in crashed_frames:
            if running := self._running.pop(id(frame), None):
                self._commit(running)

    def _begin(self, frame: FrameType, module: Module, values: tuple[Any, ...]) -> None:
        call = Call("__call__", values[1], dict(values[2] or {}))
        given = dict(zip(frame.f_code.co_varnames, values, strict=False))
        options = {name: given[name] for name in _OPTIONS if name in given}
        # A `ShapesCollection` knows its tensors by identity, which no copy keeps.
        if resolve := getattr(options["dynamic_shapes"], "dynamic_shapes", None):
            options["dynamic_shapes"] = resolve(module, call.args, call.kwargs)
        dynamic = _dynamic_axes(call, module, options["dynamic_shapes"])
        targets = self._targets_of(module) or ("export",)
        self._recorder.hold_all(module)
        recording = self._recorder.recording_for(module, targets, frame)
        if not recording or not (job := recording.job):
            return
        if (count := len(own_exports(job))) < _MOST_FOR_A_JOB:
            file = job.folder / f"pending-own-export-{count}"
            own = OwnExport(call, options, dynamic)
            copies.store(own, file, self._recorder.scope, self._megabytes)
            axes = axis_names(call, module, dynamic)
            self._running[id(frame)] = _Running(job, file, axes, module, recording, call)

    def _commit(self, running: _Running) -> None:
        running.file.replace(running.file.with_name(running.file.name.removeprefix("pending-")))
        with exported_mark(running.job).open("a", encoding="utf-8") as mark:
            mark.writelines(f"{name}\n" for name in running.axes)
        # An example may be filler, so it counts as a call only where there is no other.
        if not running.recording.kept and (
            draft := self._recorder.draft(running.module, running.recording, running.example)
        ):
            draft.commit()


def _dynamic_axes(call: Call, module: Module, shapes: object) -> list[Axis]:
    """Read `dynamic_shapes`, which mirrors the arguments by name or by position."""
    leaves, structure = tree_flatten((call.args, call.kwargs))
    args, kwargs = tree_unflatten(range(len(leaves)), structure)
    named = Call(call.method, args, kwargs).named(module)

    def walk(places: object, spec: object) -> Iterator[Axis]:
        if not isinstance(spec, Mapping | list | tuple):
            return
        if isinstance(places, int):
            if isinstance(leaves[places], torch.Tensor):
                sizes = spec.items() if isinstance(spec, Mapping) else enumerate(spec)
                rank = leaves[places].ndim
                yield from ((places, at % rank) for at, size in sizes if _is_dynamic(size))
        elif isinstance(spec, Mapping):
            for key, part in places.items() if isinstance(places, Mapping) else ():
                yield from walk(part, spec.get(key))
        else:
            parts = tree_leaves(places, is_leaf=lambda each: each is not places)
            for part, its in zip(parts, spec, strict=False):
                yield from walk(part, its)

    return list(walk(named, shapes))


def _is_dynamic(size: object) -> bool:
    return not (size is None or isinstance(size, int) or size == torch.export.Dim.STATIC)
