"""Put an inferred type in the terms of a run, with classes that a file can name."""

from dataclasses import replace

from nncheck.analysis.names.annotations import CALLABLE, SEQUENCE, class_of, container
from nncheck.analysis.names.scopes import Class, External, Module
from nncheck.analysis.python.kinds import is_module, is_tensor
from nncheck.facts import library
from nncheck.facts.names import NNREF, TORCH
from nncheck.facts.script_types import TUPLE
from nncheck.spelling.seen import can_name
from nncheck.types import (
    ANY,
    NEVER,
    TENSOR,
    Instance,
    LiteralType,
    TupleType,
    Type,
    UnionType,
    instance_of,
    union,
)

_CONTAINERS = {f"builtins.{cls.__name__}": cls for cls in (dict, list, set, tuple, type)}


def as_written(type_: Type, module: Module) -> Type:
    """A class that the file cannot name gives way to its nearest base that it can."""
    match type_:
        case UnionType(items):
            return union(as_written(each, module) for each in items) if items else NEVER
        case LiteralType(fallback=fallback):
            return fallback
        case TupleType(items, fallback) if fallback.name != TUPLE:
            # The name of a class that `namedtuple` made ends in its fields.
            return TupleType((), Instance(fallback.name.partition("(")[0]))
        case TupleType(items):
            return TupleType(tuple(as_written(each, module) for each in items))
        case Instance() if is_tensor(type_):
            is_parameter = type_.name == "torch.nn.Parameter" and not module.uses_only_nnref
            tensor = Instance(NNREF.tensor) if module.uses_only_nnref else TENSOR
            return (
                Instance(TORCH.parameter, (), frozenset([TENSOR.name])) if is_parameter else tensor
            )
        case Instance(name, arguments):
            held = [as_written(each, module) for each in arguments]
            if cls := class_of(type_):
                return _nearest(cls, module)
            if name in _CONTAINERS:
                return instance_of(_CONTAINERS[name], *held or [ANY] * (1 + ("dict" in name)))
            if name in (SEQUENCE, CALLABLE):
                return container(name, *held or [ANY])
            is_layer = is_module(type_) and library.layer(name) is not None
            return _layer(name, module) if is_layer else replace(type_, arguments=(*held,))
    return ANY


def _nearest(cls: Class, module: Module) -> Type:
    lineage = [
        Instance(f"{base.module.name}.{base.qualname}")
        if isinstance(base, Class)
        else _layer(base.name, module)
        for base in cls.mro
        if isinstance(base, Class) or (isinstance(base, External) and library.layer(base.name))
    ]
    for number, base in enumerate(lineage):
        if can_name(module, base.name):
            return replace(base, ancestors=frozenset(each.name for each in lineage[number + 1 :]))
    return ANY


def _layer(name: str, module: Module) -> Instance:
    framework = NNREF if module.uses_only_nnref else TORCH
    known = {each.rpartition(".")[2]: each for each in framework[1:]}

    def renamed(public: str) -> str:
        last = public.rpartition(".")[2]
        return known.get(last, f"{framework.package}.nn.{last}")

    ancestors = {*map(renamed, library.ancestors(name)), framework.module} - {renamed(name)}
    found = Instance(renamed(name), (), frozenset(ancestors))
    return found if can_name(module, found.name) else Instance(framework.module)
