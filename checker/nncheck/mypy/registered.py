"""The type of an attribute made by `register_buffer`, `register_parameter` or `add_module`."""

from mypy import nodes
from mypy.literals import literal
from mypy.plugin import AttributeContext, MethodContext
from mypy.server.subexpr import get_subexpressions
from mypy.typeops import make_simplified_union
from mypy.types import AnyType, NoneType, ProperType, Type

from nncheck.facts.names import Framework
from nncheck.mypy.guards import conditions_at, found_present
from nncheck.mypy.lookahead import Lookahead
from nncheck.mypy.modules import (
    UNKNOWN,
    alternatives,
    checker_of,
    class_named,
    instance_of,
    is_known,
    without_none,
)
from nncheck.mypy.notes import common
from nncheck.mypy.reading import FileIndexes
from nncheck.mypy.sequential import is_module
from nncheck.mypy.sites import REGISTRATIONS, Action, FileIndex, Place, Site
from nncheck.mypy.syntax import is_none, outcomes


def registered_type(ahead: Lookahead, framework: Framework, sites: list[Site]) -> Type:
    """The type that covers what these sites register under one name, and may assign to it."""
    registrations = [site for site in sites if site.action in REGISTRATIONS]
    if not registrations:
        return UNKNOWN
    actions = {site.action for site in registrations}
    stored = [(site, value) for site in sites for value in _stored_types(ahead, site)]
    types: list[Type] = []
    if Action.BUFFER in actions:
        types.append(class_named(ahead.checker, framework.tensor))
    if Action.PARAMETER in actions:
        types.append(class_named(ahead.checker, framework.parameter))
    if Action.CHILD in actions:
        children = [value for _, value in stored if is_module(value) or isinstance(value, AnyType)]
        types.append(common(children) or class_named(ahead.checker, framework.module))
    types += [value for _, value in stored if isinstance(value, NoneType)]
    for site in sites:
        if site.action == Action.ASSIGN and _is_instead_of(site, registrations):
            values = alternatives([ahead.type_of(site.value)])
            is_narrowed = len(values) > 1 and _may_be_narrowed(site)
            types += [UNKNOWN] if is_narrowed else [each for each in values if is_known(each)]
    present = [each for each in without_none(types) if is_known(each)]
    if any(map(is_module, present)) and not all(map(is_module, present)):
        return UNKNOWN  # Like `Tensor | Module`, this union would fail every use of either half.
    return make_simplified_union(types)


def _is_instead_of(assignment: Site, registrations: list[Site]) -> bool:
    """Whether this sets a plain attribute on a branch that does not register the name."""
    beside = [site for site in registrations if site.scope.function is assignment.scope.function]
    return bool(beside) and not any(
        site.statement.line < assignment.statement.line
        and site.blocks == assignment.blocks[: len(site.blocks)]
        for site in beside
    )


def _stored_types(ahead: Lookahead, site: Site) -> list[ProperType]:
    values = alternatives([ahead.type_of(site.value)])
    return without_none(values) if len(values) > 1 and _may_be_narrowed(site) else values


def _may_be_narrowed(site: Site) -> bool:
    """Whether a variable comes up before it is stored, so that its union may be narrowed."""
    if not site.scope.function or not site.value:
        return False
    last_line = site.statement.end_line or site.statement.line
    variables = {site.scope.place(each) for each in outcomes(site.value)} - {()}
    mentions = [
        place
        for each in get_subexpressions(site.scope.function.body)
        if each.line <= last_line and (place := site.scope.place(each)) in variables
    ]
    is_written_out = any(is_none(each) for each in outcomes(site.value))
    return len(mentions) > len(variables) and not is_written_out


def narrow_after_registering(ctx: MethodContext) -> Type:
    """Registering a value narrows an optional attribute, as assigning it would."""
    checker, owner = checker_of(ctx.api), instance_of(ctx.type)
    match ctx.context, ctx.args, ctx.arg_types:
        case (
            nodes.CallExpr(callee=nodes.MemberExpr(expr=receiver)),
            [[nodes.StrExpr(value=name)], *_],
            [_, [value], *_],
        ) if owner and (symbol := owner.type.get(name)) and symbol.plugin_generated and symbol.type:
            attribute = nodes.MemberExpr(receiver, name)
            declared = alternatives([symbol.type])
            present = without_none(declared)
            if literal(attribute) and present != declared:
                is_present = without_none([value]) == alternatives([value])
                checker.binder.put(
                    attribute, make_simplified_union(present if is_present else declared)
                )
    return ctx.default_return_type


def read_optional(variable: nodes.Var, indexes: FileIndexes, ctx: AttributeContext) -> Type:
    """Drop None from a registered attribute where a test that mypy cannot follow rules it out."""
    checker, access = checker_of(ctx.api), ctx.context
    if ctx.is_lvalue or variable.info.module_name != checker.tree.fullname:
        return ctx.default_attr_type
    index, place = indexes.of(checker.tree), (variable.info.defn, variable.name)
    if _follows_flag(index, place, access) or _follows_companion(index, place, access):
        return make_simplified_union(without_none([ctx.default_attr_type]))
    return ctx.default_attr_type


def _follows_flag(index: FileIndex, place: Place, access: nodes.Context) -> bool:
    """Under `if self.affine:`, what was registered as None only in the other case is not None."""
    scope = index.scope_at(access.line)
    ruled_out: set[tuple[Place, bool]] = set()
    for test, outcome in conditions_at(scope.function, access):
        flag = scope.place(test)
        if flag[:-1] == place[:-1] and len(bindings := index.bindings(flag)) == 1:
            origin = bindings[0].scope.place(bindings[0].value) if bindings[0].value else flag
            ruled_out |= {(flag, not outcome), (origin or flag, not outcome)}

    def is_ruled_out(site: Site, none: nodes.Expression) -> bool:
        conditions = conditions_at(site.scope.function, none)
        return any((site.scope.place(test), outcome) in ruled_out for test, outcome in conditions)

    nones = [(site, each) for site in index.bindings(place) for each in _nones(site)]
    return bool(ruled_out and nones) and all(is_ruled_out(*each) for each in nones)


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
