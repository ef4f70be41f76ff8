"""Turn the changes for one file into its new text."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count

from nncheck.analysis.scopes import Module
from nncheck.analysis.spelling import Unspellable
from nncheck.commands.annotate.proposals import Change, Form, Switch, Wanted
from nncheck.commands.annotate.spelling import SeenSpeller, scope_of
from nncheck.source import editing, tree
from nncheck.source.editing import Edit
from nncheck.source.locate import Definition, Outline
from nncheck.types import alternatives, union

_WIDEST_LINE = 88
_UNIONS = ("Union", "Optional")
_METHOD_KINDS = ("staticmethod", "classmethod")


class Writer:
    def __init__(self, outline: Outline, module: Module, changes: Iterable[Change]) -> None:
        self._outline = outline
        self._file = outline.file
        self._module = module
        self._speller = SeenSpeller(module)
        self._changes = {change.definition.node: change for change in changes}
        self._variable = ""

    def text(self) -> str:
        """Drops each change that cannot be written. Raises SourceError."""
        edits: list[Edit] = []
        imports: set[tuple[str, str | None]] = set()
        for change in sorted(self._changes.values(), key=lambda each: each.definition.first_line):
            if change.form is not Form.DROPPED:
                where, variable = change.definition, self._variable
                holder = where if isinstance(where.node, tree.ClassDef) else where.parent
                self._speller = SeenSpeller(scope_of(holder, self._module))
                try:
                    edits += list(self._edits(change))
                    imports |= self._speller.imports
                except Unspellable as error:
                    change.form, change.reason = Form.DROPPED, str(error)
                    self._variable = variable
        edits += editing.add_imports(self._file, self._outline.body, imports)
        # Insertions at one offset must keep their order, which sorting them would not.
        joined: dict[tuple[int, int], str] = {}
        for edit in edits:
            joined[edit.start, edit.end] = joined.get((edit.start, edit.end), "") + edit.text
        return editing.apply_edits(self._file, (Edit(*at, text) for at, text in joined.items()))

    def _edits(self, change: Change) -> Iterator[Edit]:
        node, switch = change.definition.node, change.switch
        if isinstance(node, tree.ClassDef):
            yield from self._buffers(change, node)
            return
        result = None
        if change.result:
            result = self._text_of(change.result, node.returns, change.definition)
        if switch and switch.constructor:
            yield from self._generic_class(change, switch)
            yield from self._hide(change, self._declaration(change.definition, self._variable, {}))
        elif switch:
            overloads = self._overloads(change.definition, switch, "result")
            yield self._lines_before(change.definition, overloads)
        elif change.form is not Form.PLAIN:
            yield from self._hide(change, self._declaration(change.definition, result, {}))
        if change.form is Form.HIDDEN:
            return
        for parameter in node.parameters:
            if wanted := change.names.get(parameter.name):
                text = self._text_of(wanted, parameter.annotation, change.definition)
                yield editing.annotate_parameter(self._file, parameter, text)
        if result and change.form is Form.PLAIN:
            yield editing.annotate_result(node, result)
        elif result and node.returns:  # it is false, and TorchScript infers the true one
            yield Edit(node.closing, self._file.text.index(":", node.returns.end), "")

    def _source(self, node: tree.Node) -> str:
        return self._file.text[node.start : node.end]

    def _text_of(self, wanted: Wanted, written: tree.Expr | None, where: Definition) -> str:
        if not (wanted.extends and written):
            return self._speller.annotation(wanted.type, where.node)
        options = list(self._options(written))
        options += sorted(map(self._speller.type, alternatives(wanted.type)))
        text = self._speller.union(options)
        if any(isinstance(each, tree.Quoted) for each in tree.walk(written)):
            return repr(text) if '"' in text else f'"{text}"'
        return self._speller.quoted_if_early(text, where.node)

    def _options(self, annotation: tree.Expr) -> Iterator[str]:
        """The members of a union, as they are written."""
        match annotation:
            case tree.Quoted():
                yield self._source(annotation).strip("'\"")
            case tree.BinOp(left=left, op="|", right=right):
                yield from (*self._options(left), *self._options(right))
            case tree.Subscript(value=head) if self._source(head).endswith(_UNIONS):
                for item in annotation.indices:
                    yield from self._options(item)
                yield from ["None"] * self._source(head).endswith("Optional")
            case _:
                yield self._source(annotation)

    def _declaration(
        self,
        definition: Definition,
        result: str | None,
        annotations: Mapping[str, str],
        parameters: list[tree.Parameter] | None = None,
    ) -> list[str]:
        """A signature without a body, with these annotations and parameters in place of its own."""
        function, change = definition.node, self._changes.get(definition.node)
        assert isinstance(function, tree.FunctionDef)
        parameters = parameters or function.parameters
        parts: list[str] = []
        for parameter, following in zip(parameters, [*parameters[1:], None], strict=True):
            text = self._source(parameter.annotation) if parameter.annotation else None
            if change and change.form is not Form.DROPPED and parameter.name in change.names:
                text = self._text_of(change.names[parameter.name], parameter.annotation, definition)
            text = annotations.get(parameter.name, text)
            if parameter.kind == "keyword" and not any(part[0] == "*" for part in parts):
                parts.append("*")
            stars = parameter.kind if parameter.kind in ("*", "**") else ""
            default = (" = ..." if text else "=...") * (parameter.default is not None)
            parts.append(f"{stars}{parameter.name}{f': {text}' if text else ''}{default}")
            if parameter.kind == "positional" and (not following or following.kind != "positional"):
                parts.append("/")
        result = result or (self._source(function.returns) if function.returns else None)
        head = f"{'async ' * function.is_async}def {function.name}("
        tail = f"){f' -> {result}' if result else ''}: ..."
        unit = self._unit(definition)
        if len(head + ", ".join(parts) + tail) + 2 * len(unit.expandtabs(4)) <= _WIDEST_LINE:
            return [head + ", ".join(parts) + tail]
        return [head, *(f"{unit}{part}," for part in parts), tail]

    def _overloads(self, definition: Definition, switch: Switch, carrier: str) -> list[str]:
        """One signature for each value of the flag, and one for a flag that is not known.

        `carrier` is "result", or the name of the generic class whose argument carries the result.
        """
        function = definition.node
        assert isinstance(function, tree.FunctionDef)
        flag = next(each for each in function.parameters if each.name == switch.flag)
        default = flag.default.value if isinstance(flag.default, tree.Constant) else None
        literal = self._speller.name("typing.Literal")
        either = union([switch.when_true, switch.when_false])
        cases = [
            (f"{literal}[{value}]", type_, parameters)
            for value, type_ in ((False, switch.when_false), (True, switch.when_true))
            for parameters in (
                [function.parameters] if value is default else _requiring(function, flag)
            )
        ]
        decorators = [self._source(each) for each in function.decorators]
        if "property" in decorators:
            raise Unspellable("a property cannot have overloads")
        kinds = [each for each in decorators if each in _METHOD_KINDS]
        lines: list[str] = []
        for text, type_, parameters in (*cases, ("bool", either, function.parameters)):
            annotations, result = {flag.name: text}, "None"
            if carrier == "result":
                result = self._speller.annotation(type_, definition.node)
            else:
                receiver = f"{carrier}[{self._speller.type(type_)}]"
                annotations[parameters[0].name] = (
                    receiver if self._module.postpones_annotations else f'"{receiver}"'
                )
            lines += [f"@{name}" for name in (self._speller.name("typing.overload"), *kinds)]
            lines += self._declaration(definition, result, annotations, parameters)
        return lines

    def _generic_class(self, change: Change, switch: Switch) -> Iterator[Edit]:
        owner, constructor = change.definition.parent, switch.constructor
        assert owner and constructor and isinstance(owner.node, tree.ClassDef)
        bases = owner.node.bases
        if not bases or any(isinstance(base, tree.Subscript | tree.Starred) for base in bases):
            raise Unspellable("its class is generic already")
        if not self._variable:
            names = (f"_Output{number or ''}_co" for number in count())
            self._variable = next(name for name in names if name not in self._file.text)
            top = owner
            while top.parent:
                top = top.parent
            maker = self._speller.name("typing.TypeVar")
            line = f'{self._variable} = {maker}("{self._variable}", covariant=True)'
            yield self._lines_before(top, [line, "", ""])
        yield Edit(
            bases[-1].end,
            bases[-1].end,
            f", {self._speller.name('typing.Generic')}[{self._variable}]",
        )
        overloads = self._overloads(constructor, switch, owner.node.name)
        if constructor.parent is owner:
            yield self._lines_before(constructor, overloads)
        else:
            anything = self._speller.name("typing.Any")
            overloads.append(
                f"def __init__(self, *args: {anything}, **kwargs: {anything}) -> None: ..."
            )
            guarded = self._for_type_checkers(overloads, change.definition)
            yield self._lines_before(change.definition, [*guarded, ""])

    def _hide(self, change: Change, declaration: list[str]) -> Iterator[Edit]:
        """Declare a method for type checkers, and move the real one into the `else` branch."""
        definition, function = change.definition, change.definition.node
        decorators = [self._source(each) for each in function.decorators]
        if any(each.endswith((".setter", ".getter", ".deleter")) for each in decorators):
            raise Unspellable("an accessor of a property cannot be declared apart")
        lines = [f"@{each}" for each in decorators] + declaration
        yield self._lines_before(
            definition, [*self._for_type_checkers(lines, definition), "else:", ""]
        )
        docstring = getattr(function.body[0], "value", None)
        kept: list[tree.Node] = [
            node
            for node in tree.walk(function)
            if isinstance(node, tree.Constant | tree.FString | tree.Special)
            and node is not docstring
        ]
        if isinstance(function, tree.FunctionDef):  # these may be replaced as a whole
            kept += filter(None, (function.returns, *(p.annotation for p in function.parameters)))
        texts = self._file.lines
        for line in range(definition.first_line, self._last_line(definition) + 1):
            start = self._file.line_starts[line - 1]
            if texts[line - 1].strip() and not any(n.start < start <= n.end for n in kept):
                yield Edit(start, start, self._unit(definition))

    def _last_line(self, definition: Definition) -> int:
        """Closing brackets and comments after the last node belong to the definition too."""
        lines, line, depth = self._file.lines, definition.last_line, self._indent(definition)
        while line < len(lines) and lines[line].startswith((f"{depth} ", f"{depth}\t")):
            line += 1
        return line

    def _buffers(self, change: Change, node: tree.ClassDef) -> Iterator[Edit]:
        declared = {
            (tree.dotted(each.target) or "").removeprefix("self."): each.annotation
            for each in reversed(list(tree.walk(*node.body, skip=(tree.ClassDef,))))
            if isinstance(each, tree.AnnAssign)
        }
        lines = []
        for name, wanted in change.names.items():
            text = self._text_of(wanted, declared.get(name), change.definition)
            if name not in declared:
                lines.append(f"{name}: {text}")
            elif change.form is Form.PLAIN:
                yield editing.replace(declared[name], text)
            else:
                raise Unspellable(change.reason)
        methods = (each for each in self._outline.definitions if each.parent is change.definition)
        if lines and (first := next((m for m in methods if m.node in node.body), None)):
            hidden = change.form is not Form.PLAIN
            lines = self._for_type_checkers(lines, first, gap=False) if hidden else lines
            yield self._lines_before(first, [*lines, ""])

    def _for_type_checkers(
        self, lines: list[str], where: Definition, *, gap: bool = True
    ) -> list[str]:
        unit, blank = self._unit(where), [""] * gap
        condition = self._speller.name("typing.TYPE_CHECKING")
        return [f"if {condition}:", *blank, *(unit + line for line in lines)]

    def _lines_before(self, definition: Definition, lines: list[str]) -> Edit:
        start, indent = self._file.line_starts[definition.first_line - 1], self._indent(definition)
        return Edit(
            start,
            start,
            "".join(f"{indent * bool(line)}{line}{self._file.newline}" for line in lines),
        )

    def _indent(self, definition: Definition) -> str:
        line = self._file.lines[definition.first_line - 1]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _unit(self, definition: Definition) -> str:
        """One level of the file's indentation."""
        outer = self._indent(definition.parent) if definition.parent else ""
        return self._indent(definition).removeprefix(outer) or "    "


def _requiring(function: tree.FunctionDef, flag: tree.Parameter) -> Iterator[list[tree.Parameter]]:
    """The parameters with the flag required: by position, and by keyword after earlier defaults."""
    index = function.parameters.index(flag)
    before, after = function.parameters[:index], function.parameters[index + 1 :]
    required = replace(flag, default=None)
    if flag.kind == "keyword" or not any(each.default for each in before):
        yield [*before, required, *after]
        return
    yield [*(replace(each, default=None) for each in before), required, *after]
    if flag.kind == "ordinary":
        rest = (each for each in (required, *after) if each.kind != "*")
        yield [
            *before,
            *(each if each.kind == "**" else replace(each, kind="keyword") for each in rest),
        ]
