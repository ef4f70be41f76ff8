"""Whether a value that is partly known is sure to contradict an annotation."""

from dataclasses import replace

from nncheck.analysis.names.annotations import CALLABLE, Declared, class_of, container
from nncheck.analysis.python.kinds import is_constant
from nncheck.analysis.python.values import CONSTANT_TYPES, Items, OneOf, Value, options, type_of
from nncheck.facts.script_types import DEVICE, LIST, TUPLE
from nncheck.types import (
    ANY,
    BOOL,
    FLOAT,
    NEVER,
    STR,
    TENSOR,
    AnyType,
    Instance,
    LiteralType,
    TupleType,
    Type,
    alternatives,
    as_instance,
    inherits,
    literal,
    union,
)


def contradicting(value: Value, promised: Type, *, tuple_is_list: bool) -> Type | None:
    """The type of those of a value's possibilities that the annotation does not allow.

    With `tuple_is_list`, a tuple passes for a list, as TorchScript code has to have it.
    """
    if promised is ANY or value is ANY or value is promised:
        return None
    if (kind := CONSTANT_TYPES.get(type(value))) and kind in alternatives(promised):
        return None
    wrong = [o for o in options(value) if not _may_fit(o, promised, tuple_is_list)]
    listed = {c.fallback for c in alternatives(promised) if isinstance(c, LiteralType)}
    types = [
        literal(o) if isinstance(o, int | str) and type_of(o) in listed else _known_part(o)
        for o in wrong
    ]
    return union(types) if wrong else None


def _known_part(value: Value) -> Type:
    """Its type, without the possibilities that are not known and would hide the others."""
    if isinstance(value, OneOf):
        return union(_known_part(option) for option in value.values if option is not ANY)
    if isinstance(value, Items) and value.kind == "tuple" and value.exact:
        return TupleType(tuple(map(_known_part, value.values)))
    return type_of(value)


def _may_fit(value: Value, promised: Type, tuple_is_list: bool) -> bool:
    if isinstance(value, OneOf):
        return all(_may_fit(option, promised, tuple_is_list) for option in value.values)
    for choice in alternatives(promised):
        if isinstance(choice, LiteralType) and is_constant(value):
            fits = literal(value) == choice
        elif isinstance(choice, TupleType) and isinstance(value, Items) and value.exact:
            pairs = zip(value.values, choice.items, strict=False)
            fits = value.kind == "tuple" and len(value.values) == len(choice.items)
            fits = fits and all(_may_fit(*pair, tuple_is_list) for pair in pairs)
        elif (_is_any_subclass(value) and class_of(choice)) or (value, choice) == (FLOAT, BOOL):
            fits = True  # it is only another annotation's word, and that may be the wrong one
        else:
            fits = _overlap(type_of(value), choice, tuple_is_list)
        if fits:
            return True
    return False


def _is_any_subclass(value: Value) -> bool:
    """Whether only a base class is known, so that the value may have any other beside it."""
    is_module = isinstance(value, Instance) and value.name == "torch.nn.Module"
    return is_module or isinstance(value, Declared)


def _overlap(actual: Type, promised: Type, tuple_is_list: bool) -> bool:
    """Whether some value may be of both types."""
    if NEVER in (actual, promised):
        return True
    return any(
        _overlap_one(one, other, tuple_is_list)
        for one in alternatives(actual)
        for other in alternatives(promised)
    )


def _overlap_one(actual: Type, promised: Type, tuple_is_list: bool) -> bool:
    if isinstance(actual, AnyType) or isinstance(promised, AnyType):
        return True
    if isinstance(actual, TupleType) and isinstance(promised, TupleType):
        pairs = zip(actual.items, promised.items, strict=False)
        is_same_length = len(actual.items) == len(promised.items)
        return is_same_length and all(_overlap(*pair, tuple_is_list) for pair in pairs)
    one, other = _instance(actual), _instance(promised)
    if other.name in (CALLABLE, "builtins.type") or one.name in (CALLABLE, "builtins.type"):
        return not any(
            side.name.startswith("builtins.") and side.name != "builtins.type"
            for side in (one, other)
        )
    if one.name == TUPLE and other.name == LIST and tuple_is_list:
        other = replace(one, arguments=other.arguments)
    is_narrower = not other.name.startswith("builtins.") and one.name in other.ancestors
    is_sequence = one.name.startswith("collections.abc.") or other.name.startswith(
        "collections.abc."
    )
    if is_sequence and not (one.name.startswith("builtins.") and one != STR):
        return True  # which classes count as sequences is an open matter
    if one == TENSOR and (cls := class_of(other)) and cls.member("__torch_function__"):
        return True  # torch's functions give what this method makes of their result
    if (one, other) == (STR, DEVICE):
        return tuple_is_list
    if not inherits(one, other) and not is_narrower:
        return False
    return all(
        _overlap(*pair, tuple_is_list) for pair in zip(one.arguments, other.arguments, strict=False)
    )


def _instance(type_: Type) -> Instance:
    if isinstance(type_, TupleType) and type_.fallback.name == TUPLE:
        return container(TUPLE, union(type_.items))
    assert isinstance(type_, Instance | TupleType | LiteralType)
    return as_instance(type_)
