"""Record while the program runs, and replay when it is over."""

import multiprocessing
import os
import shutil
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from types import FrameType, FunctionType
from weakref import WeakSet

import torch
from torch.nn import Module

from nncheck.runtime.drafts import SCRIPTED, SCRIPTING_CALL, key_of
from nncheck.runtime.files import NoSource, class_place
from nncheck.runtime.functions import functions_behind
from nncheck.runtime.journal import Failure, Journal, Place, Tally
from nncheck.runtime.plan import Plan
from nncheck.runtime.privacy import one_line, shown_class, sources
from nncheck.runtime.quiet import no_collections, no_warnings
from nncheck.runtime.replay import copies, transfers
from nncheck.runtime.replay.call_tap import CallTap
from nncheck.runtime.replay.capture import Capture, DirectCapture, OwnScripting
from nncheck.runtime.replay.compiling.own import OwnCompiling
from nncheck.runtime.replay.examiner import Examiner
from nncheck.runtime.replay.exporting.own import OwnExporting
from nncheck.runtime.replay.isolation import Announce, Forks, Task, can_isolate
from nncheck.runtime.replay.jobs import Job, distinctions, published_jobs, scripted_mark
from nncheck.runtime.replay.progress import Progress
from nncheck.runtime.replay.recorder import Recorder
from nncheck.runtime.replay.survey import Survey
from nncheck.runtime.replay.targets import TARGETS, Target
from nncheck.runtime.room import lack_of_room
from nncheck.runtime.scope import Scope
from nncheck.runtime.taps import Listener, OnEntry, Taps


class _ScriptedClasses(Listener):
    """Listens to `torch.jit.script`, and names the classes, also of what cannot be copied."""

    def __init__(self, scope: Scope, journal: Journal) -> None:
        self._scope = scope
        self._journal = journal

    def leave(self, frame: FrameType, module: object, result: object) -> None:
        if caller := self._scope.caller(frame):
            self._journal.write(Tally(SCRIPTING_CALL, caller, "", done=False))
        held = Module.modules(module) if isinstance(module, Module) else ()
        for cls in filter(self._scope.has_class, {c for each in held for c in type(each).__mro__}):
            self._journal.write(Tally(SCRIPTED, class_place(cls), cls.__name__, done=False))


class Replayer:
    def __init__(self, plan: Plan, scope: Scope, journal: Journal) -> None:
        self._plan = plan
        self._scope = scope
        self._journal = journal
        self._survey = Survey(plan, scope, journal)
        thin = None if plan.thorough or plan.stands_by else self._survey.thin
        self._recorder = Recorder(scope, journal, self._made_jobs_folder, plan.megabytes, thin)
        self._capture = Capture(self._recorder, self._targets_of)
        self._own_scripting = OwnScripting(self._recorder, self._capture, journal.folder)
        self._own_exporting = OwnExporting(self._recorder, self._targets_of, plan.megabytes)
        self._taps = Taps()
        self._own_compiling = OwnCompiling(self._recorder, self._capture, self._taps)
        self._capturing = False
        self._stopped = False
        self._predecessor: int | None = None
        self._due: WeakSet[type] = WeakSet()
        self._scripted_in_source: WeakSet[type] = WeakSet()

    def start(self) -> None:
        for function in functions_behind(torch.jit.script) if self._plan.stands_by else ():
            self._taps.attach(function, _ScriptedClasses(self._scope, self._journal))
        if not can_isolate():
            if self._plan.targets:
                reason = "replay needs `fork`, which this system lacks; on Windows, use WSL"
                self._journal.write(Failure(reason))
            return
        self._taps.attach(vars(Module)["__init__"], OnEntry(self._on_build))
        for function in functions_behind(torch.jit.script) if self._plan.follows_scripting else ():
            self._taps.attach(function, self._own_scripting)
            self._taps.attach(function, OnEntry(self._on_script))
        for function in (
            functions_behind(torch.export.export) if "export" in self._plan.targets else ()
        ):
            self._taps.attach(function, self._own_exporting)
        if self._plan.targets or self._plan.scripted:
            self._recorder.hooks.start(self._taps)
            self._own_compiling.start()
            self._start_capturing()

    def watch_method(self, name: str, function: FunctionType) -> None:
        exported = "export" in str(vars(function).get("_torchscript_modifier", ""))
        if self._capturing and (name == "forward" or exported):
            try:
                self._taps.attach(function, DirectCapture(self._capture, name, function))
            except NoSource:
                return  # the observer has named it, and calls through `__call__` are still seen

    def expect(self, module: Module) -> None:
        """Note a module's class as one that should get a verdict for each target."""
        cls = type(module)
        if cls not in self._due and self._scope.has_class(cls):
            self._due.add(cls)
            copies.keep(cls)
            if self._plan.scripted and key_of(class_place(cls)) in self._plan.scripted:
                self._scripted_in_source.add(cls)
            for target in self._plan.targets:
                self._journal.write(Tally(target, class_place(cls), shown_class(cls), done=False))

    def site_of(self, layer: Module) -> Place | None:
        """The line that built a layer whose class is not the user's."""
        return self._recorder.sites.get(layer)

    def write_copies(self) -> None:
        """Wait for the copies that a GPU has yet to make. A fork could not get them."""
        try:
            with no_warnings():
                transfers.write_ready(wait=True)
        except (OSError, RuntimeError) as error:
            lost = Failure(f"a copy for replay was lost ({one_line(error)})")
            self._journal.write(lack_of_room(error) or lost)

    def rehearse(self) -> None:
        """For `annotate`: let the observer see, eagerly, the calls that scripted modules got."""

        def make_calls(job: Job, _: Announce) -> None:
            module = job.module()
            for index in job.call_indices():
                with suppress(Exception):
                    job.call(index).on(module)

        if self._plan.stands_by and multiprocessing.parent_process() is None:
            self._stopped = True
            with closing(Forks(self._plan)) as forks:
                for job in published_jobs(self._jobs_folder()):
                    if scripted_mark(self._journal.folder, job.likeness).exists():
                        forks.result(Task(partial(make_calls, job), alone=True))

    def take_over_from(self, pid: int) -> None:
        """This process is a fork that finishes in place of the one that recorded."""
        self._predecessor = pid

    def finish(self, crashed_frames: Iterable[FrameType], *, replay: bool) -> None:
        self._stopped = True
        self._own_scripting.publish_fatal(crashed_frames)
        self._own_exporting.publish_fatal(crashed_frames)
        self.write_copies()
        try:
            # A worker must end promptly, so it leaves its recordings to its parent.
            if replay and multiprocessing.parent_process() is None:
                self._replay()
        finally:
            self._taps.detach_all()

    def _replay(self) -> None:
        # What a replay converts is not the program's doing. This tap saves each one a compilation.
        self._taps.detach_all()
        self._taps.attach(vars(Module)["_call_impl"], Listener())
        jobs = published_jobs(self._jobs_folder())
        due = {name: [job for job in jobs if name in job.targets] for name in TARGETS}
        due = {name: its for name, its in due.items() if its and self._prepares(TARGETS[name])}
        if due:
            sources.read_ahead({job.place.path for job in jobs})
        if self._plan.stands_by:
            if due:
                from nncheck.runtime.replay.standby import stand_by  # not where nothing forks

                stand_by(self._plan, self._scope, due["script"])
            return
        builds, progress = distinctions(jobs), Progress(self._journal)
        with closing(Forks(self._plan)) as forks:
            chosen = self._survey.choose(jobs, forks) if due else []
            due = {name: [job for job in chosen if name in job.targets] for name in due}
            shared = self._scope, self._journal, self._plan, forks, self._survey, progress
            examiners = {name: Examiner(TARGETS[name], *shared) for name in due}
            for name in reversed(due):  # the last to be expected is the first to start
                examiners[name].expect(due[name])
            for name, its in due.items():
                for job in its:
                    examiners[name].examine(job, builds[job.folder])
        shutil.rmtree(self._jobs_folder(), ignore_errors=True)

    def _prepares(self, target: Target) -> bool:
        try:
            with no_warnings(), no_collections():
                target.configure(self._plan)
                target.prepare()
                for function in target.tapped():  # or each fork would parse its file
                    with suppress(NoSource):
                        self._taps.attach(function, Listener())
        except Exception as error:
            why = one_line(error)
            if path := getattr(getattr(error, "obj", None), "__file__", None):
                why += f"; that module is {path}"  # which may hide one that torch needs
            self._journal.write(Failure(f"{target.title} cannot be loaded in this program ({why})"))
            return False
        return True

    def _jobs_folder(self) -> Path:
        parent = multiprocessing.parent_process()
        return (
            self._journal.folder
            / f"jobs-{parent.pid if parent else self._predecessor or os.getpid()}"
        )

    def _made_jobs_folder(self) -> Path:
        """Raises once the command has removed the journal: nobody would remove later copies."""
        folder = self._jobs_folder()
        folder.mkdir(exist_ok=True)
        return folder

    def _targets_of(self, module: Module) -> tuple[str, ...]:
        if self._stopped or isinstance(module, torch.jit.ScriptModule):
            return ()
        is_held = self._scope.has_class(type(module)) or self._own_compiling.has(module)
        targets = self._plan.targets if is_held else ()
        scripted = (self._own_scripting.classes, self._scripted_in_source)
        if "script" not in targets and any(type(module) in each for each in scripted):
            return ("script", *targets) if self._scope.has_class(type(module)) else ()
        return targets

    def _start_capturing(self) -> None:
        if not self._capturing:
            self._capturing = True
            self._capture.tap = CallTap(self._taps, self._capture)
            self._capture.tap.may_sleep = bool(self._plan.targets)
            self._taps.attach(vars(Module)["__setstate__"], OnEntry(self._on_arrival))

    def _on_arrival(self, frame: FrameType, values: tuple[object, ...]) -> None:
        """A module is being built or unpickled. Only `_call_impl` may get to see its calls."""
        cls, tap = type(values[0]), self._capture.tap
        if tap and (tap.may_sleep or tap.is_asleep) and self._scope.has_class(cls):
            forward = getattr(cls, "forward", None)
            if forward is not Module.forward and not (
                type(forward) is FunctionType and self._taps.has(forward)
            ):
                tap.stay_awake()

    def _on_script(self, frame: FrameType, values: tuple[object, ...]) -> None:
        if isinstance(values[0], Module):
            self._start_capturing()

    def _on_build(self, frame: FrameType, values: tuple[object, ...]) -> None:
        module = values[0]
        if isinstance(module, Module) and not self._stopped:
            self.expect(module)
            self._on_arrival(frame, values)
            if not self._scope.has_class(type(module)) and (site := self._scope.caller(frame)):
                self._recorder.sites.put(module, site)
