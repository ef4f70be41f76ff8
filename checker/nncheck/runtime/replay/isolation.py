"""Run work in forks of this process, where it may abort, hang or spoil torch's state."""

import faulthandler
import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, TypeAlias, TypeVar

import torch

from nncheck.runtime.plan import Plan
from nncheck.runtime.quiet import no_warnings, one_line
from nncheck.runtime.stopping import stops_postponed

_Result = TypeVar("_Result")
Announce: TypeAlias = Callable[[str], None]
"""Tells the parent which stage the work has reached."""


@dataclass(frozen=True, slots=True)
class Lost:
    """Work that gave no result. `crashed` is false for an ordinary exception."""

    stage: str
    how: str
    crashed: bool


def can_isolate() -> bool:
    return "fork" in multiprocessing.get_all_start_methods()


@dataclass(eq=False)
class Task(Generic[_Result]):
    """`outcome` has one item once the work is over. Work that is `alone` shares with no other."""

    work: Callable[[Announce], _Result]
    alone: bool
    outcome: list[_Result | Lost] = field(default_factory=list)


class _Fork(Generic[_Result]):
    def __init__(self, task: Task[_Result], seconds: int) -> None:
        context = multiprocessing.get_context("fork")
        self.receiver, sender = context.Pipe(duplex=False)
        self._process = context.Process(target=_serve, args=(task.work, sender, seconds))
        with no_warnings():  # about threads, which the child does not rely on
            self._process.start()
        sender.close()
        self.deadline = time.monotonic() + seconds
        self.had_company = False
        self._seconds = seconds
        self._stage = ""

    def outcome(self) -> list[_Result | Lost]:
        """Empty while the work goes on."""
        try:
            while self.receiver.poll():
                kind, content = self.receiver.recv()
                if kind == "result":
                    return [content]
                if kind == "error":
                    return [Lost(self._stage, content, crashed=False)]
                self._stage = content
        except EOFError:
            self._process.join(1)
            code = self._process.exitcode or 0
            how = f"signal {signal.Signals(-code).name}" if code < 0 else f"exit code {code}"
            return [Lost(self._stage, f"ended the process with {how}", crashed=True)]
        if time.monotonic() < self.deadline:
            return []
        return [Lost(self._stage, f"did not finish in {self._seconds} seconds", crashed=True)]

    def end(self) -> None:
        assert self._process.pid is not None
        with suppress(OSError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.join()
        self.receiver.close()


class Forks:
    """Runs tasks, each in a fork. While one is waited for, spare cores work on the next ones."""

    def __init__(self, plan: Plan) -> None:
        sharers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
        self._cores = max(1, plan.cores // sharers)
        self._seconds = plan.seconds
        self._queue: deque[Task[Any]] = deque()  # Any: each task has its own kind of result
        self._running: dict[Task[Any], _Fork[Any]] = {}

    def expect(self, tasks: Sequence[Task[_Result]]) -> None:
        """These will be asked for, in this order, before those that were expected earlier."""
        # A task that runs alone gains nothing from an early start.
        self._queue.extendleft(task for task in reversed(tasks) if not task.alone)

    def result(self, task: Task[_Result]) -> _Result | Lost:
        while not task.outcome:
            if task not in self._running:
                self.cancel(task)
                self._queue.appendleft(task)
            while self._queue and self._has_room_for(self._queue[0]):
                following = self._queue.popleft()
                with stops_postponed():
                    self._running[following] = _Fork(following, self._seconds)
            self._collect()
        return task.outcome[0]

    def cancel(self, task: Task[_Result]) -> None:
        if task in self._running:
            self._running[task].end()
            del self._running[task]
        with suppress(ValueError):
            self._queue.remove(task)

    def close(self) -> None:
        for task in list(self._running):
            self.cancel(task)

    def _has_room_for(self, task: Task[_Result]) -> bool:
        alone = any(each.alone for each in (task, *self._running))
        return len(self._running) < (1 if alone else self._cores)

    def _collect(self) -> None:
        forks = dict(self._running)
        deadline = min(fork.deadline for fork in forks.values())
        wait([fork.receiver for fork in forks.values()], max(0, deadline - time.monotonic()))
        for task, fork in forks.items():
            fork.had_company |= len(forks) > 1
            for outcome in fork.outcome():
                self.cancel(task)
                if isinstance(outcome, Lost) and fork.had_company:
                    task.alone = True  # the others may have taken its memory or its time
                else:
                    task.outcome.append(outcome)


def _serve(work: Callable[[Announce], object], sender: Connection, seconds: int) -> None:
    try:
        _withdraw(seconds)
        sender.send(("result", work(lambda stage: sender.send(("stage", stage)))))
    except BaseException as error:
        sender.send(("error", one_line(error)))
    finally:
        os._exit(0)


def _withdraw(seconds: int) -> None:
    """Make this fork silent and short-lived."""
    import resource  # not on Windows, where nothing forks

    os.setpgid(0, 0)
    for number in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    signal.alarm(seconds + 10)  # for native code that never lets that thread run
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.disable()
    gc.freeze()  # a collection would go through, and so copy, all of the program's objects
    sys.settrace(None)
    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 1)
    os.dup2(null, 2)
    sys.stdout = sys.stderr = os.fdopen(null, "w", encoding="utf-8")
    warnings.simplefilter("ignore")
    logging.disable()
    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.killpg(0, signal.SIGKILL)
