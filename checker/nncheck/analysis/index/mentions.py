"""Which code of a file is worth following, to learn what it hands to a converter."""

from collections.abc import Collection, Sequence

from nncheck.analysis.names.scopes import Function, Module, Scope, Variable
from nncheck.facts.tracing import python
from nncheck.facts.tracing.rows import Target
from nncheck.source import tree

_DEFINITIONS = (tree.FunctionDef, tree.ClassDef)
_WHOLE = "fullgraph="


def is_program(module: Module) -> bool:
    """Whether it asks if it is the main module."""
    tests = [item.test for item in module.statements if isinstance(item, tree.If)]
    return any(tree.last_name(node) == "__name__" for node in tree.walk(*tests))


def scripting_scopes(scopes: Sequence[Scope]) -> set[Scope] | None:
    """Those that use `torch.jit.script`, or a function that does. None if none imports torch."""
    found = _users(scopes, ["torch.jit.script"])
    return found and _with_callers(found, scopes)


def converting_scopes(scopes: Sequence[Scope], target: Target, holds_all: bool) -> set[Scope]:
    """Those that export, or compile with `fullgraph`. If it `holds_all`, also without that."""
    if target == "export":
        return _with_callers(_users(scopes, [*python.EXPORTS, python.ONNX_EXPORT]) or set(), scopes)
    asking = {scope for scope in scopes if _WHOLE in _named(scope)}
    wanted = {_WHOLE, "compile"} if holds_all else {_WHOLE}
    marked = {s for s in scopes if isinstance(s, Function) and not wanted.isdisjoint(_marks(s))}
    compiling = _users(scopes, [python.COMPILE]) if asking or marked or holds_all else None
    if compiling is None:
        return set()
    return _with_callers(asking | marked | (compiling if asking or holds_all else set()), scopes)


def _marks(function: Function) -> Collection[str]:
    """The names in its decorators, and in the values of those that are variables."""
    decorators = function.node.decorators
    symbols = (function.parent.resolve(each) for each in decorators)
    values = [each.value for each in symbols if isinstance(each, Variable) and each.value]
    return _by_name([*decorators, *values]) if decorators else ()


def _named(scope: Scope) -> dict[str, list[tree.Node]]:
    if _named not in scope.syntax:
        scope.syntax[_named] = _by_name(scope.body)
    named: dict[str, list[tree.Node]] = scope.syntax[_named]
    return named


def _by_name(code: Sequence[tree.Node]) -> dict[str, list[tree.Node]]:
    """The nodes outside its definitions, by their last name. A keyword has its equals sign."""
    found: dict[str, list[tree.Node]] = {}
    for node in tree.walk(*code, skip=_DEFINITIONS):
        if type(node) is tree.Name or type(node) is tree.Attribute:
            found.setdefault(tree.last_name(node), []).append(node)
        elif type(node) is tree.Keyword:
            found.setdefault(f"{node.name}=", []).append(node)
    return found


def _users(scopes: Sequence[Scope], wanted: Collection[str]) -> set[Scope] | None:
    statements = [item for scope in scopes for item in scope.statements]
    imports = [(i.module, a) for i in statements if isinstance(i, tree.Import) for a in i.names]
    if all((source or alias.name).partition(".")[0] != "torch" for source, alias in imports):
        return None
    names = {name.rpartition(".")[2] for name in wanted}
    names |= {alias.asname for _, alias in imports if alias.name in names and alias.asname}
    for item in statements:
        if isinstance(item, tree.Assign) and tree.last_name(item.value) in names:
            names |= set(map(tree.last_name, item.targets)) - {""}
    return {
        scope
        for scope in scopes
        for name in names
        for node in _named(scope).get(name, ())
        if isinstance(node, tree.Expr) and scope.external_name(node) in wanted
    }


def _with_callers(found: set[Scope], scopes: Sequence[Scope]) -> set[Scope]:
    rest = {scope for scope in scopes if found and isinstance(scope, Function | Module)}
    while more := {s for s in rest - found if any(each.name in _named(s) for each in found)}:
        found |= more
    return found
