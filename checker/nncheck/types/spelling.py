"""Write a type as it reads in a message."""

from enum import Enum

from nncheck.types.model import (
    NEVER,
    NONE,
    AnyType,
    ArrayType,
    Instance,
    KeyedType,
    LiteralType,
    TupleType,
    Type,
    UnionType,
)

_LONGEST_TUPLE = 8


def spell(type_: Type) -> str:
    """A type in today's syntax, with short class names. Equal types are spelt alike."""
    match type_:
        case AnyType():
            return "Any"
        case UnionType(items):
            names = sorted({spell(item) for item in items}, key=lambda name: (name == "None", name))
            return " | ".join(names) or "Never"
        case LiteralType(value, fallback):
            shown = f"{spell(fallback)}.{value.name}" if isinstance(value, Enum) else repr(value)
            return f"Literal[{shown}]"
        case TupleType(items, fallback):
            return _spell_tuple(items) if fallback.name == "builtins.tuple" else spell(fallback)
        case KeyedType(fields, _):
            return "{" + ", ".join(f"{key!r}: {spell(value)}" for key, value in fields) + "}"
        case ArrayType(fallback, dtypes, axes):
            shape = ", ".join(map(str, axes))
            return f"{spell(fallback)}[{' | '.join(sorted(dtypes)) or 'Any'}, ({shape})]"
        case Instance():
            return _spell_instance(type_)


def _spell_tuple(items: tuple[Type, ...]) -> str:
    names = [spell(item) for item in items[:_LONGEST_TUPLE]]
    if len(items) > _LONGEST_TUPLE:
        names.append(f"<{len(items) - _LONGEST_TUPLE} more>")
    return f"tuple[{', '.join(names) or '()'}]"


def _spell_instance(instance: Instance) -> str:
    if instance == NONE:
        return "None"
    module, _, name = instance.name.rpartition(".")
    if module == "numpy" and name != "ndarray":
        name = instance.name  # NumPy's scalars are easy to take for Python's: it has a `bool`
    if not instance.arguments or NEVER in instance.arguments:
        return name
    arguments = [spell(argument) for argument in instance.arguments]
    if instance.name == "builtins.tuple":
        arguments.append("...")
    return f"{name}[{', '.join(arguments)}]"
