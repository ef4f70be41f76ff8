"""The source of loaded code, as syntax trees."""

import ast
import linecache
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from types import CodeType, FunctionType
from typing import TypeAlias

from nncheck.runtime.journal import Place
from nncheck.runtime.quiet import no_collections, no_warnings
from nncheck.runtime.scope import Globals, absolute, home_of, own_annotations, own_functions

FunctionNode: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef
DefinitionNode: TypeAlias = FunctionNode | ast.ClassDef

_FILES_KEPT = 8
BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")


class NoSource(Exception):
    """The source of a function or class cannot be had. The message says why."""


def statements(parent: ast.AST) -> Iterator[ast.stmt]:
    """The statements in the scope of `parent`, at any depth of blocks."""
    for block in BLOCKS:
        for node in getattr(parent, block, ()):
            if isinstance(node, ast.stmt):
                yield node
            if not isinstance(node, DefinitionNode):
                yield from statements(node)


def definitions(parent: ast.AST, prefix: str = "") -> Iterator[tuple[str, DefinitionNode]]:
    """Every function and class below `parent`, with its qualified name."""
    for node in statements(parent):
        if isinstance(node, DefinitionNode):
            name = prefix + node.name
            yield name, node
            inner = "." if isinstance(node, ast.ClassDef) else ".<locals>."
            yield from definitions(node, name + inner)


def first_line(node: DefinitionNode) -> int:
    """The line that Python records for a definition: that of its first decorator."""
    return min(part.lineno for part in (node, *node.decorator_list))


@dataclass(eq=False)
class SourceFile:
    path: str
    lines: list[str]

    def _parse(self) -> ast.Module:
        text = "".join(self.lines)
        with no_warnings(), no_collections():
            try:
                return ast.parse(text, type_comments=True)
            except SyntaxError:  # prose that starts with "# type:" is no error to Python
                return ast.parse(text)

    @cached_property
    def tree(self) -> ast.Module:
        try:
            return self._parse()
        except (SyntaxError, ValueError, RecursionError) as error:
            raise NoSource("its file changed after it was loaded") from error

    @cached_property
    def named(self) -> dict[str, list[DefinitionNode]]:
        found: dict[str, list[DefinitionNode]] = {}
        for name, node in definitions(self.tree):
            found.setdefault(name, []).append(node)
        return found

    @cached_property
    def imported(self) -> set[str]:
        """The names that the top level imports."""
        return {
            alias.asname or alias.name.partition(".")[0]
            for node in statements(self.tree)
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
            if alias.name != "*"
        }

    def ancestors(self, code: CodeType) -> Iterator[DefinitionNode]:
        """The definitions around a function, innermost first."""
        name = code.co_qualname
        while name := name.rpartition(".")[0].removesuffix(".<locals>"):
            yield next(outer for outer in self.named[name] if _spans(outer, code.co_firstlineno))

    def function_node(self, code: CodeType) -> FunctionNode:
        for node in self.named.get(code.co_qualname, ()):
            if not isinstance(node, ast.ClassDef) and first_line(node) == code.co_firstlineno:
                return node
        raise NoSource("its file changed after it was loaded")

    def function_at(self, line: int) -> FunctionNode | None:
        """The innermost function around a line."""
        around = [
            node
            for nodes in self.named.values()
            for node in nodes
            if not isinstance(node, ast.ClassDef) and _spans(node, line)
        ]
        return max(around, key=first_line, default=None)


_files: OrderedDict[str, SourceFile] = OrderedDict()


def source_file(path: str, namespace: Globals | None = None) -> SourceFile:
    linecache.checkcache(path)
    lines = linecache.getlines(path, namespace)
    if not lines:
        raise NoSource("its source cannot be read")
    file = _files.pop(path, None)
    if file is None or file.lines is not lines:
        file = SourceFile(absolute(path), lines)
    _files[path] = file
    if len(_files) > _FILES_KEPT:
        _files.popitem(last=False)
    return file


def file_of(function: FunctionType) -> SourceFile:
    return source_file(function.__code__.co_filename, function.__globals__)


def class_source(cls: type) -> tuple[SourceFile, ast.ClassDef]:
    """The definition of a class. Its methods or its annotations tell it from its namesakes."""
    method = next(own_functions(cls), None)
    file = file_of(method) if method else source_file(home_of(cls).get("__file__", ""))
    nodes = [n for n in file.named.get(cls.__qualname__, ()) if isinstance(n, ast.ClassDef)]
    if not nodes:
        raise NoSource("it has no class statement")
    if line := method.__code__.co_firstlineno if method else vars(cls).get("__firstlineno__"):
        return file, next((node for node in nodes if _spans(node, line)), nodes[-1])
    annotated = set(own_annotations(cls))
    return file, next((node for node in nodes if _annotated(node) == annotated), nodes[-1])


def class_place(cls: type) -> Place:
    try:
        file, node = class_source(cls)
    except NoSource:
        return Place(absolute(home_of(cls).get("__file__") or "<unknown>"), 1, "definition")
    return Place(file.path, node.lineno, "definition")


def _spans(node: DefinitionNode, line: int) -> bool:
    return first_line(node) <= line <= (node.end_lineno or node.lineno)


def _annotated(node: ast.ClassDef) -> set[str]:
    return {ast.unparse(item.target) for item in node.body if isinstance(item, ast.AnnAssign)}
