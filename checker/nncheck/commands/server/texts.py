"""A text as the editor holds it, with places counted as the protocol counts them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate, takewhile
from operator import eq

from lsprotocol import types as lsp
from pygls.workspace import PositionCodec

from nncheck.source.file import LINE_END


@dataclass(frozen=True, eq=False)
class Text:
    """One version of a file or of a cell. Rows and columns count from 0, in Python's characters.

    pygls's own documents will not do: they also end a line at a form feed and its kin.
    """

    uri: str
    version: int | None
    text: str
    codec: PositionCodec

    @staticmethod
    def of(item: lsp.TextDocumentItem, codec: PositionCodec) -> "Text":
        return Text(item.uri, item.version, item.text, codec)

    @cached_property
    def starts(self) -> list[int]:
        return [0, *(match.end() for match in LINE_END.finditer(self.text))]

    @cached_property
    def lines(self) -> list[str]:
        return LINE_END.split(self.text)

    def position(self, row: int, column: int) -> lsp.Position:
        row = min(row, len(self.lines) - 1)
        return lsp.Position(row, self.codec.client_num_units(self.lines[row][:column]))

    def column(self, position: lsp.Position) -> int:
        """Past the end of a line, that of its end."""
        widths = accumulate(map(self.codec.client_num_units, self.lines[position.line]))
        return sum(width <= position.character for width in widths)

    def offset(self, position: lsp.Position) -> int:
        if position.line >= len(self.lines):
            return len(self.text)
        return self.starts[position.line] + self.column(position)

    def row_range(self, row: int) -> lsp.Range:
        """That of a line, without its indentation."""
        line = self.lines[row := min(row, len(self.lines) - 1)]
        indentation = len(line) - len(line.lstrip())
        return lsp.Range(self.position(row, indentation), self.position(row, len(line)))

    def after(self, version: int, changes: Iterable[lsp.TextDocumentContentChangeEvent]) -> "Text":
        later = replace(self, version=version)
        for change in changes:
            text = change.text
            if isinstance(change, lsp.TextDocumentContentChangePartial):
                start, end = later.offset(change.range.start), later.offset(change.range.end)
                text = later.text[:start] + text + later.text[end:]
            later = replace(later, text=text)
        return later

    def edits_to(self, text: str) -> Iterator[lsp.TextEdit]:
        """They replace only the lines that differ, so that the cursor stays where it is."""
        other = replace(self, text=text)
        ours, theirs = self._whole_lines(), other._whole_lines()
        for kind, start, stop, first, last in _differences(ours, theirs):
            if kind != "equal":
                span = lsp.Range(self._start_of(start), self._start_of(stop))
                yield lsp.TextEdit(span, "".join(theirs[first:last]))

    def rows_in(self, later: "Text") -> dict[int, int]:
        """Where each line is in a later version, changed or not. A deleted line is left out."""
        rows: dict[int, int] = {}
        for _, start, stop, first, last in _differences(self.lines, later.lines):
            rows.update(zip(range(start, stop), range(first, last), strict=False))
        return rows

    def _whole_lines(self) -> list[str]:
        return [self.text[a:b] for a, b in zip(self.starts, [*self.starts[1:], None], strict=True)]

    def _start_of(self, row: int) -> lsp.Position:
        return self.position(row, 0 if row < len(self.lines) else len(self.lines[-1]))


def equal_run(one: Iterable[str], other: Iterable[str]) -> int:
    """How many of their first items are equal."""
    return sum(takewhile(bool, map(eq, one, other)))


def _differences(old: list[str], new: list[str]) -> Iterator[tuple[str, int, int, int, int]]:
    """As difflib's opcodes. The equal ends are taken off first, since difflib is slow."""
    head = equal_run(old, new)
    tail = equal_run(old[head:][::-1], new[head:][::-1])
    yield "equal", 0, head, 0, head
    matcher = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    for kind, start, stop, first, last in matcher.get_opcodes():
        yield kind, head + start, head + stop, head + first, head + last
    yield "equal", len(old) - tail, len(old), len(new) - tail, len(new)
