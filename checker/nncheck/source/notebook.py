"""Read a Jupyter notebook, and change the source of its cells and no other byte."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from nncheck.source.cells import Cells
from nncheck.source.file import LINE_END, SourceError, SourceFile, encoded, read_at_most

LARGEST_NOTEBOOK = 1_000_000_000
"""With its outputs, which are not kept in memory."""

_FORMAT = 4
_CELL_TYPES = ("code", "markdown", "raw")
_PYTHON = re.compile(r"i?python|pypy|pyodide", re.IGNORECASE)
_BETWEEN = re.compile(r"[\s,:\ufeff]*")
_SOURCE_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_DECODER = json.JSONDecoder(parse_int=float)  # Python refuses to read an int of many digits


class NotPythonError(SourceError):
    """A sound notebook, in another language."""


class _Stretch(NamedTuple):
    """Where a value stands in a JSON text, and what it is."""

    start: int
    end: int
    value: Any  # Any: as JSON has it


@dataclass(frozen=True, slots=True)
class _Document:
    """A notebook's JSON, with the `source` of each Python cell, and None for each other cell."""

    text: str
    sources: list[_Stretch | None]

    @property
    def cells(self) -> list[str | None]:
        return [source and "".join(source.value) for source in self.sources]

    def saved_lines(self) -> Iterator[list[int]]:
        """For each cell, the line of the JSON on which each of its lines starts."""
        at, line = 0, 1
        for source in self.sources:
            lines: list[int] = []
            starts_line = True
            for part in self._strings(source) if source else ():
                at, line = part.start, line + self.text.count("\n", at, part.start)
                *whole, last = LINE_END.split(part.value)
                lines += [line] * (len(whole) + bool(last) - (not starts_line))
                starts_line = not last
            yield [*lines, line]

    def holding(self, cells: tuple[str | None, ...]) -> str:
        parts, at = [], 0
        for source, old, new in zip(self.sources, self.cells, cells, strict=True):
            if source and new is not None and new != old:
                parts += [self.text[at : source.start], self._written(source, new)]
                at = source.end
        return "".join([*parts, self.text[at:]])

    def _strings(self, source: _Stretch) -> list[_Stretch]:
        return [source] if isinstance(source.value, str) else [*_items(self.text, source.start)]

    def _written(self, source: _Stretch, new: str) -> str:
        """In the form and the layout of the old source, whose unchanged lines keep their bytes."""
        text, strings = self.text, self._strings(source)
        kept = {each.value: text[each.start : each.end] for each in strings}
        has_escapes = text[source.start : source.end].isascii() != "".join(source.value).isascii()

        def literal(part: str) -> str:
            return kept.get(part) or json.dumps(part, ensure_ascii=has_escapes)

        if isinstance(source.value, str):
            return literal(new)
        if not strings:
            return json.dumps(_SOURCE_LINE.findall(new))
        opening, closing = text[source.start : strings[0].start], text[strings[-1].end : source.end]
        between = text[strings[0].end : strings[1].start] if strings[1:] else f",{opening[1:]}"
        return opening + between.join(map(literal, _SOURCE_LINE.findall(new))) + closing


class Notebook(Cells):
    """A notebook as it was when it was read. Raises SourceError.

    With a `stream`, it holds what that gives, whatever is at the path.
    """

    def __init__(self, path: Path, stream: BinaryIO | None = None) -> None:
        data = read_at_most(LARGEST_NOTEBOOK, path, stream)
        document = _document(data)
        super().__init__(path, document.cells)
        self._given = data if stream else None
        self._as_read, self._saved_lines = self.cells, list(document.saved_lines())

    def stored(self, text: str) -> tuple[bytes, bytes]:
        """Outputs that were saved since it was read are kept."""
        old = read_at_most(LARGEST_NOTEBOOK, self.path) if self._given is None else self._given
        document = _document(old)
        if tuple(document.cells) != self._as_read:
            raise SourceError("it has changed since it was read")
        return old, encoded(document.holding(self.holding(text).cells), "utf-8")

    def _saved_line(self, number: int, line: int) -> int:
        lines = self._saved_lines[number - 1]
        return lines[min(line, len(lines)) - 1]


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def read_source(path: Path, data: bytes | None = None) -> SourceFile:
    """A Python file or a notebook; with `data`, as if it held that. Raises SourceError."""
    kind = Notebook if is_notebook(path) else SourceFile
    return kind(path, None if data is None else io.BytesIO(data))


def _document(data: bytes) -> _Document:
    try:
        text = data.decode()  # a byte order mark stays in the text, so that it is written back
        start = _next(text, 0)
        if start == len(text):  # as VS Code creates a notebook
            return _Document(text, [])
        _check_kind(_DECODER.decode(text.removeprefix("\ufeff")))
        cells = _items(text, _members(text, start)["cells"].start)
        return _Document(text, [_source(text, n, cell) for n, cell in enumerate(cells, 1)])
    except UnicodeError as error:
        raise SourceError(f"it is not UTF-8, as a notebook has to be: {error}") from error
    except json.JSONDecodeError as error:
        reason = f"it is not valid JSON: line {error.lineno}: {error.msg.removesuffix(' at')}"
        raise SourceError(reason) from error
    except RecursionError as error:
        raise SourceError("it is nested too deeply") from error


def _check_kind(whole: object) -> None:
    if isinstance(version := _under(whole, "nbformat"), float) and version != _FORMAT:
        raise SourceError(f"it has notebook format {version:g}, and only format {_FORMAT} is read")
    if not isinstance(_under(whole, "cells"), list):
        raise SourceError("it is not a notebook: it has no list of `cells`")
    # The kernel comes first: `language_info` is only brought up to date when a kernel has run.
    for keys in (("kernelspec", "language"), ("language_info", "name")):
        if language := _under(whole, "metadata", *keys):
            if not _PYTHON.match(str(language)):
                raise NotPythonError(f"it is a notebook in {str(language)[:40]}, not in Python")
            return


def _source(text: str, number: int, cell: _Stretch) -> _Stretch | None:
    if (kind := _under(cell.value, "cell_type")) not in _CELL_TYPES:
        raise SourceError(f"it is damaged: cell {number} has no known `cell_type`")
    language = _under(cell.value, "metadata", "vscode", "languageId") or "python"
    if kind != "code" or language != "python":
        return None
    source = _members(text, cell.start).get("source")
    parts = source and (source.value if isinstance(source.value, list) else [source.value])
    if parts is None or not all(type(part) is str for part in parts):
        raise SourceError(f"it is damaged: the `source` of cell {number} is not text")
    return source


def _under(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _items(text: str, start: int) -> Iterator[_Stretch]:
    """What the array or the object at `start` holds, keys and values alike. The JSON is valid."""
    at = _next(text, start + 1)
    while text[at] not in "]}":
        value, end = _DECODER.raw_decode(text, at)
        yield _Stretch(at, end, value)
        at = _next(text, end)


def _members(text: str, start: int) -> dict[str, _Stretch]:
    items = _items(text, start)
    return {key.value: value for key, value in zip(items, items, strict=True)}


def _next(text: str, at: int) -> int:
    return next(_BETWEEN.finditer(text, at)).end()
