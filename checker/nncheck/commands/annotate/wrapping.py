"""Keep signatures within the project's line length."""

import configparser
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path

from nncheck.source import tree
from nncheck.source.editing import Edit
from nncheck.source.file import SourceFile

_USUAL, _WIDEST = 88, 120
_BRACKETS = {**dict.fromkeys("([", 1), **dict.fromkeys(")]", -1)}


def line_length(root: Path, file: SourceFile) -> int:
    """As the project tells its formatter or linter, or else as long as the file's lines get."""
    return _configured(root) or min(max(_USUAL, *map(len, file.lines), 0), _WIDEST)


@cache
def _configured(root: Path) -> int | None:
    tables: list[object] = []
    for name in (".ruff.toml", "ruff.toml", "pyproject.toml"):
        with suppress(OSError, ValueError):
            table = tomllib.loads((root / name).read_text(encoding="utf-8-sig"))
            tools = table.get("tool", {})
            tables += [tools.get("black"), tools.get("ruff")] if "ruff" not in name else [table]
    formatters = [each for each in tables if isinstance(each, dict)]
    lengths = [each.get("line-length", each.get("line_length")) for each in formatters]
    flake8 = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error, ValueError):
        flake8.read([root / name for name in ("tox.ini", "setup.cfg", ".flake8")], "utf-8-sig")
        lengths.append(flake8.getint("flake8", "max-line-length", fallback=None))
    return next((each for each in lengths if type(each) is int), _USUAL if formatters else None)


def wrapped(
    file: SourceFile, function: tree.FunctionDef, edits: Sequence[Edit], unit: str, width: int
) -> list[Edit]:
    """More edits, if these make a line of a signature too long. They lay it out as Black does."""
    start = file.line_starts[file.position(function.start)[0] - 1]
    end = function.returns.end if function.returns else function.closing

    def edited(first: int, last: int) -> str:
        parts = []
        for edit in sorted(each for each in edits if first <= each.start and each.end <= last):
            parts += [file.text[first : edit.start], edit.text]
            first = edit.end
        return "".join([*parts, file.text[first:last]])

    def too_long(text: str) -> set[str]:
        return {line for line in text.splitlines() if len(line.expandtabs(4)) > width}

    if too_long(f"{edited(start, end)}:") <= too_long(f"{file.text[start:end]}:"):
        return []
    gaps = list(_gaps(file, function))
    parts = [edited(one.end, other.start) for one, other in pairwise(gaps)]
    if not parts or any(re.search(r"[\r\n]", part) for part in parts):
        return []
    outer = file.newline + re.split(r"\S", file.text[start : function.start + 1])[0]
    inner = outer + unit
    is_one_line = not (too_long(inner + ", ".join(parts)) or "," in gaps[-1].text)
    between, last = (", ", outer) if is_one_line else (f",{inner}", f",{outer}")
    texts = [inner, *[between] * (len(parts) - 1), last]
    return [Edit(gap.start, gap.end, text) for gap, text in zip(gaps, texts, strict=True)]


def _gaps(file: SourceFile, function: tree.FunctionDef) -> Iterator[Edit]:
    """The commas and spaces around the parameters, as they are. None if there is a comment."""
    head = function.parameters[0].start if function.parameters else function.closing
    first, last = file.text.rindex("(", function.start, head) + 1, function.closing - 1
    masked, depth = list(file.text[first:last]), 0
    for node in (n for p in function.parameters for n in (p.annotation, p.default) if n):
        masked[node.start - first : node.end - first] = "_" * (node.end - node.start)
    if not function.parameters or {"#", "\\"} & {*masked}:
        return
    for at, character in enumerate(masked):
        depth += _BRACKETS.get(character, 0)
        masked[at] = "_" if depth else character
    for gap in re.finditer(r"\s*,\s*|^\s*|(?<=[^\s,])\s*\Z", "".join(masked)):
        yield Edit(first + gap.start(), first + gap.end(), gap[0])
