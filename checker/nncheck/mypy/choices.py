"""An attribute that holds a module of one class or another, as a flag decides.

mypy knows it by the first class assigned, or as a union that every call must suit in full, and
cannot tie the flag to either. So a call that stands under a test need suit only one of them.
"""

from functools import partial

from mypy import errorcodes, nodes
from mypy.checker import TypeChecker
from mypy.errorcodes import ErrorCode
from mypy.nodes import CallExpr, Context, Expression, MemberExpr, TypeInfo, Var
from mypy.plugin import MethodContext
from mypy.subtypes import is_same_type
from mypy.types import ProperType, Type, UnionType

from nncheck.mypy import notes, sequential
from nncheck.mypy.guards import conditions_at, subject
from nncheck.mypy.lookahead import MOST_ASSIGNMENTS, Lookahead
from nncheck.mypy.modules import (
    UNKNOWN,
    checker_of,
    constructed_class,
    instance_of,
    is_known,
    without_none,
)
from nncheck.mypy.sites import Action, Site, is_self
from nncheck.mypy.syntax import is_none, outcomes

_ABOUT_FORM = (errorcodes.CALL_ARG, errorcodes.MISC)  # the number and names of the arguments


def note_choices(ahead: Lookahead, info: TypeInfo, name: str, sites: list[Site]) -> None:
    """Note what a class assigns to an attribute, where the first assignment does not tell all."""
    symbol, key = info.get(name), notes.CHOICES + name
    info.names.pop(key, None)
    is_inherited = name not in info.names
    if not (symbol and isinstance(symbol.node, Var)) or symbol.plugin_generated:
        return
    if not is_inherited and (len(sites) < 2 or any(each.action != Action.ASSIGN for each in sites)):
        return
    values = [each for site in sites if site.value for each in outcomes(site.value)]
    built = {each: constructed_class(each) for each in values if not is_none(each)}
    classes = set(built.values())
    if is_inherited and (declared := instance_of(symbol.node.type)):
        classes.add(declared.type)
    if len(classes) > 1 and any(built.values()) and symbol.node.is_inferred:
        is_changed = ahead.index.is_changed((info.defn, name))
        type_of = ahead.type_of if is_changed else partial(sequential.built_type, ahead)
        types = [*map(type_of, [*built][:MOST_ASSIGNMENTS])]
        if is_inherited:
            was = info.get(key)
            types += [was.type] if was and was.type else []
        notes.declare(info, key, UnionType.make_union(types))
        notes.tie_to_attribute(ahead.checker, info, key, name)


def choices(checker: TypeChecker, access: Context) -> list[ProperType]:
    """What an attribute may hold, if that is more than its type says."""
    noted = _noted(checker, access)
    return without_none([noted.type]) if noted and noted.type else []


def _noted(checker: TypeChecker, access: Context) -> Var | None:
    if not (isinstance(access, MemberExpr) and checker.has_type(access.expr)):
        return None
    owner = instance_of(checker.lookup_type(access.expr))
    symbol = owner.type.get(notes.CHOICES + access.name) if owner else None
    return symbol.node if symbol and isinstance(symbol.node, Var) else None


def call_result(ctx: MethodContext) -> Type:
    """The result of calling a module, allowing for what else its attribute may hold."""
    checker, call, own = checker_of(ctx.api), ctx.context, instance_of(ctx.type)
    result = sequential.call_result(ctx)
    if isinstance(call, CallExpr) and own and (others := choices(checker, call.callee)):
        results = _results(checker, call, [*filter(is_known, others)])
        if not _is_replaced(checker, call.callee) and _results(checker, call, [own]):
            # mypy holds the others to the first class, so only a known result speaks against it.
            results = [result, *filter(is_known, results)]
        if results:
            agree = all(is_known(each) and is_same_type(each, results[0]) for each in results)
            result = results[0] if agree else UNKNOWN
    # After `x = module(x)`, the Any of an unannotated `forward` would leave `x` its old type.
    return result if is_known(result) else UNKNOWN


def _results(
    checker: TypeChecker, call: CallExpr, layers: list[ProperType], *, by_types: bool = True
) -> list[Type]:
    """The results of the layers that accept the call, or only the number and names of its parts."""
    given = [
        checker.lookup_type(each) if by_types and checker.has_type(each) else UNKNOWN
        for each in call.args
    ]
    outputs = (sequential.output(checker, layer, *given, like=call) for layer in layers)
    return [each for each in outputs if each]


def suits_another_choice(ahead: Lookahead, call: CallExpr, spot: Context, code: ErrorCode) -> bool:
    """Whether the call that mypy rejects at `spot` may well be meant for another module."""
    checker, declared = ahead.checker, without_none([ahead.checked_type(call.callee)])
    layers = declared + choices(checker, call.callee)
    if len(layers) < 2:
        return False
    accepting = partial(_results, checker, call, by_types=code not in _ABOUT_FORM)
    if code == errorcodes.MISC and len(accepting(declared)) == len(declared):
        return False  # The error is about what is done with the result.
    if _is_replaced(checker, call.callee):
        return bool(accepting(choices(checker, call.callee)))
    return _is_under_a_flag(ahead, call) and bool(accepting(layers))


def _is_replaced(checker: TypeChecker, access: Expression) -> bool:
    """Whether a subclass has put another module in its base's attribute."""
    noted = _noted(checker, access)
    return bool(noted and isinstance(access, MemberExpr) and access.name not in noted.info.names)


def _is_under_a_flag(ahead: Lookahead, call: CallExpr) -> bool:
    scope = ahead.index.scope_at(call.line)
    tested = (subject(test) for test, _ in conditions_at(scope.function, call))
    return any(
        isinstance(each, nodes.NameExpr) or is_self(scope.place(each)[:1]) for each in tested
    )
