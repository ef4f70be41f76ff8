"""Drop the errors that the better types would raise on correct code.

mypy has no hook for assignments or overrides, so the plugin looks at each error as it is reported.
That costs nothing where there is none.
"""

from mypy.checker import TypeChecker
from mypy.checker_state import checker_state
from mypy.errors import ErrorInfo, Errors, ErrorWatcher
from mypy.nodes import Context

from nncheck.mypy.choices import suits_another_choice
from nncheck.mypy.lookahead import Lookahead
from nncheck.mypy.modules import alternatives
from nncheck.mypy.optional import is_given_no_none
from nncheck.mypy.overrides import is_about_forward
from nncheck.mypy.reading import FileIndexes
from nncheck.mypy.reuse import allow_reuse, is_given_outdated_type
from nncheck.mypy.sequential import is_module
from nncheck.mypy.syntax import blamed_call, statements_around

_ABOUT_REUSE = frozenset({"assignment", "list-item", "dict-item", "arg-type"})
_RULES_FOR_CALLS = {
    **dict.fromkeys(
        ["arg-type", "call-arg", "call-overload", "nn-sequential"],
        (suits_another_choice, is_given_outdated_type, is_given_no_none),
    ),
    "misc": (suits_another_choice,),
}


class ErrorFilter:
    def __init__(self, indexes: FileIndexes) -> None:
        self._indexes = indexes
        self._watchers: list[ErrorWatcher] | None = None
        self._last: ErrorInfo | None = None
        self._was_dropped = False

    def watch(self, errors: Errors) -> None:
        """Start to filter, and start again once the daemon has reset its errors."""
        if errors._watchers is not self._watchers:
            self._watchers = errors._watchers
            self._watchers.insert(0, ErrorWatcher(errors, filter_errors=self._drops))

    def _drops(self, file: str, error: ErrorInfo) -> bool:
        checker = checker_state.type_checker
        if not isinstance(checker, TypeChecker) or file in checker.errors.ignored_files:
            return False
        if error is self._last:  # mypy asks twice about an error that stays.
            return False
        if error.severity == "note":
            follows = self._was_dropped and self._last and self._last.code == error.code
            return bool(follows) or (
                is_about_forward(checker, error) and not _ignored(checker, error)
            )
        self._last = error
        is_false = is_about_forward(checker, error) or self._is_on_correct_code(checker, error)
        self._was_dropped = is_false and not _ignored(checker, error)
        return self._was_dropped

    def _is_on_correct_code(self, checker: TypeChecker, error: ErrorInfo) -> bool:
        code = error.code
        if not code or not (code.code in _ABOUT_REUSE or code.code in _RULES_FOR_CALLS):
            return False
        spot = Context(error.line, error.column)
        spot.end_line, spot.end_column = error.end_line, error.end_column
        function = checker.scope.current_function()
        around = statements_around(function.body.body if function else checker.tree.defs, spot)
        if not around:
            return False
        ahead = Lookahead(checker, self._indexes.of(checker.tree))
        rules = _RULES_FOR_CALLS.get(code.code, ())
        if rules and (call := blamed_call(around[-1], spot, code)):
            is_about_module = any(map(is_module, alternatives([ahead.checked_type(call.callee)])))
            if is_about_module and any(rule(ahead, call, spot, code) for rule in rules):
                return True
        return code.code in _ABOUT_REUSE and allow_reuse(ahead, around[-1], spot, code)


def _ignored(checker: TypeChecker, error: ErrorInfo) -> bool:
    """Where the user has silenced an error, dropping it would make that comment an unused one."""
    return any(line in checker.tree.ignored_lines for line in error.origin_span)
