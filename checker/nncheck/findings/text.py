"""Reports for people: with code frames, or one line a finding."""

import linecache
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from nncheck.findings.finding import Finding, Report, Span, Unchecked

_BOLD, _RED, _YELLOW, _BLUE, _CYAN = "1", "1;31", "1;33", "1;34", "1;36"
_WIDEST_FRAME = 160


def counted(number: int, noun: str) -> str:
    """Such as "1 file" or "2 classes"."""
    return f"{number} {noun}" + ("" if number == 1 else "es" if noun[-1] in "sx" else "s")


def sentence(phrase: str) -> str:
    """The phrase with a capital and a full stop, as every hint is shown."""
    return phrase and f"{phrase[0].upper()}{phrase[1:]}."


def printable(text: str) -> str:
    """Users' text on one line, with nothing in it that a terminal or a CI log would obey."""
    if not text.isprintable():
        text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return text.replace("##[", "#\\x23[").replace("##vso[", "#\\x23vso[")


def located(path: str, *numbers: int, cell: int | None = None) -> str:
    """`path:cell 2:line:column`, in a form that is safe at the start of a line of a CI log."""
    prefix = "./" if path.lstrip().startswith("::") else ""
    return ":".join([prefix + printable(path), *[f"cell {cell}"] * bool(cell), *map(str, numbers)])


def place_of(place: Span | Unchecked, *column: int) -> str:
    return located(place.path, place.line, *column, cell=place.cell.number if place.cell else None)


def closing_line(report: Report) -> str:
    """What was found, what was checked and what was not."""
    parts = ["No full verdict."] if report.errors else []
    if report.findings or not report.errors:
        parts.append(
            f"{counted(len(report.findings), 'finding')}." if report.findings else "No findings."
        )
    if report.checked:
        parts.append(f"Checked {', '.join(report.checked)}.")
    if report.unchecked:
        parts.append(f"Not checked: {len(report.unchecked)}.")
    return " ".join(parts)


@dataclass(frozen=True, slots=True)
class TextWriter:
    colour: bool

    def full(self, report: Report) -> Iterator[str]:
        for finding in report.findings:
            yield self._headline(finding)
            yield from self._frame(finding.span, _RED if finding.severity == "error" else _YELLOW)
            for note in finding.notes:
                place = place_of(note.span)
                yield f"  {self._paint('note:', _BLUE)} {place}: {printable(note.message)}"
            if finding.hint:
                yield f"  {self._paint('hint:', _CYAN)} {printable(finding.hint)}"
            yield ""
        yield from self.ending(report)

    def concise(self, report: Report) -> Iterator[str]:
        yield from map(self._headline, report.findings)
        yield from self.ending(report)

    def ending(self, report: Report) -> Iterator[str]:
        for item in report.unchecked:
            label = self._paint("not checked:", _YELLOW)
            what = printable(f"{item.subject}: {item.reason}")
            yield f"{place_of(item)}: {label} {what}"
        for remark in report.remarks:
            yield f"{self._paint('note:', _BLUE)} {printable(remark)}"
        for error in report.errors:
            yield f"{self._paint('error:', _RED)} {printable(error)}"
        yield self._paint(closing_line(report), _BOLD)

    def _paint(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.colour else text

    def _headline(self, finding: Finding) -> str:
        span = finding.span
        place = self._paint(place_of(span, span.column), _BOLD)
        style = _RED if finding.severity == "error" else _YELLOW
        label = self._paint(f"{finding.severity}[{finding.code}]", style)
        return f"{place}: {label} {printable(finding.message)}"

    def _frame(self, span: Span, style: str) -> Iterator[str]:
        line = (span.cell.code if span.cell else linecache.getline(span.path, span.line)).rstrip()
        if not line:
            return
        start = span.column - 1
        stop = span.end_column - 1 if span.end_line == span.line else len(line)
        first = max(0, start - _WIDEST_FRAME // 2) if len(line) > _WIDEST_FRAME else 0
        last = first + _WIDEST_FRAME
        before, marked, after = (
            printable(part.replace("\t", "    "))
            for part in (line[first:start], line[start : min(stop, last)], line[stop:last])
        )
        number = f"{span.line:>4}"
        yield f"{self._paint(f'{number} |', _BLUE)} {before}{marked}{after}"
        carets = self._paint("^" * max(1, _width(marked)), style)
        yield f"{self._paint(' ' * len(number) + ' |', _BLUE)} {' ' * _width(before)}{carets}"


def _width(text: str) -> int:
    return sum(
        2 if unicodedata.east_asian_width(letter) in "WF" else not unicodedata.combining(letter)
        for letter in text
    )
