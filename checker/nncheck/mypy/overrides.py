"""A subclass may give `forward` another signature: calls are typed from the class's own."""

from mypy.checker import TypeChecker
from mypy.errorcodes import OVERRIDE
from mypy.errors import ErrorInfo
from mypy.nodes import ClassDef, Statement

from nncheck.mypy.modules import framework_of
from nncheck.mypy.syntax import flatten, functions_in

CALL_METHODS = ("forward", "__call__")


def _call_methods(definition: ClassDef) -> list[Statement]:
    return [
        member
        for member, _ in flatten(definition.defs.body)
        if any(function.name in CALL_METHODS for function in functions_in(member))
    ]


def is_about_forward(checker: TypeChecker, error: ErrorInfo) -> bool:
    if error.code != OVERRIDE:
        return False
    info = checker.scope.active_class() or checker.scope.enclosing_class()
    if not info or not framework_of(info):
        return False
    return any(
        member.line <= error.line <= (functions_in(member)[-1].end_line or member.line)
        for member in _call_methods(info.defn)
    )
