"""The calls, writes and conditions in a body, found once and without following it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any, TypeVar

from nncheck.analysis.index.predicates import atoms, predicate, subjects
from nncheck.analysis.names.scopes import Class, Function, Scope
from nncheck.source import tree

_Node = TypeVar("_Node", bound=tree.Node)
_LOGICAL = ("not", "and", "or")
_CHANGES = frozenset({
    "add_module", "append", "extend", "insert", "pop", "register_buffer", "register_module",
    "register_parameter", "setattr", "setdefault", "update",
})  # fmt: skip


class Index:
    """That of a function covers its inner functions. That of a module or class does not."""

    def __init__(self, scope: Scope) -> None:
        self._first = scope.node.parameters[:1] if isinstance(scope, Function) else []
        self._nodes: dict[type, list[Any]] = defaultdict(list)  # Any: nodes of that class
        bound = scope.bindings.items() if isinstance(scope, Function) else ()
        self._variables = {name for name, nodes in bound if type(nodes[0]) is not tree.Import}
        skip = () if isinstance(scope, Function) else (tree.FunctionDef, tree.ClassDef)
        for node in tree.walk(*scope.body, skip=skip):
            self._nodes[type(node)].append(node)

    def __getitem__(self, kind: type[_Node]) -> list[_Node]:
        return self._nodes[kind]

    def calls_of(self, method: str) -> list[tree.Call]:
        """The calls of a method of this name, on whatever object."""
        return [call for call in self[tree.Call] if getattr(call.func, "attr", None) == method]

    @cached_property
    def targets(self) -> list[tree.Expr]:
        """All that is assigned to, with `=` or an operator."""
        found = [target for item in self[tree.Assign] for target in item.targets]
        found += [item.target for item in self[tree.AnnAssign]]
        found += [item.target for item in self[tree.AugAssign]]
        for target in found:
            found += target.items if isinstance(target, tree.Tuple | tree.List) else ()
        return found

    @cached_property
    def outer_names(self) -> list[tree.Expr]:
        """One node for each name, dotted or not, that does not start with a variable of its own."""
        nodes: list[tree.Expr] = [*self[tree.Name], *self[tree.Attribute]]
        return list({tree.dotted(node): node for node in nodes if self._is_outer(node)}.values())

    @cached_property
    def outer_calls(self) -> list[tree.Call]:
        return [call for call in self[tree.Call] if self._is_outer(call.func)]

    def _is_outer(self, node: tree.Expr) -> bool:
        while type(node) is tree.Attribute:
            node = node.value
        return type(node) is tree.Name and node.id not in self._variables

    @cached_property
    def own_attributes(self) -> set[str]:
        """What a method asks of its receiver, or of `super()`."""
        first, found = self._first, set()
        for node in self[tree.Attribute] if first else ():
            match node.value:
                case tree.Name(id=name) if name == first[0].name:
                    found.add(node.attr)
                case tree.Call(func=tree.Name(id="super")):
                    found.add(node.attr)
        return found

    @cached_property
    def shared_names(self) -> set[str]:
        """Those that it, or an inner function, declares `global` or `nonlocal`."""
        return {name for statement in self[tree.Simple] for name in statement.names}

    @cached_property
    def flags(self) -> dict[str, tree.Expr]:
        """The variables that are a name for a test, such as `has_mask = mask is not None`."""
        return {
            _name(item.targets[0]): item.value
            for item in self[tree.Assign]
            if isinstance(item.value, tree.Compare) or getattr(item.value, "op", "") in _LOGICAL
            if _name(item.targets[0])
        }

    @cached_property
    def tests(self) -> list[tree.Expr]:
        """The conditions that choose between branches, each without `not`, `and` and `or`."""
        tests = [node.test for node in self[tree.If]] + [node.test for node in self[tree.IfExp]]
        tests += [self.flags[_name(a)] for t in tests for a in atoms(t) if _name(a) in self.flags]
        return sorted(
            (atom for test in dict.fromkeys(tests) for atom in atoms(test)), key=lambda a: a.start
        )

    @cached_property
    def tested_names(self) -> set[str]:
        return {name for test in self.tests for name in subjects(test)}

    @cached_property
    def repeated_tests(self) -> list[list[tree.Expr]]:
        """For each predicate that is tested more than once, its places in order."""
        groups: dict[Hashable, list[tree.Expr]] = {}
        for test in self.tests if len(self.tests) > 1 else ():
            named = atoms(self.flags[_name(test)]) if _name(test) in self.flags else []
            for key in {predicate(each).key for each in (test, *named)}:
                groups.setdefault(key, []).append(test)
        return [group for group in groups.values() if len(group) > 1]


def _name(node: tree.Expr) -> str:
    return node.id if isinstance(node, tree.Name) else ""


def index(scope: Scope) -> Index:
    if Index not in scope.syntax:
        scope.syntax[Index] = Index(scope)
    found: Index = scope.syntax[Index]
    return found


def methods(cls: Class) -> Iterator[Function]:
    """Its own, and those of its bases."""
    return (f for base in cls.mro if isinstance(base, Class) for f in base.functions)


def reached(cls: Class, name: str) -> list[Function]:
    """The methods of that name, and all that they mention on their receiver."""
    bases = [base for base in cls.mro if isinstance(base, Class)]
    names, found = [name], []
    for each in names:
        for method in (f for base in bases for f in base.functions_by_name.get(each, ())):
            found.append(method)
            names += sorted(index(method).own_attributes.difference(names))
    return found


def assigned_later(cls: Class) -> dict[str, list[Function]]:
    """For each attribute that a method other than `__init__` assigns, those methods."""
    if assigned_later not in cls.derived:
        cls.derived[assigned_later] = {}
        for method in (f for f in methods(cls) if f.name != "__init__"):
            for name in method.assigned_attributes:
                cls.derived[assigned_later].setdefault(name, []).append(method)
    found: dict[str, list[Function]] = cls.derived[assigned_later]
    return found


def changes_structure(function: Function) -> bool:
    """Whether it may do more to an object than set the values of its weights."""
    if function.assigned_attributes - {"data", "requires_grad"}:
        return True
    contents = index(function)
    stores = (
        t for t in contents.targets if isinstance(t, tree.Subscript) and type(t.value) is tree.Name
    )
    return any(stores) or any(tree.last_name(call.func) in _CHANGES for call in contents[tree.Call])
