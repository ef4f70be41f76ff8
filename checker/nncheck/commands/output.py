"""What a command prints: its report, where the settings say; patches; its progress."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TextIO, TypeVar

from nncheck.commands.settings import Settings, UsageError
from nncheck.findings import Report, render
from nncheck.findings.text import TextWriter, counted
from nncheck.source.editing import unified_diff
from nncheck.source.file import SourceFile

_SECONDS_BETWEEN_LINES = 20
_File = TypeVar("_File")


def deliver(report: Report, settings: Settings, stream: TextIO | None = None) -> int:
    """Write the report, and return the exit code that goes with it."""
    stream = stream or sys.stdout
    if settings.output is None:
        colour = stream.isatty() and not os.environ.get("NO_COLOR")
        stream.write(render(report, settings.format, colour=colour))
    write_output(report, settings)
    is_data = settings.format in ("json", "sarif") and stream is not sys.stderr
    if settings.output is not None or is_data:
        print(*TextWriter(colour=False).ending(report), sep="\n", file=sys.stderr)
    return report.exit_code


def write_output(report: Report, settings: Settings) -> None:
    """Write the report to the output file, if there is one."""
    if settings.output is not None:
        try:
            settings.output.write_text(render(report, settings.format), encoding="utf-8")
        except OSError as error:
            raise UsageError(f"cannot write {settings.output}: {error.strerror}") from error


def show_progress(text: str) -> None:
    """On a terminal only, on a line that the next call replaces."""
    if _is_terminal():
        print(f"\x1b[K{text}", end="\r", file=sys.stderr, flush=True)


def with_progress(files: Iterable[_File], total: int, verb: str = "Checked") -> Iterator[_File]:
    """Count the files as they pass. A log gets a line only now and then, in long work."""
    show_progress(f"Reading {counted(total, 'file')}")
    logged = time.monotonic()
    for number, file in enumerate(files, 1):
        show_progress(text := f"{verb} {number} of {counted(total, 'file')}")
        if time.monotonic() - logged > _SECONDS_BETWEEN_LINES and not _is_terminal():
            print(f"nncheck: {text.lower()}", file=sys.stderr, flush=True)
            logged = time.monotonic()
        yield file
    show_progress("")


def _is_terminal() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def print_diff(file: SourceFile, text: str) -> None:
    """The patch has the file's own encoding and line ends, so that it applies."""
    sys.stdout.flush()
    sys.stdout.buffer.write(unified_diff(file, text).encode(file.encoding.removesuffix("-sig")))
