"""The globals of a program whose runs are followed exactly."""

from nncheck.analysis.names.annotations import is_enum
from nncheck.analysis.names.scopes import Class, External, Function, Module, Variable
from nncheck.analysis.python import operations
from nncheck.analysis.python.calls import Library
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
            try:
                machine.run_body(scope, [statement], variables := dict[str, Value]())
            except StoppedError:
                return ANY
            values.append(variables.get(name, ANY))
        value = operations.soft_join(values)
        if name in scope.module.rebound and not isinstance(value, bool):
            return ANY  # a switch is taken to be as the file sets it
        if isinstance(value, Items | Table) and (
            not operations.truth(value) or _is_changed(variable)
        ):
            return ANY  # such as a registry
        return value


def _is_changed(variable: Variable) -> bool:
    """Whether the body of its file stores into it, or calls a method of it for the effect."""
    for statement in variable.scope.statements if isinstance(variable.scope, Module) else ():
        match statement:
            case (
                tree.Assign(targets=[tree.Subscript(value=tree.Name(id=name))])
                | tree.ExprStmt(value=tree.Call(func=tree.Attribute(value=tree.Name(id=name))))
            ) if name == variable.name:
                return True
    return False
