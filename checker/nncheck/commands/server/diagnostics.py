"""Findings as the protocol's diagnostics."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from lsprotocol import types as lsp

from nncheck.commands.server.documents import Document, Moves
from nncheck.findings import Finding, Note, Report, full_path
from nncheck.findings.pages import page_path
from nncheck.findings.text import printable

SOURCE = "nncheck"
_SEVERITIES = {"error": lsp.DiagnosticSeverity.Error, "warning": lsp.DiagnosticSeverity.Warning}
_LINE_OF_A_FAULT = re.compile(r"line (\d+): ")


@dataclass(frozen=True, slots=True)
class Mark:
    """What the editor underlines. Without a `finding`, it tells what is not checked."""

    at: lsp.Location
    message: str
    severity: lsp.DiagnosticSeverity
    finding: Finding | None = None
    notes: tuple[tuple[lsp.Location, str], ...] = ()

    def moved(self, moves: Moves) -> "Mark | None":
        notes = ((moves.location(at), message) for at, message in self.notes)
        kept = tuple((at, message) for at, message in notes if at)
        return replace(self, at=at, notes=kept) if (at := moves.location(self.at)) else None

    def touches(self, uri: str, asked: lsp.Range) -> bool:
        """Whether it is on one of the lines."""
        own = self.at.range
        is_level = own.start.line <= asked.end.line and asked.start.line <= own.end.line
        return uri == self.at.uri and is_level

    def as_diagnostic(self) -> lsp.Diagnostic:
        code = self.finding.code if self.finding else None
        return lsp.Diagnostic(
            self.at.range,
            self.message,
            self.severity,
            code,
            lsp.CodeDescription(page_path(code).as_uri()) if code else None,
            SOURCE,
            related_information=[lsp.DiagnosticRelatedInformation(*note) for note in self.notes],
        )


def marks_in(
    document: Document, report: Report, document_at: Callable[[Path], Document]
) -> Iterator[Mark]:
    def placed(note: Note) -> tuple[lsp.Location, str]:
        return document_at(full_path(note.span.path)).location(note.span), printable(note.message)

    for finding in report.findings:
        if full_path(finding.span.path) == document.path:
            message = _lines(finding.message, finding.hint and f"hint: {finding.hint}")
            at, notes = document.location(finding.span), tuple(map(placed, finding.notes))
            yield Mark(at, message, _SEVERITIES[finding.severity], finding, notes)
    for item in report.unchecked:
        if full_path(item.path) == document.path:
            message = _lines(f"Not checked: {item.subject}: {item.reason}")
            at = document.line_location(item.line, item.cell)
            yield Mark(at, message, lsp.DiagnosticSeverity.Hint)


def refusals(document: Document, reason: str, *, has_verdict: bool) -> Iterable[Mark]:
    """So that no file looks clean that was not checked. It is faint while the user is typing."""
    if not document.texts:
        return []
    fault = _LINE_OF_A_FAULT.match(reason)
    at = document.line_location(int(fault[1]) if fault else 1)
    reason = reason[fault.end() if fault else 0 :]
    if has_verdict:
        return [outdated(at, reason)]
    return [Mark(at, _lines(f"Not checked: {reason}"), lsp.DiagnosticSeverity.Information)]


def outdated(at: lsp.Location, reason: str) -> Mark:
    message = f"The findings are those of an earlier version: {reason}"
    return Mark(at, _lines(message), lsp.DiagnosticSeverity.Hint)


def _lines(*lines: str) -> str:
    return "\n".join(printable(line) for line in lines if line)
