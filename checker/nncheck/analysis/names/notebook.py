"""The names of a notebook, whose cells often define again what an earlier one has defined."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from nncheck.analysis.names.once import once, syntactic
from nncheck.analysis.names.scopes import (
    Class,
    Definition,
    Function,
    Module,
    Scope,
    Symbol,
    bound_names,
    nested_statements,
)
from nncheck.source import tree

_DEFINITIONS = (tree.FunctionDef, tree.ClassDef)


class _Binding(NamedTuple):
    """`step` counts the notebook's top-level statements. One that `replaces` surely runs."""

    step: int
    statement: tree.Stmt
    replaces: bool


class NotebookModule(Module):
    """Code at the top level sees a name as it is at that point.

    The body of a definition may run at any time until its last use, or, if it has none, until it is
    replaced. It sees the last class or function of that time, and every value that a variable has
    during it.
    """

    is_notebook = True

    @syntactic
    def _history(self) -> dict[str, list[_Binding]]:
        """For each name that is bound more than once."""
        history: dict[str, list[_Binding]] = {}
        for step, outer in enumerate(self.body):
            for statement in nested_statements([outer]):
                replaces = statement is outer and not isinstance(statement, tree.AugAssign)
                for name in set(bound_names(statement)) - {"*"}:
                    history.setdefault(name, []).append(_Binding(step, statement, replaces))
        return {name: bindings for name, bindings in history.items() if bindings[1:]}

    @syntactic
    def _starts(self) -> list[int]:
        return [min(n.start for n in (s, *getattr(s, "decorators", ()))) for s in self.body]

    @once
    def _meanings(self) -> dict[tuple[str, tuple[tree.Stmt, ...]], Symbol | None]:
        return {}

    def is_renewed(self, name: str) -> bool:
        return name in self._history

    def resolve(self, node: tree.Expr) -> Symbol | None:
        if type(node) is tree.Name and node.id in self._history:
            step = self._step_of(node)
            return self._during(node.id, step, step)
        return super().resolve(node)

    def definitions(self) -> Iterator[Class | Function]:
        """Without those that are replaced before any code has used them."""
        for definition in super().definitions():
            if _outermost(definition).node not in self._unused:
                yield definition

    def seen_from(self, inner: Scope, name: str) -> Symbol | None:
        if name not in self._history or not isinstance(inner, Definition):
            return self.own(name)
        step = self._step_of(node := _outermost(inner).node)
        last = self._last_uses.get(node, 0)
        return self._during(name, step + 1, last if last > step else self._end_of(node.name, step))

    def adds_methods_to(self, cls: Class) -> bool:
        return any(self.resolve(name) is cls for name in self._extended.get(cls.name, ()))

    @once
    def _extended(self) -> dict[str, list[tree.Name]]:
        """As in `setattr(Net, ...)`, `@add_to_class(Net)` and `@patch def f(self: Net)`."""
        given: list[tree.Expr | None] = []
        for statement in self.statements:
            match statement:
                case tree.ExprStmt(value=tree.Call(func=tree.Name(id="setattr"), args=[one, *_])):
                    given.append(one)
                case tree.FunctionDef(decorators=[*decorators], parameters=parameters):
                    for each in decorators:
                        if not self.external_name(getattr(each, "func", each)):
                            given += [*getattr(each, "args", ())][:1]
                            given += [parameter.annotation for parameter in parameters[:1]]
        found: dict[str, list[tree.Name]] = {}
        for name in given:
            if isinstance(name, tree.Name):
                found.setdefault(name.id, []).append(name)
        return found

    def _step_of(self, node: tree.Node) -> int:
        return bisect_right(self._starts, node.start) - 1

    def _end_of(self, name: str, step: int) -> int:
        """The step that replaces what a step has bound."""
        later = (b.step for b in self._history.get(name, ()) if b.step > step and b.replaces)
        return next(later, len(self.body))

    def _during(self, name: str, first: int, last: int) -> Symbol | None:
        """What a name stands for from the start of one step into another."""
        held: list[tree.Stmt] = []
        for step, statement, replaces in self._history[name]:
            if step < last or (step == last and not replaces):
                is_definition = isinstance(statement, (*_DEFINITIONS, tree.Import))
                held = [] if replaces and (step < first or is_definition) else held
                held.append(statement)
        if not held or held == self.bindings[name]:  # with none, cells were run out of order
            return self.own(name)
        if (key := (name, tuple(held))) not in self._meanings:
            self._meanings[key] = None  # ends a cycle of aliases
            self._meanings[key] = self._meaning(name, held)
        return self._meanings[key]

    @once
    def _unused(self) -> set[tree.Node]:
        replaced: set[tree.Node] = {
            node
            for step, node in enumerate(self.body)
            if isinstance(node, _DEFINITIONS) and self._end_of(node.name, step) < len(self.body)
        }
        return replaced and replaced - self._last_uses.keys()

    @once
    def _last_uses(self) -> dict[tree.Node, int]:
        """For a definition, the last step that names it while it holds, also through others."""
        names_in = cache(lambda node: {n.id for n in tree.walk(node) if type(n) is tree.Name})
        holding: dict[str, tree.Node] = {}
        used: dict[tree.Node, int] = {}
        for step, statement in enumerate(self.body):
            run: list[tree.Node] = [statement]
            if isinstance(statement, _DEFINITIONS):
                run = [*statement.decorators, *getattr(statement, "bases", ())]
                if statement.decorators:  # they may keep it
                    used[statement] = step
            reached: set[tree.Node] = set()
            for node in run:
                new = {holding[name] for name in names_in(node) if name in holding} - reached
                reached |= new
                run += new
            used |= dict.fromkeys(reached, step)
            if isinstance(statement, _DEFINITIONS):
                holding[statement.name] = statement
        return used


def _outermost(definition: Definition) -> Definition:
    around = definition.parent
    return _outermost(around) if isinstance(around, Definition) else definition
