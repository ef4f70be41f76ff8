"""One process's observation, from its start to its replays."""

import atexit
import os
import sys
import threading
import traceback
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from types import FrameType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from nncheck.facts.floors import refusal
from nncheck.runtime.abrupt import before_abrupt_exit
from nncheck.runtime.annotations.loading import Loader
from nncheck.runtime.children import Children
from nncheck.runtime.files import NoSource, class_place
from nncheck.runtime.frameworks import ImportWatcher
from nncheck.runtime.journal import Failure, Journal, Place, Skip
from nncheck.runtime.observer import Observer
from nncheck.runtime.plan import Plan
from nncheck.runtime.privacy import one_line, shown_class, sources
from nncheck.runtime.quiet import flush_files, no_warnings
from nncheck.runtime.sandbox import birth  # noqa: F401  # before the program registers fork handlers
from nncheck.runtime.scope import Scope
from nncheck.runtime.taps import OnEntry, Taps, hub
from nncheck.runtime.torch_state import unnoticed

if TYPE_CHECKING:
    from nncheck.runtime.replay.replayer import Replayer
    from nncheck.runtime.wiring.inspector import Inspector


class Session:
    def __init__(self, plan: Plan, *, awaited: bool = True) -> None:
        """The process is `awaited` if its being killed would not go unnoticed."""
        self._plan = plan
        self._pid = os.getpid()
        self._scope = Scope(Path(plan.folder), plan.packages)
        sources.add(self._scope)
        self._journal = Journal(Path(plan.journal))
        self._observer = Observer(
            self._scope,
            self._journal,
            Loader(plan, awaited=awaited),
            self._on_method,
            self._on_call,
            records_calls=plan.records_calls,
            records_sizes=plan.records_sizes,
        )
        self._imports = ImportWatcher(self._on_framework, hub.close_lanes)
        self._replayer: Replayer | None = None
        self._inspector: Inspector | None = None
        self._explained: set[Place] = set()
        self._children = Children(plan, self._scope, self._journal)
        self._at_exit: Callable[[], None] | None = None
        self._finished = False
        self._lingering: Observer | None = None
        self._forwards: weakref.WeakSet[FunctionType] = weakref.WeakSet()
        self._late_taps = Taps()
        self._script: str | None = None

    def watch_program(self) -> None:
        hub.open_lanes()
        self._imports.start()

    def watch_children(self) -> None:
        self._children.start()

    def watch_instance(self, framework: ModuleType, module: Any) -> None:  # Any: a Module of it
        if not self._supports(framework):
            return
        self._start_recording(framework)
        self._observer.watch_instance(module)
        if self._replayer:
            for each in module.modules():
                self._replayer.expect(each)
        if self._inspector:
            for each in module.modules():
                self._inspector.expect(each)

    def explain(self, error: BaseException) -> None:
        """Add a finding if this error, which nothing has caught or expected, is one of sizes."""
        if self._replayer is None or "shape-mismatch" in self._plan.unwanted:
            return
        from nncheck.runtime.sizes.diagnosis import diagnose

        # The failure is reported in any case, and must not turn into another one.
        with suppress(Exception), no_warnings(), unnoticed():
            site_of = self._replayer.site_of
            if fault := diagnose(error, self._plan, self._scope, site_of, self._explained):
                self._explained.add(fault.place)
                self._journal.write(fault)

    def finish_at_exit(self, conclude: Callable[[int], int] = int) -> ExitStack:
        """Finish after the program's threads and exit handlers, but before torch is taken apart.

        Handlers that were registered before torch's run after those. Their calls are still judged,
        but come too late for a replay.

        Until the result is closed, `os._exit` finishes too. `conclude` then gets its exit code, and
        gives the one to end with.
        """

        def finish(*, lingers: bool = False) -> None:
            hooked.close()
            vars(threading)["_SHUTTING_DOWN"] = False  # or parts of torch could not be imported
            if self._script and (main := sys.modules.get("__main__")):
                # Python has removed this by now, and TorchScript finds a class's source by it.
                vars(main).setdefault("__file__", self._script)
            try:
                self.finish(getattr(sys, "last_value", None), lingers=lingers)
            except KeyboardInterrupt:
                self._journal.write(Failure("the replay was interrupted"))

        def before_threads_are_joined() -> None:
            workers = sys.modules.get("multiprocessing")
            if workers and workers.parent_process():
                finish()  # a forked worker runs no exit handlers

        def finish_abruptly(status: int) -> int:
            if self._replayer:
                self._replayer.take_over_from(self._pid)
            finish()
            return conclude(status)

        def finish_normally(*, lingers: bool = False) -> None:
            if not self._finished:
                flush_files()
                finish(lingers=lingers)

        self._at_exit = partial(finish_normally, lingers=True)
        atexit.register(self._stop_lingering)
        atexit.register(finish_normally)
        hooked = before_abrupt_exit(finish_abruptly, self._write_copies)
        threading._register_atexit(before_threads_are_joined)  # type: ignore[attr-defined]  # private
        return hooked

    def finish(
        self, crash: BaseException | None = None, *, replay: bool = True, lingers: bool = False
    ) -> None:
        """Undo every hook, judge what had to wait, and replay. `crash` ended the program.

        A session that `lingers` then observes again, until the last exit handler has run.
        """
        if self._finished:
            return
        self._finished = True
        self._imports.stop()
        frames = [frame for frame, _ in traceback.walk_tb(crash.__traceback__ if crash else None)]
        try:
            self._write_copies()
            self._children.finish()
            if crash and frames and frames[0].f_back is None:  # else a test runner has caught it
                self.explain(crash)
            if self._inspector:
                self._inspector.finish(frames)
            if self._replayer and replay:
                self._replayer.rehearse()
            resume = self._observer.suspend() if lingers else None
            self._observer.finish(frames)
            if self._replayer:
                interrupted = isinstance(crash, KeyboardInterrupt)
                self._replayer.finish(frames, replay=replay and not interrupted)
            if resume:
                resume()
                self._lingering = self._observer
                if self._replayer and self._plan.targets:
                    self._watch_late_calls()
        except Exception as error:
            self._failed_after_the_run(error)
        finally:
            # Through its classes these hold the program's globals, which Python must get to free:
            # that flushes the files among them.
            del self._observer
            self._replayer = self._inspector = None

    def _watch_late_calls(self) -> None:
        for function in list(self._forwards):
            with suppress(NoSource):  # the observer has named it
                self._late_taps.attach(function, OnEntry(self._on_late_call))

    def _on_late_call(self, frame: FrameType, values: tuple[object, ...]) -> None:
        if values and threading.current_thread() is threading.main_thread():
            cls = type(values[0])
            subject = f"replay of the last calls of `{shown_class(cls)}`"
            reason = "they were made by an exit handler that is older than the import of torch"
            self._journal.write(Skip(class_place(cls), subject, reason))

    def _stop_lingering(self) -> None:
        observer, self._lingering = self._lingering, None
        if observer:
            self._late_taps.detach_all()
            try:
                observer.finish(())
            except Exception as error:
                self._failed_after_the_run(error)

    def _failed_after_the_run(self, error: Exception) -> None:
        self._journal.write(Failure(f"nncheck failed after the run ({one_line(error)})"))

    def _write_copies(self) -> None:
        if self._replayer:
            self._replayer.write_copies()

    def _on_framework(self, framework: ModuleType) -> None:
        self._script = getattr(sys.modules.get("__main__"), "__file__", None)
        try:
            if not self._supports(framework):
                return
            self._start_recording(framework)
            self._observer.watch_framework(framework)
            if self._plan.targets or self._plan.records_calls:
                self._observer.watch_changes(framework)
            if self._at_exit:
                # Handlers run last to first, and `weakref` registers its own on first use.
                weakref.finalize(self, int)
                atexit.register(self._at_exit)
        except Exception as error:
            reason = f"cannot observe this version of {framework.__name__} ({one_line(error)})"
            self._journal.write(Failure(reason))

    def _supports(self, framework: ModuleType) -> bool:
        reason = framework.__name__ == "torch" and refusal("torch", str(framework.__version__))
        if reason:
            self._journal.write(Failure(reason))
        return not reason

    def _start_recording(self, framework: ModuleType) -> None:
        if framework.__name__ == "torch":
            from nncheck.runtime.compiled.hearing import hear_compilation
            from nncheck.runtime.replay.replayer import Replayer
            from nncheck.runtime.wiring.inspector import Inspector
            from nncheck.runtime.wiring.rules import CODES

            hear_compilation(self._journal)
            self._replayer = Replayer(self._plan, self._scope, self._journal)
            self._replayer.start()
            if not CODES.issubset(self._plan.unwanted):
                self._inspector = Inspector(self._scope, self._journal)
                self._inspector.start()

    def _on_call(self, module: object) -> None:
        if self._inspector:
            self._inspector.on_call(module)

    def _on_method(self, name: str, function: FunctionType) -> None:
        if self._replayer:
            self._replayer.watch_method(name, function)
        if name == "forward" and self._plan.targets:
            self._forwards.add(function)
            if self._lingering:
                self._watch_late_calls()
