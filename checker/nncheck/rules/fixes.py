"""Build fixes: write a type in the style of its file, and put it in place."""

import re
from collections.abc import Iterator
from typing import Literal

from nncheck.analysis.annotations import class_of
from nncheck.analysis.scopes import Class, External, Function, Scope
from nncheck.facts.script_types import DEVICE, DICT, DTYPE, LIST, TUPLE, held
from nncheck.rules.outcome import Fix
from nncheck.source import editing, tree
from nncheck.types import (
    BOOL,
    FLOAT,
    INT,
    NONE,
    STR,
    TENSOR,
    Instance,
    TupleType,
    Type,
    UnionType,
    alternatives,
    spell,
)


class Unspellable(Exception):
    """A type cannot be written in this file."""


class Speller:
    """Writes types with the names that a file already uses, and notes the imports for the rest."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._imports: list[tuple[str, str | None]] = []

    def fix(self, edit: editing.Edit, *, is_safe: bool) -> Fix | None:
        """None if the edit changes nothing."""
        module = self._scope.module
        if module.file.text[edit.start : edit.end] == edit.text:
            return None
        return Fix(str(module.path), [(edit.start, edit.end, edit.text)], self._imports, is_safe)

    def type(self, type_: Type) -> str:
        """Raises Unspellable."""
        if type_ in (BOOL, INT, FLOAT, STR):
            return self._builtin(spell(type_))
        if type_ == NONE:
            return "None"
        if type_ in (TENSOR, DEVICE, DTYPE):
            package = "nnref" if self._scope.module.uses_only_nnref else "torch"
            return self.name(package, spell(type_), prefer_module=True)
        if (cls := class_of(type_)) and self._is_usable(cls):
            return cls.name
        match type_:
            case UnionType(items) if items:
                return self.union([self.type(item) for item in sorted(items, key=spell)])
            case TupleType(items) if cls is None:
                return f"{self._generic(TUPLE)}[{', '.join(map(self.type, items)) or '()'}]"
            case Instance(name, arguments) if name in (LIST, DICT, TUPLE) and arguments:
                listed = ", ".join(map(self.type, arguments)) + ", ..." * (name == TUPLE)
                return f"{self._generic(name)}[{listed}]"
        raise Unspellable

    def union(self, parts: list[str]) -> str:
        others = [part for part in parts if part != "None"]
        has_none = len(others) < len(parts)
        has_bar = self._allows("|") and not any(part[0] in "'\"" for part in parts)
        if len(others) == 1 and (not has_bar or self._means("Optional", "typing.Optional")):
            return f"{self.name('typing', 'Optional')}[{others[0]}]"
        parts = others + ["None"] * has_none
        if not has_bar or (len(others) > 1 and self._means("Union", "typing.Union")):
            return f"{self.name('typing', 'Union')}[{', '.join(parts)}]"
        return " | ".join(parts)

    def name(self, module: str, name: str, *, prefer_module: bool = False) -> str:
        if self._means(name, f"{module}.{name}"):
            return name
        if self._means(module, module):
            return f"{module}.{name}"
        wanted = module if prefer_module else name
        if self._scope.lookup(wanted) is not None or wanted in self._scope.module.bindings:
            raise Unspellable
        self._imports.append((module, None if prefer_module else name))
        return f"{module}.{name}" if prefer_module else name

    def _generic(self, name: str) -> str:
        plain = name.removeprefix("builtins.")
        if self._means(plain.title(), f"typing.{plain.title()}") or not self._allows("[]"):
            return self.name("typing", plain.title())
        return self._builtin(plain)

    def _allows(self, form: Literal["|", "[]"]) -> bool:
        """Whether `A | B` or `list[A]` works on every Python that can import the file now."""
        module = self._scope.module
        if module.postpones_annotations:
            return True
        text = module.file.text
        unquoted = [
            annotation
            for annotation in _evaluated_annotations(module.body)
            if {"'", '"'}.isdisjoint(text[annotation.start - 1 : annotation.end])
        ]
        for node in tree.walk(*unquoted):
            match node:
                case tree.BinOp(op="|"):
                    return True
                case tree.Subscript(value=tree.Name(id="list" | "tuple" | "dict")) if form == "[]":
                    return True
        return False

    def _builtin(self, name: str) -> str:
        if self._scope.lookup(name) != External(f"builtins.{name}"):
            raise Unspellable
        return name

    def _means(self, name: str, dotted: str) -> bool:
        """Whether a name is imported for sure, and not only for type checkers."""
        is_certain = any(
            item in self._scope.module.body for item in self._scope.module.bindings.get(name, [])
        )
        known_as = re.sub(r"^nnref\b", "torch", dotted)
        return is_certain and self._scope.lookup(name) == External(known_as)

    def _is_usable(self, cls: Class) -> bool:
        here = getattr(self._scope, "node", None)
        is_above = cls.parent is self._scope.module and (
            here is None or cls.node.start < here.start
        )
        return (
            is_above
            and self._scope.lookup(cls.name) is cls
            and cls not in (self._scope, self._scope.parent)
        )


def _evaluated_annotations(body: list[tree.Stmt]) -> Iterator[tree.Expr]:
    """Those that Python is sure to work out when it runs these statements."""
    for statement in body:
        match statement:
            case tree.ClassDef():
                yield from _evaluated_annotations(statement.body)
            case tree.FunctionDef(type_comment=None):
                annotations = [parameter.annotation for parameter in statement.parameters]
                yield from filter(None, [*annotations, statement.returns])
            case tree.AnnAssign():
                yield statement.annotation


def set_parameter(
    function: Function, parameter: tree.Parameter, type_: Type, *, is_safe: bool
) -> Fix | None:
    speller, file = Speller(function.parent), function.module.file
    # Where the compiler sees a list or a device, Python's callers may pass a tuple or a string.
    is_safe &= not any(held(option, LIST) or option == DEVICE for option in alternatives(type_))
    try:
        return speller.fix(
            editing.annotate_parameter(file, parameter, speller.type(type_)), is_safe=is_safe
        )
    except Unspellable:
        return None


def set_annotation(
    scope: Scope, annotation: tree.Node, type_: Type, *, is_safe: bool
) -> Fix | None:
    """Replace an annotation, unless a comment in it would be lost."""
    speller = Speller(scope.parent if isinstance(scope, Function) else scope)
    if "#" in scope.module.file.text[annotation.start : annotation.end]:
        return None
    try:
        return speller.fix(editing.replace(annotation, speller.type(type_)), is_safe=is_safe)
    except Unspellable:
        return None


def make_optional(scope: Scope, annotation: tree.Node, *, is_safe: bool) -> Fix | None:
    speller = Speller(scope.parent if isinstance(scope, Function) else scope)
    text = scope.module.file.text[annotation.start : annotation.end]
    try:
        return speller.fix(
            editing.replace(annotation, speller.union([text, "None"])), is_safe=is_safe
        )
    except Unspellable:
        return None


def make_final(cls: Class, annotation: tree.Node) -> Fix | None:
    speller, text = Speller(cls), cls.module.file.text[annotation.start : annotation.end]
    try:
        edit = editing.replace(annotation, f"{speller.name('typing', 'Final')}[{text}]")
    except Unspellable:
        return None
    return None if "Final" in text else speller.fix(edit, is_safe=True)


def annotate_variable(function: Function, assignment: tree.Node, type_: Type) -> Fix | None:
    """Turn `name = value` into `name: type = value`."""
    if not isinstance(assignment, tree.Assign) or len(assignment.targets) != 1:
        return None
    speller, end = Speller(function), assignment.targets[0].end
    try:
        return speller.fix(editing.Edit(end, end, f": {speller.type(type_)}"), is_safe=True)
    except Unspellable:
        return None


def declare_attribute(cls: Class, name: str, type_: Type, *, is_final: bool = False) -> Fix | None:
    """Annotate an attribute in the body of its class, where TorchScript will heed that."""
    inherited = [b for b in cls.mro[1:] if isinstance(b, Class) and b.annotations]
    is_hiding = bool(inherited) and not cls.annotations  # torch reads one class's annotations only
    if name in cls.annotations or name in cls.bindings or cls.decorators:
        return None
    speller = Speller(cls)
    try:
        if not cls.module.postpones_annotations and not is_hiding:
            text = speller.type(type_)
            line = f"{name}: " + (
                f"{speller.name('typing', 'Final')}[{text}]" if is_final else text
            )
        elif is_final and cls.member("__constants__") is None:
            line = f'__constants__ = ["{name}"]'
        else:
            return None
    except Unspellable:
        return None
    first = next(s for s in cls.body if not isinstance(s, tree.ExprStmt))
    edit = editing.insert_line(cls.module.file, first, line)
    return speller.fix(edit, is_safe=True) if edit else None
