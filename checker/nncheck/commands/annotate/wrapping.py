"""Keep signatures within the project's line length."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from nncheck.source import tree
from nncheck.source.editing import Edit
from nncheck.source.file import SourceFile

_BRACKETS = {**dict.fromkeys("([", 1), **dict.fromkeys(")]", -1)}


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
