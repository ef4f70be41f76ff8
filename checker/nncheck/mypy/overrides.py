"""A subclass may give `forward` another signature: calls are typed from the class's own.

mypy has no hook for its override check, so its complaints about `forward` and `__call__`
are filtered out.
"""

from mypy.checker import TypeChecker
from mypy.checker_state import checker_state
from mypy.errorcodes import OVERRIDE
from mypy.errors import ErrorInfo, ErrorWatcher
from mypy.nodes import ClassDef, Statement
from mypy.semanal import SemanticAnalyzer

from nncheck.mypy.modules import framework_of
from nncheck.mypy.syntax import flatten, functions_in

CALL_METHODS = ("forward", "__call__")


def allow_new_forward(api: SemanticAnalyzer) -> None:
    if not any(watcher._filter is _is_about_forward for watcher in api.errors.get_watchers()):
        api.errors._watchers.insert(0, ErrorWatcher(api.errors, filter_errors=_is_about_forward))


def _call_methods(definition: ClassDef) -> list[Statement]:
    return [
        member
        for member, _ in flatten(definition.defs.body)
        if any(function.name in CALL_METHODS for function in functions_in(member))
    ]


def _is_about_forward(file: str, error: ErrorInfo) -> bool:
    checker = checker_state.type_checker
    if error.code != OVERRIDE or not isinstance(checker, TypeChecker):
        return False
    info = checker.scope.active_class() or checker.scope.enclosing_class()
    # Where the user has silenced the error, filtering it would make that comment an unused one.
    is_silenced = any(line in checker.tree.ignored_lines for line in error.origin_span)
    if is_silenced or not info or not framework_of(info):
        return False
    return any(
        member.line <= error.line <= (functions_in(member)[-1].end_line or member.line)
        for member in _call_methods(info.defn)
    )
