"""Names that stand for types: aliases in each of their forms, and type variables."""

from dataclasses import dataclass

from nncheck.analysis.names.scopes import Scope, Symbol, Variable
from nncheck.source import tree


@dataclass(frozen=True, slots=True)
class TypeAlias:
    """`value` is to be read in `scope`."""

    scope: Scope
    value: tree.Expr
    defaults: dict[str, tree.Expr | None] | None
    """For each parameter, in order. None if there is no fixed number of them."""
    is_object: bool
    """Whether Python makes it an object of its own, as `type X = ...` does, and not its value."""


def type_alias(symbol: Symbol | None) -> TypeAlias | None:
    """What a name is an alias of. A plain second name is none: scopes see through it."""
    if not isinstance(symbol, Variable):
        return None
    scope = symbol.scope
    match symbol.statements, symbol.value:
        case [tree.TypeAlias(type_parameters=parameters, value=value)], _:
            is_open = any(parameter.is_variadic for parameter in parameters)
            defaults = None if is_open else {each.name: each.default for each in parameters}
            return TypeAlias(scope, value, defaults, is_object=True)
        case _, tree.Call(args=[_, value]) as call:
            if scope.external_name(call.func) == "typing.TypeAliasType":
                listed = _variables_in(scope, *call.keywords)
                return TypeAlias(scope, value, listed, is_object=True)
        case _, (tree.Subscript() | tree.BinOp()) as value:
            return TypeAlias(scope, value, _variables_in(scope, value), is_object=False)
    return None


def is_type_variable(scope: Scope, name: tree.Name) -> bool:
    """Whether this name, outside the brackets of any generic definition, is a `TypeVar`."""
    return _maker(scope, name) == "typing.TypeVar"


def _maker(scope: Scope, name: tree.Name) -> str | None:
    symbol = scope.lookup(name.id)
    if isinstance(symbol, Variable) and isinstance(symbol.value, tree.Call):
        return symbol.scope.external_name(symbol.value.func)
    return None


def _variables_in(scope: Scope, *nodes: tree.Node) -> dict[str, tree.Expr | None] | None:
    names = [node for node in tree.walk(*nodes) if isinstance(node, tree.Name)]
    if any(_maker(scope, name) in ("typing.TypeVarTuple", "typing.ParamSpec") for name in names):
        return None
    return dict.fromkeys(name.id for name in names if is_type_variable(scope, name))
