"""Outlive the program as a fork, and replay its recordings on the drafts that `annotate` sends.

Copies refer to classes by identity, so only a fork of the process that made them can load them.
"""

import gc
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakSet

from nncheck.runtime.drafts import Contents, Greeting, Key, Replay, Request, key_of, pipes_of
from nncheck.runtime.files import class_place
from nncheck.runtime.journal import Fact, Fault, Journal, Skip
from nncheck.runtime.plan import Plan
from nncheck.runtime.quiet import no_warnings
from nncheck.runtime.replay.examiner import Examiner
from nncheck.runtime.replay.isolation import Announce, Forks, Lost, Task
from nncheck.runtime.replay.jobs import Job
from nncheck.runtime.replay.redefine import Definitions
from nncheck.runtime.replay.targets import TARGETS
from nncheck.runtime.sandbox import birth
from nncheck.runtime.sandbox.inheritance import disinherit
from nncheck.runtime.scope import Scope

_Result = TypeVar("_Result")
_SECONDS_BETWEEN_LOOKS = 0.2


def stand_by(plan: Plan, scope: Scope, jobs: list[Job]) -> None:
    """Leave a fork that holds nothing of the program's but its memory, and return at once."""
    folder = Path(tempfile.mkdtemp(prefix="standby-", dir=plan.journal))
    for pipe in pipes_of(folder):
        os.mkfifo(pipe)
    # They are open before the program ends, so the command can tell whether the fork is alive.
    requests, answers = (Connection(os.open(pipe, os.O_RDWR)) for pipe in pipes_of(folder))

    def detach() -> None:
        try:
            _detach(folder, kept={requests.fileno(), answers.fileno()})
        except BaseException:
            os._exit(0)

    with requests, answers, no_warnings():  # about threads, which the fork does not rely on
        if birth.fork(detach):
            return
        try:
            threading.Thread(target=_end_with, args=(folder,), daemon=True).start()
            requests.recv()
            standby = _Standby(plan, scope, jobs, folder)
            answers.send(standby.greeting())
            while True:
                answers.send(standby.answer(requests.recv()))
        finally:
            os._exit(0)


def _detach(folder: Path, kept: set[int]) -> None:
    gc.freeze()  # a collection would finalise objects of the program's
    os.setsid()
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    sys.settrace(None)
    sys.setprofile(None)
    os.environ.pop("PYTEST_XDIST_WORKER_COUNT", None)  # the forks are asked one at a time
    disinherit(str(folder), kept)


def _end_with(folder: Path) -> None:
    """The folder goes however the command ends."""
    while folder.exists():
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    os._exit(0)


class _Standby:
    def __init__(self, plan: Plan, scope: Scope, jobs: list[Job], folder: Path) -> None:
        self._plan = plan
        self._scope = scope
        self._jobs = {job.folder: job for job in jobs}
        self._folder = folder
        self._definitions = Definitions(scope)

    def greeting(self) -> Greeting:
        tasks = [Task(partial(self._contents, job), job.is_large()) for job in self._jobs.values()]
        with closing(Forks(self._plan)) as forks:
            forks.expect(tasks)
            found = dict(zip(self._jobs, map(forks.result, tasks), strict=True))
        return Greeting(os.getpid(), {k: v for k, v in found.items() if not isinstance(v, Lost)})

    def answer(self, request: Request) -> list[Replay]:
        """Each job has an examiner of its own, so that its outcome depends on no other job."""
        redefine = partial(self._definitions.redefine, request.drafts)
        turns: list[tuple[Job, Examiner]] = []
        with closing(_PreparedForks(self._plan, redefine)) as forks:
            for folder in reversed(request.jobs):  # the last to be expected is the first to start
                journal = Journal(Path(tempfile.mkdtemp(dir=self._folder)))
                journal.open()
                examiner = Examiner(TARGETS["script"], self._scope, journal, self._plan, forks)
                examiner.expect([self._jobs[folder]])
                turns.insert(0, (self._jobs[folder], examiner))
            return [_replay(job, examiner) for job, examiner in turns]

    def _contents(self, job: Job, _: Announce) -> Contents:
        def lineage(cls: type) -> list[Key]:
            own = filter(self._scope.has_class, cls.__mro__) if self._scope.has_class(cls) else ()
            return [key_of(class_place(base)) for base in own]

        modules = list(job.module().modules())
        keys = {cls: lineage(cls) for cls in set(map(type, modules))}
        roots = (m for m in modules if any(key in self._plan.scripted for key in keys[type(m)][:1]))
        return Contents(
            {its[0]: frozenset(its) for its in keys.values() if its},
            frozenset(key for root in roots for each in root.modules() for key in keys[type(each)]),
        )


def _replay(job: Job, examiner: Examiner) -> Replay:
    examiner.examine(job, "")
    records = list(examiner.journal.read())
    return Replay(
        frozenset(each for each in records if isinstance(each, Fact)),
        frozenset(each.place for each in records if isinstance(each, Fault)),
        tuple(each.reason for each in records if isinstance(each, Skip)),
    )


class _PreparedForks(Forks):
    """Each fork calls `prepare` before its work."""

    def __init__(self, plan: Plan, prepare: Callable[[], None]) -> None:
        super().__init__(plan)
        self._prepare = prepare
        self._prepared: WeakSet[Task[Any]] = WeakSet()  # Any: each has its own kind of result

    def expect(self, tasks: Sequence[Task[_Result]]) -> None:
        super().expect([self._with_preparation(task) for task in tasks])

    def result(self, task: Task[_Result]) -> _Result | Lost:
        return super().result(self._with_preparation(task))

    def _with_preparation(self, task: Task[_Result]) -> Task[_Result]:
        work = task.work

        def prepared(announce: Announce) -> _Result:
            self._prepare()
            return work(announce)

        if task not in self._prepared:
            self._prepared.add(task)
            task.work = prepared
        return task
