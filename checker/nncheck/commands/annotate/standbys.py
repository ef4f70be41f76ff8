"""Talk to the forks that the observed processes have left behind with their recordings."""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from nncheck.commands.settings import UsageError
from nncheck.runtime.drafts import Draft, Greeting, Key, Replay, Request, pipes_of
from nncheck.runtime.plan import Plan


class _Standby:
    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        """Raises OSError or EOFError if the fork has ended."""

        def opened(pipe: Path, access: int) -> Connection:
            descriptor = os.open(pipe, access | os.O_NONBLOCK)  # or it would wait for the dead
            os.set_blocking(descriptor, True)
            return cleanup.enter_context(Connection(descriptor))

        self._requests, self._answers = map(opened, pipes_of(folder), (os.O_WRONLY, os.O_RDONLY))
        self._requests.send(None)
        self.greeting: Greeting = self._answers.recv()
        self._is_alive = True
        cleanup.callback(self._end)

    def replay(self, request: Request) -> list[Replay]:
        try:
            self._requests.send(request)
            answer: list[Replay] = self._answers.recv()
        except (OSError, EOFError) as error:
            self._is_alive = False
            raise UsageError(
                "nothing was annotated: the process that tried the edits ended"
            ) from error
        return answer

    def _end(self) -> None:
        with suppress(OSError, EOFError):
            if self._is_alive:
                os.kill(self.greeting.process, signal.SIGKILL)
                while self._answers.recv_bytes():  # until it is gone
                    pass


@dataclass(frozen=True, eq=False, slots=True)
class Recording:
    """A module and its calls. `classes` and `scripted` are as in `Contents`."""

    standby: _Standby
    folder: Path
    classes: dict[Key, frozenset[Key]]
    scripted: frozenset[Key]

    @property
    def lineage(self) -> frozenset[Key]:
        return frozenset().union(*self.classes.values())


@contextmanager
def recordings(plan: Plan) -> Iterator[list[Recording]]:
    """Those that can be replayed. Edits to the classes of any other count as not tried."""
    with ExitStack() as cleanup:
        found: list[Recording] = []
        for folder in sorted(Path(plan.journal).glob("standby-*")):
            with suppress(OSError, EOFError):
                standby = _Standby(folder, cleanup)
                jobs = standby.greeting.jobs
                found += [Recording(standby, job, *contents) for job, contents in jobs.items()]
        yield found


def replay(wanted: Sequence[Recording], drafts: tuple[Draft, ...]) -> dict[Recording, Replay]:
    done: dict[Recording, Replay] = {}
    for standby in dict.fromkeys(each.standby for each in wanted):
        its = [each for each in wanted if each.standby is standby]
        answers = standby.replay(Request(tuple(each.folder for each in its), drafts))
        done.update(zip(its, answers, strict=True))
    return done
