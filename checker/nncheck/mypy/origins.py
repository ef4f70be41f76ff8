"""Whether a value owes its type to nncheck: mypy alone takes what a module gives for Any."""

from mypy import nodes
from mypy.nodes import Expression, Statement
from mypy.server.subexpr import get_subexpressions
from mypy.types import Instance, ProperType

from nncheck.mypy.lookahead import Lookahead
from nncheck.mypy.modules import alternatives
from nncheck.mypy.notes import is_refined
from nncheck.mypy.sequential import is_module
from nncheck.mypy.sites import Place


def comes_from_module(ahead: Lookahead, *values: Expression) -> bool:
    """Whether a module's result, element or registered attribute goes into one of the values."""
    waiting, followed = list(values), set[Place]()
    last_line = max((value.end_line or value.line for value in values), default=0)
    for value in waiting:
        for part in get_subexpressions(value):
            if _is_typed_by_plugin(ahead, part):
                return True
            if isinstance(part, nodes.NameExpr) and isinstance(part.node, nodes.Var):
                place = ahead.index.scope_at(part.line).place(part)
                if place not in followed:
                    followed.add(place)
                    sites = ahead.index.bindings(place) + ahead.index.changes(place)
                    earlier = [each.statement for each in sites if each.statement.line <= last_line]
                    waiting += filter(None, map(value_of, earlier))
    return False


def value_of(statement: Statement) -> Expression | None:
    """What the statement assigns, loops over or evaluates."""
    match statement:
        case nodes.AssignmentStmt() | nodes.OperatorAssignmentStmt():
            return statement.rvalue
        case nodes.ForStmt() | nodes.ExpressionStmt():
            return statement.expr
    return None


def _is_typed_by_plugin(ahead: Lookahead, value: Expression) -> bool:
    match value:
        case nodes.CallExpr():
            return any(map(is_module, _types(ahead, value.callee)))
        case nodes.MemberExpr() if _is_registered(ahead, value):
            return True
        case nodes.MemberExpr() | nodes.NameExpr():
            types = _types(ahead, value)
            return any(isinstance(each, Instance) and is_refined(each) for each in types)
    return False


def _is_registered(ahead: Lookahead, access: nodes.MemberExpr) -> bool:
    owners = (each for each in _types(ahead, access.expr) if isinstance(each, Instance))
    symbols = (each.type.get(access.name) for each in owners if is_module(each))
    return any(symbol and symbol.plugin_generated for symbol in symbols)


def _types(ahead: Lookahead, value: Expression) -> list[ProperType]:
    return alternatives([ahead.checked_type(value)])
