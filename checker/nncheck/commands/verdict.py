"""Merge what the observed processes recorded into one report."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, groupby
from pathlib import Path

from nncheck.commands.gate import Command, Sight
from nncheck.commands.settings import Settings
from nncheck.facts.converters import CONVERTERS
from nncheck.findings import Finding, Note, Report, Span, Unchecked, shown_path
from nncheck.findings.pages import family_of
from nncheck.findings.text import counted
from nncheck.runtime.journal import (
    ATTRIBUTES,
    CLASSES,
    CONFIGURATIONS,
    INCLUDED,
    METHODS,
    Failure,
    Fault,
    Journal,
    Place,
    Record,
    Remark,
    Skip,
    Tally,
)
from nncheck.runtime.plan import Plan
from nncheck.source.locate import Locator

NOTHING_OBSERVED = (
    "nothing was observed: the program built no module whose class is defined in the project; "
    "add an installed package with --include"
)
_MOST_NOTED = 5


@dataclass(frozen=True, slots=True)
class Verdict:
    """`implied` holds the findings that were folded into one of the report's.

    `located` has each fault as a finding, the silenced ones too. `by_type` has, for a false
    annotation, a finding for each wrong type that it met.
    """

    report: Report
    records: set[Record]
    implied: list[Finding]
    located: dict[Fault, Finding]
    by_type: dict[Finding, dict[str, Finding]]
    interrupted: bool = False

    def sight(self, command: Command, *, complete: bool = True) -> Sight:
        whole = complete and not self.report.errors
        return Sight(command, whole, None, self.records, self.implied, self.by_type)


def verdict(plan: Plan, settings: Settings) -> Verdict:
    records = set(Journal(Path(plan.journal)).read())
    skips = [record for record in records if isinstance(record, Skip)]
    tallies = [record for record in records if isinstance(record, Tally)]
    report = Report(errors=sorted(each.reason for each in records if isinstance(each, Failure)))
    faults = {r for r in records if isinstance(r, Fault) and settings.selection.wants(r.code)}
    silenced = _silenced_by_class(faults, settings)
    shown, folded = _each_once(faults - silenced)
    typed = sorted((fault for fault in faults if fault.seen), reverse=True)
    located = _locate([*shown, *folded, *silenced, *typed])
    types_at: dict[tuple[Place, str], dict[str, Finding]] = {}
    for fault in typed:
        its = types_at.setdefault((fault.place, fault.code), {})
        its.update(dict.fromkeys(fault.seen, located[fault]))
    by_type = {located[f]: types_at[f.place, f.code] for f in (*shown, *folded) if f.seen}
    report.findings = settings.selection.apply(map(located.__getitem__, shown))
    implied = settings.selection.apply(map(located.__getitem__, folded))
    _count(report, tallies, skips, plan)
    if plan.must_check and report.checked:
        report.errors += _idle_checks(tallies, plan, settings, has_skips=bool(skips))
    report.remarks += _left_out_configurations(tallies)
    report.remarks += _unused_packages(tallies, settings)
    report.remarks += _by_topic(record for record in records if isinstance(record, Remark))
    report.unchecked = sorted(
        {Unchecked(shown_path(s.place.path), s.place.line, s.subject, s.reason) for s in skips}
    )
    return Verdict(report, records, implied, located, by_type)


def _locate(faults: Iterable[Fault]) -> dict[Fault, Finding]:
    locator = cache(Locator)

    def located(fault: Fault) -> Finding:
        file, where = (
            locator(fault.place.path),
            (fault.place.line, fault.place.part, fault.place.name),
        )
        notes = tuple(Note(_line_span(at), text) for at, text in fault.notes)
        span, symbol = file.span(*where), file.symbol(*where)
        return Finding(span, fault.code, fault.message, fault.hint, symbol, fault.severity, notes)

    return {fault: located(fault) for fault in faults}


def _line_span(place: Place) -> Span:
    return Span(shown_path(place.path), place.line, 1, place.line, 1)


def _silenced_by_class(faults: set[Fault], settings: Settings) -> set[Fault]:
    """The faults that a comment on a `class` line covers, wherever they stand."""

    def at_classes(fault: Fault) -> list[Finding]:
        return [Finding(_line_span(place), fault.code, "", "", "") for place, _ in fault.classes]

    heard = set(settings.selection.apply(chain.from_iterable(map(at_classes, faults))))
    return {fault for fault in faults if fault.classes and heard.isdisjoint(at_classes(fault))}


def _merged(alike: list[Fault]) -> Fault:
    """The first of the faults at one place, with notes for the other classes and types."""
    first = alike[0]
    others = sorted({each for fault in alike for each in fault.classes} - set(first.classes))
    notes = [(place, f"this fault also affects `{name}`") for place, name in others]
    met = {name: fault for fault in reversed(alike) for name in fault.seen}
    notes += [
        (met[name].notes[0][0] if met[name].notes else first.place, f"also seen: `{name}`")
        for name in sorted(met.keys() - set(first.seen))
    ]
    if unnamed := notes[_MOST_NOTED:]:
        place, text = notes[_MOST_NOTED - 1]
        notes[_MOST_NOTED - 1 :] = [(place, f"{text}, and {len(unnamed)} more")]
    return replace(first, notes=(*first.notes, *notes))


def _each_once(faults: Iterable[Fault]) -> tuple[list[Fault], set[Fault]]:
    """One fault for each place and code, and one for a false annotation and what it breaks.

    The faults that are folded away come second.
    """
    groups = groupby(sorted(faults), key=lambda fault: (fault.place, fault.code))
    first = {key: _merged(list(alike)) for key, alike in groups}
    false = {place: fault for (place, code), fault in first.items() if code.startswith("annot")}
    explained: set[Fault] = set()
    for key, fault in list(first.items()):
        if cause := next((false[place] for place in fault.causes if place in false), None):
            if fault.code.endswith("-compile"):
                explained.add(cause)
                notes = ((cause.place, "the annotation is here"), *cause.notes)
                first[key] = replace(
                    fault, message=f"{fault.message}. {cause.message}", notes=notes
                )
            else:
                explained.add(fault)
    return [fault for fault in first.values() if fault not in explained], explained


def _count(report: Report, tallies: list[Tally], skips: list[Skip], plan: Plan) -> None:
    """Fill in the closing line, and add a skip for each class that no replay reached."""

    def places(kind: str, *, done: bool) -> dict[Place, str]:
        return {t.place: t.subject for t in tallies if t.kind == kind and (t.done or not done)}

    classes = places(CLASSES, done=True)
    called = places(METHODS, done=True)
    if not classes and not called:
        report.errors = report.errors or [NOTHING_OBSERVED]
        return
    report.checked = [
        counted(len(classes), CLASSES),
        f"{len(called)} of {counted(len(places(METHODS, done=False)), METHODS)}",
    ]
    report.uncalled = sorted(
        Unchecked(shown_path(place.path), place.line, subject, "it was never called")
        for place, subject in places(METHODS, done=False).items()
        if place not in called
    )
    if attributes := places(ATTRIBUTES, done=True):
        report.checked.append(counted(len(attributes), ATTRIBUTES))
    named = {skip.place for skip in skips}
    # A library builds layers that a program never calls, and its user can do nothing about them.
    named |= places(INCLUDED, done=False).keys() - places(INCLUDED, done=True).keys()
    for target, title in CONVERTERS.items():
        done = places(target, done=True)
        if done:
            report.checked.append(f"{counted(len(done), 'class')} under {title}")
        skips += [
            Skip(place, f"`{name}` under {title}", "no call of it was replayed")
            for place, name in places(target, done=False).items()
            if place not in done and place not in named
        ]


def _idle_checks(
    tallies: list[Tally], plan: Plan, settings: Settings, *, has_skips: bool
) -> list[str]:
    """The reasons why a run that saw modules must still not pass for clean."""
    done = {tally.kind for tally in tallies if tally.done}
    if idle := [CONVERTERS[target] for target in plan.targets if target not in done]:
        return [f"no torch module could be replayed under {title}" for title in idle]
    selected = set(map(family_of, settings.select))
    if selected and selected <= CONVERTERS.keys() - done:
        return [f"none of the selected rules was checked; add --{min(selected)}"]
    if has_skips and done <= {CLASSES, CONFIGURATIONS, INCLUDED}:
        return ["nothing could be checked"]
    return []


def _left_out_configurations(tallies: list[Tally]) -> list[str]:
    every = [tally for tally in tallies if tally.kind == CONFIGURATIONS]
    left_out = {each.subject for each in every} - {each.subject for each in every if each.done}
    if not left_out:
        return []
    return [
        f"skipped {counted(len(left_out), CONFIGURATIONS)} whose path through the code was "
        "replayed in another; --thorough replays all"
    ]


def _unused_packages(tallies: list[Tally], settings: Settings) -> list[str]:
    files = {Path(tally.place.path).with_suffix("").as_posix() + "/" for tally in tallies}
    return [
        f"the program used no module class of the included package `{package}`"
        for package in settings.include
        if not any(f"/{package.replace('.', '/')}/" in file for file in files)
    ]


def _by_topic(remarks: Iterable[Remark]) -> Iterator[str]:
    for topic, alike in groupby(sorted(remarks), key=lambda remark: remark.topic):
        items = [remark.item for remark in alike]
        rest = f"; and {len(items) - _MOST_NOTED} more" if items[_MOST_NOTED:] else ""
        yield f"{topic}: {'; '.join(items[:_MOST_NOTED])}{rest}"
