"""Reports for CI: GitHub's workflow commands, and SARIF 2.1.0."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from urllib.parse import quote

from nncheck.findings.finding import Finding, Report, Span, Unchecked, shown_path
from nncheck.findings.pages import page, summary
from nncheck.findings.text import closing_line, place_of, printable

_ANNOTATIONS_SHOWN = 10
"""Of each level, in one step. The rest appear only in the log, and there only as their message."""


def github_lines(report: Report) -> Iterator[str]:
    # First, so that no number of findings hides that there is no full verdict.
    yield from (_command("error", {"title": "nncheck"}, error) for error in report.errors)
    for finding in report.findings:
        span = _in_file(finding.span)
        where: dict[str, object] = {"file": _in_repository(span.path)}
        where |= {"line": span.line, "endLine": span.end_line}
        # GitHub takes columns only within one line.
        if span.line == span.end_line and not finding.span.cell:
            where |= {"col": span.column, "endColumn": span.end_column}
        place = place_of(finding.span, finding.span.column)
        lines = [f"{place}: [{finding.code}] {finding.message}"]
        lines += [f"{place_of(n.span)}: {n.message}" for n in finding.notes]
        yield _command(finding.severity, {"title": finding.code, **where}, *lines, finding.hint)
    for item in report.unchecked:
        line, place = _in_file(_line_of(item)).line, place_of(item)
        about = {"title": "not checked", "file": _in_repository(item.path), "line": line}
        yield _command("notice", about, f"{place}: not checked: {item.subject}: {item.reason}")
    yield from (_command("notice", {"title": "nncheck"}, remark) for remark in report.remarks)
    levels = Counter[str](finding.severity for finding in report.findings)
    levels.update(error=len(report.errors), notice=len(report.unchecked) + len(report.remarks))
    if max(levels.values()) > _ANNOTATIONS_SHOWN:
        yield (
            f"GitHub shows only {_ANNOTATIONS_SHOWN} annotations of each level for a step. "
            f"This log has all {levels.total()}."
        )
    yield closing_line(report)


def _line_of(item: Unchecked) -> Span:
    return Span(item.path, item.line, 1, item.line, 1, cell=item.cell)


def _in_file(span: Span) -> Span:
    """Viewers show a notebook as its JSON."""
    return Span(span.path, span.cell.saved_line, 1, span.cell.saved_line, 1) if span.cell else span


def _in_repository(path: str) -> str:
    """GitHub reads a path from the top of the repository, whatever a step's working directory."""
    here = Path.cwd()
    top = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    return shown_path(path, top)


def _command(name: str, properties: dict[str, object], *lines: str) -> str:
    listed = ",".join(
        f"{key}={_data(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
    )
    return f"::{name} {listed}::{'%0A'.join(_data(line) for line in lines if line)}"


def _data(text: str) -> str:
    return printable(text).replace("%", "%25")


def sarif_log(report: Report) -> dict[str, object]:
    from importlib.metadata import version  # slow to load

    codes = sorted({finding.code for finding in report.findings})
    notifications: list[dict[str, object]] = [
        {"level": "error", "message": _message(error)} for error in report.errors
    ]
    notifications += [
        {
            "level": "warning",
            "message": _message(f"Not checked: {item.subject}: {item.reason}", item),
            "locations": [_location(_line_of(item))],
        }
        for item in report.unchecked
    ]
    driver = {"name": "nncheck", "version": version("nncheck"), "rules": list(map(_rule, codes))}
    invocation = {
        "executionSuccessful": not report.errors,
        "toolExecutionNotifications": notifications,
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, codes.index(finding.code)) for finding in report.findings],
    }
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }


def _rule(code: str) -> dict[str, object]:
    """Viewers show these texts as they are, so the escapes of a message would garble their code."""
    short = {"text": summary(code)}
    return {
        "id": code,
        "shortDescription": short,
        "fullDescription": short,
        "help": {"text": page(code), "markdown": page(code)},
    }


def _result(finding: Finding, rule: int) -> dict[str, object]:
    location = _location(finding.span)
    if finding.symbol:
        location["logicalLocations"] = [{"fullyQualifiedName": finding.symbol}]
    return {
        "ruleId": finding.code,
        "ruleIndex": rule,
        "level": finding.severity,
        "message": _message(f"{finding.message.rstrip('.')}. {finding.hint}".strip(), finding.span),
        "locations": [location],
        "relatedLocations": [
            {"id": number, **_location(note.span), "message": _message(note.message, note.span)}
            for number, note in enumerate(finding.notes)
        ],
    }


def _location(span: Span) -> dict[str, object]:
    if span.cell:
        within = {"cell": span.cell.number, "line": span.line, "column": span.column}
        return _location(_in_file(span)) | {"properties": within}
    region = {"startLine": span.line, "endLine": span.end_line}
    if (span.line, span.column) != (span.end_line, span.end_column):
        region |= {"startColumn": span.column, "endColumn": span.end_column}
    path = _in_repository(span.path)
    on_windows = PureWindowsPath(path)  # absolute only if it is on another drive
    uri = on_windows.as_uri() if on_windows.is_absolute() else quote(path, errors="surrogateescape")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _message(text: str, place: Span | Unchecked | None = None) -> dict[str, str]:
    """SARIF reads braces as placeholders, and `[text](target)` as a link."""
    if place and place.cell:
        text = f"cell {place.cell.number}, line {place.line}: {text}"
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "\\](")}
