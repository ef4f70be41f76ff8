"""Observe one run, propose edits, try them on the recorded calls, and write them."""

import sys
from dataclasses import replace
from pathlib import Path

from nncheck.analysis.domains.inference.survey import Survey
from nncheck.analysis.models import dispatch
from nncheck.analysis.names.project import Project
from nncheck.analysis.python.instances import Builder
from nncheck.commands import discovery
from nncheck.commands.annotate.axes.library import require_jaxtyping
from nncheck.commands.annotate.axes.step import add_axes
from nncheck.commands.annotate.changes import File, Part
from nncheck.commands.annotate.delivery import deliver, finish, read_files, say
from nncheck.commands.annotate.proposals import Proposer
from nncheck.commands.annotate.scripted import Scripted, scripted_in_source
from nncheck.commands.annotate.standbys import Recording, recordings
from nncheck.commands.annotate.trials import Trials
from nncheck.commands.folders import Search
from nncheck.commands.observation import planned
from nncheck.commands.run import observe
from nncheck.commands.settings import Settings, UsageError
from nncheck.commands.verdict import Verdict
from nncheck.findings import shown_path
from nncheck.findings.text import counted, located, printable
from nncheck.runtime.drafts import SCRIPTED, SCRIPTING_CALL, UNLOGGED, key_of
from nncheck.runtime.installed import INSTALL_FOLDERS
from nncheck.runtime.journal import Place, SeenAttribute, SeenCall, SeenSizes, Tally
from nncheck.source.cache import Cache
from nncheck.source.store import Sources
from nncheck.source.workers import with_room


def annotate(program: list[str], settings: Settings, *, diff: bool, shapes: bool = False) -> int:
    """Returns the exit code."""
    settings = replace(settings, select=(), ignore=(), baseline=None, export=False, compile=False)
    if shapes and (note := require_jaxtyping(settings)):
        say(note)
    scripted = with_room(lambda: _scripted(settings))
    problems: list[str] = []
    with planned(settings, records_calls=True) as plan:
        plan = replace(
            plan,
            must_check=False,
            records_sizes=shapes,
            stands_by=True,
            scripted=tuple(scripted.classes),
        )
        if scripted.blind_spots:
            plan = replace(plan, targets=("script",))
        run = observe(program, plan, settings, stdout=sys.stderr if diff else None)
        if run.interrupted:
            raise KeyboardInterrupt
        if run.report.errors:
            raise UsageError(f"nothing was annotated: {run.report.errors[0]}")
        with recordings(plan) as recorded:
            scripted.learn(
                set(map(key_of, _tallied(run, SCRIPTED))).union(*(r.scripted for r in recorded)),
                _tallied(run, SCRIPTING_CALL),
            )
            files = with_room(lambda: _proposals(run, settings, scripted, problems))
            if shapes:
                seen = [each for each in run.records if isinstance(each, SeenSizes)]
                for note in with_room(lambda: add_axes(files, settings, scripted, seen)):
                    say(note)
            hidden = _hidden(files, recorded, scripted)

    for finding in run.report.findings:
        if finding.code == "annotation-unresolved":
            place = located(finding.span.path, finding.span.line)
            say(f"{place}: not corrected: {printable(finding.message)}")
    counts = [len(made) for file in files if (made := deliver(file, hidden, diff, problems))]
    verb = "Would annotate" if diff else "Annotated"
    closing = f"{verb} {counted(sum(counts), 'definition')} in {counted(len(counts), 'file')}."
    return finish(problems, closing, shows_edits=diff and bool(counts))


def _project(settings: Settings, paths: list[Path]) -> Project:
    return Project(Sources(Cache(None)), *discovery.import_folders(settings.root, paths))


def _scripted(settings: Settings) -> Scripted:
    if settings.script:
        return Scripted(everything=True)
    files = discovery.find_files([settings.root], Search(settings, []))
    return scripted_in_source(_project(settings, []), files)


def _tallied(run: Verdict, kind: str) -> set[Place]:
    return {each.place for each in run.records if isinstance(each, Tally) and each.kind == kind}


def _proposals(
    run: Verdict, settings: Settings, scripted: Scripted, problems: list[str]
) -> list[File]:
    reported = {*run.report.findings, *run.implied}  # a silenced annotation is meant
    false = {
        fault.place
        for fault, finding in run.located.items()
        if finding in reported
        and fault.code.startswith("annotation")
        and fault.code != "annotation-unresolved"
    }
    calls: dict[str, list[SeenCall]] = {}
    buffers: dict[str, list[SeenAttribute]] = {}
    for record in run.records:
        match record:
            case SeenCall(function=place):
                calls.setdefault(place.path, []).append(record)
            case SeenAttribute(owner=place):
                buffers.setdefault(place.path, []).append(record)
    unlogged = _tallied(run, UNLOGGED)
    paths = sorted({*calls, *buffers, *(place.path for place in unlogged)})
    own = [Path(path) for path in paths if set(INSTALL_FOLDERS).isdisjoint(Path(path).parts)]
    files = read_files(_project(settings, own), own, settings, problems)
    survey, builder = (
        Survey([file.module for file in files]),
        Builder(dispatch, doubts=Builder(dispatch)),
    )
    proposers = {
        str(file.module.path): Proposer(survey, file, builder, false, unlogged, scripted)
        for file in files
    }
    for path, proposer in proposers.items():
        proposer.learn(calls.get(path, ()))
    survey.work()
    for path, proposer in proposers.items():
        proposer.propose(buffers.get(path, ()))
    return files


def _hidden(files: list[File], recorded: list[Recording], scripted: Scripted) -> dict[Part, str]:
    """What TorchScript must not see. Edits that it would read and cannot try are left out."""
    read = {c: file for file in files for c in file.changes if scripted.may_read(file, c)}
    trials = Trials(read, recorded, say)
    left_out = []
    for change, file in read.items():
        if why := trials.why_untried(change, scripted.may_have):
            text = f"not annotated: the edit could not be tried under TorchScript: {why}"
            file.remarks.append((change.definition, text))
            trials.leave_out(change)
            left_out.append(change)
    hidden = trials.settle()
    if not all(change.may_split for change in (*left_out, *(part.change for part in hidden))):
        spot = scripted.blind_spots[0]
        say(
            f"{located(shown_path(spot.path), spot.first_line)}: this may script any module, "
            "so annotations that could break that are left out"
        )
    return hidden
