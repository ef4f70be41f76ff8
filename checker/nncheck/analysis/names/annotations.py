"""Read an annotation as a type: as it is written, and as Python means it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from nncheck.analysis.names.imports import is_array
from nncheck.analysis.names.scopes import Class, External, Function, Module, Scope, Symbol, Variable
from nncheck.analysis.names.type_aliases import TypeAlias, type_alias
from nncheck.facts import library
from nncheck.facts.script_types import DICT, LIST, TOP, TUPLE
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
    TupleType,
    Type,
    UnionType,
    literal,
    union,
)

NOT_A_TYPE = Instance("typing.NotAType")
"""What stands in an annotation is a function, a tuple of types, or another value."""
FINAL, BROADCAST, CALLABLE = "typing.Final", "typing.BroadcastingList", "collections.abc.Callable"
SEQUENCE, ARRAY = "collections.abc.Sequence", "jaxtyping.Shaped"

_SIMPLE: dict[str, Type] = {
    **{type_.name: type_ for type_ in (BOOL, INT, FLOAT, COMPLEX, STR, TENSOR, TOP)},
    **{
        f"torch.{prefix}Tensor": TENSOR
        for prefix in ("Float", "Double", "Half", "Long", "Int", "Short", "Char", "Byte", "Bool")
    },
    "torch.nn.Parameter": Instance("torch.nn.Parameter", (), frozenset({TENSOR.name})),
    "torch.SymInt": INT,
    "types.NoneType": NONE,
    "torch.types.Number": union((INT, FLOAT, BOOL)),
}
_ABSTRACT = (
    "Callable", "Collection", "Generator", "Iterable", "Iterator", "Mapping", "MutableMapping",
    "MutableSequence", "Sequence",
)  # fmt: skip
_CLASS_NAMES = {
    **{f"typing.{name}": f"builtins.{name.lower()}" for name in ("List", "Dict", "Tuple", "Set")},
    **{f"typing.{name}": f"collections.abc.{name}" for name in _ABSTRACT},
    "typing.Type": "builtins.type",
    "typing.OrderedDict": "collections.OrderedDict",
}
_CONTAINERS = ("Collection", "Container", "Iterable", "Reversible", "Sized")
_ANCESTORS = {
    name: frozenset(f"collections.abc.{base}" for base in (*bases, *_CONTAINERS))
    for name, bases in {
        LIST: ("Sequence", "MutableSequence"),
        TUPLE: ("Sequence", "Hashable"),
        DICT: ("Mapping", "MutableMapping"),
        SEQUENCE: (),
    }.items()
}


@dataclass(frozen=True, slots=True)
class Declared(Instance):
    """An instance of a class whose source is known."""

    cls: Class | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class _Within:
    """The aliases and named tuples that are being read, and the arguments of the innermost."""

    symbols: tuple[Symbol, ...] = ()
    arguments: dict[str, Type] = field(default_factory=dict)


_OUTERMOST = _Within()
_MOST_RECURSIONS = 2
_DEEPEST = 6


def container(name: str, *arguments: Type) -> Instance:
    return Instance(name, arguments, _ANCESTORS.get(name, frozenset()))


def instances_of(cls: Class | External) -> Instance:
    if isinstance(cls, External):
        return Instance(cls.name, (), frozenset(library.ancestors(cls.name)))
    names = [f"{b.module.name}.{b.qualname}" for b in cls.mro if isinstance(b, Class)]
    return Declared(names[0], (), frozenset(names[1:]) | cls.external_bases, None, cls)


def class_of(type_: object) -> Class | None:
    """The class of an instance or a named tuple, if its source is known."""
    instance = type_.fallback if isinstance(type_, TupleType) else type_
    return instance.cls if isinstance(instance, Declared) else None


def written(scope: Scope, node: tree.Expr, within: _Within = _OUTERMOST) -> Type:
    """The type in an annotation, with `Final`, `Any` and what is no type still in it."""
    match node:
        case tree.Name() if node.id in within.arguments:
            return within.arguments[node.id]
        case tree.TypeVariable(bound=tree.Tuple(items=constraints)):
            return _union(scope, constraints, within)
        case tree.TypeVariable(bound=tree.Expr() as bound):
            return written(scope, bound, within)
        case tree.Constant(value=None):
            return NONE
        case tree.Quoted():
            return written(scope, node.value, within)
        case tree.BinOp(op="|"):
            return _union(scope, [node.left, node.right], within)
        case tree.Subscript() if is_array(scope, node):
            return Instance(ARRAY, (written(scope, node.indices[0], within),))
        case tree.Subscript():
            return _generic(scope, node.value, node.indices, within)
        case tree.Name() | tree.Attribute():
            return _named(scope, node, within)
        case tree.Tuple() | tree.List():
            return NOT_A_TYPE
    return ANY


def declared(scope: Scope, node: tree.Expr | None) -> Type:
    """The type that an annotation promises to Python code."""
    if node is None:
        return ANY
    known = scope.module.declared_types
    if node not in known:
        known[node] = _as_python(written(scope, node))
    return known[node]


def record_fields(cls: Class) -> dict[str, tuple[Class, tree.AnnAssign]]:
    """The fields of a named tuple or a dataclass."""
    bases = [base for base in reversed(cls.mro) if isinstance(base, Class)]
    return {name: (base, item) for base in bases for name, item in base.annotations.items()}


def is_named_tuple(cls: Class) -> bool:
    return "typing.NamedTuple" in cls.external_bases


def is_enum(cls: Class) -> bool:
    return any(name.startswith("enum.") for name in cls.external_bases)


def _union(scope: Scope, nodes: list[tree.Expr], within: _Within) -> Type:
    return union(written(scope, node, within) for node in nodes)


def _named(scope: Scope, node: tree.Expr, within: _Within, given: Sequence[Type] = ()) -> Type:
    symbol = scope.resolve(node)
    if within.symbols.count(symbol) >= _MOST_RECURSIONS or len(within.symbols) > _DEEPEST:
        return ANY
    match symbol:
        case External(name=name):
            if library.kind(name) in ("function", "python") and not _is_class(name):
                return NOT_A_TYPE
            name = _CLASS_NAMES.get(name, name)
            return _SIMPLE.get(name) or (
                instances_of(External(name)) if library.layer(name) else container(name)
            )
        case Class() as cls if is_named_tuple(cls):
            fields = record_fields(cls).values()
            inner = _Within((*within.symbols, cls))
            items = tuple(written(base, item.annotation, inner) for base, item in fields)
            return TupleType(items, replace(instances_of(cls), ancestors=_TUPLE_AND_ABOVE))
        case Class() as cls:
            return instances_of(cls)
        case Variable() if alias := type_alias(symbol):
            return _expanded(alias, given, (*within.symbols, symbol))
        case Function() | Module():
            return NOT_A_TYPE
    return ANY


def _expanded(alias: TypeAlias, given: Sequence[Type], symbols: tuple[Symbol, ...]) -> Type:
    if alias.defaults is None or len(given) > len(alias.defaults):
        return ANY
    inner = _Within(symbols, dict(zip(alias.defaults, given, strict=False)))
    for name, default in list(alias.defaults.items())[len(given) :]:
        inner.arguments[name] = written(alias.scope, default, inner) if default else ANY
    return written(alias.scope, alias.value, inner)


_TUPLE_AND_ABOVE = _ANCESTORS[TUPLE] | {TUPLE}
_LOWER_CASE_CLASSES = (
    "device", "dtype", "enable_grad", "finfo", "iinfo", "inference_mode", "layout",
    "memory_format", "qscheme", "set_grad_enabled",
)  # fmt: skip


def _is_class(name: str) -> bool:
    """To the compiler, the classes in the namespace `torch` are operators too."""
    last = name.rpartition(".")[2]
    return last.lstrip("_")[:1].isupper() or last in _LOWER_CASE_CLASSES


def _generic(scope: Scope, base: tree.Expr, items: list[tree.Expr], within: _Within) -> Type:
    if isinstance(scope.resolve(base), Variable):
        return _named(scope, base, within, [written(scope, item, within) for item in items])
    name = scope.external_name(base)
    if name is None or not items:
        return TupleType(()) if name else ANY
    name = _CLASS_NAMES.get(name, name)
    if name == "typing.Literal":
        values = [item.value for item in items if isinstance(item, tree.Constant)]
        if len(values) < len(items):
            return Instance(name)
        return union(NONE if value is None else literal(value) for value in values)
    if name in ("typing.Union", "typing.Optional"):
        found = _union(scope, items, within)
        return union((found, NONE)) if name == "typing.Optional" else found
    if name == "typing.Annotated":
        return Instance(name, (written(scope, items[0], within),))
    if name == CALLABLE:
        return Instance(name, (written(scope, items[-1], within),))
    if any(isinstance(item, tree.Starred) for item in items):  # of any length
        return container(name)
    is_open = isinstance(items[-1], tree.Special)
    arguments = [written(scope, item, within) for item in items[: len(items) - is_open]]
    if name == TUPLE and not is_open:
        return TupleType(tuple(arguments))
    return container(BROADCAST if name.startswith(BROADCAST) else name, *arguments)


@cache
def _is_understood(name: str) -> bool:
    """Whether it is known which values are instances of this class."""
    return (
        name in _ANCESTORS
        or name in _SIMPLE
        or name in (NONE.name, CALLABLE, "builtins.type", "builtins.set", "numpy.ndarray")
        or name in ("torch.device", "torch.dtype", "torch.Size", "torch.Generator")
        or library.layer(name) is not None
    )


def _as_python(type_: Type) -> Type:
    match type_:
        case UnionType(items):
            return union(map(_as_python, items))
        case TupleType(items, fallback):
            return TupleType(tuple(map(_as_python, items)), fallback)
        case Declared(cls=Class() as cls):
            is_nominal = cls.external_bases.isdisjoint(("typing.Protocol", "typing.TypedDict"))
            return type_ if is_nominal and None not in cls.mro else ANY
        case Instance(
            name="typing.Final" | "typing.ClassVar" | "typing.Annotated" | "jaxtyping.Shaped"
        ):
            return _as_python(type_.arguments[0]) if type_.arguments else ANY
        case Instance(name="torch.Size"):
            return container(TUPLE, INT)
        case Instance(name, arguments):
            if not _is_understood(name) or type_ == TOP:
                return ANY
            return (
                replace(type_, arguments=tuple(map(_as_python, arguments))) if arguments else type_
            )
    return type_
