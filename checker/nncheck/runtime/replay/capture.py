"""Decide which calls are recorded: the outermost ones, on modules that are held to a target."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from inspect import CO_VARARGS, CO_VARKEYWORDS
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import Any

import torch
from torch.nn import Module
from torch.utils._pytree import tree_leaves

from nncheck.facts.runtime import SYMBOLIC_VALUES
from nncheck.runtime.fingerprint import is_one_of
from nncheck.runtime.frameworks import functions_behind, is_tracing, parameter_defaults
from nncheck.runtime.replay.configuration import likeness
from nncheck.runtime.replay.jobs import Call, scripted_mark
from nncheck.runtime.replay.recorder import ByModule, Draft, Recorder, Recording, is_lazy
from nncheck.runtime.replay.transfers import is_capturing
from nncheck.runtime.scope import stack_from
from nncheck.runtime.taps import Listener


@dataclass(slots=True)
class _Running:
    """A call that covers all calls inside it."""

    code: CodeType
    draft: Draft | None
    lazy_call: Call | None = None


class Capture(Listener):
    """Listens to `Module._call_impl`, which sees the arguments before any hook does."""

    def __init__(self, recorder: Recorder, targets_of: Callable[[Module], tuple[str, ...]]) -> None:
        self._recorder = recorder
        self._targets_of = targets_of
        self._running: dict[int, _Running] = {}
        self.twins: ByModule[Recording] = ByModule()
        """For each module that the program scripted itself, the recording of its original."""

    def enter(self, frame: FrameType, values: tuple[Any, ...]) -> None:  # Any: as `_call_impl`
        self.begin(frame, values[0], "__call__", values[1], values[2])

    def begin(
        self,
        frame: FrameType,
        module: Module,
        method: str,
        args: tuple[object, ...],
        kwargs: dict[str, object],
    ) -> None:
        self._running.pop(id(frame), None)  # left by a call that raised, at the same address
        try:
            twin, targets = self.twins.get(module), self._targets_of(module)
            if not (twin or targets) or self._is_covered(frame) or _is_traced((args, kwargs)):
                return
            call = Call(method, args, kwargs)
            if not twin and is_lazy(module):
                self._running[id(frame)] = _Running(frame.f_code, None, call)
            elif recording := twin or self._recorder.recording_for(module, targets, frame):
                draft = self._recorder.draft(module, recording, call)
                self._running[id(frame)] = _Running(frame.f_code, draft)
        except Exception as error:
            self._recorder.failed(module, "a call", "recording it failed", error)

    def leave(self, frame: FrameType, module: Any, result: object) -> None:  # Any: a Module
        if running := self._running.pop(id(frame), None):
            try:
                draft = running.draft
                if running.lazy_call and not is_lazy(module):
                    found = self._recorder.recording_for(module, self._targets_of(module), frame)
                    draft = (
                        self._recorder.draft(module, found, running.lazy_call) if found else None
                    )
                if draft:
                    draft.commit()
                self._recorder.returned(module)
            except Exception as error:
                self._recorder.failed(module, "a call", "recording it failed", error)

    def _is_covered(self, frame: FrameType) -> bool:
        return bool(self._running) and any(
            (running := self._running.get(id(outer))) and running.code is outer.f_code
            for outer in stack_from(frame.f_back)
        )


class DirectCapture(Listener):
    """Listens to `forward` or an exported method, for calls that bypass `__call__`."""

    def __init__(self, capture: Capture, name: str, function: FunctionType) -> None:
        self._capture = capture
        self._name = name
        self._function = function
        self._defaults = parameter_defaults(function)

    def leave(self, frame: FrameType, module: object, result: object) -> None:
        self._capture.leave(frame, module, result)

    def enter(self, frame: FrameType, values: tuple[Any, ...]) -> None:  # Any: as the method's
        if not values or not isinstance(values[0], Module):
            return
        method = getattr(type(values[0]), self._name, None)
        if method is not self._function and self._function not in functions_behind(method):
            return  # an overridden method, reached by `super()`
        code = frame.f_code
        named = code.co_argcount + code.co_kwonlyargcount
        given = [
            (name, value)
            for name, value in zip(code.co_varnames[1:named], values[1:], strict=False)
            if name not in self._defaults or value is not self._defaults[name]
        ]
        extra = values[named] if code.co_flags & CO_VARARGS else ()
        # Arguments go by position up to the first one that was left out.
        leading = [
            value
            for (name, value), own in zip(
                given, code.co_varnames[1 : code.co_argcount], strict=False
            )
            if name == own
        ]
        kwargs = dict(given[len(leading) :])
        if extra:
            leading = list(values[1 : code.co_argcount])
            kwargs = {k: v for k, v in given if k in code.co_varnames[code.co_argcount : named]}
        if code.co_flags & CO_VARKEYWORDS:
            kwargs |= values[-1]
        self._capture.begin(frame, values[0], self._name, (*leading, *extra), kwargs)


class OwnScripting(Listener):
    """Listens to `torch.jit.script`: a module that the program scripts is held to TorchScript."""

    def __init__(self, recorder: Recorder, capture: Capture, journal: Path) -> None:
        self._recorder = recorder
        self._capture = capture
        self._journal = journal
        self._running: dict[int, tuple[Recording, set[str]]] = {}
        """With each recording, the likeness of each module that is being compiled."""
        self.classes: set[type] = set()

    def enter(self, frame: FrameType, values: tuple[object, ...]) -> None:
        self._running.pop(id(frame), None)
        module = values[0]
        if isinstance(module, Module) and not isinstance(module, torch.jit.ScriptModule):
            try:
                own = [m for m in module.modules() if self._recorder.scope.has_class(type(m))]
                if own and (recording := self._recorder.recording_for(module, ("script",), frame)):
                    self._recorder.hold(recording, module)
                    self._running[id(frame)] = recording, set(map(likeness, (module, *own)))
            except Exception as error:
                self._recorder.failed(module, "replay", "recording failed", error)

    def leave(self, frame: FrameType, module: object, result: object) -> None:
        if id(frame) in self._running:
            recording, compiled = self._running.pop(id(frame))
            self._capture.twins.put(result, recording)
            self._recorder.hand_over(recording, module, result)
            self.classes.add(type(module))
            if job := recording.job:
                self._recorder.publish(job, (scripted_mark(self._journal, m) for m in compiled))

    def publish_fatal(self, crashed_frames: Iterable[FrameType]) -> None:
        """Have these calls replayed. A failure that the program catches is the program's affair."""
        for frame in crashed_frames:
            if id(frame) in self._running and (job := self._running.pop(id(frame))[0].job):
                self._recorder.publish(job, [job.fatal_mark])


def _is_traced(arguments: object) -> bool:
    return (
        is_tracing()
        or is_capturing()
        or torch._C._functorch.peek_interpreter_stack() is not None
        or any(is_one_of(cls, SYMBOLIC_VALUES) for cls in set(map(type, tree_leaves(arguments))))
    )
