"""Turn the changes for one file into its new text, and into a draft for TorchScript to try."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import count

from nncheck.analysis.names.annotations import container
from nncheck.analysis.names.scopes import Class, Function
from nncheck.commands.annotate.buffers import declarations
from nncheck.commands.annotate.changes import OLD_RESULT, Change, File, Part, Switch
from nncheck.commands.annotate.keywords import keyword_dicts
from nncheck.commands.annotate.layout import Layout
from nncheck.commands.annotate.signatures import Signatures
from nncheck.commands.annotate.wrapping import wrapped
from nncheck.facts.script_types import DICT
from nncheck.runtime.drafts import RESULT, Annotation, Draft
from nncheck.source import editing, tree
from nncheck.source.editing import Edit
from nncheck.source.locate import Definition
from nncheck.spelling.seen import SeenSpeller, scope_of
from nncheck.spelling.speller import Unspellable
from nncheck.types import ANY, STR

_CLASH_WITH_GENERIC = {"builtins.object", "typing.Generic", "typing.Protocol"}


@dataclass(slots=True)
class Written:
    """One change as edits. TorchScript sees those that are `visible`, and the `annotations`."""

    visible: list[Edit] = field(default_factory=list)
    others: list[Edit] = field(default_factory=list)
    breaks: list[Edit] = field(default_factory=list)
    annotations: list[Annotation] = field(default_factory=list)
    spellers: list[SeenSpeller] = field(default_factory=list)
    variable: str = ""
    """The type variable of a generic class."""


class Writer:
    """`hidden` are the annotations that only type checkers may see."""

    def __init__(self, file: File, hidden: Collection[Part]) -> None:
        self._file = file
        self._source = file.outline.file
        self._layout = Layout(self._source)
        self._hidden = hidden
        self.written: dict[Change, Written] = {}
        self.refused: dict[Change, str] = {}
        for change in file.changes:
            self._now = Written()
            try:
                self._write(change)
                if self._now.visible or self._now.others:
                    self.written[change] = self._now
            except Unspellable as error:
                self.refused[change] = str(error)

    def text(self) -> str:
        """Raises SourceError."""
        edits = [edit for each in self.written.values() for edit in (*each.others, *each.visible)]
        edits += (edit for each in self.written.values() for edit in each.breaks)
        edits += editing.add_imports(self._source, self._file.outline.body, self._imports())
        # Insertions at one offset must keep their order, which sorting them would not.
        joined: dict[tuple[int, int], str] = {}
        for edit in edits:
            joined[edit.start, edit.end] = joined.get((edit.start, edit.end), "") + edit.text
        return editing.apply_edits(self._source, (Edit(*at, text) for at, text in joined.items()))

    def draft(self, changes: Iterable[Change]) -> Draft:
        """With only these changes. Raises SourceError."""
        parts = [self.written[change] for change in changes if change in self.written]
        edits = (self._layout.keeping_lines(edit) for each in parts for edit in each.visible)
        return Draft(
            editing.apply_edits(self._source, edits),
            tuple(annotation for each in parts for annotation in each.annotations),
            tuple(self._imports()),
            self._file.module.postpones_annotations,
        )

    def _imports(self) -> set[tuple[str, str | None]]:
        spellers = (speller for each in self.written.values() for speller in each.spellers)
        return {wanted for speller in spellers for wanted in speller.imports}

    def _signatures(self, definition: Definition) -> Signatures:
        change = next((c for c in self._file.changes if c.definition is definition), None)
        holder = definition if isinstance(definition.node, tree.ClassDef) else definition.parent
        speller = SeenSpeller(scope_of(holder, self._file.module), definition.node)
        self._now.spellers.append(speller)
        names = change.names if change else {}
        return Signatures(self._file, self._layout, speller, definition, names)

    def _show(self, change: Change, name: str, text: str | None, edit: Edit | None) -> None:
        self._now.annotations.append(Annotation(self._file.key(change.definition), name, text))
        self._now.visible += filter(None, [edit])

    def _write(self, change: Change) -> None:
        definition, node, switch = change.definition, change.definition.node, change.switch
        signatures = self._signatures(definition)
        if isinstance(node, tree.ClassDef):
            self._buffers(change, node, signatures)
            return
        hidden = {name for name in (*change.names, RESULT) if (change, name) in self._hidden}
        is_written = change.may_split or RESULT not in hidden  # spelling it may add imports
        wanted = change.result if is_written else None
        result = signatures.annotation(wanted, node.returns) if wanted else None
        if switch and switch.constructor:
            self._generic_class(change, switch, signatures.speller)
            self._split(signatures, self._now.variable)
            hidden.add(RESULT)
        elif switch and (change.may_split or not hidden):
            overloads = signatures.overloads(switch)
            self._now.others.append(self._layout.lines_before(definition, overloads))
        elif hidden and change.may_split:
            self._split(signatures, result)
        for parameter in node.parameters:
            if parameter.name in change.names.keys() - hidden:
                text = signatures.annotation(change.names[parameter.name], parameter.annotation)
                edit = editing.annotate_parameter(self._source, parameter, text)
                self._show(change, parameter.name, text, edit)
        function = scope_of(definition, self._file.module)
        assert isinstance(function, Function)
        for name in keyword_dicts(function, change.names.keys() - hidden):
            text = signatures.speller.type(container(DICT, STR, ANY))
            self._now.others.append(Edit(name.end, name.end, f": {text}"))
        if result and RESULT not in hidden:
            self._show(change, RESULT, result, editing.annotate_result(node, result))
        elif change.result and node.returns and (change, OLD_RESULT) not in self._hidden:
            colon = self._source.text.index(":", node.returns.end)
            self._show(change, RESULT, None, Edit(node.closing, colon, ""))
        if not (hidden and (change.may_split or switch)):  # its lines are not being indented
            unit, width = self._layout.unit(definition), self._file.width
            self._now.breaks = wrapped(self._source, node, self._now.visible, unit, width)

    def _generic_class(self, change: Change, switch: Switch, speller: SeenSpeller) -> None:
        owner, constructor, cls = change.owner, switch.constructor, speller.scope
        assert constructor and isinstance(cls, Class)
        bases, edits = cls.node.bases, self._now.others
        if (
            any(isinstance(base, tree.Subscript | tree.Starred) for base in bases)
            or any(cls.parent.external_name(base) in _CLASH_WITH_GENERIC for base in bases)
            or not self._source.text[cls.node.end :].lstrip().startswith("(")
            or not bases
        ):
            raise Unspellable("its class cannot be made generic")
        earlier = next((each.variable for each in self.written.values() if each.variable), None)
        names = (f"_Output{number or ''}_co" for number in count())
        variable = earlier or next(name for name in names if name not in self._source.text)
        self._now.variable = variable
        if not earlier:
            if owner.node not in self._file.outline.body:
                raise Unspellable("only a class at the top level is made generic")
            line = f'{variable} = {speller.code("typing.TypeVar")}("{variable}", covariant=True)'
            edits.append(self._layout.lines_before(owner, [line, "", ""]))
        generic = f", {speller.code('typing.Generic')}[{variable}]"
        edits.append(Edit(bases[-1].end, bases[-1].end, generic))
        overloads = self._signatures(constructor).overloads(switch, owner.node.name)
        if constructor.parent is owner:
            edits.append(self._layout.lines_before(constructor, overloads))
        else:
            anything = speller.name("typing.Any")
            overloads.append(
                f"def __init__(self, *args: {anything}, **kwargs: {anything}) -> None: ..."
            )
            guarded = self._for_type_checkers(["", *overloads], change.definition, speller)
            edits.append(self._layout.lines_before(change.definition, [*guarded, ""]))

    def _split(self, signatures: Signatures, result: str | None) -> None:
        """Declare a method for type checkers, and move the real one into the `else` branch."""
        definition, speller = signatures.definition, signatures.speller
        assert isinstance(speller.scope, Class)
        if len(speller.scope.functions_by_name.get(definition.node.name, ())) > 1:
            raise Unspellable("it is one of several definitions, and cannot be declared apart")
        lines = ["", *(f"@{self._file.source(each)}" for each in definition.node.decorators)]
        lines += signatures.declaration(result, {})
        guarded = self._for_type_checkers(lines, definition, speller)
        self._now.others.append(self._layout.lines_before(definition, [*guarded, "else:", ""]))
        self._now.others += self._layout.indented(definition)

    def _buffers(self, change: Change, node: tree.ClassDef, signatures: Signatures) -> None:
        declared = declarations(node)
        plain: list[str] = []
        guarded: list[str] = []
        for name, wanted in change.names.items():
            old, is_hidden = declared.get(name), (change, name) in self._hidden
            if is_hidden and not change.may_split:
                continue
            text = signatures.annotation(wanted, old.annotation if old else None)
            if old and is_hidden:
                raise Unspellable(f"the true type of `{name}` would hurt TorchScript")
            if old:
                self._now.others.append(editing.replace(old.annotation, text))
            else:
                (guarded if is_hidden else plain).append(f"{name}: {text}")
            if not is_hidden and (not old or isinstance(old.target, tree.Name)):
                self._show(change, name, text, None)
        methods = (each for each in self._file.outline.definitions if each.node in node.body)
        if plain or guarded:
            if not (first := next(methods, None)):
                raise Unspellable("its class has no place for declarations")
            plain += self._for_type_checkers(guarded, first, signatures.speller) if guarded else []
            self._now.others.append(self._layout.lines_before(first, [*plain, ""]))

    def _for_type_checkers(
        self, lines: list[str], where: Definition, speller: SeenSpeller
    ) -> list[str]:
        unit = self._layout.unit(where)
        condition = speller.code("typing.TYPE_CHECKING")
        return [f"if {condition}:", *(unit * bool(line) + line for line in lines)]
