"""Decide which annotations to write in one file, from what the survey has found."""

from dataclasses import dataclass

from nncheck.analysis.domains.inference.survey import Survey
from nncheck.analysis.names.scopes import Class, Function
from nncheck.commands.annotate.buffers import for_buffers
from nncheck.commands.annotate.changes import Change, File, Wanted
from nncheck.commands.annotate.inferred import Inferred
from nncheck.commands.annotate.naming import as_written
from nncheck.commands.annotate.obstacles import is_declared, obstacle
from nncheck.runtime.drafts import RESULT
from nncheck.types import (
    ANY,
    Type,
    alternatives,
)


@dataclass
class Proposer:
    survey: Survey
    file: File

    def propose(self) -> tuple[dict[Change, Class | Function], list[str]]:
        """Fill in the file's changes. Gives their scopes, and each annotation that is lacking."""
        file, scopes, lacking = self.file, dict[Change, Class | Function](), list[str]()
        by_node = {each.node: each for each in file.module.definitions()}
        for definition in file.outline.definitions:
            scope, change = by_node.get(definition.node), Change(definition, {}, frozenset())
            if isinstance(scope, Class) and scope.is_module:
                self._for_class(change, scope)
            elif isinstance(scope, Function) and scope in self.survey.wanted:
                names = [] if is_declared(file.outline, definition) else _open_names(scope)
                lacking += names
                if names and (why := obstacle(scope)):
                    file.remarks.append((definition, f"not annotated: {why}"))
                elif names:
                    self._for_function(change, scope)
            if scope and (change.names or change.result):
                file.changes.append(change)
                scopes[change] = scope
        return scopes, lacking

    def _for_class(self, change: Change, cls: Class) -> None:
        def held(name: str) -> Type:
            return as_written(self.survey.buffer(cls, name), self.file.module)

        change.names.update(for_buffers(self.file, change.definition, held, lambda _: False))

    def _for_function(self, change: Change, function: Function) -> None:
        inferred = Inferred(self.survey, self.file)
        for parameter in function.node.parameters[function.has_receiver :]:
            if (
                not parameter.annotation
                and (type_ := inferred.parameter(function, parameter)) != ANY
            ):
                change.names[parameter.name] = Wanted(type_)
        if function.node.returns is None and (type_ := inferred.result(function)) != ANY:
            change.result = Wanted(type_)
            change.switch = inferred.switch(function) if len(alternatives(type_)) > 1 else None


def _open_names(function: Function) -> list[str]:
    parameters = function.node.parameters[function.has_receiver :]
    names = [each.name for each in parameters if each.annotation is None]
    return [] if function.node.type_comment else names + [RESULT] * (not function.node.returns)
