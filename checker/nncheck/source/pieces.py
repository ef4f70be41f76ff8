"""Cut a file into pieces that change one by one, and follow a place from one version to the next.

The body of a class is a piece, and so is that of a function that is not inside another. The rest
of the file is the piece `TOP`. A definition's header belongs to the piece around it. Blank lines
and plain comments between statements belong to none.
"""

import hashlib
import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TypeAlias

from nncheck.source import tree
from nncheck.source.file import SourceFile
from nncheck.source.tree import Definition

TOP = ""

_Runs: TypeAlias = list[int]
"""The start and the stop of each of some stretches, in turn."""
_Layout: TypeAlias = dict[str, tuple[str, _Runs, _Runs]]
"""For each piece: its digest, its lines and its offsets."""

_CLOSED = (tree.Expr, tree.Import, Definition)
_DIRECTIVES = ("type:", "nncheck")


def definitions(body: Sequence[tree.Stmt], outer: str = "") -> Iterator[tuple[str, Definition]]:
    """Those whose bodies are pieces, parents first, each with the name of its piece."""
    counts = Counter[str]()
    for node in tree.walk(*body, skip=_CLOSED):
        if isinstance(node, Definition):
            name = f"{outer}{node.name}{counts[node.name] * '+'}"
            counts[node.name] += 1
            yield name, node
            if isinstance(node, tree.ClassDef):
                yield from definitions(node.raw_body, f"{name}.")


def lay_out(file: SourceFile, body: Sequence[tree.Stmt]) -> str:
    """Where the pieces of a file are, and a digest of each, in a form that can be stored."""
    text, starts = file.code, [*file.line_starts, len(file.text)]
    spans: list[tuple[int, int]] = []
    extents: dict[Definition, tuple[int, int]] = {}
    _measure(body, spans, extents)
    owners: list[str | None] = [TOP] * len(file.line_starts)
    digests = {TOP: hashlib.sha256(file.newline.encode())}
    for name, node in definitions(body):
        first, stop = (bisect_right(file.line_starts, offset) for offset in extents[node])
        owners[first:stop] = [name] * (stop - first)
        digests[name] = hashlib.sha256()
        if isinstance(node, tree.FunctionDef):  # its facts count with its header
            digests[name.rpartition(".")[0]].update(ascii(node.facts).encode())
        if node.global_names:
            digests[TOP].update(ascii((name, node.global_names)).encode())
    for number, line in enumerate(file.lines):
        if line.lstrip()[:1] in "#" and not any(word in line for word in _DIRECTIVES):
            before = bisect_right(spans, (starts[number],))
            if not before or spans[before - 1][1] <= starts[number]:
                owners[number] = None
    runs: dict[str, tuple[_Runs, _Runs]] = {name: ([], []) for name in digests}
    stop = 0
    for owner, group in groupby(owners):
        first, stop = stop, stop + len(list(group))
        if owner is not None:
            digests[owner].update(text[starts[first] : starts[stop]].encode(errors="surrogatepass"))
            runs[owner][0].extend((first + 1, stop + 1))
            runs[owner][1].extend((starts[first], starts[stop]))
    layout = {name: (digests[name].hexdigest()[:24], *runs[name]) for name in digests}
    return json.dumps(layout, separators=(",", ":"))


def _measure(
    body: Sequence[tree.Stmt],
    spans: list[tuple[int, int]],
    extents: dict[Definition, tuple[int, int]],
) -> None:
    """Note the span of each statement or header, and where each header and its body end."""
    for node in tree.walk(*body, skip=_CLOSED):
        if isinstance(node, Definition):
            parts: list[tree.Node | None] = []
            if isinstance(node, tree.ClassDef):
                parts = [*node.type_parameters, *node.bases, *node.keywords]
            elif isinstance(node, tree.FunctionDef):
                parts = [tree.Node(0, node.closing), node.returns, node.type_comment]
            end = max(part.end for part in (node, *parts) if part)
            spans.append((min(part.start for part in (node, *node.decorators)), end))
            _measure(node.raw_body, spans, extents)
            extents[node] = end, spans[-1][1]
        elif isinstance(node, tree.Stmt | tree.Branch):
            spans.append((node.start, node.end))


class Shift:
    """How the pieces that are the `same` in two layouts of a file have moved.

    Its methods raise LookupError for a place that is in none of them.
    """

    def __init__(self, before: str, after: str) -> None:
        old: _Layout = json.loads(before)
        new: _Layout = json.loads(after)
        self.same = {name for name in old.keys() & new.keys() if old[name][0] == new[name][0]}
        self._lines = sorted(s for n in self.same for s in _steps(old[n][1], new[n][1]))
        self._offsets = sorted(s for n in self.same for s in _steps(old[n][2], new[n][2]))

    def line(self, line: int) -> int:
        return _moved(line, self._lines)

    def offset(self, offset: int) -> int:
        return _moved(offset, self._offsets)

    def stretch(self, start: int, end: int) -> tuple[int, int]:
        """The offsets of some text, which has to move as one."""
        if self.offset(end) - self.offset(start) != end - start:
            raise LookupError(start)
        return self.offset(start), self.offset(end)


def _steps(old: _Runs, new: _Runs) -> Iterator[tuple[int, int, int]]:
    """The start and stop of each stretch that moves as one, and how far it moves."""
    targets, at, end = zip(new[::2], new[1::2], strict=True), 0, 0
    for start, stop in zip(old[::2], old[1::2], strict=True):
        while start < stop:
            if at == end:
                at, end = next(targets)
            length = min(stop - start, end - at)
            yield start, start + length, at - start
            start, at = start + length, at + length


def _moved(place: int, steps: list[tuple[int, int, int]]) -> int:
    number = bisect_right(steps, place, key=lambda step: step[0])
    if not number or place >= steps[number - 1][1]:
        raise LookupError(place)
    return place + steps[number - 1][2]
