"""A None that the tests on the way rule out, though mypy cannot tie them to it."""

from mypy import nodes
from mypy.errorcodes import ErrorCode
from mypy.nodes import CallExpr, Context, NameExpr
from mypy.plugin import AttributeContext
from mypy.typeops import make_simplified_union
from mypy.types import Type

from nncheck.mypy.guards import Fact, conditions_at, facts_at, found_present
from nncheck.mypy.lookahead import Lookahead
from nncheck.mypy.modules import checker_of, may_be_none, without_none
from nncheck.mypy.reading import FileIndexes
from nncheck.mypy.sequential import is_module, output
from nncheck.mypy.sites import FileIndex, Place, Scope, Site
from nncheck.mypy.syntax import contains, is_none, outcomes, statements_around


def read_optional(variable: nodes.Var, indexes: FileIndexes, ctx: AttributeContext) -> Type:
    """Drop None from a registered attribute where a test that mypy cannot follow rules it out."""
    checker, access = checker_of(ctx.api), ctx.context
    if ctx.is_lvalue or variable.info.module_name != checker.tree.fullname:
        return ctx.default_attr_type
    index, place = indexes.of(checker.tree), (variable.info.defn, variable.name)
    if _follows_flag(index, place, access) or _follows_companion(index, place, access):
        return make_simplified_union(without_none([ctx.default_attr_type]))
    return ctx.default_attr_type


def _follows_flag(index: FileIndex, place: Place, access: Context) -> bool:
    """Under `if self.affine:`, what was registered as None only in the other case is not None."""
    known: list[Fact] = []
    for fact in facts_at(index.scope_at(access.line), access):
        if fact.place[:-1] == place[:-1] and len(bindings := index.bindings(fact.place)) == 1:
            origin = bindings[0].scope.place(bindings[0].value) if bindings[0].value else ()
            known += [fact, fact._replace(place=origin or fact.place)]
    nones = [(site.scope, each) for site in index.bindings(place) for each in _nones(site)]
    return bool(known and nones) and all(_is_ruled_out(known, *each) for each in nones)


def _is_ruled_out(known: list[Fact], scope: Scope, node: Context) -> bool:
    return any(each.implies(fact.negated()) for fact in facts_at(scope, node) for each in known)


def _follows_companion(index: FileIndex, place: Place, access: nodes.Context) -> bool:
    """Under `if exists(self.mean):`, or a test of what is filled in with it, it is not None."""
    scope = index.scope_at(access.line)

    def occasions(attribute: Place) -> set[object]:
        return {
            (function, site.blocks)
            for site in index.bindings(attribute)
            if (function := site.scope.function) and not _nones(site)
            if site.blocks or function.name != "__init__"
        }

    for test, outcome in conditions_at(scope.function, access):
        other = scope.place(present) if (present := found_present(test, outcome)) else ()
        if other == place:
            if isinstance(test, nodes.CallExpr):  # mypy follows the other tests itself.
                return True
        elif other[:-1] == place[:-1] and occasions(other) & occasions(place):
            return True
    return False


def _nones(site: Site) -> list[nodes.Expression]:
    return [each for each in outcomes(site.value) if is_none(each)] if site.value else []


def is_given_no_none(ahead: Lookahead, call: CallExpr, spot: Context, code: ErrorCode) -> bool:
    """Whether a module's call is wrong only in a None that its variables cannot hold there."""
    layers = without_none([ahead.checked_type(call.callee)])
    if not all(map(is_module, layers)):
        return False
    given = [ahead.checked_type(each) for each in call.args]
    narrowed = [
        make_simplified_union(without_none([typ]))
        if isinstance(value, NameExpr) and may_be_none(typ) and _is_present(ahead, value)
        else typ
        for value, typ in zip(call.args, given, strict=True)
    ]
    return narrowed != given and all(
        output(ahead.checker, layer, *narrowed, like=call) for layer in layers
    )


def _is_present(ahead: Lookahead, name: NameExpr) -> bool:
    """Whether each None that a local variable is given is on another path, or replaced by now."""
    index, scope = ahead.index, ahead.index.scope_at(name.line)
    place, function = scope.place(name), scope.function
    if not function or place[0] is not function:
        return False
    for test, outcome in conditions_at(function, name):
        present = found_present(test, outcome)
        if isinstance(test, nodes.CallExpr) and present and scope.place(present) == place:
            return True
    known = [fact for fact in facts_at(scope, name) if _stays(index, scope, fact.place)]
    nones: list[Context] = [function] if name.name in function.arg_names else []
    replaced_at = 0
    for site in index.bindings(place):
        own = _may_give_none(ahead, site)
        nones += [each for each in own if not _is_ruled_out(known, site.scope, each)]
        if not own and site.scope.function is function and _has_run(known, site, name):
            replaced_at = site.statement.line
    return bool(known and index.bindings(place)) and all(each.line < replaced_at for each in nones)


def _may_give_none(ahead: Lookahead, site: Site) -> list[Context]:
    if not site.value:
        return [site.statement]
    return [each for each in outcomes(site.value) if may_be_none(ahead.checked_type(each))]


def _stays(index: FileIndex, scope: Scope, flag: Place) -> bool:
    """Whether a flag has one value throughout the function."""
    if not flag or not scope.function:
        return False
    is_local = flag[0] is scope.function and len(flag) == 2
    is_assigned_once = is_local and flag[1] not in scope.function.arg_names
    bindings = [site for site in index.bindings(flag) if site.scope.function is scope.function]
    return len(bindings) <= is_assigned_once


def _has_run(known: list[Fact], site: Site, use: Context) -> bool:
    """Whether the tests that lead to the use lead through the site too."""
    function, statement = site.scope.function, site.statement
    *around, _ = statements_around(function.body.body, statement) if function else [statement]
    passed = facts_at(site.scope, use)
    return (
        statement.line < use.line
        and all(isinstance(each, nodes.IfStmt) or contains(each, use) for each in around)
        and all(
            fact in passed or any(each.implies(fact) for each in known)
            for fact in facts_at(site.scope, statement)
        )
    )
