"""`nncheck check`: find faults from source, and redo only what a change can have touched."""

import linecache
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TypeAlias

from nncheck.analysis.workspace import Needs, Task, Workspace
from nncheck.commands import discovery
from nncheck.commands.folders import Search
from nncheck.commands.importers import users
from nncheck.commands.output import with_progress
from nncheck.commands.settings import Settings, UsageError
from nncheck.facts.converters import CONVERTERS
from nncheck.findings import (
    Finding,
    Report,
    Span,
    Unchecked,
    family_of,
    full_path,
    known_codes,
    shown_path,
)
from nncheck.findings.text import counted
from nncheck.rules.grouping import by_cause
from nncheck.rules.outcome import Fix, Located, Outcome, merge
from nncheck.source.cache import Cache
from nncheck.source.store import Sources
from nncheck.source.workers import with_room

Analysed: TypeAlias = Iterable[tuple[Path, Outcome, Needs]]


@dataclass(slots=True)
class Checked:
    """`files` are those that got a full verdict, as reports name them."""

    report: Report
    files: list[str]
    fixes: dict[Finding, Fix]
    workspace: Workspace
    places: Sequence[Finding] = ()
    """The findings, and each place that their notes stand for. Any of them may have a fix."""

    @property
    def sources(self) -> Sources:
        return self.workspace.sources

    @property
    def paths_with_findings(self) -> set[str]:
        return {str(full_path(finding.span.path)) for finding in self.report.findings}


def open_workspace(settings: Settings, *, is_read_only: bool = False) -> Workspace:
    folder = settings.root / ".nncheck_cache" if settings.cache else None
    return Workspace(Cache(folder, is_read_only))


def check(paths: Sequence[Path], settings: Settings, workspace: Workspace | None = None) -> Checked:
    """Check some files and folders, or else the working directory."""
    report, workspace = Report(), workspace or open_workspace(settings)
    sources = workspace.sources
    paths = [path.resolve() for path in paths or [Path()]]
    search = Search(settings, report.errors)
    files = discovery.find_files(paths, search, sources)
    report.remarks += search.remarks()
    if not files and not report.errors:
        if all(not path.is_dir() for path in paths):
            report.checked = [counted(0, "file")]
            report.remarks = report.remarks or ["`exclude` leaves out every file"]
            return Checked(report, [], {}, workspace)
        raise UsageError(f"no Python files under {', '.join(map(shown_path, paths))}")
    context: list[Path] = []
    if settings.root not in paths:  # how other files build and script these is part of the verdict
        others = set(discovery.find_files([settings.root], Search(settings, []))) - set(files)
        context = users(files, others, sources)
    outcomes = with_room(lambda: outcomes_of([*files, *context], workspace, settings))
    return judge(files, outcomes, settings, workspace, report)


def judge(
    files: Sequence[Path],
    outcomes: Mapping[Path, Outcome],
    settings: Settings,
    workspace: Workspace,
    report: Report,
) -> Checked:
    """Fill in the report on some files, from their outcomes and those of the files around them."""
    shown, sources = cache(shown_path), workspace.sources
    report.errors += [
        f"cannot check {shown(f)}: {outcomes[f].error}" for f in files if outcomes[f].error
    ]
    judged = {str(file) for file in files if not outcomes[file].error}
    unchecked = [item for file in files for item in outcomes[file].unchecked]
    unchecked += (item for path in judged for item in sources.file(Path(path)).unread())
    report.unchecked = sorted(_line_placed(item, sources) for item in unchecked)

    def relative(span: Span) -> Span:
        return replace(span, path=shown(span.path))

    found, merged = [], merge(outcomes.values())
    for item in merged:
        if item.finding.span.path in judged:
            notes = tuple(replace(note, span=relative(note.span)) for note in item.finding.notes)
            finding = replace(item.finding, span=relative(item.finding.span), notes=notes)
            found.append(replace(item, finding=finding))
    with lines_from(sources, {item.finding.span.path for item in merged} & judged):
        groups = by_cause(found, settings.selection)
    groups = [[_placed(item, sources) for item in group] for group in groups]
    report.findings = [group[0].finding for group in groups]
    places = sorted((item for group in groups for item in group), key=lambda item: item.finding)
    report.checked = [counted(len(judged), "file")]
    report.remarks += _not_held(settings, {each for o in outcomes.values() for each in o.held})
    fixes = {item.finding: item.fix for item in places if item.fix and item.fix.path in judged}
    whole = set(map(shown, judged)) - {item.path for item in report.unchecked}
    return Checked(report, sorted(whole), fixes, workspace, [item.finding for item in places])


def _placed(item: Located, sources: Sources) -> Located:
    """Until here, the lines of a notebook count through all of its cells."""

    def placed(span: Span) -> Span:
        return sources.file(full_path(span.path)).placed(span)

    notes = tuple(replace(note, span=placed(note.span)) for note in item.finding.notes)
    return replace(item, finding=replace(item.finding, span=placed(item.finding.span), notes=notes))


def _line_placed(item: Unchecked, sources: Sources) -> Unchecked:
    span = sources.file(Path(item.path)).placed_line(item.line)
    return replace(item, path=span.path, cell=span.cell, line=span.line)


def hold_to_baseline(checked: Checked, settings: Settings, *, update: bool = False) -> None:
    """Leave in the report only what the baseline, if there is one, does not allow."""
    if settings.baseline is not None:
        from nncheck.commands import gate  # slow to load

        sight = gate.Sight(gate.Command.of("check", settings), files=checked.files)
        with lines_from(checked.sources, checked.paths_with_findings):
            gate.gate(checked.report, settings, sight, update=update)


def _not_held(settings: Settings, held: set[str]) -> Iterator[str]:
    """Whoever asked for a converter must not take a clean report to mean that modules convert."""
    selected = {code.partition("-")[0] for code in settings.select}
    for family, title in CONVERTERS.items():
        if family in held or family not in _families(settings):
            continue
        if family in settings.converters:
            yield f"no module was checked against {title}"
        elif family in selected:
            yield f"no module was checked against {title}; pass --{family} to check them all"


@contextmanager
def lines_from(sources: Sources, paths: Iterable[str]) -> Iterator[None]:
    """Comments and code frames are read through linecache, which keeps an entry without a time."""
    shown = {shown_path(path): path for path in paths}
    for name, path in shown.items():
        lines = [f"{line}\n" for line in sources.file(Path(path)).lines]
        linecache.cache[name] = (0, None, lines, path)
    try:
        yield
    finally:
        for name in shown:  # and no others: IPython keeps its cells there
            linecache.cache.pop(name, None)


def _families(settings: Settings) -> list[str]:
    return sorted({family_of(code) for code in known_codes() if settings.selection.wants(code)})


def outcomes_of(
    files: list[Path],
    workspace: Workspace,
    settings: Settings,
    others: Iterable[Path] = (),
    pace: Callable[[Analysed, int], Analysed] = with_progress,
) -> dict[Path, Outcome]:
    """What each file yields by itself. Call it `with_room`.

    Imports are found as if the `others` were checked too. `pace` passes on the files as they are
    analysed, given their number. If it raises, the workspace keeps those that it has passed.
    """
    folders = discovery.import_folders(settings.root, [*files, *others])
    families = _families(settings)

    def work(missing: list[Path]) -> Analysed:
        from nncheck.commands.check_files import check_files  # loads the whole analysis

        workspace.sources.prepare(missing, partial(with_progress, verb="Read"))
        results = check_files(missing, workspace.sources, *folders, settings.converters, families)
        return pace(results, len(missing))

    task = Task(f"outcomes {settings.converters} {families}", repr(folders), Outcome)
    return workspace.results(task, files, work)
