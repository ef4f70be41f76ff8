"""Find the annotation, the definition or the statement at a line that a running program gave."""

import linecache
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from nncheck.findings import Span, shown_path
from nncheck.source import tree
from nncheck.source.file import SourceError, SourceFile
from nncheck.source.notebook import read_source
from nncheck.source.parsing import parse
from nncheck.source.workers import with_room


@dataclass(frozen=True, slots=True)
class Definition:
    """A function or a class. Its lines include its decorators."""

    node: tree.FunctionDef | tree.ClassDef
    parent: "Definition | None"
    first_line: int
    last_line: int

    @property
    def symbol(self) -> str:
        return f"{self.parent.symbol}.{self.node.name}" if self.parent else self.node.name


class Outline:
    """The definitions of a file, outermost first."""

    def __init__(self, file: SourceFile, body: list[tree.Stmt]) -> None:
        self.file, self.body = file, body
        self.definitions = list(self._definitions(body, None))

    @classmethod
    def read(cls, path: Path, data: bytes | None = None) -> Self:
        """Raises SourceError."""
        file = read_source(path, data)
        return cls(file, with_room(lambda: parse(file.code)))

    def line_of(self, node: tree.Node) -> int:
        return self.file.position(node.start)[0]

    def around(self, line: int) -> Definition | None:
        """The innermost definition that holds a line."""
        holding = [each for each in self.definitions if each.first_line <= line <= each.last_line]
        return holding[-1] if holding else None

    def attribute(self, line: int, name: str) -> tree.AnnAssign | None:
        definition = self.around(line)
        for node in tree.walk(*definition.node.body) if definition else ():
            if isinstance(node, tree.AnnAssign):
                declared = (tree.dotted(node.target) or "").rpartition(".")[2]
                if (self.line_of(node), declared) == (line, name):
                    return node
        return None

    def _definitions(
        self, body: list[tree.Stmt], parent: Definition | None
    ) -> Iterator[Definition]:
        for node in tree.walk(*body, skip=(tree.Expr, tree.FunctionDef, tree.ClassDef)):
            if isinstance(node, tree.FunctionDef | tree.ClassDef):
                first = min(map(self.line_of, (node, *node.decorators)))
                last = self.file.position(max(each.end for each in tree.walk(node.body[-1])))[0]
                definition = Definition(node, parent, first, last)
                yield definition
                yield from self._definitions(node.body, definition)


class Locator:
    """Spans and symbols in one file. If it cannot be parsed, each span is a whole line.

    A `part` is "definition", "parameter", "result", "attribute" or "statement", and `name` says
    which parameter or attribute.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._outline: Outline | None = None
        linecache.checkcache(path)
        # A cell that IPython has run has lines, but no file.
        lines = [] if Path(path).exists() else linecache.getlines(path)
        try:
            self._outline = Outline.read(Path(path), "".join(lines).encode() or None)
        except SourceError:
            return

    def symbol(self, line: int, part: str, name: str) -> str:
        definition = self._outline.around(line) if self._outline else None
        if part != "attribute":
            return definition.symbol if definition else ""
        while definition and not isinstance(definition.node, tree.ClassDef):
            definition = definition.parent
        return f"{definition.symbol}.{name}" if definition else name

    def span(self, line: int, part: str, name: str) -> Span:
        if self._outline and (node := _node_at(self._outline, line, part, name)):
            return self._outline.file.span(node.start, node.end)
        code = re.sub(r"\s+#[^'\"]*$", "", linecache.getline(self._path, line)).rstrip()
        indent = len(code) - len(code.lstrip())
        return Span(shown_path(self._path), line, indent + 1, line, len(code) + 1)


def _node_at(outline: Outline, line: int, part: str, name: str) -> tree.Node | None:
    definition = outline.around(line)
    match part, definition and definition.node:
        case "attribute", _:
            declaration = outline.attribute(line, name)
            return declaration.annotation if declaration else None
        case "definition", tree.Node() as node:
            return node
        case "result", tree.FunctionDef() as function:
            return function.returns or function.type_comment or function
        case "parameter", tree.FunctionDef() as function:
            for parameter in function.parameters:
                if parameter.name == name:
                    return parameter.annotation or parameter
    return None
