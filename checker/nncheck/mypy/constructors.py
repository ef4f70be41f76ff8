"""Types for freshly built layers, containers and wrappers, from the arguments they were given."""

from collections.abc import Callable

from mypy import nodes
from mypy.nodes import CallExpr
from mypy.plugin import FunctionContext, MethodContext
from mypy.types import Instance, NoneType, Overloaded, Type, get_proper_type

from nncheck.facts import names
from nncheck.mypy.contents import holding, settle
from nncheck.mypy.lookahead import MOST_ASSIGNMENTS, Lookahead
from nncheck.mypy.modules import (
    alternatives,
    checker_of,
    constructed_class,
    framework_of,
    instance_of,
    literal_flag,
    without_none,
)
from nncheck.mypy.notes import ORIGINAL, plain, with_notes
from nncheck.mypy.reading import FileIndexes, is_worth_reading
from nncheck.mypy.sequential import built_type, constructor_notes, ends_unknown, is_module
from nncheck.mypy.sites import BINDINGS
from nncheck.mypy.syntax import arguments, outcomes, position

Refinement = Callable[[FunctionContext, CallExpr, Lookahead, Instance], Instance]
_FLAGS = frozenset(flag for flags in names.FLAGS_BY_PARAMETER.values() for flag in flags)


def construct(refine: Refinement, indexes: FileIndexes, ctx: FunctionContext) -> Type:
    checker, call = checker_of(ctx.api), ctx.context
    default = get_proper_type(ctx.default_return_type)  # `Self` for `type(self)(...)`
    if not (isinstance(default, Instance) and isinstance(call, CallExpr)):
        return default
    if _is_expected(ctx, default):
        return default
    if not is_worth_reading(checker.tree):
        return plain(default)
    index = indexes.of(checker.tree)
    ahead = Lookahead(checker, index, just_checked=call)
    own = refine(ctx, call, ahead, default)
    if refine is layer and not own.extra_attrs:
        return own
    if not (destination := index.destination(call)):
        return settle(ahead, own, [], [])
    place, site = destination
    is_whole_value = site.action in BINDINGS and position(call) in _outcome_positions(site.value)
    if place in index.settling:
        return own if is_whole_value else settle(ahead, own, [], [])
    places = index.views(place)
    bindings = [each for view in places for each in index.bindings(view)]
    if not is_whole_value:
        # mypy types a list by its first item, so no item may promise more than a later one keeps.
        is_alone = len(bindings) + len(index.changes(*places)) == 1
        return settle(ahead, own, [], []) if is_alone or place in index.following else plain(own)
    if len(bindings) > MOST_ASSIGNMENTS:
        return plain(own)
    values = [
        value for each in bindings for value in (outcomes(each.value) if each.value else [None])
    ]
    others = [each for each in values if not each or position(each) != position(call)]
    if _cannot_be_refined(own, others):
        return plain(own)
    with index.settle(place):
        types = ahead.once_for(call, (built_type(ahead, each) for each in others))
        return settle(ahead, own, types, places)


def _cannot_be_refined(own: Instance, others: list[nodes.Expression | None]) -> bool:
    """Whether the classes of the other values already tell, which saves checking them."""
    built = set(map(constructed_class, others)) - {None}
    framework = framework_of(own.type)
    if framework and own.type.has_base(framework.sequential):
        return own.type in built and ends_unknown(own)
    return bool(built - {own.type})


def _outcome_positions(value: nodes.Expression | None) -> list[object]:
    return [position(outcome) for outcome in outcomes(value)] if value else []


def _is_expected(ctx: FunctionContext, default: Instance) -> bool:
    """Whether an annotation already says what the type arguments are."""
    expected = ctx.api.type_context[-1]
    return any(
        isinstance(each, Instance) and each.type is default.type and each.args == default.args
        for each in alternatives([expected] if expected and default.args else [])
    )


def pool(ctx: FunctionContext, call: CallExpr, ahead: Lookahead, default: Instance) -> Instance:
    """An untyped size matches every overload, though only `return_indices` decides."""
    initializer = default.type.get_method("__init__")
    if not (initializer and isinstance(initializer.type, Overloaded)):
        return default
    without_indices = initializer.type.items[0]
    parameters = [name or "" for name in without_indices.arg_names[1:]]
    is_spread = any(kind.is_star() for kind in call.arg_kinds)
    if is_spread or "return_indices" in dict(arguments(call, parameters)):
        return default
    return instance_of(without_indices.arg_types[0]) or default


def layer(ctx: FunctionContext, call: CallExpr, ahead: Lookahead, default: Instance) -> Instance:
    """Note the parameters that a flag such as `bias=False` leaves as None, and the others."""
    passed = zip(ctx.callee_arg_names, ctx.args, strict=True)
    flags = {name: literal_flag(given[0]) for name, given in passed if given and name in _FLAGS}
    by_default = None if default.type.fullname in names.INSTANCE_NORMS else True
    notes: dict[str, Type] = {}
    for parameter, switches in names.FLAGS_BY_PARAMETER.items():
        values, declared = [flags.get(s, by_default) for s in switches], default.type.get(parameter)
        if False in values:
            notes[parameter] = NoneType()
        elif all(values) and declared and declared.type:
            present = without_none([declared.type])
            if present != alternatives([declared.type]):
                notes[parameter] = present[0]
    return with_notes(default, notes)


def sequential(
    ctx: FunctionContext, call: CallExpr, ahead: Lookahead, default: Instance
) -> Instance:
    return with_notes(default, constructor_notes(ahead, call))


def module_list(
    ctx: FunctionContext, call: CallExpr, ahead: Lookahead, default: Instance
) -> Instance:
    match call.args:
        case []:
            return holding(default, [])
        case [nodes.ListExpr() | nodes.TupleExpr() as written_out]:
            return holding(default, ahead.item_types(written_out))
        case [nodes.NameExpr() as name] if instance_of(ctx.arg_types[0][0]):
            return holding(default, ahead.item_types(name))
    return holding(default, list(default.args))


def module_dict(
    ctx: FunctionContext, call: CallExpr, ahead: Lookahead, default: Instance
) -> Instance:
    named = ahead.named_types(call.args[0]) if call.args else []
    return holding(default, list(default.args) if named is None else [each for _, each in named])


def scripted(ctx: FunctionContext, call: CallExpr, ahead: Lookahead, default: Instance) -> Instance:
    original = _wrapped_module(ctx)
    return with_notes(default, {ORIGINAL: original}) if original else default


def compiled(ctx: FunctionContext) -> Type:
    """The wrapper passes calls and attributes on to the module, so it can stand in for it."""
    return _wrapped_module(ctx) or ctx.default_return_type


def _wrapped_module(ctx: FunctionContext) -> Type | None:
    match ctx.arg_types:
        case [[module], *_] if all(map(is_module, alternatives([module]))):
            return module
    return None


def changed_container(ctx: MethodContext) -> Type:
    """`append` and its kin return the container, which a chained call has not allowed for."""
    result = instance_of(ctx.default_return_type)
    match ctx.context:
        case CallExpr(callee=nodes.MemberExpr(expr=CallExpr())) if result:
            return plain(result)
    return ctx.default_return_type
