"""Translate types between the terms of a run and those of inference."""

from dataclasses import replace

from nncheck.analysis.names.annotations import class_of, container
from nncheck.analysis.names.scopes import Module
from nncheck.analysis.python.kinds import is_tensor
from nncheck.facts.names import FRAMEWORKS, NNREF
from nncheck.facts.script_types import MODULE
from nncheck.types import (
    ANY,
    BOOL,
    FLOAT,
    INT,
    NONE,
    STR,
    TENSOR,
    Instance,
    LiteralType,
    TupleType,
    Type,
    UnionType,
    as_instance,
    instance_of,
    union,
)

_SIMPLE = {each.name: each for each in (NONE, BOOL, INT, FLOAT, STR)}
_SIMPLE |= {name: Instance(name) for name in ("torch.device", "torch.dtype")}
_CONTAINERS = {f"builtins.{cls.__name__}": cls for cls in (dict, list, set, tuple)}


def as_seen(type_: Type, everything: list[Type], module: Module) -> Type:
    """An inferred type in the terms of a run that showed `everything`. ANY where there are none."""
    if cls := class_of(type_):
        kinds = (each for each in everything if isinstance(each, Instance | TupleType))
        return next((k for k in kinds if as_instance(k).name.endswith(f".{cls.name}")), ANY)
    match type_:
        case UnionType(items):
            return union(as_seen(each, everything, module) for each in items)
        case TupleType(items):
            return TupleType(tuple(as_seen(each, everything, module) for each in items))
        case LiteralType(fallback=fallback):
            return fallback
        case Instance() if is_tensor(type_):
            return Instance(NNREF.tensor) if module.uses_only_nnref else TENSOR
        case Instance(name, arguments) if name in _CONTAINERS:
            held = [as_seen(each, everything, module) for each in arguments] or [ANY]
            return instance_of(_CONTAINERS[name], *held)
        case Instance(name):
            return _SIMPLE.get(name, ANY)
    return ANY


def as_inferred(type_: Type) -> Type:
    """A type of the run in the terms of inference. ANY where there are none."""
    match type_:
        case UnionType(items) if items:
            return union(map(as_inferred, items))
        case TupleType(items, fallback) if fallback.name == "builtins.tuple":
            return TupleType(tuple(map(as_inferred, items)))
        case LiteralType(fallback=fallback):
            return fallback
        case Instance(name) if {TENSOR.name, NNREF.tensor} & {name, *type_.ancestors}:
            return TENSOR
        case Instance(name, arguments) if name in _CONTAINERS:
            return container(name, *map(as_inferred, arguments))
        case Instance(name):
            return _SIMPLE.get(name, ANY)
    return ANY


def as_argument(type_: Type) -> Type:
    """As `as_inferred`, but an instance of any other class stays what it is."""
    if is_whole(found := as_inferred(type_)) or not isinstance(type_, Instance):
        return found if is_whole(found) else type_
    is_module = any(each.module in (type_.name, *type_.ancestors) for each in FRAMEWORKS)
    return replace(type_, ancestors=type_.ancestors | {MODULE.name}) if is_module else type_


def is_whole(type_: Type) -> bool:
    match type_:
        case UnionType(items):
            return bool(items) and all(map(is_whole, items))
        case TupleType(items=parts) | Instance(arguments=parts):
            return all(map(is_whole, parts))
    return False
