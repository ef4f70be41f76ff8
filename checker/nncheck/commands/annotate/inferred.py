"""What the survey has found of a file's functions, as annotations. ANY where it is too little."""

from dataclasses import dataclass

from nncheck.analysis.domains.inference.survey import Survey
from nncheck.analysis.names.annotations import CALLABLE, declared
from nncheck.analysis.names.scopes import Function
from nncheck.commands.annotate.changes import File, Switch
from nncheck.commands.annotate.generalise import generalise
from nncheck.commands.annotate.naming import as_written
from nncheck.facts.script_types import DICT
from nncheck.source import tree
from nncheck.types import (
    ANY,
    BOOL,
    FLOAT,
    INT,
    NEVER,
    NONE,
    Instance,
    TupleType,
    Type,
    alternatives,
    is_subtype,
    union,
)

_MOST_FOR_OVERLOADS = 8
"""With more parameters, the overloads would be longer than most bodies."""


@dataclass(frozen=True, slots=True)
class Inferred:
    survey: Survey
    file: File

    def parameter(self, function: Function, parameter: tree.Parameter) -> Type:
        found = self._written(self.survey.parameter(function, parameter))
        return ANY if found == NONE or parameter.kind == "**" else found

    def result(self, function: Function) -> Type:
        if function.name == "__init__":
            return NONE
        if function.is_generator or _does_nothing(function):
            return ANY
        found = self.survey.result(function)
        if FLOAT in alternatives(found) and self._follows_its_numbers(function):
            return ANY
        if not suits_bases(function, found):
            return ANY
        # A caller may have any of these, and type checkers hold them to the base. Not so `forward`.
        for override in self.survey.overrides(function) if function.name != "forward" else ():
            if (theirs := self.survey.result(override)) is not ANY and not is_subtype(
                theirs, found
            ):
                return ANY
        return self._written(found)

    def switch(self, function: Function) -> Switch | None:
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

    def _follows_its_numbers(self, function: Function) -> bool:
        """Whether it gives an int for ints. Callers may count on that, so `float` would hurt."""
        ints = {
            each.name: union(INT if kind == FLOAT else kind for kind in kinds)
            for each in function.node.parameters[function.has_receiver :]
            if FLOAT in (kinds := alternatives(self.survey.parameter(function, each)))
        }
        return bool(ints) and FLOAT not in alternatives(self.survey.result(function, ints))

    def _written(self, type_: Type) -> Type:
        found = generalise(self.file, [as_written(type_, self.file.module)], keeps_classes=True)
        return found if found != NEVER and all(map(_says_enough, alternatives(found))) else ANY


def suits_bases(method: Function, result: Type) -> bool:
    """Whether type checkers accept this result in a method that overrides an annotated one."""
    owner = method.owner
    base = owner.member(method.name, owner) if owner and method.name != "forward" else None
    if not isinstance(base, Function) or base.node.returns is None:
        return True
    if base.parent.external_name(base.node.returns) == "typing.Any":
        return True
    promised = declared(base.parent, base.node.returns)
    return promised is not ANY and is_subtype(result, promised)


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
