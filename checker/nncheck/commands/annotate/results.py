"""Decide the annotation of a method's result, and whether it follows a flag."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from nncheck.analysis.index.contents import assigned_later
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Function
from nncheck.analysis.python.instances import Builder
from nncheck.commands.annotate.changes import Change, File, Switch, Wanted
from nncheck.commands.annotate.generalise import annotation_for, generalise
from nncheck.commands.annotate.inferred import Inferred, suits_bases
from nncheck.commands.annotate.returns import Exits, Uncovered
from nncheck.commands.annotate.terms import as_inferred, is_whole
from nncheck.runtime.journal import Seen, SeenCall
from nncheck.source import tree
from nncheck.source.locate import Definition
from nncheck.spelling.seen import can_name, own_class
from nncheck.types import (
    ANY,
    BOOL,
    NONE,
    Instance,
    LiteralType,
    Type,
    alternatives,
    is_subtype,
    union,
    widen,
)

_RESULT_FLAGS = re.compile(r"(return|output|need)_\w+")


@dataclass
class Result:
    """Of a method that has no such annotation, or a false one. `change` has its parameters'."""

    file: File
    change: Change
    function: Function
    calls: list[SeenCall]
    builder: Builder
    inferred: Inferred

    def wanted(self) -> Wanted:
        """Raises Uncovered."""
        written = self.function.node.returns
        if not any(way.value for way in self._exits.returns):
            acts = (tree.Assign, tree.AugAssign, tree.Call)
            if self.function.name != "__init__" and not any(
                isinstance(n, acts) for n in self._body
            ):
                raise Uncovered("it does nothing, so its type depends on its overrides")
            return Wanted(NONE)
        if built := self._built():
            return built
        values = [call.result for call in self.calls]
        if written is None:
            found = self.inferred.result(self.function)
            if is_whole(found) and all(is_subtype(each.type, found) for each in values):
                return Wanted(found)
            self._require_flags_varied()
        shown = {widen(each.type) for each in values}
        promised = declared(self.function.parent, written)
        values += [
            Seen(each, fits=promised != ANY and is_subtype(each, promised))
            for type_ in self._exits.results(self.calls)
            for each in alternatives(type_) - shown
        ]
        if wanted := annotation_for(self.file, values, written, may_narrow=True):
            if not (written or suits_bases(self.function, as_inferred(wanted.type))):
                raise Uncovered("the method that it overrides is annotated with another type")
            return wanted
        raise Uncovered("its values give no type that the file can name")

    def call_switch(self) -> Switch | None:
        for index, (name, _, _) in enumerate(self.calls[0].parameters):
            flags = [_flag(call.parameters[index][1]) for call in self.calls]
            if self._types.get(name) == BOOL and (sides := self._split(name, flags, "arguments")):
                return Switch(name, *sides)
        return None

    def inferred_switch(self) -> Switch | None:
        """For a flag that the run did not vary."""
        switch, wanted = self.inferred.switch(self.function), self.change.result
        return (
            switch
            if switch and wanted == Wanted(union([switch.when_true, switch.when_false]))
            else None
        )

    def constructor_switch(self, logged: Mapping[Definition, list[SeenCall]]) -> Switch | None:
        modules = [call.module for call in self.calls if call.module]
        owner, outline = self.function.owner, self.file.outline
        if len(modules) < len(self.calls) or self.function.name != "forward" or not owner:
            return None
        own = {m.place for m in modules if outline.around(m.place.line) is self.change.owner}
        builds = {
            definition: ours
            for definition, calls in logged.items()
            if definition.node.name == "__init__"
            and (ours := [call for call in calls if call.module and call.module.place in own])
        }
        # A base class comes earlier in the file than the class that overrides its constructor.
        constructor = max(builds, key=lambda each: each.first_line, default=None)
        for name in _kept_flags(builds[constructor]) if constructor else ():
            flags = [dict(module.flags).get(name) for module in modules]
            is_fixed = name not in assigned_later(owner)
            if is_fixed and (sides := self._split(name, flags, "attributes")):
                return Switch(name, *sides, constructor)
        return None

    @cached_property
    def _body(self) -> list[tree.Node]:
        skipped = (tree.FunctionDef, tree.ClassDef, tree.Lambda)
        return list(tree.walk(*self.function.body, skip=skipped))

    @cached_property
    def _types(self) -> dict[str, Type]:
        """Of the parameters, as they will be annotated."""
        types = {}
        for parameter in self.function.node.parameters[self.function.has_receiver :]:
            type_ = declared(self.function.parent, parameter.annotation)
            if wanted := self.change.names.get(parameter.name):
                type_ = union([type_, wanted.type]) if wanted.extends else wanted.type
            if parameter.kind not in ("*", "**"):
                types[parameter.name] = type_
        return types

    @cached_property
    def _exits(self) -> Exits:
        return Exits(self.function, self.builder, self._types)

    def _built(self) -> Wanted | None:
        """The class itself, rather than a base, where every `return` builds an instance of it."""
        if self._exits.falls_through:
            return None
        owner, module = self.change.owner, self.file.module
        names = {_source_name(way.value) for way in self._exits.returns}
        is_kept = all(len(self.function.bindings.get(name, ())) <= 1 for name in ("self", "cls"))
        if owner.parent is None and is_kept and names <= {"self", "cls()"}:
            return Wanted(own_class(module, owner.node.name))
        match list(names), list({call.result.type for call in self.calls}):
            case [str(source)], [Instance(name=name, arguments=()) as seen]:
                is_built = source.rpartition(".")[2] == f"{name.rpartition('.')[2]}()"
                return Wanted(seen) if is_built and can_name(module, name) else None
        return None

    def _require_flags_varied(self) -> None:
        """A flag such as `return_indices` may change a result in code that cannot be followed."""
        used = {getattr(node, "attr", None) or getattr(node, "id", "") for node in self._body}
        values: dict[str, set[bool | None]] = {}
        for call in self.calls:
            given = [(name, _flag(value)) for name, value, _ in call.parameters]
            for name, flag in (*given, *(call.module.flags if call.module else ())):
                values.setdefault(name, set()).add(flag)
        for name, flags in sorted(values.items()):
            if name in used and _RESULT_FLAGS.fullmatch(name) and flags in ({True}, {False}):
                raise Uncovered(f"it may follow `{name}`, which was {flags.pop()} in every call")

    def _split(self, name: str, flags: list[bool | None], kind: str) -> tuple[Type, Type] | None:
        """The results with a flag on and off, if it alone tells them apart. One for each call."""

        def side(value: bool) -> Type:
            calls = [call for call, flag in zip(self.calls, flags, strict=True) if flag is value]
            return generalise(self.file, self._exits.results(calls, **{kind: {name: value}}))

        try:
            on, off = (side(True), side(False)) if set(flags) == {True, False} else (ANY, ANY)
        except Uncovered:
            return None
        return None if ANY in (on, off) or alternatives(on) & alternatives(off) else (on, off)


def _kept_flags(builds: Iterable[SeenCall]) -> Iterator[str]:
    """The flags of a constructor that became the attribute of their name in every call."""
    kept: dict[str, bool] = {}
    for call in builds:
        attributes = dict(call.module.flags if call.module else ())
        for name, value, _ in call.parameters:
            is_kept = name in attributes and attributes[name] is _flag(value)
            kept[name] = kept.get(name, True) and is_kept
    return filter(kept.__getitem__, kept)


def _source_name(node: tree.Expr | None) -> str | None:
    if isinstance(node, tree.Call):
        return f"{tree.dotted(node.func)}()"
    return tree.dotted(node) if node else None


def _flag(seen: Seen) -> bool | None:
    return bool(seen.type.value) if isinstance(seen.type, LiteralType) else None
