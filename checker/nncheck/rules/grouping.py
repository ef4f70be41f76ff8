"""Make one finding of the places in a file that have the same cause."""

from collections.abc import Iterable
from dataclasses import replace

from nncheck.findings import Finding, Note
from nncheck.findings.selection import Selection
from nncheck.rules.outcome import Located


def by_cause(found: Iterable[Located], selection: Selection) -> list[list[Located]]:
    """The wanted places of each cause. The first has the finding, with notes for the others.

    A comment on its line silences them all, and one on a class only those in the class.
    """
    places = {item.finding: item for item in found}
    wanted = selection.apply(places, by_classes_only=True)
    heard, groups = set(selection.apply(wanted)), []
    for group in _connected([places[finding] for finding in wanted]):
        first, *rest = sorted(group, key=_rank)
        if first.finding in heard:
            rest = [item for item in rest if item.finding in heard]
            finding = _with_notes(first.finding, sorted(item.finding for item in rest))
            groups.append([replace(first, finding=finding), *rest])
    return sorted(groups, key=lambda group: group[0].finding)


def _connected(items: list[Located]) -> list[list[Located]]:
    """Files stay apart, so that checking one of them shows its faults."""
    sharing: dict[tuple[str, str], list[int]] = {}
    for number, item in enumerate(items):
        for cause in item.causes:
            sharing.setdefault((item.finding.span.path, cause), []).append(number)
    groups, seen = [], set()
    for start in range(len(items)):
        pending, group = [start], []
        for number in pending:
            if number not in seen:
                seen.add(number)
                group.append(item := items[number])
                for cause in item.causes:
                    pending += sharing.pop((item.finding.span.path, cause), ())
        groups += [group] * bool(group)
    return groups


def _rank(item: Located) -> tuple[str, bool, bool, Finding]:
    return item.finding.severity, not item.is_at_cause, item.fix is None, item.finding


def _with_notes(first: Finding, rest: list[Finding]) -> Finding:
    notes = {note.span: note for note in first.notes}
    for other in rest:
        for note in (Note(other.span, f"also: {other.message}"), *other.notes):
            if note.span != first.span:
                notes.setdefault(note.span, note)
    return replace(first, notes=tuple(notes.values())) if rest else first
