"""Values that contradict an annotation, and are still not worth a finding."""

from collections.abc import Iterator

from nncheck.analysis.index.matching import without_none
from nncheck.analysis.names.annotations import container
from nncheck.analysis.names.scopes import Function, Scope, Site
from nncheck.analysis.python.contradiction import contradicting
from nncheck.facts.script_types import DICT, LIST, TUPLE, held
from nncheck.rules.annotation_clash import Clash, Sighting
from nncheck.rules.disagreement import sources
from nncheck.rules.parameter_uses import is_only_operand, is_only_read
from nncheck.rules.type_ignores import is_ignored
from nncheck.source import tree
from nncheck.types import (
    ANY,
    FLOAT,
    INT,
    TENSOR,
    Instance,
    TupleType,
    Type,
    alternatives,
    is_subtype,
    union,
)

_SEQUENCES = (LIST, TUPLE, "torch.nn.ModuleList", "torch.nn.ParameterList")
_MAPPINGS = ("torch.nn.ModuleDict", "torch.nn.ParameterDict")


def is_excused(clash: Clash, site: Site, results: Type, clashes: dict[Site, Clash]) -> bool:
    """`results` are all that the annotation's function returns."""
    sighting = clash.seen[site]
    value = sighting.value or site.node
    places = (site, Site(site.scope, value))
    if any(is_ignored(place, f"annotation-{clash.code}") for place in places):
        return True
    origins = (clashes.get(at) for at, _ in sources(site.scope, sighting.value))
    if any(_follows_from(origin, clash, sighting) for origin in origins if origin):
        return True
    if clash.code == "return":
        kinds = alternatives(sighting.type)
        return all(_is_stand_in(site.scope, value, k, clash.promised, results) for k in kinds)
    function = clash.annotation.scope
    if clash.code == "argument" and isinstance(function, Function):
        parameter = next(
            p for p in function.node.parameters if p.annotation is clash.annotation.node
        )
        return _serves(Site(site.scope, value), sighting.type, clash.promised, function, parameter)
    return False


def _follows_from(origin: Clash, clash: Clash, sighting: Sighting) -> bool:
    """Whether the type is that of a wrong annotation, whose true values would fit here."""
    return (
        origin is not clash
        and origin.code != "return"
        and is_subtype(sighting.type, origin.promised)
        and any(_fits(each.type, without_none(clash.promised)) for each in origin.seen.values())
    )


def _fits(actual: Type, promised: Type) -> bool:
    return not any(
        contradicting(each, promised, tuple_is_list=False) for each in alternatives(actual)
    )


def _serves(
    value: Site, actual: Type, promised: Type, function: Function, parameter: tree.Parameter
) -> bool:
    """Whether an argument does all that the function asks of it."""
    wanted = without_none(promised)
    if actual in (INT, FLOAT) and wanted == TENSOR:
        return _is_number(*value) and is_only_operand(function, parameter)
    if actual == TENSOR and wanted in (INT, FLOAT):
        return _is_element(*value)
    if len(alternatives(wanted)) > 1:  # the function has to tell them apart
        return False
    listed = value.node.items if isinstance(value.node, tree.List) else None
    if isinstance(wanted, TupleType) and listed is not None and len(listed) != len(wanted.items):
        return False
    is_alike = all(_is_alike(each, wanted) for each in alternatives(actual))
    return is_alike and is_only_read(function, parameter)


def _is_alike(actual: Type, wanted: Type) -> bool:
    """Whether it is another kind of container, with the right items."""
    if isinstance(actual, TupleType) and not isinstance(wanted, TupleType):
        actual = container(TUPLE, union(actual.items)) if actual.fallback.name == TUPLE else actual
    if not isinstance(actual, Instance):
        return False
    if actual.name in _MAPPINGS:
        return isinstance(wanted, Instance) and wanted.name == DICT
    if isinstance(wanted, TupleType):
        kind, items = wanted.fallback.name, wanted.items
    elif isinstance(wanted, Instance):
        kind, items = wanted.name, wanted.arguments
    else:
        return False
    is_other_kind = actual.name in _SEQUENCES and kind in (LIST, TUPLE) and kind != actual.name
    return is_other_kind and all(_fits((*actual.arguments, ANY)[0], item) for item in items)


def _is_stand_in(
    scope: Scope, node: tree.Node, actual: Type, promised: Type, results: Type
) -> bool:
    """A number that is written where other paths give a tensor, or a list inside a result."""
    if promised == TENSOR:
        is_number = alternatives(actual) - {TENSOR} <= {INT, FLOAT}
        return is_number and TENSOR in alternatives(results) and _is_number(scope, node)
    if not isinstance(actual, TupleType) or _fits(actual, promised):
        return False
    shapes = [each for each in alternatives(results) if _is_as_long(each, actual)]
    nodes: list[tree.Node] = [*node.items] if isinstance(node, tree.Tuple) else []
    nodes = nodes if len(nodes) == len(actual.items) else [node] * len(actual.items)

    def allows(choice: TupleType) -> Iterator[bool]:
        for index, (item, wanted) in enumerate(zip(actual.items, choice.items, strict=True)):
            others = union(each.items[index] for each in shapes if isinstance(each, TupleType))
            is_listed = held(wanted, TUPLE) and all(
                _fits(each, wanted) or _is_alike(each, wanted) for each in alternatives(item)
            )
            yield bool(
                _fits(item, wanted)
                or is_listed
                or (wanted == TENSOR and _is_stand_in(scope, nodes[index], item, wanted, others))
            )

    choices = [each for each in alternatives(promised) if _is_as_long(each, actual)]
    return any(all(allows(each)) for each in choices if isinstance(each, TupleType))


def _is_as_long(one: Type, other: TupleType) -> bool:
    return isinstance(one, TupleType) and len(one.items) == len(other.items)


def _is_number(scope: Scope, node: tree.Node) -> bool:
    """Whether it is written out, or is a variable that may be set to one that is."""
    bindings = scope.bindings.get(node.id, []) if isinstance(node, tree.Name) else []
    values = [node, *(each.value for each in bindings if isinstance(each, tree.Assign))]
    plain = (each.operand if isinstance(each, tree.UnaryOp) else each for each in values)
    return any(
        isinstance(each, tree.Constant) and type(each.value) in (int, float) for each in plain
    )


def _is_element(scope: Scope, node: tree.Node) -> bool:
    """Whether it is taken from a tensor by an index. One element passes for a number."""
    if isinstance(node, tree.Name):
        bindings = scope.bindings.get(node.id, [])
        values = [each.value for each in bindings if isinstance(each, tree.Assign)]
        return len(values) == len(bindings) > 0 and all(map(_is_indexed, values))
    return _is_indexed(node)


def _is_indexed(node: tree.Node) -> bool:
    parts = node.indices if isinstance(node, tree.Subscript) else []
    return bool(parts) and not any(isinstance(part, tree.Slice | tree.Special) for part in parts)
