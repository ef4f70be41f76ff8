"""What the source of a module's class does with the attributes of its instances."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from nncheck.runtime.files import FunctionNode, NoSource, class_source, statements
from nncheck.runtime.journal import Place
from nncheck.runtime.scope import Scope


@dataclass(frozen=True, eq=False)
class Method:
    path: str
    node: FunctionNode

    @cached_property
    def parameters(self) -> list[ast.arg]:
        given = self.node.args
        return [*given.posonlyargs, *given.args, *given.kwonlyargs]

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.node) for child in ast.iter_child_nodes(node)}

    @cached_property
    def members(self) -> list[ast.Attribute]:
        """Each `self.name` and `super().name`."""
        attributes = (node for node in self.parents if isinstance(node, ast.Attribute))
        return [node for node in attributes if self._is_receiver(node.value)]

    def calls(self, *names: str) -> bool:
        """Whether it calls a function or a method of one of these names."""
        return any(isinstance(node, ast.Call) and callee(node) in names for node in self.parents)

    def _is_receiver(self, node: ast.expr) -> bool:
        match node:
            case ast.Name(name):
                return name in (each.arg for each in self.parameters[:1])
            case ast.Call(ast.Name("super")):
                return True
        return False


@dataclass(frozen=True, slots=True)
class Setting:
    """An assignment to an attribute. It has no `value` if that is one item of an unpacked one."""

    method: Method
    target: ast.Attribute
    value: ast.expr | None

    @property
    def place(self) -> Place:
        return Place(self.method.path, self.target.lineno)


class ClassCode:
    """The methods of a class and of its bases, as far as they are in scope and have source."""

    def __init__(self, cls: type, scope: Scope) -> None:
        self.methods: list[Method] = []
        for base in filter(scope.has_class, reversed(cls.__mro__)):
            with suppress(NoSource):
                file, node = class_source(base)
                functions = (each for each in statements(node) if isinstance(each, FunctionNode))
                self.methods += (Method(file.path, function) for function in functions)

    @cached_property
    def constructor(self) -> list[Method]:
        return self.reached_from("__init__")

    def reached_from(self, name: str) -> list[Method]:
        """The methods of this name, and those that they use."""
        names, known = {name}, 0
        while known < len(names):
            known = len(names)
            reached = [method for method in self.methods if method.node.name in names]
            names.update(member.attr for method in reached for member in method.members)
        return reached

    def settings(self, name: str, methods: list[Method]) -> list[Setting]:
        """The assignments to an attribute in these methods, a base's before its subclass's."""
        return [setting for method in methods for setting in _settings(method, name)]


def _settings(method: Method, name: str) -> Iterator[Setting]:
    for member in sorted(method.members, key=lambda member: member.lineno):
        if member.attr == name and isinstance(member.ctx, ast.Store):
            match method.parents[member]:
                case ast.AnnAssign(value=None):
                    pass
                case ast.Assign(value=value) | ast.AnnAssign(value=value):
                    yield Setting(method, member, value)
                case _:
                    yield Setting(method, member, None)


def callee(call: ast.Call) -> str:
    """The last name of what is called."""
    match call.func:
        case ast.Name(name) | ast.Attribute(attr=name):
            return name
    return ""
