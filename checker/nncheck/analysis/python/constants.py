"""The globals of a program whose runs are followed exactly."""

from nncheck.analysis.names.annotations import is_enum
from nncheck.analysis.names.scopes import (
    Class,
    External,
    Function,
    Module,
    Variable,
    nested_statements,
)
from nncheck.analysis.python import operations
from nncheck.analysis.python.calls import Library
from nncheck.analysis.python.kinds import as_items
from nncheck.analysis.python.running import Running, StoppedError, is_mixed
from nncheck.analysis.python.values import Items, Object, Table, Value
from nncheck.source import tree
from nncheck.types import ANY


class Globals:
    """The values of globals and of the variables of classes, for interpreters that are exact.

    They hold no facts of a domain, so all runs can share them.
    """

    def __init__(self, library: Library) -> None:
        self._library = library
        self._values: dict[Variable, Value] = {}

    def representative(self, made: Object) -> Object:
        return made

    def constant(self, variable: Variable) -> Value:
        if variable not in self._values:
            self._values[variable] = ANY
            self._values[variable] = self._evaluate(variable)
        return self._values[variable]

    def _evaluate(self, variable: Variable) -> Value:
        scope, name = variable.scope, variable.name
        if isinstance(scope, Class) and is_enum(scope) and not is_mixed(scope):
            return External(f"enum.{scope.module.name}.{scope.qualname}.{name}")
        is_plain = all(isinstance(s, tree.Assign | tree.AnnAssign) for s in variable.statements)
        if isinstance(scope, Function) or not is_plain:
            return ANY
        machine, values = Running(self, self._library), []
        for statement in variable.statements:
            assert isinstance(statement, tree.Stmt)
            later = [each for each in _changes(variable) if each.start > statement.start]
            try:
                machine.run_body(scope, [statement, *later], variables := dict[str, Value]())
            except StoppedError:
                return ANY
            values.append(variables.get(name, ANY))
        value = operations.soft_join(values)
        if name in scope.module.rebound and not isinstance(value, bool):
            return ANY  # a switch is taken to be as the file sets it
        is_registry = isinstance(value, Items | Table) and not as_items(value).values
        return ANY if is_registry and getattr(value, "kind", "") != "tuple" else value


def is_patched(cls: Class | External) -> bool:
    """Whether the body of its file gives a class another attribute or method."""
    if not isinstance(cls, Class):
        return False
    return cls.module.adds_methods_to(cls) or bool(_changes(Variable(cls.module, cls.name, ())))


def _changes(variable: Variable) -> list[tree.Stmt]:
    """The statements of its file that store into it, or call a method of it for the effect."""
    scope = variable.scope
    if _changes not in scope.syntax:
        found = scope.syntax[_changes] = dict[str, dict[tree.Stmt, None]]()
        for outer in scope.body if isinstance(scope, Module) else ():
            for statement in nested_statements([outer]):
                match statement:
                    case (
                        tree.Assign(
                            targets=[tree.Subscript(value=owner) | tree.Attribute(value=owner)]
                        )
                        | tree.ExprStmt(value=tree.Call(func=tree.Attribute(value=owner)))
                    ) if isinstance(owner, tree.Name):
                        found.setdefault(owner.id, {})[outer] = None
    return [*scope.syntax[_changes].get(variable.name, ())]
