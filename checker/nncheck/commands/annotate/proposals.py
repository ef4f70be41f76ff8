"""Decide which annotations to write in one file, from the calls that were seen."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from nncheck.analysis.domains.inference.survey import Survey
from nncheck.analysis.names.scopes import Function
from nncheck.analysis.python.instances import Builder
from nncheck.commands.annotate.buffers import declarations, for_buffers
from nncheck.commands.annotate.changes import Change, File, Wanted
from nncheck.commands.annotate.inferred import Inferred
from nncheck.commands.annotate.obstacles import is_declared, obstacle
from nncheck.commands.annotate.parameters import for_parameter, values_of
from nncheck.commands.annotate.results import Result
from nncheck.commands.annotate.returns import Uncovered
from nncheck.commands.annotate.scripted import Scripted
from nncheck.commands.annotate.terms import as_argument
from nncheck.runtime.drafts import Key, key_of
from nncheck.runtime.journal import Place, SeenAttribute, SeenCall
from nncheck.source import tree
from nncheck.source.locate import Definition
from nncheck.spelling.seen import scope_of
from nncheck.types import Type, alternatives, union, widen

_UNLOGGED = "its calls were too many, too large, or split by a graph break of torch.compile"


@dataclass
class Proposer:
    """`false` has the annotations that the run contradicted.

    `unlogged` has the methods of whose calls the log lacks some.
    """

    survey: Survey
    file: File
    builder: Builder
    false: set[Place]
    unlogged: set[Place]
    scripted: Scripted
    _logged: dict[Definition, list[SeenCall]] = field(default_factory=dict)

    def learn(self, calls: Iterable[SeenCall]) -> None:
        """Keep the calls of the file's methods, and tell the survey what they were given."""
        for call in calls:
            definition = self.file.outline.around(call.function.line)
            if definition and _is_method_of(definition, call):
                self._logged.setdefault(definition, []).append(call)
        for definition, its in self._logged.items():
            function = scope_of(definition, self.file.module)
            assert isinstance(function, Function)
            for parameter in function.node.parameters[function.has_receiver :]:
                seen = {widen(each.type) for each in values_of(parameter, its)}
                self.survey.learn(function, parameter, union(map(as_argument, seen)))

    def propose(self, buffers: Iterable[SeenAttribute]) -> None:
        """Fill in the file's changes and remarks, once the survey is done."""
        file, logged = self.file, self._logged
        for place in self.unlogged:
            own = place.path == str(file.outline.file.path) and file.outline.around(place.line)
            if own and own not in logged:
                file.remarks.append((own, f"not annotated: {_UNLOGGED}"))
        held: dict[Definition, list[SeenAttribute]] = {}
        for buffer in buffers:
            definition = file.outline.around(buffer.owner.line)
            if definition and isinstance(definition.node, tree.ClassDef):
                held.setdefault(definition, []).append(buffer)
        for definition in file.outline.definitions:
            change = Change(definition, {}, frozenset())
            if definition in held:
                self._for_class(change, held[definition])
            elif definition in logged:
                self._for_method(change, logged)
            if change.names or change.result:
                change.may_split = self.scripted.reads(file, change)
                file.changes.append(change)

    def _for_class(self, change: Change, buffers: list[SeenAttribute]) -> None:
        path, node = buffers[0].owner.path, change.definition.node
        assert isinstance(node, tree.ClassDef)

        def held(name: str) -> Type:
            return union(each.value.type for each in buffers if each.name == name)

        def is_false(name: str) -> bool:
            line = self.file.outline.line_of(declarations(node)[name])
            return Place(path, line, "attribute", name) in self.false

        change.names.update(for_buffers(self.file, change.definition, held, is_false))

    def _for_method(self, change: Change, logged: dict[Definition, list[SeenCall]]) -> None:
        file, definition, calls = self.file, change.definition, logged[change.definition]
        function, place = scope_of(definition, file.module), calls[0].function
        assert isinstance(function, Function)

        def is_open(annotation: tree.Expr | None, name: str = "") -> bool:
            where = Place(place.path, place.line, "parameter" if name else "result", name)
            return annotation is None or where in self.false

        parameters = function.node.parameters[function.has_receiver :]
        parameters = [each for each in parameters if is_open(each.annotation, each.name)]
        has_open_result = is_open(function.node.returns)
        if is_declared(file.outline, definition) or not (parameters or has_open_result):
            return
        if why := obstacle(function) or (place in self.unlogged and _UNLOGGED):
            file.remarks.append((definition, f"not annotated: {why}"))
            return
        classes: set[Key] = {key_of(call.module.place) for call in calls if call.module}
        change.classes = frozenset(classes)
        inferred, is_read = Inferred(self.survey, file), self.scripted.may_read(file, change)
        for parameter in parameters:
            if wanted := for_parameter(
                inferred, change, function, parameter, calls, may_be_scripted=is_read
            ):
                change.names[parameter.name] = wanted
        if has_open_result:
            self._add_result(Result(file, change, function, calls, self.builder, inferred), logged)

    def _add_result(self, result: Result, logged: dict[Definition, list[SeenCall]]) -> None:
        change = result.change
        try:
            change.result = result.wanted()
        except Uncovered as why:
            verb = "corrected" if result.function.node.returns else "annotated"
            self.file.remarks.append((change.definition, f"its result was not {verb}: {why}"))
            return
        if len({widen(call.result.type) for call in result.calls}) > 1:
            change.switch = result.call_switch()
            # A generic result has to be declared apart from the body; elsewhere a union will do.
            if not change.switch and self.scripted.reads(self.file, change):
                change.switch = result.constructor_switch(logged)
        if not change.switch and len(alternatives(change.result.type)) > 1:
            change.switch = result.inferred_switch()
        if change.switch:
            change.result = Wanted(union([change.switch.when_true, change.switch.when_false]))


def _is_method_of(definition: Definition, call: SeenCall) -> bool:
    """False for a mere function, and if the file was edited while the program ran."""
    node, parent = definition.node, definition.parent
    return (
        isinstance(node, tree.FunctionDef)
        and parent is not None
        and isinstance(parent.node, tree.ClassDef)
        and node.name == call.name
        and {each.name for each in node.parameters} == {name for name, _, _ in call.parameters}
    )
