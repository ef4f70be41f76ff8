"""The tests that code must have passed to reach an expression."""

from collections.abc import Iterator
from typing import NamedTuple

from mypy import nodes
from mypy.nodes import Context, Expression, FuncDef, Statement
from mypy.server.subexpr import get_subexpressions

from nncheck.mypy.sites import Place, Scope
from nncheck.mypy.syntax import blocks_in, contains, is_none, statements_around

Condition = tuple[Expression, bool]  # a test, and how it came out
_EXITS = (nodes.ReturnStmt, nodes.RaiseStmt, nodes.ContinueStmt, nodes.BreakStmt)


class Fact(NamedTuple):
    """That a variable equals a constant or not, or that it is true or not, by this test."""

    place: Place  # () where the test is about something else
    constant: tuple[object] | None
    holds: bool
    test: Expression

    def negated(self) -> "Fact":
        return self._replace(holds=not self.holds)

    def implies(self, other: "Fact") -> bool:
        if not self.place or self.place != other.place:
            return False
        if self.constant == other.constant:
            return self.holds == other.holds
        return bool(self.constant and other.constant) and self.holds and not other.holds


def facts_at(scope: Scope, node: Context) -> list[Fact]:
    return [_fact(scope, *condition) for condition in conditions_at(scope.function, node)]


def _fact(scope: Scope, test: Expression, outcome: bool) -> Fact:
    match test:
        case nodes.ComparisonExpr(
            operators=["==" | "!=" | "is" | "is not" as operator], operands=pair
        ):
            holds = outcome == (operator in ("==", "is"))
            for variable, other in (pair, reversed(pair)):
                if isinstance(other, nodes.StrExpr | nodes.IntExpr):
                    return Fact(scope.place(variable), (other.value,), holds, test)
                if is_none(other):
                    return Fact(scope.place(variable), (None,), holds, test)
    return Fact(scope.place(test), None, outcome, test)


def conditions_at(function: FuncDef | None, node: Context) -> Iterator[Condition]:
    body = function.body.body if function else []
    around = statements_around(body, node)
    for statement, inner in zip(around, [*around[1:], None], strict=False):
        for earlier in body[: body.index(statement)]:
            yield from _passed(earlier)
        if inner:
            block = next(each for each in blocks_in(statement) if inner in each.body)
            if isinstance(statement, nodes.IfStmt):
                yield from _implied(statement.expr[0], block is statement.body[0])
            body = block.body
        else:
            yield from _within(statement, node)


def _passed(statement: Statement) -> Iterator[Condition]:
    match statement:
        case nodes.AssertStmt():
            yield from _implied(statement.expr, True)
        case nodes.IfStmt(body=[nodes.Block(body=[*_, last])]) if isinstance(last, _EXITS):
            yield from _implied(statement.expr[0], False)


def _within(statement: Statement, node: Context) -> Iterator[Condition]:
    for part in get_subexpressions(statement):
        if isinstance(part, nodes.ConditionalExpr):
            for branch, outcome in [(part.if_expr, True), (part.else_expr, False)]:
                if contains(branch, node):
                    yield from _implied(part.cond, outcome)
        elif (
            isinstance(part, nodes.OpExpr)
            and part.op in ("and", "or")
            and contains(part.right, node)
        ):
            yield from _implied(part.left, part.op == "and")


def _implied(test: Expression, outcome: bool) -> Iterator[Condition]:
    match test:
        case nodes.UnaryExpr(op="not"):
            yield from _implied(test.expr, not outcome)
        case nodes.OpExpr() if test.op == ("and" if outcome else "or"):
            yield from _implied(test.left, outcome)
            yield from _implied(test.right, outcome)
        case _:
            yield test, outcome


def subject(test: Expression) -> Expression:
    """What a test asks about: `a` in `a == 1`, `exists(a)` or `a and b`."""
    match test:
        case (
            nodes.ComparisonExpr(operands=[inner, *_])
            | nodes.CallExpr(args=[inner, *_])
            | nodes.OpExpr(left=inner)
            | nodes.UnaryExpr(expr=inner)
        ):
            return subject(inner)
    return test


def found_present(test: Expression, outcome: bool) -> Expression | None:
    """The `a` of a passed `a`, `a is not None` or `exists(a)`."""
    match test:
        case nodes.ComparisonExpr(operators=["is" | "is not" as operator], operands=[value, none]):
            return value if is_none(none) and outcome == (operator == "is not") else None
        case nodes.CallExpr(args=[value]) | value if outcome:
            return value
    return None
