"""From the types of the values that were seen to the type that a person would write."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from nncheck.facts.names import FRAMEWORKS
from nncheck.facts.runtime import TENSORS
from nncheck.types import (
    ANY,
    NEVER,
    NONE,
    Instance,
    TupleType,
    Type,
    alternatives,
    as_instance,
    instance_of,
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
CALLABLE = "collections.abc.Callable"
_FUNCTIONS = (
    "builtins.builtin_function_or_method",
    "builtins.function",
    "builtins.method",
    "functools.partial",
)
_CONTAINERS = {f"builtins.{cls.__name__}": cls for cls in (dict, list, set, frozenset)}
_MOST_ALTERNATIVES = 4


def generalise(seen: Iterable[Type], can_name: Callable[[str], bool]) -> Type:
    """ANY where the values say too little or too much. `can_name` knows the file's classes."""
    lifted = join(_lift(each, can_name) for each in alternatives(widen(union(seen))))
    merged = _merge(alternatives(lifted), can_name)
    return merged if len(alternatives(merged)) <= _MOST_ALTERNATIVES else ANY


def is_unknown(type_: Type) -> bool:
    """Whether a type would say nothing: it is Any, only None, or a container never seen filled."""
    return type_ in (ANY, NONE, NEVER) or any(
        isinstance(each, Instance) and NEVER in each.arguments for each in alternatives(type_)
    )


def _lineage(instance: Instance) -> set[str]:
    return {instance.name, *instance.ancestors}


def _lift(type_: Type, can_name: Callable[[str], bool]) -> Type:
    """A subclass that is an accident of one run becomes its well-known base."""
    if isinstance(type_, TupleType):
        if type_.fallback.name != "builtins.tuple":  # as a plain tuple it would lose its fields
            return type_.fallback if can_name(type_.fallback.name) else ANY
        return TupleType(tuple(generalise([item], can_name) for item in type_.items))
    if not isinstance(type_, Instance):
        return type_
    lineage = _lineage(type_)
    for base in (*sorted(TENSORS), *_HOLDERS, *_MODULES):
        if base in lineage:
            return Instance(base)
    if "builtins.type" in lineage:
        made = _lift(type_.arguments[0], can_name) if type_.arguments else ANY
        is_layer = isinstance(made, Instance) and made.name in _MODULES
        return Instance(CALLABLE, (made,)) if is_layer else instance_of(type)
    if type_.name in _FUNCTIONS:
        return Instance(CALLABLE, (ANY,))
    held = tuple(
        each if each == NEVER else generalise([each], can_name) for each in type_.arguments
    )
    for name, cls in _CONTAINERS.items():
        if name in lineage and (name == type_.name or type_.name.startswith("collections.")):
            return instance_of(cls, *held)
    return replace(type_, arguments=held) if can_name(type_.name) else ANY


def _merge(items: frozenset[Type], can_name: Callable[[str], bool]) -> Type:
    """One alternative for each kind of container."""
    groups: dict[object, list[Type]] = {}
    for item in items:
        name = as_instance(item).name if isinstance(item, Instance | TupleType) else item
        groups.setdefault(name, []).append(item)
    return union(
        group[0] if len(group) == 1 else _merge_group(group, can_name) for group in groups.values()
    )


def _merge_group(group: list[Type], can_name: Callable[[str], bool]) -> Type:
    def column(types: Iterable[Type]) -> Type:
        joined = join(types)
        return _merge(alternatives(joined), can_name)

    tuples = [each.items for each in group if isinstance(each, TupleType)]
    if len(tuples) == len(group) and len(set(map(len, tuples))) == 1:
        return TupleType(tuple(map(column, zip(*tuples, strict=True))))
    instances = [as_instance(each) for each in group if isinstance(each, Instance | TupleType)]
    columns = zip(*(each.arguments for each in instances), strict=False)
    return replace(instances[0], arguments=tuple(map(column, columns)))
