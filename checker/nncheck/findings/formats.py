"""Turn a report into the text of one of the output formats."""

import json
from dataclasses import asdict

from nncheck.findings.ci import github_lines, sarif_log
from nncheck.findings.finding import Finding, Report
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
        "unchecked": [asdict(item) for item in report.unchecked],
        "uncalled": [asdict(item) for item in report.uncalled],
        "errors": report.errors,
        "remarks": report.remarks,
    }


def _finding_as_json(finding: Finding) -> dict[str, object]:
    return {
        **asdict(finding.span),
        "code": finding.code,
        "severity": finding.severity,
        "message": finding.message,
        "hint": finding.hint,
        "symbol": finding.symbol,
        "notes": [{**asdict(note.span), "message": note.message} for note in finding.notes],
    }
