"""Replay the recorded modules, and go down into the children of each that fails."""

import shutil
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import TypeVar

from torch.nn import Module

from nncheck.runtime.journal import Fact, Fault, Journal, Place, Remark, Skip, Tally
from nncheck.runtime.plan import Plan
from nncheck.runtime.replay import abridging
from nncheck.runtime.replay.capture import Capture
from nncheck.runtime.replay.isolation import Announce, Forks, Lost, Task
from nncheck.runtime.replay.jobs import Job, published_jobs, scripted_mark
from nncheck.runtime.replay.lockstep import EAGER
from nncheck.runtime.replay.own_script import OwnScript
from nncheck.runtime.replay.pinpoint import Search
from nncheck.runtime.replay.progress import Progress
from nncheck.runtime.replay.recorder import Recorder
from nncheck.runtime.replay.stand_ins import hide_children
from nncheck.runtime.replay.survey import Survey
from nncheck.runtime.replay.targets import Target
from nncheck.runtime.replay.trial import Outcome, Trial
from nncheck.runtime.replay.trials import TRIALS
from nncheck.runtime.scope import Scope
from nncheck.runtime.taps import Taps

_Result = TypeVar("_Result")
_MOST_HIDDEN_CHILDREN = 16
_ABRIDGED = "skipped layers that repeat earlier ones, and that only --thorough replays"


class Examiner:
    """Holds modules to one target.

    Trials may run ahead, but are read in one order, so the number of cores changes no finding.
    """

    def __init__(
        self,
        target: Target,
        scope: Scope,
        journal: Journal,
        plan: Plan,
        forks: Forks,
        survey: Survey | None = None,
        progress: Progress | None = None,
    ) -> None:
        """The examiners of one run share `survey` and `progress`."""
        self.target = target
        self.scope = scope
        self.journal = journal
        self._plan = plan
        self._survey = survey or Survey(plan, scope, journal)
        self._progress = progress or Progress(journal)
        self._chosen: dict[str, list[Job]] = {}
        """By their kind, the jobs that have been or will be examined."""
        self._children_met: dict[str, Job] = {}
        """For the configuration of each child, the job whose verdict is its own."""
        self._examined: dict[Path, list[Fault]] = {}
        self._forks = forks
        self._ahead: dict[Path, Task[Outcome]] = {}
        self._alike: dict[Hashable, list[Job]] = {}
        """The jobs that wait to hear whether the first of their build compiles."""
        self._compiling: set[Hashable] = set()
        self._refused: dict[Hashable, Outcome] = {}
        self._further: dict[Hashable, list[Fault]] = {}
        self._ways: dict[Path, Target] = {}
        """For each job that has its own way to the target, that way."""
        self._must_compile = True
        self._apart: set[Fault] = set()
        """The faults that explain no other."""
        self._abridges = not (plan.thorough or plan.stands_by)
        self._stops: set[Place] = set()
        """The lines at which a whole module has failed to compile."""

    def expect(self, jobs: Sequence[Job]) -> None:
        """These jobs will be examined next."""
        for job in jobs:
            self._chosen.setdefault(job.kind, []).append(job)
        self._progress.total += sum(not self._is_child(job) for job in jobs)
        self._start_ahead(jobs)

    def _start_ahead(self, jobs: Iterable[Job]) -> None:
        """Let spare cores start on the jobs that will be examined next."""
        tasks: dict[Path, Task[Outcome]] = {}
        for job in jobs:
            build = job.as_compiled()
            if self.target.traces or build in self._compiling:
                tasks[job.folder] = self._trial(job, briefly=True)
            elif build in self._alike:
                self._alike[build].append(job)
            elif build not in self._refused:
                self._alike[build] = []
                tasks[job.folder] = self._trial(job, briefly=True)
        self._ahead |= tasks
        self._forks.expect(list(tasks.values()))

    def examine(self, job: Job, distinction: str) -> None:
        asked = self.target.name in self._plan.targets or self._plan.stands_by
        self._must_compile = asked or job.fatal_mark.exists()
        use = f"replayed from this use of `{job.subject}`{distinction}"
        notes = ((job.caller, use),) if job.caller else ()
        for fault in self._faults(job):
            self.journal.write(replace(fault, notes=(*fault.notes, *notes)))

    def _faults(self, job: Job) -> list[Fault]:
        if job.folder not in self._examined:
            self._examined[job.folder] = []
            self._examined[job.folder] = self._examine(job, self._is_child(job))
        if unused := self._ahead.pop(job.folder, None):
            self._forks.cancel(unused)
        return self._examined[job.folder]

    def _is_child(self, job: Job) -> bool:
        return job.folder.parent.name == self.target.name

    def _meet(self, children: list[Job]) -> None:
        """Find, for each child, the job whose verdict is its own: an earlier one, or itself."""
        new = [child for child in children if child.configuration not in self._children_met]
        compared: list[Job] = []
        for child in new:
            is_akin = partial(self._survey.are_akin, child)
            akin = list(filter(is_akin, self._chosen.get(child.kind, ())))
            if akin or any(is_akin(other) for other in new if other is not child):
                compared += [child, *akin]
        self._survey.look_at(compared, self._forks)
        chosen: list[Job] = []
        for child in new:
            earlier = (*self._chosen.get(child.kind, ()), *chosen)
            other = next((job for job in earlier if self._survey.stands_for(job, child)), None)
            self._children_met[child.configuration] = other or child
            if other:
                self._survey.count(child, replayed=False)
            else:
                chosen.append(child)
        self.expect(chosen)

    def _first_try(self, job: Job) -> Outcome:
        """What does not compile in one size is not compiled again in another."""
        build = job.as_compiled()
        if build in self._refused:
            return self._refused[build]
        started = self._ahead.pop(job.folder, None)
        outcome = self._try(job, started or self._trial(job, briefly=True))
        outcome = self._for_the_whole(job, outcome, lambda: self._try(job, self._trial(job)))
        if outcome.fault and outcome.scripts_itself and self.target.name == OwnScript.name:
            self._ways[job.folder] = OwnScript()
            outcome = self._try(job, self._trial(job))
        waiting = self._alike.pop(build, [])
        if outcome.fault and outcome.fault.code.endswith("-compile") and not self.target.traces:
            self._refused[build] = outcome
        else:
            self._compiling.add(build)
            self._start_ahead(each for each in waiting if each.folder not in self._examined)
        return outcome

    def _examine(self, job: Job, is_child: bool) -> list[Fault]:
        self._progress.start(f"{job.subject} under {self.target.title}", is_child)
        self._survey.count(job, replayed=True)
        outcome = self._first_try(job)
        if outcome.fault and (excuse := self._excuse(job, outcome.fault, is_child)):
            outcome = Outcome(not_checked=excuse)
        fault = outcome.fault
        failed = {Fact(job.name, self.target.name, "no")} if fault and job.name else set()
        for fact in outcome.facts | failed:
            self.journal.write(fact)
            if fact.aspect == self.target.name:
                self.journal.write(
                    Tally(fact.aspect, fact.module.place, fact.module.symbol, done=True)
                )
        subject = f"`{job.subject}` under {self.target.title}"
        for part, why in outcome.left_out.items():
            self.journal.write(Skip(job.place, f"{part} of {subject}", why))
        for remark in outcome.remarks:
            self.journal.write(remark)
        itself = ((job.place, job.subject),) if job.name else ()
        further = [replace(each, classes=each.classes or itself) for each in outcome.further]
        self._apart.update(further)
        if outcome.not_checked:
            self.journal.write(Skip(job.place, subject, outcome.not_checked))
        elif fault is None:
            return further

        below: list[Fault] = []
        differing: list[str] = []
        children = self._children(job)
        self._meet([child for child, _ in children])
        for child, paths in children:
            stand_in = self._children_met[child.configuration]
            found = list(filterfalse(self.target.only_at_the_top, self._faults(stand_in)))
            below += found
            differing += paths if found else []
            # A small one stays, for later children to be compared with.
            if stand_in is not child or self._plan.thorough or child.is_large():
                shutil.rmtree(child.folder, ignore_errors=True)
        own = self._own_faults(job, outcome, [f for f in below if f not in self._apart], differing)
        return below + further + [replace(each, classes=each.classes or itself) for each in own]

    def _excuse(self, job: Job, fault: Fault, is_child: bool) -> str | None:
        """Why a fault of the replay need not be one of the program."""
        if is_child and self.target.only_at_the_top(fault):
            return "it cannot be exported apart from its parent"
        if fault.code != "script-compile" or self._plan.stands_by or job.fatal_mark.exists():
            return None
        if scripted_mark(Path(self._plan.journal), job.likeness).exists():
            return "the program scripts it, but its copy does not compile in a replay"
        if not self._must_compile:
            return "the program scripts it only in other configurations"
        return None

    def _way(self, job: Job) -> Target:
        return self._ways.get(job.folder, self.target)

    def _own_faults(
        self, job: Job, outcome: Outcome, below: list[Fault], differing: list[str]
    ) -> list[Fault]:
        """What is wrong with a module beyond what its children account for."""
        fault = outcome.fault
        if fault is None:
            return []
        if fault.code.endswith("-compile") and not self.target.traces:
            if (build := job.as_compiled()) not in self._further:
                self._further[build] = self._compile_past(job, outcome.culprit)
            return [fault, *self._further[build]]
        if fault.code.endswith("-mismatch") and below:
            if self.target.traces or any(each.code != fault.code for each in below):
                return []
            outcome = self._try(job, self._trial(job, differing))
            if outcome.fault is None or outcome.fault.code != fault.code:
                return []
            fault = outcome.fault
        elif fault.place.part == "definition" and any(each.code == fault.code for each in below):
            return []
        if outcome.unplaced:
            search = Search(job, self._way(job), outcome.unplaced, self.scope, differing)
            place = self._isolated(job, lambda _: search.place())
            if isinstance(place, Place):
                return [replace(fault, place=place)]
        return [fault]

    def _compile_past(self, job: Job, culprit: str) -> list[Fault]:
        """The errors that the compiler reaches once the children that failed are hidden from it."""

        def attempt(*, briefly: bool = False) -> Outcome:
            def work(announce: Announce) -> Outcome | None:
                tried = self._tried(job, briefly=briefly)
                trial = Trial(tried, self._way(job), self.scope, announce)
                module = hide_children(tried, hidden)
                return None if module is None else trial.compile_only(module)

            outcome = self._isolated(job, work)
            return (
                Outcome(not_checked=outcome.how)
                if isinstance(outcome, Lost)
                else outcome or Outcome()
            )

        hidden: list[str] = []
        faults: list[Fault] = []
        while culprit and culprit not in hidden and len(hidden) < _MOST_HIDDEN_CHILDREN:
            hidden.append(culprit)
            outcome = self._for_the_whole(job, attempt(briefly=True), attempt)
            if not outcome.fault or outcome.culprit in hidden:
                break
            faults.append(outcome.fault)
            culprit = outcome.culprit
        return faults

    def _tried(self, job: Job, *, briefly: bool) -> Job:
        """In a fork: the job as it is replayed."""
        if briefly and self._abridges:
            return abridging.abridged(job, self.scope, self._plan.megabytes)
        return job

    def _for_the_whole(self, job: Job, brief: Outcome, whole: Callable[[], Outcome]) -> Outcome:
        """A copy that lacks layers can show that all is well, but only a whole one shows a fault.

        It may also stop at a line at which a whole one has stopped before.
        """
        left_out = abridging.left_out(job) if self._abridges else ()
        if left_out is None:  # the fork died of looking for them
            with suppress(OSError):  # then the next one looks again
                abridging.settle(job, ())
        fault = brief.fault
        is_known = not fault or (fault.code.endswith("-compile") and fault.place in self._stops)
        if left_out and is_known and not (brief.further or brief.not_checked):
            self.journal.write(Remark(_ABRIDGED, f"`{job.subject}` ({len(left_out)})"))
            return brief
        outcome = brief if left_out == () else whole()
        if outcome.fault and outcome.fault.code.endswith("-compile"):
            self._stops.add(outcome.fault.place)
        return outcome

    def _trial(
        self, job: Job, converted_children: Sequence[str] = (), *, briefly: bool = False
    ) -> Task[Outcome]:
        is_child = self._is_child(job)

        def work(announce: Announce) -> Outcome:
            try:
                tried = self._tried(job, briefly=briefly)
                return TRIALS[self.target.name](
                    tried, self._way(job), self.scope, announce, is_child, converted_children
                ).run()
            finally:
                for leftover in job.folder.glob(f"converted-{self.target.name}*"):
                    leftover.unlink()

        return Task(work, alone=job.is_large())

    def _try(self, job: Job, trial: Task[Outcome]) -> Outcome:
        outcome = self._forks.result(trial)
        if not isinstance(outcome, Lost):
            return outcome
        if not outcome.crashed:
            return Outcome(not_checked=f"its replay failed ({outcome.how})")
        if outcome.stage in ("", EAGER):
            return Outcome(not_checked=f"run eagerly, its copy {outcome.how}")
        message = f"`{job.subject}` {outcome.how} while {outcome.stage} under {self.target.title}"
        hint = (
            "Look for a loop that never ends once converted, or for a native operator that aborts. "
            "If the module is only slow, raise `replay-timeout`."
        )
        return Outcome(Fault(job.place, f"{self.target.name}-crash", message, hint))

    def _children(self, job: Job) -> list[tuple[Job, list[str]]]:
        """Run the module eagerly, and record the calls that it makes on the user's modules."""
        folder = job.folder / self.target.name

        def record(_: Announce) -> dict[str, list[str]]:
            shutil.rmtree(folder, ignore_errors=True)  # left by an attempt that was lost
            root = job.module()
            recorder = Recorder(self.scope, self.journal, lambda: folder, self._plan.megabytes)
            recorder.hooks.sites = job.hook_sites
            for path, site in job.sites.items():
                recorder.sites.put(root.get_submodule(path), site)

            def targets_of(module: Module) -> tuple[str, ...]:
                held = module is not root and self.scope.has_class(type(module))
                return (self.target.name,) if held else ()

            Taps().attach(vars(Module)["_call_impl"], Capture(recorder, targets_of))
            for index in job.call_indices():
                with suppress(Exception):  # the calls that were made up to there still count
                    job.call(index).on(root)
            paths: dict[str, list[str]] = {}
            for path, module in root.named_modules():
                if child := recorder.latest_job(module):
                    paths.setdefault(child.folder.name, []).append(path)
            return paths

        paths = self._isolated(job, record)
        known = {} if isinstance(paths, Lost) else paths
        return [(child, known.get(child.folder.name, [])) for child in published_jobs(folder)]

    def _isolated(self, job: Job, work: Callable[[Announce], _Result]) -> _Result | Lost:
        return self._forks.result(Task(work, alone=job.is_large()))
