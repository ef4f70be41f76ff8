"""A project's own names for unions, such as `Size = int | tuple[int, int]`."""

from collections.abc import Hashable

from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Module, Scope, Variable
from nncheck.source import tree
from nncheck.types import NONE, Instance, TupleType, Type, UnionType, alternatives


def alias_for(scope: Scope, type_: UnionType) -> tuple[str, bool] | None:
    """The file's one name for this union, or for it without None. And whether that allows None."""
    module = scope.module
    if alias_for not in module.derived:
        module.derived[alias_for] = _aliases(module)
    for kinds in (type_.items, type_.items - {NONE}):
        match module.derived[alias_for].get(frozenset(map(_shape, kinds))):
            case [name] if scope.lookup(name) == module.own(name):
                return name, NONE in kinds
    return None


def _aliases(module: Module) -> dict[Hashable, list[str]]:
    found: dict[Hashable, list[str]] = {}
    package = module.name.partition(".")[0]
    for name, (statement, *others) in module.bindings.items():
        source = statement.module or "-" if isinstance(statement, tree.Import) else ""
        if others or statement not in module.body or source.partition(".")[0] not in ("", package):
            continue
        if isinstance(meant := module.own(name), Variable) and meant.value:
            kinds = alternatives(declared(meant.scope, meant.value))
            if len(kinds - {NONE}) > 1:
                found.setdefault(frozenset(map(_shape, kinds)), []).append(name)
    return found


def _shape(type_: Type) -> Hashable:
    """The same for one type, whether it was read from source or seen in a run."""
    match type_:
        case UnionType(items):
            return frozenset(map(_shape, items))
        case TupleType(items, fallback):
            return TupleType, fallback.name, *map(_shape, items)
        case Instance(name, arguments):
            return name, *map(_shape, arguments)
    return type_
