"""Run work in forks of this process, where it may abort, hang or spoil torch's state.

No fork can change a file outside the journal's folder, reach the network or start a process.
"""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from subprocess import CompletedProcess
from types import ModuleType
from typing import Any, Generic, NoReturn, TypeAlias, TypeVar

from nncheck.runtime.children import PLAN_VARIABLE
from nncheck.runtime.journal import Journal
from nncheck.runtime.plan import Plan
from nncheck.runtime.privacy import one_line
from nncheck.runtime.quiet import no_warnings
from nncheck.runtime.replay.stance import stay_eager
from nncheck.runtime.room import lack_of_room
from nncheck.runtime.sandbox import birth, shadow
from nncheck.runtime.sandbox.kernel import Unconfinable
from nncheck.runtime.stopping import stops_postponed

_SECONDS_BETWEEN_LOOKS = 0.01
_senders: list[Connection] = []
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
    return hasattr(os, "fork")


@dataclass(eq=False)
class Task(Generic[_Result]):
    """`outcome` has one item once the work is over. Work that is `alone` shares with no other."""

    work: Callable[[Announce], _Result]
    alone: bool
    outcome: list[_Result | Lost] = field(default_factory=list)


class _Fork(Generic[_Result]):
    def __init__(self, task: Task[_Result], plan: Plan, holders: shadow.Holders) -> None:
        from nncheck.runtime.sandbox.confinement import confine  # not where nothing forks

        self.receiver, sender = Pipe()
        self._folder = tempfile.mkdtemp(prefix="fork-", dir=plan.journal)

        def confine_or_end() -> None:
            try:
                self.receiver.close()
                confine(plan.journal, self._folder, sender.fileno(), plan.seconds, holders)
            except BaseException as error:
                why = str(error) if isinstance(error, Unconfinable) else one_line(error)
                _give_up(sender, f"the replay could not be confined: {why}", error)

        with no_warnings():  # about threads, which the child does not rely on
            self._pid: int | None = birth.fork(confine_or_end)
        if self._pid == 0:
            _serve(task.work, sender)
        sender.close()
        self.deadline = time.monotonic() + plan.seconds
        self.had_company = False
        self._seconds = plan.seconds
        self._journal = Journal(Path(plan.journal))
        self._stage = ""

    def outcome(self) -> list[_Result | Lost]:
        """Empty while the work goes on."""
        try:
            while self.receiver.poll():
                kind, content = self.receiver.recv()
                if kind == "result":
                    return [content]
                if kind == "error":
                    how, failure = content
                    if failure:
                        self._journal.write(failure)
                    return [Lost(self._stage, how, crashed=False)]
                if kind == "errand":
                    _run_errand(*content)
                else:
                    self._stage = content
        except (EOFError, OSError):
            code = self._reap()
            how = f"signal {signal.Signals(-code).name}" if code < 0 else f"exit code {code}"
            return [Lost(self._stage, f"ended the process with {how}", crashed=True)]
        if time.monotonic() < self.deadline:
            return []
        return [Lost(self._stage, f"did not finish in {self._seconds} seconds", crashed=True)]

    def end(self) -> None:
        self._reap()
        self.receiver.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _reap(self) -> int:
        """The exit code. A process that is already on its way out keeps its own."""
        pid, self._pid = self._pid, None
        if pid:
            with suppress(OSError):  # the program may reap its children itself
                os.kill(pid, signal.SIGKILL)
                return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        return 0


class Forks:
    """Runs tasks, each in a fork. While one is waited for, spare cores work on the next ones."""

    def __init__(self, plan: Plan) -> None:
        sharers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
        self._cores = max(1, plan.cores // sharers)
        self._plan = plan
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
                    self._running[following] = _Fork(following, self._plan, self._holders)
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

    @cached_property
    def _holders(self) -> shadow.Holders:
        return shadow.holders()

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


def run_outside(command: Sequence[str], **options: Any) -> CompletedProcess[Any]:
    """Have the parent of this fork start a process. Any: as `subprocess.run` takes and gives."""
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "answer")  # the fork ends if anything comes down its line
        _senders[-1].send(("errand", (list(command), options, answer)))
        while not answer.exists():
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        done: CompletedProcess[Any] | Exception = pickle.loads(answer.read_bytes())
    if isinstance(done, Exception):
        raise done
    return done


def _run_errand(command: list[str], options: dict[str, Any], answer: Path) -> None:
    options["env"] = dict(options.get("env") or os.environ)
    options["env"].pop(PLAN_VARIABLE, None)
    done: object
    try:
        done = subprocess.run(command, **options)
    except Exception as error:
        done = error
    draft = answer.with_name("draft")
    draft.write_bytes(pickle.dumps(done))
    draft.replace(answer)


def _serve(work: Callable[[Announce], object], sender: Connection) -> NoReturn:
    _senders.append(sender)
    try:
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)  # OpenMP's threads do not survive a fork
            _hide_gpus(torch)
            if "torch._dynamo" in sys.modules:
                stay_eager(torch)
        result = work(lambda stage: sender.send(("stage", stage)))
        sender.send(("result", result))
    except BaseException as error:
        _give_up(sender, one_line(error), error)
    finally:
        os._exit(0)


def _hide_gpus(torch: ModuleType) -> None:
    """A fork cannot use them, and torch's tracers ask each that they see for its random state."""
    os.environ.pop("PYTORCH_NVML_BASED_CUDA_CHECK", None)
    for name in ("_cuda_getDeviceCount", "_xpu_getDeviceCount"):
        if hasattr(torch._C, name):
            setattr(torch._C, name, int)
    getattr(torch.xpu.device_count, "cache_clear", int)()


def _give_up(sender: Connection, reason: str, error: BaseException) -> NoReturn:
    try:
        sender.send(("error", (reason, lack_of_room(error))))
    finally:
        os._exit(0)
