"""Decide which calls are recorded: the outermost ones, on modules that are held to a target."""

import sys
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
from nncheck.runtime.functions import functions_behind, parameter_defaults
from nncheck.runtime.replay.call_tap import CallTap
from nncheck.runtime.replay.configuration import likeness
from nncheck.runtime.replay.jobs import Call, scripted_mark
from nncheck.runtime.replay.recorder import ByModule, Draft, Recorder, Recording, is_lazy
from nncheck.runtime.replay.transfers import is_capturing
from nncheck.runtime.replay.variety import quick_key
from nncheck.runtime.taps import Listener, Traced, rejoin
from nncheck.runtime.torch_state import is_tracing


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
        self.running: dict[int, _Running] = {}
        self.tap: CallTap | None = None
        self.twins: ByModule[Recording] = ByModule()
        """For each module that the program scripted itself, the recording of its original."""

    def enter(self, frame: FrameType, values: tuple[Any, ...]) -> None:  # Any: as `_call_impl`
        if not self.distance_to_cover(frame):
            self.begin(frame, values[0], "__call__", values[1], values[2])

    def pass_on(self, key: str, module: object, result: object, depth: int = 1) -> object:
        if id(frame := sys._getframe(depth)) in self.running:
            self.leave(frame, module, result)
        return result

    def stay_awake(self) -> None:
        if self.tap:
            self.tap.stay_awake()

    def begin(
        self,
        frame: FrameType,
        module: Module,
        method: str,
        args: tuple[object, ...],
        kwargs: dict[str, object],
    ) -> None:
        """A call starts that no other covers."""
        try:
            if is_tracing():
                return
            key = quick_key(method, args, kwargs)
            if self._recorder.is_routine(module, key):
                self.running[id(frame)] = _Running(frame.f_code, None)
                return
            twin, targets = self.twins.get(module), self._targets_of(module)
            if not (twin or targets) or _is_traced((args, kwargs)):
                return
            call = Call(method, args, kwargs)
            if not twin and not self._recorder.is_steady(module) and is_lazy(module):
                self.running[id(frame)] = _Running(frame.f_code, None, call)
            elif recording := twin or self._recorder.recording_for(module, targets, frame):
                if not (draft := self._recorder.draft(module, recording, call)):
                    recording.note_routine(key)
                self.running[id(frame)] = _Running(frame.f_code, draft)
        except Exception as error:
            self._recorder.failed(module, "a call", "recording it failed", error)

    def leave(self, frame: FrameType, module: Any, result: object) -> None:  # Any: a Module
        if running := self.running.pop(id(frame), None):
            try:
                draft = running.draft
                if running.lazy_call and not is_lazy(module):
                    found = self._recorder.recording_for(module, self._targets_of(module), frame)
                    draft = (
                        self._recorder.draft(module, found, running.lazy_call) if found else None
                    )
                if draft:
                    draft.commit()
                elif self.tap and self.tap.may_sleep and not self.running:
                    self.tap.count_routine_call()
                self._recorder.returned(module)
            except Exception as error:
                self._recorder.failed(module, "a call", "recording it failed", error)

    def distance_to_cover(self, frame: FrameType) -> int:
        """How many frames out the recorded call is that a starting one is a part of, or 0."""
        running = self.running
        running.pop(id(frame), None)  # left by a call that raised, at the same address
        outer, distance = frame.f_back if running else None, 1
        while outer is not None:
            if (call := running.get(id(outer))) is not None and call.code is outer.f_code:
                return distance
            outer, distance = outer.f_back, distance + 1
        return 0


class DirectCapture(Listener):
    """Listens to `forward` or an exported method, for calls that bypass `__call__`."""

    def __init__(self, capture: Capture, name: str, function: FunctionType) -> None:
        self._capture = capture
        self._name = name
        self._function = function
        self._defaults = parameter_defaults(function)
        self._has_begun = False

    def joined_to(self, first: Listener) -> Listener:
        return _Joined(first, self, self._capture, has_begun=self._has_begun)

    def enter_traced(self, point: Traced, values: tuple[object, ...]) -> None:
        if self._capture.tap:  # compiled code may depend on the code of `_call_impl`
            self._capture.tap.may_sleep = False

    def leave(self, frame: FrameType, module: object, result: object) -> None:
        self._capture.leave(frame, module, result)

    def enter(self, frame: FrameType, values: tuple[Any, ...]) -> None:  # Any: as the method's
        if self._capture.distance_to_cover(frame) or not (values and isinstance(values[0], Module)):
            return
        method = getattr(type(values[0]), self._name, None)
        if method is not self._function and self._function not in functions_behind(method):
            return  # an overridden method, reached by `super()`
        if not self._has_begun:
            self._has_begun = True
            rejoin(self._function)
        tap = self._capture.tap
        if tap and tap.is_asleep and (outer := tap.missed_call(frame, values[0])):
            self._capture.begin(frame, values[0], "__call__", outer["args"], outer["kwargs"])
            return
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


class _Joined(Listener):
    """A method's probe and its direct capture, for the price of one on a call inside another.

    It is its own `settled`: a call needs no `enter` if the probe has settled it and it is covered.
    """

    def __init__(
        self, probe: Listener, direct: DirectCapture, capture: Capture, *, has_begun: bool
    ) -> None:
        self._probe, self._direct, self._capture = probe, direct, capture
        self._settled, self._running = probe.settled, capture.running
        self.settled = self
        self._has_begun = has_begun
        self._distance = 0
        self.lane, self.gate = probe.lane, self._is_covered
        if not has_begun:
            vars(self)["pass_on"] = probe.pass_on

    def __contains__(self, classes: object) -> bool:
        return bool(self._running) and classes in self._settled and self._is_covered(2)

    def _is_covered(self, depth: int = 1) -> bool:
        """Whether the call that starts so many frames out is a part of a recorded one."""
        if not self._running:
            return False
        if self._distance:  # a walk makes an object of each frame, so try where the last one ended
            try:
                outer = sys._getframe(self._distance + depth)
            except ValueError:
                return False
            if (call := self._running.get(id(outer))) is not None and call.code is outer.f_code:
                return True
        distance = self._capture.distance_to_cover(sys._getframe(depth))
        if distance and not self._has_begun:  # else an entry of its own might need removing
            self._distance = distance
        return distance > 0

    def enter(self, frame: FrameType, values: tuple[object, ...]) -> None:
        if tuple(map(type, values)) not in self._settled:
            self._probe.enter(frame, values)
        self._direct.enter(frame, values)

    def pass_on(self, key: str, receiver: object, result: object, depth: int = 1) -> object:
        self._probe.pass_on(key, receiver, result, depth + 1)
        return self._capture.pass_on(key, receiver, result, depth + 1)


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
            self._capture.stay_awake()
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
