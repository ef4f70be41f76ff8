"""What the commands that observe a program share: its plan, its folder, and its progress."""

import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from nncheck.commands.scratch import scratch_folder
from nncheck.commands.settings import Settings, UsageError
from nncheck.findings import known_codes
from nncheck.findings.text import printable
from nncheck.runtime.journal import Journal
from nncheck.runtime.plan import Plan
from nncheck.source.workers import worker_count

_PROGRESS_SECONDS = 3
_BYTES_FOR_A_REPLAY = 2 << 30


@contextmanager
def planned(settings: Settings, *, records_calls: bool = False) -> Iterator[Plan]:
    """A plan with a journal of its own, which is removed afterwards."""
    targets = tuple(name for name in settings.converters if name not in settings.ignore)
    if targets and "torch" not in sys.modules and importlib.util.find_spec("torch") is None:
        raise UsageError(f"--{targets[0]} needs torch; install it with `pip install torch`")
    with scratch_folder() as folder:
        Journal(Path(folder)).open()
        yield Plan(
            folder,
            str(settings.root),
            settings.include,
            targets,
            settings.replay_timeout,
            settings.replay_megabytes,
            follows_scripting="script" not in settings.ignore,
            records_calls=records_calls or settings.baseline is not None,
            thorough=settings.thorough,
            cores=_replay_cores(),
            backend=settings.compile_backend,
            unwanted=tuple(code for code in known_codes() if not settings.selection.wants(code)),
        )


def _replay_cores() -> int:
    if sys.platform == "win32":
        return 1
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return worker_count(max(1, memory // _BYTES_FOR_A_REPLAY))


@contextmanager
def progress_shown(plan: Plan, show: Callable[[str], None]) -> Iterator[None]:
    """Show, every few seconds, which replay is under way."""
    journal, over = Journal(Path(plan.journal)), threading.Event()

    def watch() -> None:
        last = ""
        while not over.wait(_PROGRESS_SECONDS):
            if (text := journal.progress()) and text != last:
                show(f"nncheck: {printable(text)}")
                last = text

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()
