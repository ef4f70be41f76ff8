"""What checking one file yields, in the form in which it is cached and merged.

This module stays light: a run that finds everything in the cache imports no analysis.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

from nncheck.findings import Finding, Note, Span, Unchecked
from nncheck.source.pieces import Shift

Clearing = Literal["never", "by a typed pass", "by any pass"]
_OFFSET = re.compile(r":(\d+)")


class Fix(NamedTuple):
    """Edits of one file, each `(start, end, text)`, and the `(module, name)` imports they need.

    `rests_on` holds the path and offset of each annotation from which its text was worked out.
    """

    path: str
    edits: list[tuple[int, int, str]]
    imports: list[tuple[str, str | None]]
    is_safe: bool
    rests_on: Sequence[str] = ()

    def as_unsafe(self) -> "Fix":
        return self._replace(is_safe=False)


@dataclass(frozen=True, slots=True)
class Located:
    """A finding with absolute paths, and what decides how it stands among the others.

    `statement` is the offset of the statement at fault. If another instance compiles that, as
    `clearing` demands, the fault depends on the build, and is a warning. `covers` is the path and
    offset of an annotation that needs no finding of its own beside this one.
    """

    finding: Finding
    fix: Fix | None = None
    statement: int = -1
    clearing: Clearing = "never"
    covers: str = ""
    is_stated: bool = False
    """The code itself asks for the build that fails, so it stays an error."""
    causes: Sequence[str] = ()
    """Those that share one are reported together."""
    is_at_cause: bool = False

    def moved(self, path: str, shift: Shift) -> "Located":
        """Every field that holds a line or an offset has to be shifted here."""

        def span(old: Span) -> Span:
            if old.path != path:
                return old
            return replace(old, line=shift.line(old.line), end_line=shift.line(old.end_line))

        def key(old: str) -> str:
            found = old.startswith(path) and _OFFSET.match(old, len(path))
            return f"{path}:{shift.offset(int(found[1]))}{old[found.end() :]}" if found else old

        finding, fix, statement = self.finding, self.fix, self.statement
        if statement >= 0 and finding.span.path == path:
            statement = shift.offset(statement)
        if fix is not None and fix.path == path:
            edits = [(*shift.stretch(start, end), text) for start, end, text in fix.edits]
            fix = fix._replace(edits=edits)
        notes = tuple(replace(note, span=span(note.span)) for note in finding.notes)
        return replace(
            self,
            finding=replace(finding, span=span(finding.span), notes=notes),
            fix=fix and fix._replace(rests_on=list(map(key, fix.rests_on))),
            statement=statement,
            covers=key(self.covers),
            causes=list(map(key, self.causes)),
        )


@dataclass(slots=True)
class Outcome:
    """`typed` and `untyped` hold, for each path, the offsets of the statements that compiled."""

    found: list[Located] = field(default_factory=list)
    typed: dict[str, list[int]] = field(default_factory=dict)
    untyped: dict[str, list[int]] = field(default_factory=dict)
    unchecked: list[Unchecked] = field(default_factory=list)
    error: str | None = None
    held: list[str] = field(default_factory=list)
    """The converters to which something of the file was held, by the names of their families."""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        found = [_located(**item) for item in data["found"]]
        unchecked = [Unchecked(**item) for item in data["unchecked"]]
        return replace(cls(**data), found=found, unchecked=unchecked)

    def moved(self, path: str, shift: Shift) -> Self:
        """After a change to a file that only moved what this rests on. Raises LookupError."""
        typed, untyped = (
            table | {path: sorted(map(shift.offset, table[path]))} if path in table else table
            for table in (self.typed, self.untyped)
        )
        unchecked = [
            replace(item, line=shift.line(item.line)) if item.path == path else item
            for item in self.unchecked
        ]
        found = [item.moved(path, shift) for item in self.found]
        return replace(self, found=found, typed=typed, untyped=untyped, unchecked=unchecked)


def merge(outcomes: Iterable[Outcome]) -> list[Located]:
    """The findings of a project: one for each place and code, with its final severity."""
    typed: dict[str, set[int]] = {}
    untyped: dict[str, set[int]] = {}
    found = []
    for outcome in outcomes:
        found += outcome.found
        for whole, part in ((typed, outcome.typed), (untyped, outcome.untyped)):
            for path, offsets in part.items():
                whole.setdefault(path, set()).update(offsets)

    def graded(item: Located) -> Located:
        tables = {"never": [], "by a typed pass": [typed], "by any pass": [typed, untyped]}
        if not any(
            item.statement in t.get(item.finding.span.path, ()) for t in tables[item.clearing]
        ):
            return item
        fix = item.fix and item.fix.as_unsafe()  # it might break the builds that pass
        finding = item.finding if item.is_stated else replace(item.finding, severity="warning")
        return replace(item, finding=finding, fix=fix)

    covered = {item.covers for item in found if item.finding.code.startswith("script-")}
    doubted = {item.covers for item in found if item.finding.code.endswith("-argument")}
    merged: dict[tuple[Span, str], Located] = {}
    for item in sorted(map(graded, found), key=lambda item: (item.finding.severity, item.finding)):
        if not (item.finding.code.startswith("annotation-") and item.covers in covered):
            key = item.finding.span, item.finding.code
            first = merged.setdefault(key, item)
            # Each instance and each caller must lead to the same safe fix.
            if first.fix and not (
                _agree(first.fix, item.fix) and doubted.isdisjoint(first.fix.rests_on)
            ):
                merged[key] = replace(first, fix=first.fix.as_unsafe())
            if item is not first and item.covers and item.covers == first.covers:
                merged[key] = _with_places(merged[key], item)
    return list(merged.values())


def _with_places(first: Located, other: Located) -> Located:
    """Another instance or another file may show more places of the same fault."""
    known = {note.span for note in first.finding.notes}
    more = [note for note in other.finding.notes if note.span not in known]
    return replace(first, finding=replace(first.finding, notes=(*first.finding.notes, *more)))


def _agree(one: Fix, other: Fix | None) -> bool:
    return other is not None and other.is_safe and one.edits == other.edits


def _located(finding: dict[str, Any], fix: list[Any] | None, **rest: Any) -> Located:
    notes = tuple(Note(Span(**note["span"]), note["message"]) for note in finding["notes"])
    whole = replace(Finding(**finding), span=Span(**finding["span"]), notes=notes)
    if fix is not None:  # JSON has no tuples
        fix[1:3] = ([tuple(item) for item in items] for items in fix[1:3])
    return Located(whole, Fix(*fix) if fix else None, **rest)
