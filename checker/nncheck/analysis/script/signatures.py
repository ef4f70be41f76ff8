"""Annotations and default values, as the compiler takes them."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from nncheck.analysis.index.matching import ANY_LIST, ANY_TUPLE, fits, is_optional, without_none
from nncheck.analysis.names.annotations import (
    BROADCAST,
    NOT_A_TYPE,
    class_of,
    is_enum,
    is_named_tuple,
    record_fields,
    written,
)
from nncheck.analysis.names.imports import is_array
from nncheck.analysis.names.scopes import Class, Scope, Symbol
from nncheck.analysis.names.type_aliases import is_type_variable, type_alias
from nncheck.analysis.python.values import Items, Table, Value, type_of
from nncheck.facts import library
from nncheck.facts.script_limits import REJECTED_PACKAGES, REJECTED_TYPES
from nncheck.facts.script_types import (
    DEVICE,
    DICT,
    DICT_KEYS,
    DTYPE,
    GENERATOR,
    LIST,
    NUMBER,
    TOP,
    TUPLE,
    held,
    list_of,
)
from nncheck.source import tree
from nncheck.types import (
    ANY,
    BOOL,
    COMPLEX,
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
    alternatives,
    spell,
    union,
)

_PLAIN = {type_.name: type_ for type_ in (BOOL, INT, FLOAT, COMPLEX, STR, NONE, TENSOR)}
_PLAIN |= {type_.name: type_ for type_ in (TOP, DEVICE, GENERATOR)}
_PLAIN |= {DTYPE.name: INT, "torch.qscheme": INT, "torch.nn.Parameter": TENSOR}
_ALIASES = ("typing.List", "typing.Tuple")
_CONTAINERS = (*_ALIASES, LIST, TUPLE)


class UnsupportedType(Exception):
    """The argument says what in an annotation is no TorchScript type."""


def annotation_type(
    scope: Scope,
    node: tree.Expr,
    use_class: Callable[[Class], object],
    *,
    of_attribute: bool = False,
) -> Type:
    """Raises UnsupportedType. `use_class` is told each class that has to be compiled."""
    for part in tree.walk(node, skip=(tree.Attribute,)):
        if isinstance(part, tree.Name) and is_type_variable(scope, part):
            raise UnsupportedType(f"the type variable `{part.id}`")
        if isinstance(part, tree.Subscript) and scope.external_name(part.value) == "typing.Literal":
            raise UnsupportedType("`Literal`")
        if isinstance(part, tree.Subscript) and is_array(scope, part):
            raise UnsupportedType(f"jaxtyping's `{tree.last_name(part.value)}`")
        if isinstance(part, tree.BoolOp):
            raise UnsupportedType(f"`{part.op}`")
    if unseen := next(unseen_types(scope, node), None):
        raise UnsupportedType(unseen)
    if bare := next(_bare_containers(scope, node, _ALIASES), None):
        raise UnsupportedType(f"`{bare}` without the types of its items")
    return script_type(written(scope, node), use_class, of_attribute)


def unseen_types(scope: Scope, node: tree.Expr, open_: tuple[Symbol, ...] = ()) -> Iterator[str]:
    """What the compiler cannot look into: type parameters, and the aliases of `type` statements."""
    for part in tree.walk(node, skip=(tree.Attribute,)):
        if not isinstance(part, tree.Name | tree.Attribute) or tree.dotted(part) == "Tensor":
            continue  # the compiler knows that name without looking it up
        # The compiler looks its name up among the globals, which may have a namesake.
        if isinstance(part, tree.TypeVariable) and part.id not in scope.module.bindings:
            yield f"the type parameter `{part.id}`"
        if (symbol := scope.resolve(part)) is None or symbol in open_:
            continue
        if (alias := type_alias(symbol)) and alias.is_object:
            yield f"the `type` alias `{tree.dotted(part)}`"
        elif alias:
            yield from unseen_types(alias.scope, alias.value, (*open_, symbol))
        elif isinstance(symbol, Class) and is_named_tuple(symbol):
            for base, item in record_fields(symbol).values():
                yield from unseen_types(base, item.annotation, (*open_, symbol))


def _bare_containers(scope: Scope, node: tree.Expr, refused: tuple[str, ...]) -> Iterator[str]:
    """The builtin `list` and `tuple` pass alone, beside `|`, and as the items of a list."""
    match node:
        case tree.Subscript():
            is_list = scope.external_name(node.value) in (LIST, "typing.List")
            for item in node.indices:
                yield from _bare_containers(scope, item, refused if is_list else _CONTAINERS)
        case tree.Quoted():
            yield from _bare_containers(scope, node.value, refused)
        case tree.BinOp():
            for side in (node.left, node.right):
                yield from _bare_containers(scope, side, _ALIASES)
        case _ if scope.external_name(node) in refused:
            yield tree.dotted(node) or ""


def script_type(type_: Type, use_class: Callable[[Class], object], of_attribute: bool) -> Type:
    def inner(part: Type) -> Type:
        return script_type(part, use_class, of_attribute)

    match type_:
        case UnionType(items):
            return (
                NUMBER
                if items == {INT, FLOAT, COMPLEX}
                else union(map(inner, sorted(items, key=spell)))
            )
        case TupleType(items, fallback):
            return TupleType(tuple(map(inner, items)), fallback)
        case LiteralType():
            raise UnsupportedType("`Literal`")
        case Instance(name, arguments):
            if name in _PLAIN or TENSOR.name in type_.ancestors:
                return _PLAIN.get(name, TENSOR)
            if name in (LIST, BROADCAST) and arguments:
                return list_of(inner(arguments[0]))
            if name == DICT and len(arguments) == 2:
                key, value = map(inner, arguments)
                if key is not ANY and key not in DICT_KEYS:
                    raise UnsupportedType(f"a dict with keys of type `{spell(key)}`")
                return Instance(DICT, (key, value))
            if name in (LIST, TUPLE) and not arguments and not of_attribute:
                return ANY_LIST if name == LIST else ANY_TUPLE
            return _class_type(type_, use_class, of_attribute)
    return ANY


def _class_type(type_: Instance, use_class: Callable[[Class], object], of_attribute: bool) -> Type:
    cls = class_of(type_)
    if type_ == NOT_A_TYPE:
        raise UnsupportedType("something that is not a type")
    if cls is not None and "torch.jit.interface" in cls.decorators:
        return ANY
    # Whether a layer's class passes in a signature depends on what was scripted before.
    is_layer = "torch.nn.Module" in type_.ancestors
    if type_.name in REJECTED_TYPES or (is_layer and of_attribute):
        raise UnsupportedType(f"`{spell(type_)}`")
    kind = library.kind(type_.name)
    is_misspelt = type_.name.rpartition(".")[0] == "torch" and kind in (None, "dtype")
    if cls is None and (type_.name.startswith(REJECTED_PACKAGES) or is_misspelt):
        shown = type_ if type_.name == TUPLE else replace(type_, arguments=())
        raise UnsupportedType(f"`{spell(shown)}`")
    if cls is None or is_layer:
        return ANY
    if not is_enum(cls):
        use_class(cls)
    return type_


def is_mutable(value: Value) -> bool:
    if isinstance(value, Items):
        return value.kind == "list" or any(map(is_mutable, value.values))
    return isinstance(value, Table)


def can_hold(type_: Type, value: Value) -> bool:
    """Whether a Python value, such as a default, can be converted to a type."""
    actual = type_of(value)
    if ANY in (actual, type_) or type_ == TOP or isinstance(actual, UnionType):
        return True
    if isinstance(type_, UnionType):
        if is_optional(type_) and len(type_.items) == 2:
            return actual == NONE or can_hold(without_none(type_), value)
        return actual not in (INT, FLOAT, STR, NONE) or any(fits(actual, t) for t in type_.items)
    if isinstance(value, Items):
        if isinstance(type_, TupleType):
            is_same_length = len(type_.items) == len(value.values)
            return not value.exact or (
                is_same_length and all(map(can_hold, type_.items, value.values))
            )
        item = held(type_, LIST)
        return (
            all(can_hold(item[0], part) for part in value.values) if item else type_ not in _SCALARS
        )
    if actual in _ACCEPTED_BY:
        return not alternatives(type_).isdisjoint(_ACCEPTED_BY[actual])
    return True


_SCALARS = (INT, FLOAT, STR, TENSOR, NUMBER, BOOL)
_ACCEPTED_BY: dict[Type, tuple[Type, ...]] = {
    NONE: (NONE, BOOL),
    BOOL: (BOOL, INT, FLOAT, COMPLEX, NUMBER),
    INT: (BOOL, INT, FLOAT, COMPLEX, NUMBER),
    FLOAT: (BOOL, FLOAT, COMPLEX, NUMBER),
    STR: (STR, DEVICE),
    DTYPE: (INT,),
}
