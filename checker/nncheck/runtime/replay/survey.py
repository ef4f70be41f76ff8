"""Tell which jobs need no replay, since another takes the same path through the same code."""

import pickle
import shutil
from collections.abc import Hashable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from nncheck.runtime.journal import CONFIGURATIONS, Journal, Tally
from nncheck.runtime.plan import Plan
from nncheck.runtime.replay.isolation import Announce, Forks, Lost, Task
from nncheck.runtime.replay.jobs import Job, exported_mark, scripted_mark
from nncheck.runtime.replay.paths import Traits, traits_of
from nncheck.runtime.scope import Scope
from nncheck.runtime.taps import remove_all_taps

_SECONDS_FOR_A_PAUSE = 10


class Survey:
    """Only jobs of one kind are run to compare their paths, so most programs pay nothing."""

    def __init__(self, plan: Plan, scope: Scope, journal: Journal) -> None:
        self._plan = plan
        self._scope = scope
        self._journal = journal
        self._traits: dict[Path, tuple[Hashable, Traits | None]] = {}
        """With each job's contents at the time. None where its path is unknown."""

    def thin(self, jobs: Sequence[Job]) -> list[Job]:
        """While the program waits: remove the jobs that others stand for. Gives the rest."""
        seconds = min(self._plan.seconds, _SECONDS_FOR_A_PAUSE)
        with closing(Forks(replace(self._plan, seconds=seconds))) as forks:
            self._run_once(self._due(jobs), forks)
        return self._without_repeats(jobs)

    def choose(self, jobs: Sequence[Job], forks: Forks) -> list[Job]:
        """Once the program is over: remove the jobs that others stand for. Gives the rest."""
        self._traits = {folder: known for folder, known in self._traits.items() if known[1]}
        kinds: dict[Hashable, list[Job]] = {}
        for job in jobs:
            kinds.setdefault((self._kind(job), job.targets), []).append(job)
        groups = [alike for alike in kinds.values() if alike[1:]]
        self.look_at((job for alike in groups for job in alike), forks)
        for alike in groups:
            self._without_repeats(alike)
        return [job for job in jobs if job.folder.exists()]

    def look_at(self, jobs: Iterable[Job], forks: Forks) -> None:
        """Find the paths of these jobs. One that crashes or hangs costs only its own."""
        due = self._due(jobs)
        while due:
            self._run_once(due, forks)
            due = self._due(due)

    def are_akin(self, job: Job, other: Job) -> bool:
        return job.kind == other.kind and self._kind(job) == self._kind(other)

    def stands_for(self, job: Job, other: Job) -> bool:
        """Whether the replay of `job` tries all that the replay of `other` would."""
        own, others = (self._traits.get(each.folder, (None, None))[1] for each in (job, other))
        return bool(own and others and own >= others) and self.are_akin(job, other)

    def count(self, job: Job, *, replayed: bool) -> None:
        self._journal.write(Tally(CONFIGURATIONS, job.place, job.configuration, replayed))

    def _kind(self, job: Job) -> Hashable:
        """A job is of its own kind if the program has said how to convert it."""
        plan = self._plan
        if plan.thorough or plan.stands_by or job.has_instructions():
            return job.folder
        scripted = scripted_mark(Path(plan.journal), job.likeness).exists()
        exported = exported_mark(job).exists() and job.likeness
        return job.kind, scripted, exported, job.hooks_in_force()

    def _due(self, jobs: Iterable[Job]) -> list[Job]:
        return list({job.folder: job for job in jobs if not self._is_known(job)}.values())

    def _is_known(self, job: Job) -> bool:
        # A child's folder is gone once its parent has a verdict.
        known = self._traits.get(job.folder)
        return not job.folder.exists() or (known is not None and known[0] == _contents(job))

    def _without_repeats(self, jobs: Sequence[Job]) -> list[Job]:
        """Of jobs that are equal, the first stays."""
        kept: list[Job] = []
        for job in filter(self._is_known, jobs):  # another thread may have added a call
            if any(self.stands_for(other, job) for other in kept):
                self._remove(job)
                continue
            for other in [other for other in kept if self.stands_for(job, other)]:
                self._remove(other)
                kept.remove(other)
            kept.append(job)
        return [job for job in jobs if job.folder.exists()]

    def _remove(self, job: Job) -> None:
        self.count(job, replayed=False)
        del self._traits[job.folder]
        shutil.rmtree(job.folder, ignore_errors=True)

    def _run_once(self, jobs: list[Job], forks: Forks) -> None:
        """Learns of at least one job."""
        if not jobs:
            return
        contents = list(map(_contents, jobs))
        task = Task(partial(self._follow, jobs), any(job.is_large() for job in jobs))
        lost = isinstance(forks.result(task), Lost)
        for job, before in zip(jobs, contents, strict=True):
            file = _traits_file(job)
            traits = None
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                traits = pickle.loads(file.read_bytes())
                file.unlink()
            self._traits[job.folder] = before, traits or None
            if lost and traits is None:
                break

    def _follow(self, jobs: list[Job], _: Announce) -> None:
        remove_all_taps()
        for job in jobs:
            traits: Traits = frozenset()
            with suppress(Exception):  # its replay will say why
                traits = traits_of(job, self._scope)
            _traits_file(job).write_bytes(pickle.dumps(traits))


def _contents(job: Job) -> Hashable:
    return tuple(job.call_indices()), job.hooks_in_force()


def _traits_file(job: Job) -> Path:
    return job.folder / "traits"
