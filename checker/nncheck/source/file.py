"""A source file: its bytes, its text, and the lines and columns of offsets."""

import hashlib
import io
import re
import tokenize
from bisect import bisect_right
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from nncheck.findings import Span, shown_path

LARGEST_FILE = 2_000_000
LINE_END = re.compile(r"\r\n?|\n")


class SourceError(Exception):
    """A file cannot be read, parsed or written. The message says why, in one line."""


class SourceFile:
    """A file as it was when it was read. Its text keeps its line ends.

    With a `stream`, it holds what that gives, whatever is at the path.
    """

    def __init__(self, path: Path, stream: BinaryIO | None = None) -> None:
        self.path = path
        try:
            with stream or path.open("rb") as opened:
                self.data = opened.read(LARGEST_FILE + 1)
        except OSError as error:
            raise SourceError(error.strerror) from error
        if len(self.data) > LARGEST_FILE:
            raise SourceError(f"it is larger than {LARGEST_FILE:,} bytes")

    def holding(self, text: str) -> "SourceFile":
        """The file as it would be with another text."""
        changed = object.__new__(SourceFile)
        changed.path, changed.data = self.path, text.encode(self.encoding)
        return changed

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
    def newline(self) -> str:
        match = LINE_END.search(self.text)
        return match[0] if match else "\n"

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in LINE_END.finditer(self.text))]

    @property
    def lines(self) -> list[str]:
        return LINE_END.split(self.text)

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset, both from 1."""
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def span(self, start: int, end: int) -> Span:
        return Span(shown_path(self.path), *self.position(start), *self.position(end))
