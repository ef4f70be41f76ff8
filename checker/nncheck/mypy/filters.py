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
from nncheck.mypy.optional import is_given_no_none
from nncheck.mypy.overrides import is_about_forward
from nncheck.mypy.reading import FileIndexes
from nncheck.mypy.reuse import allow_reuse, is_given_outdated_type
from nncheck.mypy.syntax import statements_around

_FOR_CALLS = (suits_another_choice, is_given_outdated_type, is_given_no_none)
_RULES = {
    **dict.fromkeys(["assignment", "list-item", "dict-item"], (allow_reuse,)),
    **dict.fromkeys(["call-arg", "call-overload", "nn-sequential"], _FOR_CALLS),
    "arg-type": (*_FOR_CALLS, allow_reuse),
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
        if not error.code or not (rules := _RULES.get(error.code.code)):
            return False
        spot = Context(error.line, error.column)
        spot.end_line, spot.end_column = error.end_line, error.end_column
        function = checker.scope.current_function()
        around = statements_around(function.body.body if function else checker.tree.defs, spot)
        if not around:
            return False
        ahead = Lookahead(checker, self._indexes.of(checker.tree))
        return any(rule(ahead, around[-1], spot, error.code) for rule in rules)


def _ignored(checker: TypeChecker, error: ErrorInfo) -> bool:
    """Where the user has silenced an error, dropping it would make that comment an unused one."""
    return any(line in checker.tree.ignored_lines for line in error.origin_span)
