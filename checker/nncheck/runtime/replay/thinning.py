"""Keep the temporary files from growing with the number of instances that a program builds."""

import os
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from nncheck.runtime.replay.copies import MEGABYTE
from nncheck.runtime.replay.jobs import Job

_JOBS_IN_A_BATCH = 16
_BYTES_IN_A_BATCH = 4 * MEGABYTE

Thin: TypeAlias = Callable[[Sequence[Job]], list[Job]]
"""Removes the jobs that others stand for, and gives the rest."""


@dataclass(slots=True)
class _Kindred:
    """The jobs of one kind. The last `fresh` of them have not been compared yet."""

    jobs: list[Job] = field(default_factory=list)
    fresh: int = 0

    def is_due(self) -> bool:
        if self.fresh >= _JOBS_IN_A_BATCH:
            return True
        fresh = self.jobs[len(self.jobs) - self.fresh :] if self.jobs[1:] else ()
        return sum(job.size() for job in fresh) >= _BYTES_IN_A_BATCH


class Thinning:
    def __init__(self, thin: Thin) -> None:
        self._thin = thin
        self._kinds: dict[Hashable, _Kindred] = {}
        self._holders: dict[Path, list[weakref.ref[object]]] = {}
        self._lock = threading.Lock()

    def admit(self, job: Job) -> None:
        """Make room for a job that is about to be stored."""
        if not self._lock.acquire(blocking=False):
            return  # the job is then compared once the program is over
        try:
            # A forked worker leaves its parent's jobs alone.
            kindred = self._kinds.setdefault((os.getpid(), job.kind, job.targets), _Kindred())
            if kindred.is_due():
                idle = {each.folder: each for each in kindred.jobs if self._is_idle(each)}
                busy = [each for each in kindred.jobs if each.folder not in idle]
                kindred.jobs, kindred.fresh = self._thin([*idle.values()]) + busy, 0
            kindred.jobs.append(job)
            kindred.fresh += 1
        finally:
            self._lock.release()

    def hold(self, job: Job, holder: object, instead_of: object = None) -> None:
        """Keep a job while `holder` lives, since its later calls could not start the job again."""
        holders = self._holders.get(job.folder, [])
        living = [each for each in holders if each() is not None and each() is not instead_of]
        self._holders[job.folder] = [*living, weakref.ref(holder)]

    def _is_idle(self, job: Job) -> bool:
        held = any(each() is not None for each in self._holders.get(job.folder, ()))
        if held or not job.is_published():
            return False
        # A copy from a GPU is an empty file until its memory has arrived.
        copies = (job.module_file, *job.folder.glob("call-*"))
        return all(each.stat().st_size for each in copies) and not any(job.folder.glob("pending-*"))
