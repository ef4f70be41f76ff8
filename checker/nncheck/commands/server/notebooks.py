"""An open notebook: the texts of its cells, which are checked as one module."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from lsprotocol import types as lsp
from pygls.workspace import PositionCodec

from nncheck.commands.server.documents import Document
from nncheck.commands.server.texts import Text
from nncheck.findings import Cell
from nncheck.source.cells import Cells
from nncheck.source.file import SourceError, SourceFile

WANTED = lsp.NotebookDocumentSyncOptions([lsp.NotebookDocumentFilterWithNotebook("*")], save=True)
"""Cells of every language: on saving, VS Code asks the first one for the fixes of all."""


@dataclass(frozen=True, eq=False)
class Notebook(Document):
    """`texts` are those of its Python cells, in order. A finding counts cells as they do."""

    order: tuple[str, ...] = ()
    """The URI of each cell, in any language."""

    def arranged(
        self,
        cells: lsp.NotebookCellArrayChange,
        opened: Iterable[lsp.TextDocumentItem],
        codec: PositionCodec,
    ) -> "Notebook":
        """After cells were added, moved or deleted."""
        order = [*self.order]
        order[cells.start : cells.start + cells.delete_count] = (
            cell.document for cell in cells.cells or ()
        )
        texts: dict[str, Text | None] = {text.uri: text for text in self.texts}
        for item in opened:
            texts[item.uri] = Text.of(item, codec) if item.language_id == "python" else None
        return replace(self, order=tuple(order), texts=tuple(filter(None, map(texts.get, order))))

    def after(self, changes: lsp.NotebookDocumentCellChanges, codec: PositionCodec) -> "Notebook":
        later = self
        if structure := changes.structure:
            later = self.arranged(structure.array, structure.did_open or (), codec)
        texts = {text.uri: text for text in later.texts}
        for change in changes.text_content or ():
            if text := texts.get(change.document.uri):
                texts[text.uri] = text.after(change.document.version, change.changes)
        return replace(later, texts=tuple(texts.values()))

    @cached_property
    def source(self) -> Cells:
        return Cells(self.path, [text.text for text in self.texts])

    def has(self, uri: str) -> bool:
        return uri in self.order

    def mended(self, earlier: Document | None) -> "Notebook":
        if not isinstance(earlier, Notebook) or not (broken := self.source.broken):
            return self
        unsound = earlier.source.broken
        sound = {text.uri: text for n, text in enumerate(earlier.texts, 1) if n not in unsound}
        texts = (sound.get(t.uri, t) if n in broken else t for n, t in enumerate(self.texts, 1))
        return replace(self, texts=tuple(texts))

    def place(self, cell: Cell | None, line: int, column: int) -> tuple[Text, lsp.Position]:
        """Without a cell, the line counts through the whole module."""
        if cell is None:
            with suppress(SourceError):  # then it is too large, and has no places
                span = self.source.placed_line(line)
                cell, line = span.cell, span.line
        text = self.texts[cell.number - 1 if cell else 0]
        return text, text.position(line - 1, column - 1)

    def offset(self, uri: str, position: lsp.Position) -> int:
        number, text = next((n, text) for n, text in enumerate(self.texts, 1) if text.uri == uri)
        return self.source.offset(number, text.offset(position))

    def edits_to(self, changed: SourceFile) -> Iterator[tuple[Text, list[lsp.TextEdit]]]:
        assert isinstance(changed, Cells)
        for text, new in zip(self.texts, changed.cells, strict=True):
            yield text, [*text.edits_to(new or "")]
