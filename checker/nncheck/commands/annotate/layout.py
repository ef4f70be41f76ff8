"""Add and indent whole lines, in the file's own manner."""

from collections.abc import Iterator

from nncheck.source import tree
from nncheck.source.editing import Edit
from nncheck.source.file import SourceFile
from nncheck.source.locate import Definition


class Layout:
    def __init__(self, file: SourceFile) -> None:
        self._file = file
        self._lines = file.lines

    def lines_before(self, definition: Definition, lines: list[str]) -> Edit:
        start, indent = self._file.line_starts[definition.first_line - 1], self._indent(definition)
        text = "".join(f"{indent * bool(line)}{line}{self._file.newline}" for line in lines)
        return Edit(start, start, text)

    def unit(self, definition: Definition) -> str:
        """One level of the file's indentation."""
        outer = self._indent(definition.parent) if definition.parent else ""
        body = self._lines[self._file.position(definition.node.body[0].start)[0] - 1]
        inner = self._indent(definition) if definition.parent else body.removesuffix(body.lstrip())
        return inner.removeprefix(outer) or "    "

    def indented(self, definition: Definition) -> Iterator[Edit]:
        """Move a function one level in. Strings of several lines keep their values."""
        function = definition.node
        assert isinstance(function, tree.FunctionDef)
        docstring = getattr(function.body[0], "value", None)
        kept: list[tree.Node] = [
            node
            for node in tree.walk(function)
            if isinstance(node, tree.Constant | tree.FString | tree.Special)
            and not (node is docstring and isinstance(function.body[0], tree.ExprStmt))
        ]
        # These may be replaced as a whole.
        kept += filter(None, (function.returns, *(p.annotation for p in function.parameters)))
        for line in range(definition.first_line, self._last_line(definition) + 1):
            start = self._file.line_starts[line - 1]
            if self._lines[line - 1].strip() and not any(n.start < start <= n.end for n in kept):
                yield Edit(start, start, self.unit(definition))

    def keeping_lines(self, edit: Edit) -> Edit:
        """The edit, padded so that the lines after it keep their numbers."""
        first, last = (self._file.position(offset)[0] for offset in (edit.start, edit.end))
        missing = last - first - edit.text.count(self._file.newline)
        return Edit(edit.start, edit.end, edit.text + f"\\{self._file.newline}" * missing)

    def _last_line(self, definition: Definition) -> int:
        """Closing brackets and comments after the last node belong to the definition too."""
        lines, line, depth = self._lines, definition.last_line, self._indent(definition)
        while line < len(lines) and lines[line].startswith((f"{depth} ", f"{depth}\t")):
            line += 1
        return line

    def _indent(self, definition: Definition) -> str:
        line = self._lines[definition.first_line - 1]
        return line[: len(line) - len(line.lstrip(" \t"))]
