"""The lines whose `# type: ignore` silences an `annotation-*` finding."""

from functools import lru_cache

from nncheck.analysis.names.scopes import Site
from nncheck.findings.selection import type_ignores
from nncheck.source.file import SourceFile

_OF_VALUES = {"list-item", "dict-item", "reportGeneralTypeIssues"}
_OF_TYPES = {"valid-type", "reportInvalidTypeForm", "reportGeneralTypeIssues"}
_CHECKERS_CODES = {
    "annotation-argument": {"arg-type", "assignment", "call-overload", "reportArgumentType"}
    | _OF_VALUES,
    "annotation-attribute": {"assignment", "reportAssignmentType", "reportAttributeAccessIssue"}
    | _OF_VALUES,
    "annotation-return": {"return", "return-value", "reportReturnType"} | _OF_VALUES,
    "annotation-subscript": {"index", "misc", "type-arg", "reportInvalidTypeArguments"} | _OF_TYPES,
    "annotation-unresolved": {"name-defined", "syntax"} | _OF_TYPES,
}
"""What mypy and pyright call the same faults."""


def is_ignored(site: Site, code: str) -> bool:
    """Codes in brackets limit the comment to the faults that they name."""
    if code not in _CHECKERS_CODES:
        return False
    file = site.scope.module.file
    named = _by_line(file).get(file.position(site.node.start)[0])
    return named is not None and (not named or not named.isdisjoint({code, *_CHECKERS_CODES[code]}))


@lru_cache(maxsize=16)
def _by_line(file: SourceFile) -> dict[int, set[str]]:
    return type_ignores([f"{line}\n" for line in file.lines])
