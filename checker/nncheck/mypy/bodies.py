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

_CALLED = "|".join([*REGISTER_METHODS, *CONTAINER_METHODS, "setattr", "vars", "__setattr__"])
# Matches at least where the index would find a change to a module: one of those calls, a table of
# attributes, a write to an element, `+=`, `del`, `super().__init__`, or `self` handed on.
_MAY_CHANGE_A_MODULE = re.compile(
    rf"\b(?:(?:{_CALLED}) *\(|{'|'.join(ATTRIBUTE_TABLES)}|del |self\s*[,)])"
    r"|\] *=[^=]|\+=|\.__init__"
)
_RECEIVER = re.compile(r"\(\s*self\b")


def restore_bodies(tree: MypyFile) -> None:
    """Call this before mypy analyses the file's functions."""
    lines = decode_source(Path(tree.path).read_bytes()).split("\n")
    errors = Errors(Options())
    for function in _functions(tree.defs):
        if not function.body.body:
            source = "\n".join(lines[function.line - 1 : function.end_line])
            is_method = function.arg_names[:1] == ["self"]
            if _MAY_CHANGE_A_MODULE.search(_RECEIVER.sub("", source, 1) if is_method else source):
                function.body.body = _parse_body(source, function, tree, errors)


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
