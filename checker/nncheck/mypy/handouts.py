"""Attributes that a package hands to all its submodules, as in `for m in self.modules(): m.a = 1`.

The file that does so need not be one that the reader of the attribute imports, and mypy may have it
only from its cache. So the package is read from disk, but only when an error is about to be given.
"""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from mypy.nodes import MypyFile

HandoutSearch = Callable[[Path, str], bool]
_WALKS = frozenset({"modules", "named_modules", "children", "named_children"})


def package_of(tree: MypyFile) -> Path | None:
    """The folder of the top-level package that holds a file."""
    depth = tree.fullname.count(".") + tree.is_package_init_file()
    folders = Path(tree.path).absolute().parents
    return folders[depth - 1] if 0 < depth <= len(folders) else None


def is_handed_out(package: Path, name: str) -> bool:
    # Only saves parsing the files that cannot assign the name.
    assignment = re.compile(rb"\.%b(?<!\bself\.%b)\s*=[^=]" % ((re.escape(name.encode()),) * 2))
    for path in package.rglob("*.py"):
        with suppress(OSError, SyntaxError, ValueError):  # mypy reports such a file, if it uses it.
            source = path.read_bytes()
            if assignment.search(source) and name in _handed_out(ast.parse(source)):
                return True
    return False


def _handed_out(tree: ast.Module) -> Iterator[str]:
    for loop in ast.walk(tree):
        match loop:
            case ast.For(
                target=ast.Name(id=module) | ast.Tuple(elts=[_, ast.Name(id=module)]),
                iter=ast.Call(func=ast.Attribute(attr=method)),
            ) if method in _WALKS:
                for each in ast.walk(loop):
                    match each:
                        case ast.Attribute(value=ast.Name(id=owner), ctx=ast.Store()):
                            if owner == module:
                                yield each.attr
