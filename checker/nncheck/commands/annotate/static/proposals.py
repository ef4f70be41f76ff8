"""Decide which annotations to write in one file, from what the survey has found."""

from dataclasses import dataclass

from nncheck.analysis.domains.inference.survey import Survey
from nncheck.analysis.names.annotations import CALLABLE
from nncheck.analysis.names.scopes import Class, Function
from nncheck.commands.annotate.buffers import for_buffers
from nncheck.commands.annotate.changes import Change, File, Switch, Wanted
from nncheck.commands.annotate.generalise import generalise, is_unknown
from nncheck.commands.annotate.obstacles import is_declared, obstacle
from nncheck.commands.annotate.static.terms import as_written
from nncheck.facts.script_types import DICT
from nncheck.runtime.drafts import RESULT
from nncheck.source import tree
from nncheck.types import (
    ANY,
    BOOL,
    NEVER,
    NONE,
    Instance,
    TupleType,
    Type,
    alternatives,
    is_subtype,
)

_MOST_FOR_OVERLOADS = 8
"""With more parameters, the overloads would be longer than most bodies."""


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
        for parameter in function.node.parameters[function.has_receiver :]:
            if parameter.annotation is None and parameter.kind != "**":
                type_ = self._written(self.survey.parameter(function, parameter))
                if not is_unknown(type_):
                    change.names[parameter.name] = Wanted(type_)
        if function.node.returns is None and (type_ := self._result(function)) is not ANY:
            change.result = Wanted(type_)
            change.switch = self._switch(function) if len(alternatives(type_)) > 1 else None

    def _result(self, function: Function) -> Type:
        if function.name == "__init__":
            return NONE
        if function.is_generator or _does_nothing(function):
            return ANY
        found = self.survey.result(function)
        # A caller may have any of these, and type checkers hold them to the base. Not so `forward`.
        for override in self.survey.overrides(function) if function.name != "forward" else ():
            if (theirs := self.survey.result(override)) is not ANY and not is_subtype(
                theirs, found
            ):
                return ANY
        return self._written(found)

    def _switch(self, function: Function) -> Switch | None:
        parameters = function.node.parameters[function.has_receiver :]
        if len(parameters) > _MOST_FOR_OVERLOADS or function.node.decorators:
            return None
        for flag in (p for p in parameters if self.survey.parameter(function, p) == BOOL):
            on, off = (
                self._written(self.survey.result(function, {flag.name: value}))
                for value in (True, False)
            )
            if ANY not in (on, off) and alternatives(on).isdisjoint(alternatives(off)):
                return Switch(flag.name, on, off)
        return None

    def _written(self, type_: Type) -> Type:
        found = generalise(self.file, [as_written(type_, self.file.module)], keeps_classes=True)
        return found if found != NEVER and all(map(_says_enough, alternatives(found))) else ANY


def _open_names(function: Function) -> list[str]:
    parameters = function.node.parameters[function.has_receiver :]
    names = [each.name for each in parameters if each.annotation is None]
    return [] if function.node.type_comment else names + [RESULT] * (not function.node.returns)


def _does_nothing(function: Function) -> bool:
    """Then only its overrides could say what it gives."""
    return all(
        (isinstance(each, tree.ExprStmt) and isinstance(each.value, tree.Constant | tree.Special))
        or (isinstance(each, tree.Simple) and each.keyword == "pass")
        or (isinstance(each, tree.Return) and each.value is None)
        for each in function.body
    )


def _says_enough(type_: Type) -> bool:
    """`tuple[Tensor, Any]` and `dict[str, Any]` do, and `list[Any]` does not."""
    match type_:
        case TupleType(items):
            known = [each for each in items if each is not ANY]
            parts = (part for each in known for part in alternatives(each))
            return 2 * len(known) >= len(items) and all(map(_says_enough, parts))
        case Instance(name, arguments) if arguments and name != CALLABLE:
            needed = arguments[:1] if name == DICT else arguments
            parts = (part for each in needed for part in alternatives(each))
            return NEVER not in arguments and all(map(_says_enough, parts))
    return type_ is not ANY and type_ != NEVER
