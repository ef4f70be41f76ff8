"""Deliver a report where the settings say."""

import os
import sys

from nncheck.commands.settings import Settings, UsageError
from nncheck.findings import Report, render
from nncheck.findings.text import TextWriter


def deliver(report: Report, settings: Settings) -> int:
    """Write the report, and return the exit code that goes with it."""
    if settings.output is None:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        sys.stdout.write(render(report, settings.format, colour=colour))
    write_output(report, settings)
    if settings.output is not None or settings.format in ("json", "sarif"):
        print(*TextWriter(colour=False).ending(report), sep="\n", file=sys.stderr)
    return report.exit_code


def write_output(report: Report, settings: Settings) -> None:
    """Write the report to the output file, if there is one."""
    if settings.output is not None:
        try:
            settings.output.write_text(render(report, settings.format), encoding="utf-8")
        except OSError as error:
            raise UsageError(f"cannot write {settings.output}: {error.strerror}") from error
