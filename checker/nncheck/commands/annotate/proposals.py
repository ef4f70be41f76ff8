"""Decide which annotations to write, from the calls that were seen."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from nncheck.analysis.scopes import Module, bound_names
from nncheck.commands.annotate.generalise import generalise, is_unknown
from nncheck.commands.annotate.spelling import can_name, own_class
from nncheck.runtime.journal import Place, Seen, SeenAttribute, SeenCall
from nncheck.source import tree
from nncheck.source.locate import Definition, Outline
from nncheck.types import (
    ANY,
    FLOAT,
    INT,
    NONE,
    Instance,
    KeyedType,
    LiteralType,
    TupleType,
    Type,
    alternatives,
    as_instance,
    union,
    widen,
)

_RESULT_FLAGS = re.compile(r"(return|output|need)_\w+")
_RATES = re.compile(r"drop|prob|decay|momentum|ratio|^p$")
_TYPE_TESTS = ("isinstance", "torch.is_tensor", "torch.jit.isinstance")
_DISPLAYS = {tree.Tuple: "builtins.tuple", tree.List: "builtins.list", tree.Dict: "builtins.dict"}


class Form(IntEnum):
    """How much of a change TorchScript gets to read. A change that does harm moves down."""

    PLAIN = 0
    RESULT_HIDDEN = 1
    HIDDEN = 2
    DROPPED = 3


@dataclass(frozen=True, slots=True)
class Wanted:
    """An annotation. With `extends`, `type` is added to the one that is there."""

    type: Type
    extends: bool = False


@dataclass(frozen=True, slots=True)
class Switch:
    """A result that follows a flag of the call, or of the constructor given here."""

    flag: str
    when_true: Type
    when_false: Type
    constructor: Definition | None = None


@dataclass(eq=False, slots=True)
class Change:
    """All that is to be written for one method, or for the buffers of one class.

    `names` are parameters, or buffers. `classes` are those whose instances it was seen on.
    """

    definition: Definition
    names: dict[str, Wanted]
    result: Wanted | None = None
    switch: Switch | None = None
    classes: frozenset[Place] = frozenset()
    form: Form = Form.PLAIN
    reason: str = ""


@dataclass
class Proposer:
    """Works on one file. `false` has the annotations that the run contradicted."""

    outline: Outline
    module: Module
    false: set[Place]
    remarks: list[tuple[Definition, str]] = field(default_factory=list)

    def changes(
        self, calls: Mapping[Place, list[SeenCall]], buffers: Mapping[Place, list[SeenAttribute]]
    ) -> Iterator[Change]:
        for place, seen in sorted(calls.items()):
            definition = self.outline.around(place.line)
            if definition and (change := self._for_method(definition, place, seen, calls)):
                yield change
        for place, held in sorted(buffers.items()):
            definition = self.outline.around(place.line)
            if definition and (names := dict(self._buffers(definition, place.path, held))):
                yield Change(definition, names, classes=frozenset({place}))

    def _generalise(self, seen: Iterable[Type]) -> Type:
        return generalise(seen, lambda name: can_name(self.module, name))

    def _for_method(
        self,
        definition: Definition,
        place: Place,
        seen: list[SeenCall],
        calls: Mapping[Place, list[SeenCall]],
    ) -> Change | None:
        function = definition.node
        if not isinstance(function, tree.FunctionDef) or self._is_declared(definition):
            return None
        if function.type_comment:
            if any(each.line == place.line for each in self.false):
                self.remarks.append((definition, "its type comment is false, and was left"))
            return None
        change = Change(definition, {})
        change.classes = frozenset(call.module.place for call in seen if call.module)
        static = any(tree.dotted(each) == "staticmethod" for each in function.decorators)
        for parameter in function.parameters[not static :]:
            is_false = Place(place.path, place.line, "parameter", parameter.name) in self.false
            if parameter.annotation is None or is_false:
                values = list(_values(parameter, seen))
                if parameter.annotation is None and _expects_more(function, parameter, values):
                    why = "the code asks for its type, and the calls gave only one"
                    self.remarks.append(
                        (definition, f"`{parameter.name}` was not annotated: {why}")
                    )
                    continue
                if parameter.annotation is None and _expects_none(function, parameter):
                    values.append(Seen(NONE, fits=False))
                wanted = self._wanted(values, parameter.annotation, may_narrow=False)
                # `**kwargs` is mostly passed on, so one run's values say little about it.
                if wanted and (is_false or parameter.kind != "**"):
                    is_rate = (
                        wanted.type == INT and function.name == "__init__" and _is_rate(parameter)
                    )
                    change.names[parameter.name] = Wanted(FLOAT) if is_rate else wanted
        if function.returns is None or Place(place.path, place.line, "result") in self.false:
            self._add_result(change, function, seen, calls)
        return change if change.names or change.result else None

    def _is_declared(self, definition: Definition) -> bool:
        """Whether overloads, or a declaration for type checkers, already speak for a method."""
        return any(
            other.parent is definition.parent
            and other.node.name == definition.node.name
            and other is not definition
            and [type(getattr(each, "value", None)) for each in other.node.body] == [tree.Special]
            for other in self.outline.definitions
        )

    def _wanted(
        self, values: list[Seen], written: tree.Expr | None, *, may_narrow: bool
    ) -> Wanted | None:
        """A parameter may have callers that this run lacks, so it keeps what it allowed."""
        every = self._generalise(each.type for each in values)
        if written is None:
            return None if is_unknown(every) else Wanted(every)
        missed = self._generalise(each.type for each in values if not each.fits)
        text = self.outline.file.text[written.start : written.end]
        if re.search(r"Literal|['\"].*\s.*['\"]\s*\]", text) and missed != NONE:
            return None  # the log has no values or shapes to correct it from
        outgrown = (text, missed) == ("int", FLOAT) or re.fullmatch(r"[Tt]uple\[\w+\]", text)
        if missed == NONE or (
            not outgrown and (not may_narrow or any(each.fits for each in values))
        ):
            return None if missed == ANY else Wanted(missed, extends=True)
        return None if is_unknown(every) else Wanted(every)

    def _add_result(
        self,
        change: Change,
        function: tree.FunctionDef,
        seen: list[SeenCall],
        calls: Mapping[Place, list[SeenCall]],
    ) -> None:
        body = list(tree.walk(*function.body, skip=(tree.FunctionDef, tree.ClassDef, tree.Lambda)))
        returns = [node for node in body if isinstance(node, tree.Return) and node.value]
        if not returns and all(call.result.type == NONE for call in seen):
            is_stub = not any(isinstance(n, tree.Assign | tree.AugAssign | tree.Call) for n in body)
            if function.name == "__init__" or not is_stub:
                change.result = Wanted(NONE)
            return
        results = [call.result for call in seen]
        if function.returns is None and (doubt := _doubt(self.outline, body, returns, seen)):
            self.remarks.append((change.definition, f"its result was not annotated: {doubt}"))
            return
        change.result = self._built(change, returns, results) or self._wanted(
            results, function.returns, may_narrow=True
        )
        if change.result and len({widen(each.type) for each in results}) > 1:
            change.switch = self._call_switch(seen) or self._constructor_switch(change, seen, calls)
            if change.switch:
                change.result = Wanted(union([change.switch.when_true, change.switch.when_false]))

    def _built(
        self, change: Change, returns: list[tree.Return], results: list[Seen]
    ) -> Wanted | None:
        """The class itself, rather than a base, where every `return` builds an instance of it."""
        owner = change.definition.parent
        itself = (_source_name(each.value) in ("self", "cls()") for each in returns)
        if owner and owner.parent is None and returns and all(itself):
            return Wanted(own_class(self.module, owner.node.name))
        built = {
            tree.dotted(each.value.func) if isinstance(each.value, tree.Call) else None
            for each in returns
        }
        match list(built), list({each.type for each in results}):
            case [str(callee)], [Instance(name=name, arguments=()) as seen]:
                if callee.endswith(name.rpartition(".")[2]) and can_name(self.module, name):
                    return Wanted(seen)
        return None

    def _split(self, flags: Iterable[tuple[bool | None, SeenCall]]) -> tuple[Type, Type] | None:
        """The results with a flag on and off, if the flag alone tells them apart."""
        sides: dict[bool | None, list[Type]] = {}
        for value, call in flags:
            sides.setdefault(value, []).append(call.result.type)
        if sides.keys() != {True, False}:
            return None
        on, off = (self._generalise(sides[value]) for value in (True, False))
        return None if ANY in (on, off) or alternatives(on) & alternatives(off) else (on, off)

    def _call_switch(self, seen: list[SeenCall]) -> Switch | None:
        for index, (name, _, _) in enumerate(seen[0].parameters):
            if sides := self._split((_flag(call.parameters[index][1]), call) for call in seen):
                return Switch(name, *sides)
        return None

    def _constructor_switch(
        self, change: Change, seen: list[SeenCall], calls: Mapping[Place, list[SeenCall]]
    ) -> Switch | None:
        owner = change.definition.parent
        modules = [call.module for call in seen if call.module]
        if len(modules) < len(seen) or not owner or change.definition.node.name != "forward":
            return None
        own = {m.place for m in modules if self.outline.around(m.place.line) is owner}
        builders = [
            definition
            for place, built in calls.items()
            if any(c.name == "__init__" and c.module and c.module.place in own for c in built)
            and (definition := self.outline.around(place.line))
        ]
        # A base class comes earlier in the file than the class that overrides its constructor.
        constructor = max(builders, key=lambda each: each.first_line, default=None)
        if constructor and isinstance(constructor.node, tree.FunctionDef):
            for name in (parameter.name for parameter in constructor.node.parameters):
                values = (dict(module.flags).get(name) for module in modules)
                if sides := self._split(zip(values, seen, strict=True)):
                    return Switch(name, *sides, constructor)
        return None

    def _buffers(
        self, definition: Definition, path: str, held: list[SeenAttribute]
    ) -> Iterator[tuple[str, Wanted]]:
        nodes = list(tree.walk(*definition.node.body, skip=(tree.ClassDef,)))
        declared = {
            (tree.dotted(node.target) or "").removeprefix("self."): node
            for node in reversed(nodes)
            if isinstance(node, tree.AnnAssign)
        }
        registered: dict[str, list[tree.Expr]] = {}
        for node in nodes:
            match node:
                case tree.Call(
                    func=tree.Attribute(value=tree.Name(id="self"), attr="register_buffer"),
                    args=[tree.Constant(value=str(name)), value, *_],
                ) if name.isidentifier():
                    registered.setdefault(name, []).append(value)
        for name, values in registered.items():
            seen = self._generalise(e.value.type for e in held if e.name == name)
            if name in declared:
                place = Place(path, self.outline.line_of(declared[name]), "attribute", name)
                if place in self.false and NONE in alternatives(seen):
                    yield name, Wanted(NONE, extends=True)
            elif not is_unknown(seen):
                may_be_none = any(
                    _is_none(each) for each in tree.walk(*values, skip=(tree.Call, tree.Subscript))
                )
                yield name, Wanted(union([seen, NONE]) if may_be_none else seen)


def _source_name(node: tree.Expr | None) -> str | None:
    if isinstance(node, tree.Call):
        return f"{tree.dotted(node.func)}()"
    return tree.dotted(node) if node else None


def _is_none(node: tree.Node) -> bool:
    return isinstance(node, tree.Constant) and node.value is None


def _expects_none(function: tree.FunctionDef, parameter: tree.Parameter) -> bool:
    """Whether the code provides for None, and does not just refuse it."""
    for statement in tree.walk(*function.body, skip=(tree.Expr, tree.FunctionDef, tree.Assert)):
        refuses = isinstance(statement, tree.If) and isinstance(statement.body[0], tree.Raise)
        if not refuses and _tests_none(statement, parameter.name):
            return True
        if isinstance(statement, tree.Assign) and parameter.name in bound_names(statement):
            return _tests_none(statement.value, parameter.name)
    return False


def _expects_more(function: tree.FunctionDef, parameter: tree.Parameter, seen: list[Seen]) -> bool:
    """Whether the code provides for several types, of which the run has shown just one."""
    kinds = {widen(each.type) for each in seen} - {NONE}
    branches = (
        node
        for node in tree.walk(*function.body, skip=(tree.FunctionDef, tree.Assert))
        if isinstance(node, tree.IfExp)
        or (
            isinstance(node, tree.If)
            and not any(isinstance(s, tree.Raise) for s in (node.body[0], *node.orelse[:1]))
        )
    )
    return len(kinds) == 1 and any(
        isinstance(call, tree.Call)
        and tree.dotted(call.func) in _TYPE_TESTS
        and [tree.dotted(each) for each in call.args[:1]] == [parameter.name]
        for branch in branches
        for call in tree.walk(branch.test)
    )


def _tests_none(branch: tree.Node, name: str) -> bool:
    return isinstance(branch, tree.If | tree.IfExp) and any(
        isinstance(node, tree.Compare)
        and tree.dotted(node.operands[0]) == name
        and _is_none(node.operands[1])
        for node in tree.walk(branch.test)
    )


def _is_rate(parameter: tree.Parameter) -> bool:
    """Such as `drop=0`, which is seldom given anything else in a test."""
    zero = isinstance(parameter.default, tree.Constant) and parameter.default.value == 0
    return zero and _RATES.search(parameter.name) is not None


def _flag(seen: Seen) -> bool | None:
    return bool(seen.type.value) if isinstance(seen.type, LiteralType) else None


def _values(parameter: tree.Parameter, calls: list[SeenCall]) -> Iterator[Seen]:
    """What a parameter received, with its default; for `*args` and `**kwargs`, the items."""
    for call in calls:
        for name, seen, default in call.parameters:
            if name != parameter.name:
                continue
            if parameter.kind not in ("*", "**"):
                yield from filter(None, (seen, default))
            elif isinstance(seen.type, Instance | TupleType | KeyedType):
                yield Seen(as_instance(seen.type).arguments[-1], fits=False)


def _doubt(
    outline: Outline, body: list[tree.Node], returns: list[tree.Return], seen: list[SeenCall]
) -> str | None:
    """Why the calls that were seen may not show every kind of result."""
    kinds = {
        name
        for call in seen
        if isinstance(call.result.type, Instance | TupleType)
        for name in (as_instance(call.result.type).name, *as_instance(call.result.type).ancestors)
    }
    returned_at = {call.line for call in seen}
    for statement in returns:
        assert statement.value is not None
        value = statement.value
        for branch in (value.body, value.orelse) if isinstance(value, tree.IfExp) else (value,):
            kind = NONE.name if _is_none(branch) else _DISPLAYS.get(type(branch))
            if kind and kind not in kinds:
                return f"it can return a {kind.removeprefix('builtins.')}, and no call did"
        if outline.line_of(statement) not in returned_at and isinstance(value, tree.Attribute):
            return f"it can return `{value.attr}`, and no call did"
    used = {getattr(node, "attr", None) or getattr(node, "id", "") for node in body}
    values: dict[str, set[bool | None]] = {}
    for call in seen:
        given = [(name, _flag(value)) for name, value, _ in call.parameters]
        for name, flag in (*given, *(call.module.flags if call.module else ())):
            values.setdefault(name, set()).add(flag)
    for name, flags in sorted(values.items()):
        if name in used and _RESULT_FLAGS.fullmatch(name) and flags in ({True}, {False}):
            return f"it may follow `{name}`, which was {flags.pop()} in every call"
    return None
