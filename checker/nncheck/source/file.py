"""A source file: its bytes, its text, and the lines and columns of offsets."""

import hashlib
import io
import re
import tokenize
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from nncheck.findings import Span, Unchecked, shown_path

LARGEST_FILE = 2_000_000
LINE_END = re.compile(r"\r\n?|\n")


class SourceError(Exception):
    """A file cannot be read, parsed or written. The message says why, in one line."""


def read_at_most(limit: int, path: Path, stream: BinaryIO | None = None) -> bytes:
    """Raises SourceError."""
    try:
        with stream or path.open("rb") as opened:
            size = opened.seek(0, io.SEEK_END)
            opened.seek(0)
            data = opened.read(size) if size <= limit else None
    except OSError as error:
        raise SourceError(error.strerror or str(error)) from error
    if data is None:
        raise SourceError(f"it is larger than {limit:,} bytes")
    return data


def encoded(text: str, encoding: str) -> bytes:
    """Raises SourceError."""
    try:
        return text.encode(encoding)
    except UnicodeError as error:
        raise SourceError(str(error)) from error


class SourceFile:
    """A file as it was when it was read. Its text keeps its line ends.

    With a `stream`, it holds what that gives, whatever is at the path.
    """

    has_cells = False

    def __init__(self, path: Path, stream: BinaryIO | None = None) -> None:
        self.path = path
        self.data = read_at_most(LARGEST_FILE, path, stream)

    def holding(self, text: str) -> "SourceFile":
        """The file as it would be with another text."""
        changed = object.__new__(SourceFile)
        changed.path, changed.data = self.path, text.encode(self.encoding)
        return changed

    def stored(self, text: str) -> tuple[bytes, bytes]:
        """The bytes of the file, and those that it would have with a text. Raises SourceError."""
        return self.data, encoded(text, self.encoding)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:32]

    @cached_property
    def encoding(self) -> str:
        return tokenize.detect_encoding(io.BytesIO(self.data).readline)[0]

    @cached_property
    def text(self) -> str:
        try:
            return self.data.decode(self.encoding)
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise SourceError(f"it cannot be decoded: {error}") from error

    @cached_property
    def code(self) -> str:
        """The text as Python. It differs only in a notebook, and has each character's place."""
        return self.text

    @cached_property
    def newline(self) -> str:
        match = LINE_END.search(self.text)
        return match[0] if match else "\n"

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in LINE_END.finditer(self.text))]

    @property
    def lines(self) -> list[str]:
        return LINE_END.split(self.code)

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset, both from 1."""
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def span(self, start: int, end: int) -> Span:
        return self.placed(Span(shown_path(self.path), *self.position(start), *self.position(end)))

    def placed(self, span: Span) -> Span:
        """A span of the text as a report gives it: in a notebook, within its cell."""
        return span

    def placed_line(self, line: int) -> Span:
        return self.placed(Span(shown_path(self.path), line, 1, line, 1))

    def unread(self) -> Iterator[Unchecked]:
        """The parts of the text that may be Python, and that `code` lacks."""
        return iter(())
