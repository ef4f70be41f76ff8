"""A variable may take a module's result though it held something else, and a list may mix them.

mypy holds a variable to its first type. While results are Any that never shows, so code such as
`total = 0.0` before `total += self.loss(x)` is everywhere. Here the variable takes the new type.
Where paths with different types meet it is Any, because a flag often tells which it is.
"""

from collections.abc import Iterator

from mypy import errorcodes, nodes
from mypy.checker import TypeChecker
from mypy.erasetype import remove_instance_last_known_values
from mypy.errorcodes import ErrorCode
from mypy.literals import literal_hash
from mypy.nodes import CallExpr, Context, Expression, MemberExpr, NameExpr, Statement, Var
from mypy.server.subexpr import get_subexpressions
from mypy.subtypes import is_subtype
from mypy.typeops import make_simplified_union
from mypy.types import FunctionLike, Instance, PartialType, TupleType, Type, get_proper_type

from nncheck.mypy.lookahead import Lookahead
from nncheck.mypy.modules import UNKNOWN, alternatives, instance_of, may_be_none, without_none
from nncheck.mypy.origins import comes_from_module, value_of
from nncheck.mypy.sequential import is_module
from nncheck.mypy.sites import Place
from nncheck.mypy.syntax import contains, flatten, position

_NUMBERS = ("builtins.int", "builtins.float")
_COLLECTIONS = ("builtins.list", "builtins.dict", "builtins.set")
_ADDING_METHODS = ("append", "insert", "extend", "add", "update", "setdefault")


def allow_reuse(ahead: Lookahead, statement: Statement, spot: Context, code: ErrorCode) -> bool:
    """Follow the change of type that mypy rejects at `spot`, and say whether nncheck exposed it."""
    if not (value := value_of(statement)):
        return False
    if addition := _addition_at(statement, spot, code):
        return _widen_collection(ahead, *addition)
    if code != errorcodes.ASSIGNMENT:
        return False
    match next(_misfits(ahead, statement), None):
        case target, new if _takes_place_of_function(ahead, target, new):
            return True
        case NameExpr(node=Var() as variable) as name, new if _is_free(ahead.checker, name):
            place = ahead.index.scope_at(name.line).place(name)
            origin = _first_value(ahead, place) if variable.is_inferred else []
            if _is_left_packed(ahead, statement, name, new):
                return False
            if is_exposed := comes_from_module(ahead, value, *origin):
                _retype(ahead.checker, name, variable, new)
            return is_exposed
        case MemberExpr() as attribute, _:
            return _is_reused_attribute(ahead, attribute, value)
    return False


def is_given_outdated_type(
    ahead: Lookahead, call: CallExpr, spot: Context, code: ErrorCode
) -> bool:
    """Whether a module is passed a variable that mypy, after an error of its own, mistypes."""
    scope = ahead.index.scope_at(call.line)
    passed = [each for each in call.args if code != errorcodes.ARG_TYPE or contains(each, spot)]
    return any(
        isinstance(target, NameExpr) and target.node is name.node
        for name in (part for each in passed for part in get_subexpressions(each))
        if isinstance(name, NameExpr)
        for site in ahead.index.bindings(scope.place(name))
        if site.statement.line < call.line
        if isinstance(site.statement, nodes.ForStmt) or not contains(site.statement, call)
        for target, _ in _misfits(ahead, site.statement)
    )


def _takes_place_of_function(ahead: Lookahead, target: Expression, new: Type) -> bool:
    """`act = nn.ReLU()` after `act = lambda x: x`: no `forward` has just that signature."""
    given = without_none([new])
    if not given or not all(map(is_module, given)):
        return False
    variable = target.node if isinstance(target, NameExpr) else _attribute(ahead, target)
    if not (isinstance(variable, Var) and variable.is_inferred and variable.type):
        return False
    held = without_none([variable.type])
    return (
        bool(held)
        and all(isinstance(each, FunctionLike) and not each.is_type_obj() for each in held)
        and (may_be_none(variable.type) or not may_be_none(new))
    )


def _attribute(ahead: Lookahead, access: Expression) -> Var | None:
    """The variable behind `owner.name`, if it has its type from its first assignment."""
    if not isinstance(access, MemberExpr):
        return None
    owner = instance_of(ahead.checked_type(access.expr))
    symbol = owner.type.get(access.name) if owner else None
    variable = symbol.node if symbol and not symbol.plugin_generated else None
    # mypy calls `self.name: T = ...` inferred too.
    return (
        variable
        if isinstance(variable, Var) and variable.is_inferred and not variable.explicit_self_type
        else None
    )


def _first_value(ahead: Lookahead, place: Place) -> list[Expression]:
    """The value from which mypy took a variable's type."""
    return [*filter(None, (value_of(site.statement) for site in ahead.index.bindings(place)[:1]))]


def _misfits(ahead: Lookahead, statement: Statement) -> Iterator[tuple[Expression, Type]]:
    """The targets that cannot hold what they are given, with its type."""
    given: list[tuple[Expression, Type]] = []
    match statement:
        case nodes.OperatorAssignmentStmt():
            yield statement.lvalue, UNKNOWN
        case nodes.ForStmt(inferred_item_type=item) if item:
            given += _unpacked(ahead, statement.index, item)
        case nodes.AssignmentStmt(unanalyzed_type=None):
            for target in statement.lvalues:
                given += _unpacked(ahead, target, ahead.checked_type(statement.rvalue))
    for target, new in given:
        declared = _declared_type(ahead.checker, target)
        if declared and not is_subtype(new, declared, options=ahead.checker.options):
            yield target, remove_instance_last_known_values(new)


def _declared_type(checker: TypeChecker, target: Expression) -> Type | None:
    match target:
        case NameExpr(node=Var(type=declared)):
            return None if isinstance(declared, PartialType) else declared
    return checker.lookup_type(target) if checker.has_type(target) else None


def _unpacked(ahead: Lookahead, target: Expression, typ: Type) -> Iterator[tuple[Expression, Type]]:
    if not isinstance(target, nodes.TupleExpr | nodes.ListExpr):
        yield target, typ
        return
    count = len(target.items)
    rows = [
        each.items
        if isinstance(each, TupleType) and len(each.items) == count
        else [ahead.item_type(each)] * count
        for each in alternatives([typ])
    ]
    for item, *types in zip(target.items, *rows, strict=True):
        yield from _unpacked(ahead, item, make_simplified_union(types))


def _is_free(checker: TypeChecker, name: NameExpr) -> bool:
    """Whether this is a variable of the current scope that no annotation of its own binds."""
    function, variable = checker.scope.current_function(), name.node
    if not isinstance(variable, Var) or variable.is_final:
        return False
    if not function:
        return name.kind == nodes.GDEF and variable.is_inferred
    # A parameter's annotation speaks of the argument.
    is_parameter = any(each.variable is variable for each in function.arguments)
    return name.kind == nodes.LDEF and (variable.is_inferred or is_parameter)


def _is_left_packed(ahead: Lookahead, statement: Statement, name: NameExpr, new: Type) -> bool:
    """`x = self.lstm(x)` in a branch or loop: after it `x` would be Any, and the slip unseen."""
    function, call = ahead.checker.scope.current_function(), value_of(statement)
    if not (isinstance(get_proper_type(new), TupleType) and isinstance(call, CallExpr)):
        return False
    body = function.body.body if function else ahead.checker.tree.defs
    is_nested = any(each is statement and blocks for each, blocks in flatten(body))
    is_whole = isinstance(statement, nodes.AssignmentStmt) and name in statement.lvalues
    is_fed = any(isinstance(each, NameExpr) and each.node is name.node for each in call.args)
    return is_nested and is_whole and is_fed


def _retype(checker: TypeChecker, name: NameExpr, variable: Var, new: Type) -> None:
    # mypy narrows an Any on assignment only if the variable is an inferred one.
    variable.type, variable.is_inferred = UNKNOWN, True
    checker.binder.put(name, new)
    if key := literal_hash(name):
        checker.binder.declarations[key] = UNKNOWN


def _is_reused_attribute(ahead: Lookahead, attribute: MemberExpr, value: Expression) -> bool:
    """Other methods have relied on an attribute's type by now, so that stays."""
    if not (variable := _attribute(ahead, attribute)):
        return False
    declared = instance_of(variable.type)
    if declared and declared.type.fullname in _NUMBERS:
        return comes_from_module(ahead, value)
    return comes_from_module(ahead, *_first_value(ahead, (variable.info.defn, variable.name)))


def _addition_at(
    statement: Statement, spot: Context, code: ErrorCode
) -> tuple[NameExpr, Expression] | None:
    """The collection and the value, if the error is about putting the one in the other."""
    match statement:
        case nodes.AssignmentStmt(lvalues=[nodes.IndexExpr(base=NameExpr() as name)], rvalue=value):
            is_about_value = code == errorcodes.ASSIGNMENT
        case nodes.OperatorAssignmentStmt(lvalue=NameExpr() as name, rvalue=value) | (
            nodes.ExpressionStmt(
                expr=CallExpr(callee=MemberExpr(expr=NameExpr() as name), args=[*_, value])
            )
        ) if _adds(statement):
            is_about_value = code == errorcodes.ARG_TYPE and position(value) == position(spot)
        case _:
            return None
    is_about_item = code in (errorcodes.LIST_ITEM, errorcodes.DICT_ITEM) and contains(value, spot)
    is_written_out = isinstance(value, nodes.ListExpr | nodes.DictExpr)
    return (name, value) if is_about_value or (is_about_item and is_written_out) else None


def _adds(statement: Statement) -> bool:
    match statement:
        case nodes.ExpressionStmt(expr=CallExpr(callee=MemberExpr(name=method))):
            return method in _ADDING_METHODS
    return True


def _widen_collection(ahead: Lookahead, name: NameExpr, value: Expression) -> bool:
    checker, variable = ahead.checker, name.node
    declared = instance_of(_declared_type(checker, name))
    if not (isinstance(variable, Var) and variable.is_inferred and _is_free(checker, name)):
        return False
    held = instance_of(ahead.checked_type(name)) or declared
    if not (held and held.args and any(map(held.type.has_base, _COLLECTIONS))):
        return False
    # A call's tuple among other things is most often a result that was not unpacked.
    is_packed = isinstance(get_proper_type(ahead.checked_type(value)), TupleType)
    holds_tuples = isinstance(get_proper_type(held.args[-1]), TupleType)
    if is_packed and isinstance(value, CallExpr) and not holds_tuples:
        return False
    if not comes_from_module(ahead, value, name):
        return False
    _retype(checker, name, variable, widened := Instance(held.type, [*held.args[:-1], UNKNOWN]))
    if declared and declared.type is held.type:
        variable.type = widened
        checker.binder.cleanse(name)
    return True
