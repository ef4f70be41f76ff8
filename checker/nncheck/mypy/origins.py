"""Whether a value owes its type to nncheck: mypy alone takes what a module gives for Any."""

from mypy import nodes
from mypy.nodes import Expression, Statement
from mypy.plugin import FunctionContext
from mypy.server.subexpr import get_subexpressions
from mypy.types import (
    FunctionLike,
    Instance,
    LiteralType,
    ProperType,
    Type,
    UnionType,
    has_type_vars,
)

from nncheck.facts.names import FRAMEWORKS
from nncheck.mypy.lookahead import Lookahead
from nncheck.mypy.modules import alternatives, checker_of, is_known
from nncheck.mypy.notes import is_refined
from nncheck.mypy.reading import FileIndexes
from nncheck.mypy.sequential import is_module
from nncheck.mypy.sites import Place


def comes_from_module(ahead: Lookahead, *values: Expression) -> bool:
    """Whether a module's result, element or registered attribute decides a value's type."""
    waiting, seen, followed = list(values), set[Expression](), set[Place]()
    last_line = max((value.end_line or value.line for value in values), default=0)
    for value in waiting:
        if value in seen:
            continue
        seen.add(value)
        for part in _deciding_parts(ahead, value):
            if _is_typed_by_plugin(ahead, part):
                return True
            if isinstance(part, nodes.NameExpr) and isinstance(part.node, nodes.Var):
                place = ahead.index.scope_at(part.line).place(part)
                if place not in followed:
                    followed.add(place)
                    sites = ahead.index.bindings(place) + ahead.index.changes(place)
                    earlier = [
                        each.statement
                        for each in sites
                        if each.scope.function is place[0] and each.statement.line <= last_line
                    ]
                    waiting += filter(None, map(value_of, earlier))
    return False


def summed(indexes: FileIndexes, ctx: FunctionContext) -> Type:
    """`sum` of modules' results, without the 0 that it gives for none at all."""
    checker, kinds = checker_of(ctx.api), alternatives([ctx.default_return_type])
    others = [each for each in kinds if not isinstance(each, LiteralType)]
    if 0 < len(others) < len(kinds) and all(map(_is_tensor, others)) and ctx.args[0]:
        ahead = Lookahead(checker, indexes.of(checker.tree))
        if comes_from_module(ahead, ctx.args[0][0]):
            return UnionType.make_union(others)
    return ctx.default_return_type


def _is_tensor(typ: ProperType) -> bool:
    return isinstance(typ, Instance) and any(typ.type.has_base(each.tensor) for each in FRAMEWORKS)


def value_of(statement: Statement) -> Expression | None:
    """What the statement assigns, loops over or evaluates."""
    match statement:
        case nodes.AssignmentStmt() | nodes.OperatorAssignmentStmt():
            return statement.rvalue
        case nodes.ForStmt() | nodes.ExpressionStmt():
            return statement.expr
    return None


def _deciding_parts(ahead: Lookahead, value: Expression) -> list[Expression]:
    """The parts of a value on which its type depends."""
    parts = get_subexpressions(value)
    idle: set[Expression] = set()
    for part in parts:
        match part:
            case nodes.IndexExpr(index=inner) | nodes.ConditionalExpr(cond=inner):
                idle.update(get_subexpressions(inner))
            case nodes.CallExpr(args=[_, *_]) if part not in idle:
                if _has_one_result(ahead, part.callee):
                    idle.update(each for inner in part.args for each in get_subexpressions(inner))
    return [part for part in parts if part not in idle]


def _has_one_result(ahead: Lookahead, callee: Expression) -> bool:
    """Whether a call has the same type whatever it is passed, as `len` has."""
    # The type that mypy has stored for the callee is already fitted to the arguments.
    function = callee.node if isinstance(callee, nodes.RefExpr) else None
    declared = function.type if isinstance(function, nodes.FuncBase) else None
    kinds = alternatives([declared or ahead.type_of(callee)])
    functions = [each for each in kinds if isinstance(each, FunctionLike)]
    results = {overload.ret_type for each in functions for overload in each.items}
    return len(results) < 2 and not any(map(has_type_vars, results))


def _is_typed_by_plugin(ahead: Lookahead, value: Expression) -> bool:
    match value:
        case nodes.CallExpr(callee=nodes.RefExpr(node=named)) | nodes.RefExpr(node=named) if (
            named and not isinstance(named, nodes.Var)
        ):
            return False  # a function, class or package, such as `torch.cat`
        case nodes.CallExpr():
            is_call_of_module = any(map(is_module, _types(ahead, value.callee)))
            return is_call_of_module and any(map(is_known, _types(ahead, value)))
        case nodes.MemberExpr() if _is_registered(ahead, value):
            return True
        case nodes.NameExpr(node=nodes.Var(is_self=True)):
            return False
        case nodes.MemberExpr() | nodes.NameExpr(node=nodes.Var()):
            types = _types(ahead, value)
            return any(isinstance(each, Instance) and is_refined(each) for each in types)
    return False


def _is_registered(ahead: Lookahead, access: nodes.MemberExpr) -> bool:
    owners = (each for each in _types(ahead, access.expr) if isinstance(each, Instance))
    symbols = (each.type.get(access.name) for each in owners if is_module(each))
    return any(symbol and symbol.plugin_generated for symbol in symbols)


def _types(ahead: Lookahead, value: Expression) -> list[ProperType]:
    return alternatives([ahead.checked_type(value)])
