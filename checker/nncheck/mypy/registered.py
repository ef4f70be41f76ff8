"""The type of an attribute made by `register_buffer`, `register_parameter` or `add_module`."""

from mypy import nodes
from mypy.literals import literal
from mypy.plugin import MethodContext
from mypy.server.subexpr import get_subexpressions
from mypy.typeops import make_simplified_union
from mypy.types import AnyType, NoneType, ProperType, Type

from nncheck.facts.names import Framework
from nncheck.mypy.lookahead import Lookahead
from nncheck.mypy.modules import (
    UNKNOWN,
    alternatives,
    checker_of,
    class_named,
    instance_of,
    is_known,
    may_be_none,
    without_none,
)
from nncheck.mypy.notes import common
from nncheck.mypy.sequential import is_module
from nncheck.mypy.sites import REGISTRATIONS, Action, Site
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
                narrowed = declared if may_be_none(value) else present
                checker.binder.put(attribute, make_simplified_union(narrowed))
    return ctx.default_return_type
