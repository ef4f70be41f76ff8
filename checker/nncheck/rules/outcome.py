"""What checking one file yields, in the form in which it is cached and merged.

This module stays light: a run that finds everything in the cache imports no analysis.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from nncheck.findings import Finding, Note, Span, Unchecked

Clearing = Literal["never", "by a typed pass", "by any pass"]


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


@dataclass(slots=True)
class Outcome:
    """`typed` and `untyped` hold, for each path, the offsets of the statements that compiled."""

    found: list[Located] = field(default_factory=list)
    typed: dict[str, list[int]] = field(default_factory=dict)
    untyped: dict[str, list[int]] = field(default_factory=dict)
    unchecked: list[Unchecked] = field(default_factory=list)
    error: str | None = None
    held: int = 0
    """How many classes and functions of the file were held to TorchScript."""

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Outcome":
        found = [_located(**item) for item in data["found"]]
        unchecked = [Unchecked(**item) for item in data["unchecked"]]
        return replace(Outcome(**data), found=found, unchecked=unchecked)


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
    stored = Fix(*fix) if fix else None
    edits = [(start, end, text) for start, end, text in stored.edits] if stored else []
    return Located(whole, stored and stored._replace(edits=edits), **rest)
