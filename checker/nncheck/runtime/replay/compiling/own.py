"""Record the modules that the program compiles itself, with the options that it gives."""

from pathlib import Path
from types import FrameType, MethodType
from typing import Any

import torch
from torch.nn import Module

from nncheck.runtime.functions import functions_behind
from nncheck.runtime.replay import copies
from nncheck.runtime.replay.capture import Capture
from nncheck.runtime.replay.jobs import Job
from nncheck.runtime.replay.recorder import ByModule, Recorder
from nncheck.runtime.taps import Listener, OnEntry, Taps

_OPTIONS = ("fullgraph", "dynamic", "backend", "mode", "options")


class OwnCompiling(Listener):
    """A compiled module's `_call_impl` is traced, so its calls are taken from further out."""

    def __init__(self, recorder: Recorder, capture: Capture, taps: Taps) -> None:
        self._recorder = recorder
        self._capture = capture
        self._taps = taps
        self._options: ByModule[dict[str, object]] = ByModule()
        self._given_options: set[Path] = set()  # such a job is never removed
        self._listening = False

    def start(self) -> None:
        for function in functions_behind(torch.compile):
            self._taps.attach(function, OnEntry(self._on_compile))

    def has(self, module: Module) -> bool:
        return self._options.get(module) is not None

    def enter(self, frame: FrameType, values: tuple[Any, ...]) -> None:  # Any: as `_call_impl`
        if self.has(module := _original(values[0])) and not self._capture.distance_to_cover(frame):
            self._capture.begin(frame, module, "__call__", values[1], values[2])

    def leave(self, frame: FrameType, receiver: Any, result: object) -> None:  # Any: a Module
        if (options := self._options.get(module := _original(receiver))) is not None:
            self._capture.leave(frame, module, result)
            job = self._recorder.latest_job(module)
            if job is None or job.folder in self._given_options or not job.folder.exists():
                return
            self._given_options.add(job.folder)
            try:
                if not (job.folder / "options").exists():
                    copies.store(options, job.folder / "options", self._recorder.scope, 1)
            except Exception as error:
                self._recorder.failed(module, "the options", "they cannot be copied", error)

    def _on_compile(self, frame: FrameType, values: tuple[object, ...]) -> None:
        given = dict(zip(frame.f_code.co_varnames, values, strict=False))
        module = values[0].__self__ if type(values[0]) is MethodType else values[0]
        if not isinstance(module, Module) or given.get("disable"):
            return
        if any(self._recorder.scope.has_class(type(each)) for each in module.modules()):
            self._options.put(module, {name: given[name] for name in _OPTIONS})
            self._recorder.hold_all(module)
            self._capture.stay_awake()
            if not self._listening:
                self._listening = True
                self._taps.attach(vars(Module)["_wrapped_call_impl"], self)


def own_options(job: Job) -> dict[str, Any]:  # Any: the arguments of `torch.compile`
    """Empty if the program does not compile the module."""
    stored = job.folder / "options"
    return copies.load(stored) if stored.exists() else {}


def _original(module: Module) -> Module:
    children = vars(module).get("_modules")
    inner: Module = children.get("_orig_mod", module) if type(children) is dict else module
    return inner
