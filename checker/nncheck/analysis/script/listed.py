"""The lists of names by which a class instructs the compiler, such as `__constants__`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from nncheck.analysis.names.scopes import Class, External, Scope, Variable, target_names
from nncheck.source import tree


@dataclass(slots=True)
class Listed:
    """Unless `is_whole`, the list is built from something unknown, and may hold any name."""

    names: set[str] = field(default_factory=set)
    is_whole: bool = True

    def may_hold(self, name: str) -> bool:
        return name in self.names or not self.is_whole


@lru_cache(maxsize=256)
def listed(cls: Class | External, name: str) -> Listed:
    """The strings in a class attribute, and in the lists that it is put together from."""
    found = Listed()
    if not isinstance(cls, Class):
        return found
    pending = list(_later_changes(cls, name))
    if isinstance(holder := cls.member(name), Variable):
        pending += _sources(holder)
    seen = {holder}
    for scope, source in pending:
        nodes = list(tree.walk(source, skip=(tree.Attribute,)))
        local = target_names(*(node.target for node in nodes if isinstance(node, tree.Clause)))
        for node in nodes:
            if isinstance(node, tree.Constant) and isinstance(node.value, str):
                found.names.add(node.value)
            elif isinstance(node, tree.FString):
                found.is_whole = False
            elif isinstance(node, tree.Name | tree.Attribute) and tree.dotted(node) not in local:
                symbol = scope.resolve(node)
                if isinstance(symbol, Variable) and symbol not in seen:
                    seen.add(symbol)
                    pending += _sources(symbol)
                elif not isinstance(symbol, Variable):
                    found.is_whole &= symbol in _CONTAINERS
    return found


def unused_properties(cls: Class) -> Listed:
    return listed(cls, "__jit_unused_properties__")


_CONTAINERS = [External(f"builtins.{name}") for name in ("list", "set", "sorted", "tuple")]


def _sources(variable: Variable) -> Iterator[tuple[Scope, tree.Node]]:
    for statement in variable.statements:
        if value := getattr(statement, "value", None):
            yield variable.scope, value
    for target, added in _changes(variable.scope):
        if tree.dotted(target) == variable.name:
            yield variable.scope, added


def _later_changes(cls: Class, name: str) -> Iterator[tuple[Scope, tree.Node]]:
    """What a file puts in the attribute after the class statement, of the class or an ancestor."""
    modules = dict.fromkeys(base.module for base in cls.mro if isinstance(base, Class))
    for module in modules:
        for target, added in _changes(module):
            if isinstance(target, tree.Attribute) and target.attr == name:
                yield from [(module, added)] * (module.resolve(target.value) in cls.mro)


def _changes(scope: Scope) -> Iterator[tuple[tree.Expr, tree.Expr]]:
    """What each statement changes without binding a name, with what it adds."""
    for statement in scope.statements:
        match statement:
            case tree.ExprStmt(value=tree.Call(func=tree.Attribute() as method, args=[*_, added])):
                if method.attr in ("append", "extend", "insert"):
                    yield method.value, added
            case (
                tree.Assign(targets=[tree.Attribute() as target])
                | tree.AugAssign(target=tree.Attribute() as target)
            ):
                yield target, statement.value
