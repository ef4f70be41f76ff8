"""The cells of a notebook as one module, and the way back from its places to theirs."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, Self

from nncheck.findings import Cell, Span, Unchecked
from nncheck.source.file import LARGEST_FILE, LINE_END, SourceError, SourceFile
from nncheck.source.magics import Reading, read_cell

MAGIC = "__magic__"
"""The module from which a cell imports `*` if a magic in it may set any name, as `%run` does."""
BROKEN = "__cell__"
"""The same for a cell that does not parse, and so only means to set them."""
_read_cell = lru_cache(maxsize=1024)(read_cell)  # an edit leaves most cells as they were


class InCell(NamedTuple):
    """A cell's number, from 1, and an offset in its text."""

    number: int
    offset: int


class Cells(SourceFile):
    """A module that is made of cells. It needs no file at its path.

    `cells` has the text of each, or None for one that is not Python, such as Markdown. In `text`,
    each Python cell stands between a marking line and a line end of its own. Offsets and
    `position` count in that text; `span` and `placed` count in the cell.

    Raises SourceError if the cells are too large.
    """

    has_cells = True

    def __init__(self, path: Path, cells: Sequence[str | None]) -> None:
        self.path = path
        self._hold(cells)

    def _hold(self, cells: Sequence[str | None]) -> None:
        self.cells = tuple(cells)
        self._python = {n: text for n, text in enumerate(cells, 1) if text is not None}
        self._numbers = list(self._python)
        joined = "".join(self._python.values())
        if len(joined.encode(errors="surrogatepass")) > LARGEST_FILE:
            raise SourceError(f"the code of its cells is larger than {LARGEST_FILE:,} bytes")
        self._mark = "# %% the next cell ----"
        while self._mark in joined:
            self._mark += self._mark
        parts = [f"{self._mark}\n{text}\n" for text in self._python.values()]
        self._starts = [*accumulate(map(len, parts), initial=len(self._mark) + 1)][:-1]
        self.text, self.encoding = "".join(parts), "utf-8"
        self.data = self.text.encode(errors="surrogatepass")
        self.newline = match[0] if (match := LINE_END.search(joined)) else "\n"

    @cached_property
    def _readings(self) -> dict[int, Reading]:
        return {number: _read_cell(text) for number, text in self._python.items()}

    @cached_property
    def code(self) -> str:
        def opening(reading: Reading) -> str:
            if reading.is_indented:
                return "if 1:"
            module = BROKEN if reading.has_fault else MAGIC
            return f"from {module} import *" if reading.binds_unknown_names else "#"

        width = len(self._mark)
        return "".join(f"{opening(r):{width}}\n{r.code}\n" for r in self._readings.values())

    @property
    def broken(self) -> list[int]:
        """The numbers of the cells that do not parse. The module is made of the others."""
        return [number for number, reading in self._readings.items() if reading.has_fault]

    def holding(self, text: str) -> Self:
        """Raises SourceError if the change does not keep within the cells, or breaks one."""
        before, *texts = text.split(f"{self._mark}\n")
        if before or len(texts) != len(self._python):
            raise SourceError("the change reaches across cells")
        new = dict(zip(self._python, (each.removesuffix("\n") for each in texts), strict=True))
        changed = copy(self)
        for name in ("digest", "line_starts", "code", "_readings"):
            vars(changed).pop(name, None)
        changed._hold([new.get(number) for number in range(1, len(self.cells) + 1)])
        for number, reading in changed._readings.items():
            if reading.unread and not self._readings[number].unread:
                raise SourceError(f"cell {number} would be spoilt: {reading.unread.reason}")
        return changed

    def offset(self, number: int, offset: int = 0) -> int:
        """Where a place in a Python cell is in `text`."""
        return self._starts[self._numbers.index(number)] + offset

    def in_cell(self, offset: int) -> InCell:
        """The cell that a place in `text` lies in, or else the one that it follows."""
        index = max(0, bisect_right(self._starts, offset) - 1)
        number = self._numbers[index]
        return InCell(number, max(0, min(offset - self._starts[index], len(self._python[number]))))

    def placed(self, span: Span) -> Span:
        if not self._python:
            return span
        number, first, column = self._cell_position(span.line, span.column)
        last, *end = self._cell_position(span.end_line, span.end_column)
        end_line, end_column = end if last == number else (first, column)
        code = LINE_END.split(self._python[number])[first - 1]
        cell = Cell(number, code, self._saved_line(number, first))
        return Span(span.path, first, column, end_line, end_column, cell=cell)

    def unread(self) -> Iterator[Unchecked]:
        for number, reading in self._readings.items():
            if reading.unread:
                line = self.position(self.offset(number))[0] + reading.unread.line - 1
                yield Unchecked(str(self.path), line, "this cell", reading.unread.reason)

    def _cell_position(self, line: int, column: int) -> tuple[int, int, int]:
        number, offset = self.in_cell(self.line_starts[line - 1] + column - 1)
        line, column = self.position(self.offset(number, offset))
        return number, line - self.position(self.offset(number))[0] + 1, column

    def _saved_line(self, number: int, line: int) -> int:
        """The line of the file that holds a line of a cell."""
        return 1
