"""What a command has to say."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

Severity: TypeAlias = Literal["error", "warning"]


def shown_path(path: str | Path, start: str | Path = os.curdir) -> str:
    """A path as reports give it: from the working directory or `start`, with forward slashes."""
    try:
        shown = os.path.relpath(path, start)
    except ValueError:  # on Windows, no relative path leads to another drive
        shown = os.path.abspath(path)  # noqa: PTH100 - as relpath does, it drops `..`
    return shown.replace(os.path.sep, "/")


def full_path(shown: str) -> Path:
    """The path that a report means."""
    return Path(os.path.normpath(Path(shown).absolute()))


@dataclass(frozen=True, order=True, slots=True)
class Cell:
    """The cell of a notebook that a place is in. All cells count, from 1.

    `code` is the line of that place, and `saved_line` the line of the notebook's JSON that has it.
    """

    number: int
    code: str = field(default="", compare=False)
    saved_line: int = field(default=1, compare=False)


@dataclass(frozen=True, order=True, slots=True)
class Span:
    """A stretch of a file, or of its `cell`.

    Lines and characters count from 1; the end column is exclusive.
    """

    path: str
    cell: Cell | None = field(default=None, kw_only=True)
    line: int
    column: int
    end_line: int
    end_column: int

    @property
    def cell_number(self) -> int | None:
        return self.cell.number if self.cell else None


@dataclass(frozen=True, order=True, slots=True)
class Note:
    """Another place that a finding involves."""

    span: Span
    message: str


@dataclass(frozen=True, order=True, slots=True)
class Finding:
    """One fault. `message` says what is wrong and `hint` what to do.

    `symbol` is the qualified name, within its file, of the definition at fault. A message holds
    no line numbers; other places go in `notes`.
    """

    span: Span
    code: str
    message: str
    hint: str
    symbol: str
    severity: Severity = "error"
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True, order=True, slots=True)
class Unchecked:
    """Something in scope that got no verdict."""

    path: str
    cell: Cell | None = field(default=None, kw_only=True)
    line: int
    subject: str
    reason: str


@dataclass(slots=True)
class Report:
    """The outcome of a command.

    `checked` holds phrases for the closing line, such as "3 files". Each of `errors` is a reason
    why there is no full verdict. `remarks` are for the reader and change nothing. `uncalled`
    methods are many, so text only counts them.
    """

    findings: list[Finding] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)
    uncalled: list[Unchecked] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        return 2 if self.errors else int(bool(self.findings))
