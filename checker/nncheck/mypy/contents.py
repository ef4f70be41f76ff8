"""The type of a stored module, given everything that its file later puts in it or in its place."""

from mypy import nodes
from mypy.maptype import map_instance_to_supertype
from mypy.messages import format_type
from mypy.nodes import Expression
from mypy.plugin import MethodContext
from mypy.types import AnyType, Instance, ProperType, Type, UninhabitedType

from nncheck.facts.names import Framework
from nncheck.mypy import codes
from nncheck.mypy.choices import choices
from nncheck.mypy.lookahead import Lookahead
from nncheck.mypy.modules import (
    UNKNOWN,
    alternatives,
    checker_of,
    class_named,
    framework_of,
    instance_of,
    without_none,
)
from nncheck.mypy.notes import LAYERS, OPEN, common, notes_of, plain, with_notes
from nncheck.mypy.reading import FileIndexes
from nncheck.mypy.sequential import any_layer, any_number_of, is_module, layers_note, layers_of
from nncheck.mypy.sites import ELEMENT, Action, Place, Site


def is_collection(framework: Framework, instance: Instance) -> bool:
    return instance.type.fullname in (framework.module_list, framework.module_dict)


def holding(collection: Instance, elements: list[Type]) -> Instance:
    """A ModuleList or ModuleDict of the elements. Never stands for none at all.

    Mixed classes give Module. Their union would fail every call that suits only some of them, and
    a shared base class may have another `forward` than theirs.
    """
    present = [each for each in alternatives(elements) if not isinstance(each, UninhabitedType)]
    element = common(present) if present else UninhabitedType()
    if element is None or (present and not is_module(element)):
        return plain(collection)
    return Instance(collection.type, [element])


def value_types(ahead: Lookahead, mapping: Expression | None) -> list[Type]:
    if (named := ahead.named_types(mapping)) is not None:
        return [value for _, value in named]
    if isinstance(mapping, nodes.DictionaryComprehension):
        return [ahead.type_of(mapping.value)]
    instance = instance_of(ahead.type_of(mapping))
    if instance and instance.type.has_base("typing.Mapping"):
        base = class_named(ahead.checker, "typing.Mapping").type
        return [map_instance_to_supertype(instance, base).args[1]]
    return [UNKNOWN]


def settle(ahead: Lookahead, own: Instance, others: list[Type], places: list[Place]) -> Instance:
    """The type that covers `own`, the `others` stored at the places, and every change to them."""
    framework = framework_of(own.type)
    stored = without_none([own, *others])
    changes, attributes = ahead.index.changes(*places), ahead.index.attributes(*places)
    if framework and own.type.has_base(framework.sequential):
        settled = _settle_sequential(ahead, own, stored, changes, attributes)
        if (layers := layers_of(settled)) and _elements_change(ahead, places):
            kinds = map(_without_contents, alternatives(any_layer(layers)))
            note = layers_note(ahead.checker, any_number_of(ahead.checker, kinds))
            return with_notes(settled, {OPEN: UNKNOWN, LAYERS: note})
        return settled
    versions = [each for each in stored if isinstance(each, Instance) and each.type is own.type]
    if not framework or len(versions) < len(stored):
        return plain(own)
    if is_collection(framework, own):
        elements = [each.args[0] for each in versions] + _added(ahead, changes, attributes)
        collection = holding(own, _allow_for_changes(ahead, elements, places))
        is_empty = isinstance(alternatives(collection.args)[0], UninhabitedType)
        return plain(own) if is_empty else collection
    shared = common(versions) or own
    notes = {name: typ for name, typ in notes_of(shared).items() if not attributes.get(name)}
    return with_notes(shared, notes)


def _settle_sequential(
    ahead: Lookahead,
    own: Instance,
    stored: list[ProperType],
    changes: list[Site],
    attributes: dict[str, list[Site]],
) -> Instance:
    checker, layers = ahead.checker, layers_of(own)
    if layers is None:
        return plain(own)
    actions = {site.action for site in changes} - {Action.INITIALIZE}
    children = _added(ahead, [], attributes)
    added = _added(ahead, changes, {}) + children
    if set(stored) == {own} and not children and actions <= {Action.APPEND, Action.EXTEND}:
        notes, layers = notes_of(own), layers + any_number_of(checker, added)
    else:
        # Whatever else is stored here acts as one layer, unless it is a Sequential of known ones.
        for each in stored:
            inner = (
                layers_of(each) if isinstance(each, Instance) and each.type is own.type else None
            )
            added += [each] if inner is None else inner
        notes, layers = {OPEN: UNKNOWN}, any_number_of(checker, added)
    return with_notes(plain(own), notes | {LAYERS: layers_note(checker, layers)})


def _added(ahead: Lookahead, changes: list[Site], attributes: dict[str, list[Site]]) -> list[Type]:
    added: list[Type] = []
    for site in changes:
        match site.action:
            case Action.APPEND | Action.INSERT | Action.NAME | Action.COMPUTE:
                added.append(ahead.type_of(site.value))
            case Action.EXTEND:
                added += ahead.item_types(site.value)
            case Action.UPDATE:
                added += value_types(ahead, site.value)
    # A module stored in an attribute of a container becomes one of its elements.
    for site in (site for sites in attributes.values() for site in sites):
        if site.action not in (Action.BUFFER, Action.PARAMETER):
            values = alternatives([ahead.type_of(site.value)])
            added += [each for each in values if is_module(each) or isinstance(each, AnyType)]
    return [*without_none(added)]


def _elements_change(ahead: Lookahead, places: list[Place]) -> bool:
    return ahead.index.is_changed(*((*place, ELEMENT) for place in places))


def _allow_for_changes(ahead: Lookahead, elements: list[Type], places: list[Place]) -> list[Type]:
    if not _elements_change(ahead, places):
        return elements
    return [_without_contents(each) for each in alternatives(elements)]


def _without_contents(element: Type) -> Type:
    instance = instance_of(element)
    return plain(instance) if instance else element


def not_callable(indexes: FileIndexes, ctx: MethodContext) -> Type:
    checker, container = checker_of(ctx.api), instance_of(ctx.type)
    if container and isinstance(ctx.context, nodes.CallExpr):
        # A container on one branch makes that the variable's type, whatever the others assign.
        ahead = Lookahead(checker, indexes.of(checker.tree))
        callee = ctx.context.callee
        stored = alternatives([ahead.assigned_type(callee)]) + choices(checker, callee)
        assigned = map(instance_of, stored)
        if any(each and is_module(each) and each.type is not container.type for each in assigned):
            return UNKNOWN
    name = format_type(ctx.type, ctx.api.options)
    message = f'{name} has no "forward"; call the modules in it'
    ctx.api.fail(message, ctx.context, code=codes.NO_FORWARD)
    return UNKNOWN
