"""Change a file's text: its annotations and its imports."""

import difflib
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from nncheck.findings import shown_path
from nncheck.source import tree
from nncheck.source.file import SourceError, SourceFile
from nncheck.source.parsing import syntax_fault
from nncheck.source.saving import replace_file as replace_file

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


@dataclass(frozen=True, order=True, slots=True)
class Edit:
    """Put `text` in place of what lies between two offsets."""

    start: int
    end: int
    text: str

    def overlaps(self, other: "Edit") -> bool:
        return self != other and self.start <= other.end and other.start <= self.end


def replace(node: tree.Node, text: str) -> Edit:
    return Edit(node.start, node.end, text)


def annotate_parameter(file: SourceFile, parameter: tree.Parameter, annotation: str) -> Edit:
    if parameter.annotation is not None:
        return replace(parameter.annotation, annotation)
    head = next(re.compile(r"(\w+)([ \t]*=[ \t]*)?").finditer(file.text, parameter.start))
    return Edit(head.end(1), head.end(), f": {annotation}" + (" = " if head[2] else ""))


def annotate_result(function: tree.FunctionDef, annotation: str) -> Edit:
    if function.returns is not None:
        return replace(function.returns, annotation)
    return Edit(function.closing, function.closing, f" -> {annotation}")


def insert_line(file: SourceFile, before: tree.Stmt, line: str) -> Edit | None:
    """A new line above a statement, at its depth. None if the statement does not start a line."""
    start = file.line_starts[file.position(_first_offset(before))[0] - 1]
    indent = next(re.compile(r"[ \t]*").finditer(file.text, start))[0]
    is_definition = isinstance(before, tree.FunctionDef | tree.ClassDef)
    if start + len(indent) != before.start and not is_definition:
        return None
    return Edit(start, start, indent + line + file.newline * (1 + is_definition))


def add_imports(
    file: SourceFile, body: list[tree.Stmt], wanted: Iterable[tuple[str, str | None]]
) -> list[Edit]:
    """Import each `(module, name)`, or with no name the module, unless the file's head does.

    A name joins an import from the same module if there is one. A module comes beside the first
    import from it, as the code above may set up its loading. The caller sees to it that the names
    mean nothing else in the file. Raises SourceError.
    """
    head = list(_head(body))
    edits: list[Edit] = []
    lines = []
    names_by_module: dict[str, set[str]] = {}
    for module, name in wanted:
        if any(_imports(statement, module, name) for statement in head):
            continue
        if name is not None:
            names_by_module.setdefault(module, set()).add(name)
        elif first := first_import(body, module):
            edits.append(_import_above(file, first, module))
        else:
            lines.append(f"import {module}")
    for module, names in sorted(names_by_module.items()):
        same = next((s for s in head if s.module == module and s.names[0].name != "*"), None)
        line = f"from {module} import {', '.join(sorted(names))}"
        if same:
            edits += _join_import(same, names)
        elif edit := _among_libraries(file, body, module, line):
            edits.append(edit)
        else:
            lines.append(line)
    if lines:
        at = _import_offset(file, body)
        unended = at == len(file.text) and file.text[-1:] not in "\r\n"
        text = "".join(line + file.newline for line in sorted(set(lines)))
        edits.append(Edit(at, at, file.newline * unended + text))
    return edits


def first_import(body: list[tree.Stmt], package: str) -> tree.Import | None:
    """The statement above a file's definitions that loads a package for sure."""
    for statement in _head(body):
        modules = [statement.module or alias.name for alias in statement.names]
        if any(module.partition(".")[0] == package for module in modules):
            return statement
    return None


def apply_edits(file: SourceFile, edits: Iterable[Edit]) -> str:
    """The text after edits that do not overlap. Raises SourceError if it does not parse."""
    parts, at = [], 0
    for edit in sorted(set(edits)):
        parts += [file.text[at : edit.start], edit.text]
        at = edit.end
    text = "".join([*parts, file.text[at:]])
    if fault := syntax_fault(file.holding(text).code if file.has_cells else text):
        raise SourceError(str(fault))
    return text


def write(file: SourceFile, text: str) -> None:
    """Give the file a new text, in its encoding. Raises SourceError if it has changed."""
    old, new = file.stored(text)
    try:
        replace_file(file.path, new, old)
    except OSError as error:
        raise SourceError(error.strerror or str(error)) from error


def unified_diff(file: SourceFile, text: str) -> str:
    """The change as a patch."""
    name, encoding = shown_path(file.path), file.encoding.removesuffix("-sig")
    old, new = (_LINE.findall(data.decode(encoding)) for data in file.stored(text))
    return "".join(
        line if line[-1] in "\r\n" else f"{line}\n\\ No newline at end of file\n"
        for line in difflib.unified_diff(old, new, name, name)
    )


def _first_offset(statement: tree.Stmt) -> int:
    decorators: list[tree.Expr] = getattr(statement, "decorators", [])
    return decorators[0].start if decorators else statement.start


def _head(body: list[tree.Stmt]) -> Iterator[tree.Import]:
    for statement in body:
        nodes = tree.walk(statement, skip=(tree.Expr,))
        if any(isinstance(node, tree.FunctionDef | tree.ClassDef) for node in nodes):
            return
        if isinstance(statement, tree.Import):
            yield statement


def _imports(statement: tree.Import, module: str, name: str | None) -> bool:
    plain = [alias.name for alias in statement.names if alias.asname is None]
    if name is None:
        return statement.module is None and module in plain
    return statement.module == module and name in plain


def _import_above(file: SourceFile, statement: tree.Import, module: str) -> Edit:
    same_line = Edit(statement.start, statement.start, f"import {module}; ")
    return insert_line(file, statement, f"import {module}") or same_line


def _among_libraries(
    file: SourceFile, body: list[tree.Stmt], module: str, line: str
) -> Edit | None:
    """Where isort would put it, if the file opens with imports and some are of other libraries."""
    if not _is_library(module) or file.has_cells:
        return None
    opening = takewhile(lambda each: isinstance(each, tree.Import | tree.ExprStmt), body)
    has_begun = False
    for statement, following in zip(opening, body[1:], strict=False):
        if not isinstance(statement, tree.Import):
            continue
        has_begun |= _is_library(statement.module or statement.names[0].name)
        if (
            has_begun
            and statement.module
            and (statement.module > module or statement.module[0] == ".")
        ):
            return insert_line(file, statement, line)
        first, last = (file.position(at)[0] for at in (statement.start, _first_offset(following)))
        blank = [n for n in range(first, last - 1) if not file.lines[n].strip()]
        if has_begun and blank and file.lines[blank[0] - 1].strip()[-1] not in ",(":
            start = file.line_starts[blank[0]]
            return Edit(start, start, line + file.newline)
    return None


def _is_library(module: str) -> bool:
    return module.partition(".")[0] not in ("", *sys.stdlib_module_names)


def _join_import(statement: tree.Import, names: set[str]) -> Iterator[Edit]:
    for name in sorted(names):
        if later := next((alias for alias in statement.names if alias.name > name), None):
            yield Edit(later.start, later.start, f"{name}, ")
        else:
            yield Edit(statement.names[-1].end, statement.names[-1].end, f", {name}")


def _is_as_written(file: SourceFile, statement: tree.Stmt) -> bool:
    """In a notebook, some statements stand in for a magic, or open a cell."""
    return file.code[statement.start] == file.text[statement.start]


def _import_offset(file: SourceFile, body: list[tree.Stmt]) -> int:
    """The start of the line of the first statement after the docstring and `__future__`.

    A notebook's first cells often only set it up, so there it is the line of the first import.
    Raises SourceError.
    """
    first = next((each for each in _head(body) if _is_as_written(file, each)), None)
    for index, statement in enumerate(body):
        match statement:
            case tree.ExprStmt(value=tree.Constant(value=str())) if index == 0:
                continue
            case tree.Import(module="__future__"):
                continue
            case _ if file.has_cells and first and statement.start < first.start:
                continue
            case _ if not _is_as_written(file, statement):
                if any(isinstance(node, tree.Definition) for node in tree.walk(statement)):
                    raise SourceError("an import would have to go in a cell that is indented")
                continue
        line = file.position(_first_offset(statement))[0]
        if index == 0 or line > file.position(body[index - 1].end)[0]:
            return file.line_starts[line - 1]
    return len(file.text)
