"""Bring back the function bodies that mypy drops from installed packages.

Where errors are silenced, mypy keeps only the bodies that assign to `self.x`, so a method that
only registers a buffer looks empty. Asking mypy to keep them all would have it check all of torch.
"""

import re
from collections.abc import Iterator
from importlib.util import decode_source
from pathlib import Path

from mypy import fastparse
from mypy.errors import Errors
from mypy.nodes import ClassDef, FuncDef, ImportBase, MypyFile, Statement
from mypy.options import Options

from nncheck.mypy.reading import ATTRIBUTE_TABLES, CONTAINER_METHODS, REGISTER_METHODS
from nncheck.mypy.syntax import blocks_in, flatten, functions_in

_CALLED = "|".join([*REGISTER_METHODS, "setattr", "vars", "__setattr__", "__init__"])
_SETS_ATTRIBUTES = re.compile(rf"(?:{_CALLED}) *\(|{'|'.join(ATTRIBUTE_TABLES)}")
_HANDS_ON_SELF = re.compile(r"self\s*[,)]")
# What follows a container that is changed: one of its methods, a write to an element, or `+=`.
_CHANGE = re.compile(rf"\.(?:{'|'.join(CONTAINER_METHODS)}) *\(|\] *=[^=]|\+=|del .*")
_FIRST_PATH = re.compile(r"\s*(?:del +|[\w.]+ *= *|return +)?(\w+)(\.(?!\w+ *\())?")
_TAKING = re.compile(r"\n([^=\n]+)(?:= *[\w.]+\.\w+(?![\w(.])| in .*\w\.\w)")


def restore_bodies(tree: MypyFile) -> None:
    """Call this before mypy analyses the file's functions."""
    lines = decode_source(Path(tree.path).read_bytes()).split("\n")
    errors = Errors(Options())
    for function in _functions(tree.defs):
        if not function.body.body:
            source = "\n".join(lines[function.line - 1 : function.end_line])
            if _may_change_a_module(function, source):
                function.body.body = _parse_body(source, function, tree, errors)


def _may_change_a_module(function: FuncDef, source: str) -> bool:
    """Judged from the text, because parsing every body would cost more than all else here."""
    body = source[source.find(":") :]
    if _SETS_ATTRIBUTES.search(body):
        return True
    # What `forward` is given, and hands itself to, is data and not a part of the module.
    is_helper = function.name != "forward"
    if is_helper and _HANDS_ON_SELF.search(body):
        return True
    changed: set[str] = set()
    for change in _CHANGE.finditer(body):
        if path := _FIRST_PATH.match(body, body.rfind("\n", 0, change.start()) + 1):
            if path[2]:  # an attribute
                return True
            changed.add(path[1])
    return is_helper and any(
        name in function.arg_names or _is_taken_from_attribute(name, body) for name in changed
    )


def _is_taken_from_attribute(name: str, body: str) -> bool:
    """As in `blocks = self.blocks`, or `for stage in self.stages`."""
    return any(
        re.search(rf"\b{name}\b", targets) for targets in _TAKING.findall(body) if name in targets
    )


def _functions(body: list[Statement]) -> Iterator[FuncDef]:
    for statement, _ in flatten(body):
        if isinstance(statement, ClassDef):
            yield from _functions(statement.defs.body)
        yield from functions_in(statement)


def _parse_body(source: str, function: FuncDef, tree: MypyFile, errors: Errors) -> list[Statement]:
    header = "if True:" if source[0].isspace() else ""
    padded = header + "\n" * (function.line - 1) + source
    parsed = fastparse.parse(padded, tree.path, tree.fullname, errors, errors.options)
    copy = next(_functions(parsed.defs), function)
    # mypy has already chosen the modules to load, so it must not meet new imports.
    inner = [block for statement, _ in flatten(copy.body.body) for block in blocks_in(statement)]
    for block in [copy.body, *inner]:
        block.body = [each for each in block.body if not isinstance(each, ImportBase)]
    return copy.body.body
