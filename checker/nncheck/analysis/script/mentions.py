"""Which code of a file is worth following, to learn what it scripts."""

from nncheck.analysis.names.scopes import Function, Module, Scope
from nncheck.source import tree

_DEFINITIONS = (tree.FunctionDef, tree.ClassDef)


def is_program(module: Module) -> bool:
    """Whether it asks if it is the main module."""
    tests = [item.test for item in module.statements if isinstance(item, tree.If)]
    return any(tree.last_name(node) == "__name__" for node in tree.walk(*tests))


def scripting_scopes(scopes: list[Scope]) -> set[Scope] | None:
    """Those that use `torch.jit.script`, or a function that does. None if none imports torch."""
    statements = [item for scope in scopes for item in scope.statements]
    imports = [(i.module, a) for i in statements if isinstance(i, tree.Import) for a in i.names]
    if all((source or alias.name).partition(".")[0] != "torch" for source, alias in imports):
        return None
    names = {"script", *(a.asname for _, a in imports if a.name == "script" and a.asname)}
    for item in statements:
        if isinstance(item, tree.Assign) and tree.last_name(item.value) in names:
            names |= set(map(tree.last_name, item.targets)) - {""}
    found = {
        scope
        for scope in scopes
        for node in tree.walk(*scope.body, skip=_DEFINITIONS)
        if isinstance(node, tree.Name | tree.Attribute) and tree.last_name(node) in names
        if scope.external_name(node) == "torch.jit.script"
    }
    functions = [scope for scope in scopes if found and isinstance(scope, Function)]
    used = {f: set(map(tree.last_name, tree.walk(*f.body, skip=_DEFINITIONS))) for f in functions}
    while more := {f for f in used.keys() - found if any(each.name in used[f] for each in found)}:
        found |= more
    return found
