"""`nncheck check`: find faults from source, and redo only what a change can have touched."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from nncheck.commands import discovery
from nncheck.commands.folders import Search
from nncheck.commands.output import with_progress
from nncheck.commands.settings import Settings, UsageError
from nncheck.findings import Finding, Report, Span, family_of, known_codes, shown_path
from nncheck.findings.text import counted
from nncheck.rules.grouping import by_cause
from nncheck.rules.outcome import Fix, Outcome, merge
from nncheck.source.cache import Cache
from nncheck.source.file import SourceFile
from nncheck.source.store import Sources
from nncheck.source.workers import with_room


@dataclass(slots=True)
class Checked:
    """`files` are those that got a full verdict, as reports name them."""

    report: Report
    files: list[str]
    fixes: dict[Finding, Fix]
    sources: Sources
    places: Sequence[Finding] = ()
    """The findings, and each place that their notes stand for. Any of them may have a fix."""


def check(
    paths: Sequence[Path], settings: Settings, texts: dict[Path, SourceFile] | None = None
) -> Checked:
    """Check some files and folders, or else the working directory.

    `texts` stands in for what some files hold.
    """
    report = Report()
    cache_ = Cache(settings.root / ".nncheck_cache" if settings.cache else None)
    sources = Sources(cache_, texts)
    paths = [path.resolve() for path in paths or [Path()]]
    search = Search(settings, report.errors)
    files = discovery.find_files(paths, search)
    report.remarks += search.remarks()
    if not files and not report.errors:
        if all(path.is_file() for path in paths):
            report = Report(
                checked=[counted(0, "file")], remarks=["`exclude` leaves out every file"]
            )
            return Checked(report, [], {}, sources)
        raise UsageError(f"no Python files under {', '.join(map(shown_path, paths))}")
    context: list[Path] = []
    if settings.root not in paths:  # how other files build and script these is part of the verdict
        others = set(discovery.find_files([settings.root], Search(settings, []))) - set(files)
        context = discovery.importers(files, others, sources)
    outcomes = with_room(lambda: _outcomes([*files, *context], sources, cache_, settings))

    shown = cache(shown_path)
    report.errors += [
        f"cannot check {shown(f)}: {outcomes[f].error}" for f in files if outcomes[f].error
    ]
    judged = {str(file) for file in files if not outcomes[file].error}
    report.unchecked = sorted(
        replace(item, path=shown(item.path)) for file in files for item in outcomes[file].unchecked
    )

    def relative(span: Span) -> Span:
        return replace(span, path=shown(span.path))

    found = []
    for item in merge(outcomes.values()):
        if item.finding.span.path in judged:
            notes = tuple(replace(note, span=relative(note.span)) for note in item.finding.notes)
            finding = replace(item.finding, span=relative(item.finding.span), notes=notes)
            found.append(replace(item, finding=finding))
    groups = by_cause(found, settings.selection)
    report.findings = [group[0].finding for group in groups]
    places = sorted((item for group in groups for item in group), key=lambda item: item.finding)
    report.checked = [counted(len(judged), "file")]
    if "script" in _families(settings) and not any(outcome.held for outcome in outcomes.values()):
        report.remarks.append(
            "nothing was held to TorchScript"
            + "; pass --script to hold every module" * (not settings.script)
        )
    fixes = {item.finding: item.fix for item in places if item.fix and item.fix.path in judged}
    whole = set(map(shown, judged)) - {item.path for item in report.unchecked}
    return Checked(report, sorted(whole), fixes, sources, [item.finding for item in places])


def _families(settings: Settings) -> list[str]:
    return sorted({family_of(code) for code in known_codes() if settings.selection.wants(code)})


def _outcomes(
    files: list[Path], sources: Sources, cache_: Cache, settings: Settings
) -> dict[Path, Outcome]:
    """Each file's outcome: from the cache while every path that it rests on is as it was."""
    roots, libraries = discovery.import_folders(settings.root, files)
    name, version = f"outcomes {settings.script} {_families(settings)}", repr((roots, libraries))
    stored = json.loads(cache_.read(name, version) or '{"states": {}, "files": {}}')
    states: dict[str, str] = stored["states"]
    changed = {
        n for n, (path, state) in enumerate(states.items()) if sources.state(Path(path)) != state
    }
    entries: dict[str, Any] = {
        p: e for p, e in stored["files"].items() if changed.isdisjoint(e["needs"])
    }
    outcomes = {
        f: Outcome.from_json(entries[str(f)]["outcome"]) for f in files if str(f) in entries
    }
    if missing := [file for file in files if file not in outcomes]:
        from nncheck.commands.check_files import check_files  # loads the whole analysis

        numbers = {path: number for number, path in enumerate(states)}
        work = check_files(missing, sources, roots, libraries, settings.script, _families(settings))
        for file, outcome, needs in with_progress(work, len(missing)):
            outcomes[file] = outcome
            listed = [numbers.setdefault(str(path), len(numbers)) for path in needs]
            entries[str(file)] = {"needs": listed, "outcome": outcome}
        whole = {"states": {path: sources.state(Path(path)) for path in numbers}, "files": entries}
        cache_.write(
            name, version, json.dumps(whole, default=_fields, separators=(",", ":")).encode()
        )
    return outcomes


def _fields(record: Any) -> dict[str, object]:
    return {name: getattr(record, name) for name in record.__match_args__}
