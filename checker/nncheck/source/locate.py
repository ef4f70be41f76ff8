"""Find the annotation, the definition or the statement that a run-time finding is about."""

import linecache
import re
from collections.abc import Iterator
from typing import TypeAlias

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from nncheck.findings import Span, shown_path

_Definition: TypeAlias = cst.FunctionDef | cst.ClassDef


class Locator:
    """Positions in one file. Where it cannot be parsed any more, each is a whole line."""

    def __init__(self, path: str) -> None:
        linecache.checkcache(path)
        self._lines = linecache.getlines(path)
        self._shown = shown_path(path)
        self._ranges: dict[cst.CSTNode, CodeRange] = {}
        try:
            module = cst.parse_module("".join(self._lines))
            wrapper = MetadataWrapper(module, unsafe_skip_copy=True)
            self._ranges = dict(wrapper.resolve(PositionProvider))
        except (cst.ParserSyntaxError, RecursionError):
            pass
        found = (node for node in self._ranges if isinstance(node, _Definition))
        self._definitions = sorted(found, key=self._first_line)

    def symbol(self, line: int, part: str, name: str) -> str:
        """The qualified name of the definition around a line; for an attribute, of its class."""
        around = list(self._around(line))
        if part == "attribute":
            while around and not isinstance(around[-1], cst.ClassDef):
                around.pop()
            return ".".join([*(node.name.value for node in around), name])
        return ".".join(node.name.value for node in around)

    def span(self, line: int, part: str, name: str) -> Span:
        """`part` is "definition", "parameter", "result", "attribute" or "statement"."""
        innermost = next(reversed(list(self._around(line))), None)
        node: cst.CSTNode | None = None
        if part == "attribute":
            node = self._attribute(line, name)
        elif part == "definition" and innermost:
            node = innermost.name
        elif part != "statement" and isinstance(innermost, cst.FunctionDef):
            annotated = _parameter(innermost, name) if part == "parameter" else innermost
            annotation = annotated.annotation if isinstance(annotated, cst.Param) else None
            annotation = innermost.returns if part == "result" else annotation
            if annotation is None:
                return self._type_comment(self._ranges[annotated.name].start.line)
            node = annotation.annotation
        if node is None:
            return self._whole_line(line)
        start, end = self._ranges[node].start, self._ranges[node].end
        return Span(self._shown, start.line, start.column + 1, end.line, end.column + 1)

    def _first_line(self, node: _Definition) -> int:
        return min(self._ranges[part].start.line for part in (node, *node.decorators))

    def _around(self, line: int) -> Iterator[_Definition]:
        for node in self._definitions:
            if self._first_line(node) <= line <= self._ranges[node].end.line:
                yield node

    def _attribute(self, line: int, name: str) -> cst.CSTNode | None:
        for node, where in self._ranges.items():
            if isinstance(node, cst.AnnAssign) and where.start.line == line:
                target = node.target.attr if isinstance(node.target, cst.Attribute) else node.target
                if isinstance(target, cst.Name) and target.value == name:
                    return node.annotation.annotation
        return None

    def _type_comment(self, line: int) -> Span:
        for number, text in enumerate(self._lines[line - 1 :], line):
            if match := re.search(r"#\s*type:(?!\s*ignore)[^#\n]*[^#\s]", text):
                return Span(self._shown, number, match.start() + 1, number, match.end() + 1)
        return self._whole_line(line)

    def _whole_line(self, line: int) -> Span:
        text = "".join(self._lines[line - 1 : line])
        code = re.sub(r"\s+#[^'\"]*$", "", text).rstrip()
        return Span(self._shown, line, len(code) - len(code.lstrip()) + 1, line, len(code) + 1)


def _parameter(function: cst.FunctionDef, name: str) -> cst.Param | cst.FunctionDef:
    given = function.params
    every = (*given.posonly_params, *given.params, given.star_arg, *given.kwonly_params)
    for parameter in (*every, given.star_kwarg):
        if isinstance(parameter, cst.Param) and parameter.name.value == name:
            return parameter
    return function
