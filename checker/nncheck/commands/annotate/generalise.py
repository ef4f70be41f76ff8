"""From the types of the values that were seen to the type that a person would write."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from nncheck.analysis.names.annotations import CALLABLE, container
from nncheck.commands.annotate.changes import File, Wanted
from nncheck.facts.names import FRAMEWORKS
from nncheck.facts.runtime import TENSORS
from nncheck.runtime.journal import Seen
from nncheck.source import tree
from nncheck.spelling.seen import can_name
from nncheck.types import (
    ANY,
    FLOAT,
    NEVER,
    NONE,
    Instance,
    TupleType,
    Type,
    alternatives,
    as_instance,
    instance_of,
    is_subtype,
    join,
    union,
    widen,
)

_MODULES = [framework.module for framework in FRAMEWORKS]
# These cannot be called, and `Module` cannot be indexed, so it cannot stand for them.
_HOLDERS = [
    name
    for each in FRAMEWORKS
    for name in (each.module_list, each.module_dict, each.parameter_list, each.parameter_dict)
]
_FUNCTIONS = (
    "builtins.builtin_function_or_method",
    "builtins.function",
    "builtins.method",
    "functools.partial",
)
_CONTAINERS = {f"builtins.{cls.__name__}": cls for cls in (dict, list, set, frozenset, tuple)}
_MOST_ALTERNATIVES = 4


def annotation_for(
    file: File, values: list[Seen], written: tree.Expr | None, *, may_narrow: bool
) -> Wanted | None:
    """A parameter may have callers that this run lacks, so it keeps what it allowed."""
    every = generalise(file, (each.type for each in values))
    if written is None:
        return None if is_unknown(every) else Wanted(every)
    missed = generalise(file, (each.type for each in values if not each.fits))
    text = file.source(written)
    if re.search(r"Literal|['\"].*\s.*['\"]\s*\]", text) and missed != NONE:
        return None  # the log has no values or shapes to correct it from
    outgrown = (text, missed) == ("int", FLOAT) or re.fullmatch(r"[Tt]uple\[\w+\]", text)
    if missed == NONE or (not outgrown and (not may_narrow or any(each.fits for each in values))):
        return None if missed in (ANY, NEVER) else Wanted(missed, extends=True)
    return None if is_unknown(every) else Wanted(every)


def generalise(file: File, seen: Iterable[Type], *, keeps_classes: bool = False) -> Type:
    """A type that covers all of `seen`. ANY where the values say too little or too much.

    Unless it `keeps_classes`, any module counts as an `nn.Module`.
    """
    types = list(seen)
    for is_exact in (True, False)[not keeps_classes :]:
        if (found := _Widening(partial(can_name, file.module), is_exact).of(types)) is not ANY:
            return found
    return ANY


def is_none(node: tree.Node) -> bool:
    return isinstance(node, tree.Constant) and node.value is None


def is_unknown(type_: Type) -> bool:
    """Whether a type would say nothing: it is Any, only None, or a container never seen filled."""
    return type_ in (ANY, NONE, NEVER) or any(
        isinstance(each, Instance) and NEVER in each.arguments for each in alternatives(type_)
    )


def _lineage(instance: Instance) -> set[str]:
    return {instance.name, *instance.ancestors}


@dataclass(frozen=True, slots=True)
class _Widening:
    has_name: Callable[[str], bool]
    keeps_classes: bool

    def of(self, seen: Iterable[Type]) -> Type:
        lifted = [self._lift(each) for each in alternatives(widen(union(seen)))]
        merged = _merge(alternatives(join(lifted)))
        covers = all(is_subtype(each, merged) for each in lifted)
        return merged if covers and len(alternatives(merged)) <= _MOST_ALTERNATIVES else ANY

    def _lift(self, type_: Type) -> Type:
        """A subclass that is an accident of one run becomes its well-known base."""
        if isinstance(type_, TupleType):
            if type_.fallback.name != "builtins.tuple":  # a plain tuple would lose its fields
                return type_.fallback if self.has_name(type_.fallback.name) else ANY
            return TupleType(tuple(self._part(item) for item in type_.items), _container(tuple))
        if not isinstance(type_, Instance):
            return type_
        lineage = _lineage(type_)
        for base in (*sorted(TENSORS), *_HOLDERS, *_MODULES):
            if base in lineage:
                is_kept = self.keeps_classes and self.has_name(type_.name)
                return (
                    type_ if is_kept else Instance(base, (), frozenset(_MODULES) & lineage - {base})
                )
        if "builtins.type" in lineage:
            plain = replace(self, keeps_classes=False)
            made = plain._lift(type_.arguments[0]) if type_.arguments else ANY
            is_layer = isinstance(made, Instance) and made.name in _MODULES
            return Instance(CALLABLE, (made,)) if is_layer else instance_of(type)
        if type_.name in _FUNCTIONS:
            return Instance(CALLABLE, (ANY,))
        held = tuple(each if each == NEVER else self._part(each) for each in type_.arguments)
        for name, cls in _CONTAINERS.items():
            if name in lineage and (
                name == type_.name or (type_.name.startswith("collections.") and cls is not tuple)
            ):
                return _container(cls, *held)
        return replace(type_, arguments=held) if self.has_name(type_.name) else ANY

    def _part(self, type_: Type) -> Type:
        """What a container holds: one class of layers, or else any."""
        found = self.of([type_])
        is_one = len(alternatives(found) - {NONE}) == 1 and found is not ANY
        return found if is_one else replace(self, keeps_classes=False).of([type_])


def _container(cls: type, *held: Type) -> Instance:
    """It knows that it is a `Sequence`, if it is."""
    made = instance_of(cls, *held)
    return replace(made, ancestors=made.ancestors | container(made.name).ancestors)


def _merge(items: frozenset[Type]) -> Type:
    """One alternative for each kind of container."""
    groups: dict[object, list[Type]] = {}
    for item in items:
        name = as_instance(item).name if isinstance(item, Instance | TupleType) else item
        groups.setdefault(name, []).append(item)
    return union(group[0] if len(group) == 1 else _merge_group(group) for group in groups.values())


def _merge_group(group: list[Type]) -> Type:
    def column(types: Iterable[Type]) -> Type:
        return _merge(alternatives(join(types)))

    tuples = [each.items for each in group if isinstance(each, TupleType)]
    if len(tuples) == len(group) and len(set(map(len, tuples))) == 1:
        return TupleType(tuple(map(column, zip(*tuples, strict=True))))
    instances = [as_instance(each) for each in group if isinstance(each, Instance | TupleType)]
    columns = zip(*(each.arguments for each in instances), strict=False)
    return replace(instances[0], arguments=tuple(map(column, columns)))
