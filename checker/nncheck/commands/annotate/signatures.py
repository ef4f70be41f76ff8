"""The text of annotations, and of signatures that have no body."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from nncheck.analysis.names.scopes import Class, External
from nncheck.commands.annotate.changes import File, Switch, Wanted
from nncheck.commands.annotate.layout import Layout
from nncheck.source import tree
from nncheck.source.locate import Definition
from nncheck.spelling.seen import SeenSpeller
from nncheck.types import alternatives, union

_METHOD_KINDS = ("builtins.staticmethod", "builtins.classmethod")


@dataclass
class Signatures:
    """For one definition, whose parameters get the annotations in `names`. Raises Unspellable."""

    file: File
    layout: Layout
    speller: SeenSpeller
    definition: Definition
    names: Mapping[str, Wanted]

    def annotation(self, wanted: Wanted, written: tree.Expr | None) -> str:
        if not (wanted.extends and written):
            return self.speller.annotation(wanted.type)
        kept = list(self._options(written))
        options = [self.file.source(each) if each else "None" for each in kept]
        options += sorted(map(self.speller.type, alternatives(wanted.type)))
        text = self.speller.union(list(dict.fromkeys(options)))
        # `|` raises on a string, which a variable may hold.
        is_risky = "|" in text and not all(map(self._is_surely_a_type, filter(None, kept)))
        if is_risky or any(isinstance(each, tree.Quoted) for each in tree.walk(written)):
            return self.speller.quoted(text)
        return self.speller.quoted_if_early(text)

    def declaration(
        self,
        result: str | None,
        annotations: Mapping[str, str],
        parameters: list[tree.Parameter] | None = None,
    ) -> list[str]:
        """The signature, with these annotations and parameters in place of its own."""
        function = self._function
        parameters = parameters or function.parameters
        parts: list[str] = []
        for parameter, following in zip(parameters, [*parameters[1:], None], strict=False):
            text = self.file.source(parameter.annotation) if parameter.annotation else None
            if parameter.name in self.names:
                text = self.annotation(self.names[parameter.name], parameter.annotation)
            text = annotations.get(parameter.name, text)
            if parameter.kind == "keyword" and not any(part[0] == "*" for part in parts):
                parts.append("*")
            stars = parameter.kind if parameter.kind in ("*", "**") else ""
            default = (" = ..." if text else "=...") * (parameter.default is not None)
            parts.append(f"{stars}{parameter.name}{f': {text}' if text else ''}{default}")
            if parameter.kind == "positional" and (not following or following.kind != "positional"):
                parts.append("/")
        result = result or (self.file.source(function.returns) if function.returns else None)
        head = f"{'async ' * function.is_async}def {function.name}{self._type_parameters()}("
        tail = f"){f' -> {result}' if result else ''}: ..."
        unit = self.layout.unit(self.definition)
        if len(head + ", ".join(parts) + tail) + 2 * len(unit.expandtabs(4)) <= self.file.width:
            return [head + ", ".join(parts) + tail]
        return [head, *(f"{unit}{part}," for part in parts), tail]

    def overloads(self, switch: Switch, generic: str | None = None) -> list[str]:
        """One signature for each value of the flag, and one for a flag that is not known.

        With `generic`, the argument of that class carries the result.
        """
        function, speller = self._function, self.speller
        flag = next(each for each in function.parameters if each.name == switch.flag)
        default = flag.default.value if isinstance(flag.default, tree.Constant) else None
        literal = speller.name("typing.Literal")
        either = union([switch.when_true, switch.when_false])
        cases = [
            (f"{literal}[{value}]", type_, parameters)
            for value, type_ in ((False, switch.when_false), (True, switch.when_true))
            for parameters in (
                [function.parameters] if value is default else _requiring(function, flag)
            )
        ]
        kinds = [
            self.file.source(each)
            for each in function.decorators
            if speller.scope.external_name(each) in _METHOD_KINDS
        ]
        lines: list[str] = []
        for text, type_, parameters in (*cases, (speller.builtin("bool"), either, None)):
            annotations, result = {flag.name: speller.quoted_if_early(text)}, "None"
            if generic:
                receiver = speller.quoted(f"{generic}[{speller.type(type_)}]")
                annotations[function.parameters[0].name] = receiver
            else:
                result = speller.annotation(type_)
            lines += [f"@{name}" for name in (speller.code("typing.overload"), *kinds)]
            lines += self.declaration(result, annotations, parameters)
        return lines

    @property
    def _function(self) -> tree.FunctionDef:
        assert isinstance(self.definition.node, tree.FunctionDef)
        return self.definition.node

    def _type_parameters(self) -> str:
        """As in `def forward[T](...)`."""
        function, text = self._function, self.file.outline.file.text
        first = function.parameters[0].start if function.parameters else function.closing
        between = text[function.end : first].lstrip()
        return between[: between.rindex("]") + 1] if between.startswith("[") else ""

    def _options(self, annotation: tree.Expr) -> Iterator[tree.Expr | None]:
        """The members of a union. None is the one that `Optional` adds."""
        match annotation:
            case tree.Quoted():
                yield from self._options(annotation.value)
            case tree.BinOp(left=left, op="|", right=right):
                yield from (*self._options(left), *self._options(right))
            case tree.Subscript(value=head) if (name := self.speller.scope.external_name(head)) in (
                "typing.Union",
                "typing.Optional",
            ):
                for item in annotation.indices:
                    yield from self._options(item)
                yield from [None] * (name == "typing.Optional")
            case _:
                yield annotation

    def _is_surely_a_type(self, option: tree.Expr) -> bool:
        if isinstance(option, tree.Constant | tree.Subscript):
            return True
        return isinstance(self.speller.scope.resolve(option), Class | External)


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
