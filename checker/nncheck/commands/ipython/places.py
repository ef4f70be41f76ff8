"""Name a place in a cell that was run as IPython's prompt does: `In[3]:7`."""

import linecache
from collections.abc import Callable
from dataclasses import replace

from nncheck.findings import Report, Span, Unchecked, full_path
from nncheck.runtime.inputs import Input, input_at
from nncheck.source.file import LINE_END


def in_input(cell: Input, span: Span) -> Span:
    """A span that counts in the text of a cell. Its lines can then be read under its new path."""
    name = f"In[{cell.number}]"
    lines = [f"{line}\n" for line in LINE_END.split(cell.text)]
    linecache.cache[name] = (len(cell.text), None, lines, name)
    return replace(span, path=name, cell=None)


def as_written(span: Span) -> Span:
    """From a span of the code that IPython compiled. Other spans stay as they are."""
    for path in (span.path, str(full_path(span.path))):
        if cell := input_at(path):
            down, compiled = blank_lines_above(cell.text), linecache.getline(path, span.line)
            written = "".join(LINE_END.split(cell.text)[span.line + down - 1 :][:1])
            right = _indentation(written) - _indentation(compiled)
            start, end = (span.line + down, span.column + right), span.end_column + right
            return in_input(cell, Span(path, *start, span.end_line + down, end))
    return span


def blank_lines_above(text: str) -> int:
    """IPython takes them off a cell, as it does the cell's indentation."""
    return len(LINE_END.findall(text[: len(text) - len(text.lstrip())]))


def with_places(report: Report, place: Callable[[Span], Span]) -> Report:
    def line_placed(item: Unchecked) -> Unchecked:
        span = place(Span(item.path, item.line, 1, item.line, 1, cell=item.cell))
        return replace(item, path=span.path, cell=span.cell, line=span.line)

    findings = [
        replace(
            each,
            span=place(each.span),
            notes=tuple(replace(note, span=place(note.span)) for note in each.notes),
        )
        for each in report.findings
    ]
    unchecked, uncalled = ([*map(line_placed, of)] for of in (report.unchecked, report.uncalled))
    return replace(report, findings=findings, unchecked=unchecked, uncalled=uncalled)


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))
