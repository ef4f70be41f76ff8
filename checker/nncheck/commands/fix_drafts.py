"""A file with some fixes made, in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nncheck.commands.check import Checked
from nncheck.findings import Finding, Span
from nncheck.rules.outcome import Fix
from nncheck.source import editing
from nncheck.source.file import SourceError, SourceFile
from nncheck.source.store import Sources


@dataclass(slots=True)
class Draft:
    """`made` holds each fix, with the place of its new text."""

    file: SourceFile
    made: list[tuple[Fix, Span]]

    def refuted(self, checked: Checked) -> Iterator[Fix]:
        """The fixes whose annotation some value contradicts, by a check of the new text."""
        found = (_contradicted(f, checked.fixes.get(f)) for f in checked.places)
        blamed = list(filter(None, found))
        return (fix for fix, span in self.made if any(_overlap(span, each) for each in blamed))


def draft(sources: Sources, path: Path, fixes: list[Fix]) -> Draft:
    """The file after those fixes that keep clear of each other."""
    file = sources.file(path)
    edits: list[editing.Edit] = []
    imports, taken = [], []
    for fix in fixes:
        own = [editing.Edit(*edit) for edit in fix.edits]
        if not any(one == other or one.overlaps(other) for one in own for other in edits):
            edits += own
            imports += [(module, name) for module, name in fix.imports]
            taken.append((fix, own[0]))
    try:
        edits += editing.add_imports(file, sources.tree(path), imports)
        changed = file.holding(editing.apply_edits(file, edits))
    except (SourceError, UnicodeError):
        return Draft(file, [])

    def place(edit: editing.Edit) -> Span:
        earlier = (other for other in set(edits) if other < edit)
        start = edit.start + sum(len(other.text) - (other.end - other.start) for other in earlier)
        return changed.span(start, start + len(edit.text))

    return Draft(changed, [(fix, place(edit)) for fix, edit in taken])


def _contradicted(finding: Finding, fix: Fix | None) -> Span | None:
    if fix and fix.is_safe:  # the next round mends it
        return None
    if finding.code in ("annotation-argument", "annotation-attribute", "annotation-return"):
        return finding.span
    # These stand at the call, and their first note at the parameter.
    is_of_call = finding.code in ("script-argument", "script-number")
    is_of_call |= finding.code == "script-optional" and fix is not None
    return finding.notes[0].span if is_of_call and finding.notes else None


def _overlap(one: Span, other: Span) -> bool:
    return (
        (one.path, one.cell) == (other.path, other.cell)
        and (one.line, one.column) < (other.end_line, other.end_column)
        and (other.line, other.column) < (one.end_line, one.end_column)
    )
