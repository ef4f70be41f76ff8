"""A bound on the work, in steps, so that every machine writes the same annotations."""

from nncheck.analysis.names.scopes import Function

_FOR_FORWARD, _FOR_ANOTHER, _FOR_ALL_OTHERS = 40_000, 4_000, 16_000


class SpentError(Exception):
    """The function at hand has cost too much."""


class Budget:
    """For one function.

    The methods of a class get equal shares, used or not. Otherwise a second pass, which has fewer
    of them left to do, would write more.
    """

    def __init__(self, function: Function) -> None:
        methods = len(function.owner.functions_by_name) if function.owner else 1
        share = min(_FOR_ANOTHER, _FOR_ALL_OTHERS // max(methods, 1))
        self.left = _FOR_FORWARD if function.name == "forward" else share

    def spend(self, steps: int) -> None:
        """Raises SpentError."""
        self.left -= steps
        if self.left < 0:
            raise SpentError
