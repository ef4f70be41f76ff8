"""What the editor has open: one module of Python, and its places in the editor's texts."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lsprotocol import types as lsp
from pygls.workspace import PositionCodec

from nncheck.commands.server.texts import Text
from nncheck.findings import Cell, Span
from nncheck.source.file import SourceError, SourceFile

_BOM = "\ufeff"


@dataclass(frozen=True, eq=False)
class Document:
    """One version of a file. Lines and columns of its `source` count from 1, as in a finding."""

    uri: str
    path: Path
    texts: tuple[Text, ...]

    @staticmethod
    def of(file: SourceFile, codec: PositionCodec) -> "Document":
        """A file that is not open."""
        uri = file.path.as_uri()
        return Document(uri, file.path, (Text(uri, None, file.text, codec),))

    @cached_property
    def source(self) -> SourceFile:
        """The file as it would be saved. Raises SourceError."""
        text = self.texts[0].text
        try:
            file = SourceFile(self.path, io.BytesIO(text.encode()))
            return file.holding(text.removeprefix(_BOM))
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise SourceError(f"it cannot be encoded: {error}") from error

    def mended(self, earlier: "Document | None") -> "Document":
        """With each cell that no longer parses as it was earlier. Raises SourceError."""
        return self

    def has(self, uri: str) -> bool:
        return uri == self.uri

    def text_at(self, uri: str) -> Text | None:
        return next((text for text in self.texts if text.uri == uri), None)

    def place(self, cell: Cell | None, line: int, column: int) -> tuple[Text, lsp.Position]:
        text = self.texts[0]
        if cell:  # of a notebook that is not open, so the editor knows only its JSON
            return text, lsp.Position(cell.saved_line - 1, 0)
        return text, text.position(line - 1, column - 1 + self._is_after_mark(line))

    def offset(self, uri: str, position: lsp.Position) -> int:
        """That in `source`, of a place in one of the texts."""
        return max(0, self.texts[0].offset(position) - self._is_after_mark(1))

    def edits_to(self, changed: SourceFile) -> Iterator[tuple[Text, list[lsp.TextEdit]]]:
        text = self.texts[0]
        yield text, [*text.edits_to(_BOM * self._is_after_mark(1) + changed.text)]

    def location(self, span: Span) -> lsp.Location:
        text, start = self.place(span.cell, span.line, span.column)
        _, end = self.place(span.cell, span.end_line, span.end_column)
        return lsp.Location(text.uri, lsp.Range(start, end))

    def line_location(self, line: int, cell: Cell | None = None) -> lsp.Location:
        text, start = self.place(cell, line, 1)
        return lsp.Location(text.uri, text.row_range(start.line))

    def _is_after_mark(self, line: int) -> bool:
        return line == 1 and self.texts[0].text.startswith(_BOM)


class Moves:
    """Follows places from the last version of a document that parsed, to the present one."""

    def __init__(self, old: Document, new: Document) -> None:
        later = {text.uri: text for text in new.texts}
        self._rows = {
            text.uri: text.rows_in(later[text.uri]) if text.uri in later else {}
            for text in old.texts
            if later.get(text.uri) is not text
        }

    def position(self, uri: str, old: lsp.Position) -> lsp.Position | None:
        row = self._rows[uri].get(old.line) if uri in self._rows else old.line
        return None if row is None else lsp.Position(row, old.character)

    def location(self, old: lsp.Location) -> lsp.Location | None:
        start, end = (self.position(old.uri, each) for each in (old.range.start, old.range.end))
        return lsp.Location(old.uri, lsp.Range(start, end or start)) if start else None
