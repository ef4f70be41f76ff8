"""Turn a report into the text of one of the output formats."""

import json
from dataclasses import asdict
from typing import Any

from nncheck.findings.ci import github_lines, sarif_log
from nncheck.findings.finding import Cell, Finding, Report
from nncheck.findings.text import TextWriter

FORMATS = ("text", "concise", "json", "github", "sarif")


def render(report: Report, form: str, *, colour: bool = False) -> str:
    if form in ("json", "sarif"):
        return (
            json.dumps(_as_json(report) if form == "json" else sarif_log(report), indent=2) + "\n"
        )
    writer = TextWriter(colour)
    lines = {"text": writer.full, "concise": writer.concise, "github": github_lines}[form](report)
    return "".join(f"{line}\n" for line in lines)


def _as_json(report: Report) -> dict[str, object]:
    return {
        "version": 1,
        "findings": [_finding_as_json(finding) for finding in report.findings],
        "unchecked": [place_fields(item) for item in report.unchecked],
        "uncalled": [place_fields(item) for item in report.uncalled],
        "errors": report.errors,
        "remarks": report.remarks,
    }


def place_fields(place: Any) -> dict[str, Any]:  # Any: a dataclass with a `cell`
    """Its fields, for JSON. Only a place in a notebook has a `cell`, which is its number."""
    fields = asdict(place)
    if place.cell is None:
        del fields["cell"]
    elif isinstance(place.cell, Cell):
        fields["cell"] = place.cell.number
    return fields


def _finding_as_json(finding: Finding) -> dict[str, object]:
    return {
        **place_fields(finding.span),
        "code": finding.code,
        "severity": finding.severity,
        "message": finding.message,
        "hint": finding.hint,
        "symbol": finding.symbol,
        "notes": [{**place_fields(note.span), "message": note.message} for note in finding.notes],
    }
