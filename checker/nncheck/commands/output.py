"""Deliver a report where the settings say."""

import os
import sys

from nncheck.commands.settings import Settings, UsageError
from nncheck.findings import Report, render
from nncheck.findings.text import TextWriter
from nncheck.source.editing import unified_diff
from nncheck.source.file import SourceFile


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


def print_diff(file: SourceFile, text: str) -> None:
    """The patch has the file's own encoding and line ends, so that it applies."""
    sys.stdout.flush()
    sys.stdout.buffer.write(unified_diff(file, text).encode(file.encoding.removesuffix("-sig")))
