"""Write a type as source code, in the style of its file, and collect the imports that it needs."""

import builtins
import re
from collections.abc import Iterator
from functools import lru_cache

from nncheck.analysis.names.annotations import class_of
from nncheck.analysis.names.scopes import Class, External, Module, Scope, bound_names, target_names
from nncheck.source import tree
from nncheck.source.cells import BROKEN
from nncheck.types import (
    BOOL,
    FLOAT,
    INT,
    NEVER,
    NONE,
    STR,
    AnyType,
    Instance,
    TupleType,
    Type,
    UnionType,
)

_OLD_GENERICS = {"list": "List", "dict": "Dict", "tuple": "Tuple", "set": "Set"}
_IMPORTED_BY_NAME = ("typing", "collections.abc")


class Unspellable(Exception):
    """The file has no way to name something. The message says why."""


class Speller:
    """Writes annotations for code that stands directly in `scope`. Methods raise Unspellable.

    With the offset `at`, it uses only the names that Python has bound when it gets there.
    """

    oldest_python = 0
    """The minor version, where the project states it."""

    def __init__(self, scope: Scope, at: int | None = None) -> None:
        self.scope = scope
        self.at = at
        self.imports: set[tuple[str, str | None]] = set()
        self.names: set[str] = set()
        """The global and builtin names that it has used."""

    def type(self, type_: Type) -> str:
        match type_:
            case UnionType(items) if type_ != NEVER:
                return self.union(sorted(map(self.type, items), key=lambda t: ("[" in t, t)))
            case TupleType(items, fallback) if fallback.name == "builtins.tuple":
                return f"{self.generic('tuple')}[{', '.join(map(self.type, items)) or '()'}]"
            case TupleType(fallback=instance) | (Instance() as instance):
                return "None" if instance == NONE else self.instance(instance)
            case AnyType():
                return self.unknown()
        raise Unspellable("a type cannot be written")

    def unknown(self) -> str:
        raise Unspellable("a type is not known")

    def instance(self, instance: Instance) -> str:
        module, _, name = instance.name.rpartition(".")
        if module == "builtins" and instance.arguments:
            held = [*map(self.type, instance.arguments), *["..."] * (name == "tuple")]
            return f"{self.generic(name)}[{', '.join(held)}]"
        if instance in (BOOL, INT, FLOAT, STR):
            return self.builtin(name)
        if instance.name in ("torch.Tensor", "torch.device", "torch.dtype"):
            return self.name(
                f"nnref.{name}" if self.scope.module.uses_only_nnref else instance.name
            )
        if (cls := class_of(instance)) and self._is_defined_above(cls):
            self.names.add(cls.name)
            return cls.name
        raise Unspellable(f"`{name}` cannot be named here")

    def union(self, parts: list[str]) -> str:
        """Of annotations as they are written."""
        others = [part for part in parts if part != "None"]
        has_none = len(others) < len(parts)
        if not others:
            return "None"
        if self.has_bars and not any(part[0] in "'\"" for part in parts):
            return " | ".join(others + ["None"] * has_none)
        text = ", ".join(others)
        text = f"{self.name('typing.Union')}[{text}]" if len(others) > 1 else text
        return f"{self.name('typing.Optional')}[{text}]" if has_none else text

    @property
    def has_bars(self) -> bool:
        style = _style(self.scope.module)
        return (style.allows_bars or self.oldest_python >= 10) and not style.prefers_unions

    @property
    def has_new_generics(self) -> bool:
        style = _style(self.scope.module)
        return (style.allows_generics or self.oldest_python >= 9) and not style.prefers_capitals

    def generic(self, name: str) -> str:
        """`list` or `List`, and so on."""
        if name in _OLD_GENERICS and not self.has_new_generics:
            return self.name(f"typing.{_OLD_GENERICS[name]}")
        return self.builtin(name)

    def builtin(self, name: str) -> str:
        if self.scope.lookup(name) != External(f"builtins.{name}"):
            raise Unspellable(f"`{name}` means something else here")
        self.names.add(name)
        return name

    def name(self, qualified: str) -> str:
        """How the file most often refers to something. If it has no way to, it is imported."""
        text = self._name(qualified)
        self.names.add(text.partition(".")[0])
        return text

    def _name(self, qualified: str) -> str:
        if known := self.imported_as(qualified):
            written = _style(self.scope.module).written
            return max(known, key=lambda text: len(re.findall(rf"(?<![\w.]){text}\b", written)))
        module, _, last = qualified.rpartition(".")
        by_name = module in _IMPORTED_BY_NAME
        bound = last if by_name else qualified.partition(".")[0]
        meaning, file = self.scope.lookup(bound), self.scope.module
        if by_name and meaning == External(qualified) and self._comes_by_star(module, last):
            return last
        if meaning or file.member(bound) or bound in file.bindings or bound in file.rebound:
            raise Unspellable(f"`{bound}` means something else in this file")
        self.imports.add((module, last) if by_name else (bound, None))
        return last if by_name else qualified

    def imported_as(self, qualified: str) -> list[str]:
        """The ways to write something that the file's imports allow here, the shortest first."""
        module, parts = self.scope.module, qualified.split(".")
        meanings = _style(module).imports
        return [
            ".".join([bound, *parts[cut:]])
            for cut in range(len(parts), 0, -1)
            for bound, (meant, statement) in meanings.items()
            if (meant == ".".join(parts[:cut]) or self._is_passed_on(bound, meant, parts[:cut]))
            and self.scope.lookup(bound) == module.own(bound)
            and self._is_above(statement)
        ]

    def first_binding(self, name: str) -> list[tree.Node]:
        """The statement, if any, from which on a global name has its meaning."""
        module = self.scope.module
        if imported := _style(module).imports.get(name):
            return [imported[1]]
        stars = [] if hasattr(builtins, name) else module.bindings.get("*", [])
        real = [each for each in stars if getattr(each, "module", "") != BROKEN]
        return (module.bindings.get(name) or real)[:1]

    def _is_above(self, node: tree.Node) -> bool:
        return self.at is None or node.start < self.at

    def _comes_by_star(self, source: str, name: str) -> bool:
        module = self.scope.module
        stars = (s for s in module.bindings.get("*", []) if isinstance(s, tree.Import))
        return name not in module.bindings and any(
            star.module == source and star in module.body and self._is_above(star) for star in stars
        )

    def _is_passed_on(self, bound: str, meant: str, parts: list[str]) -> bool:
        """Whether a name came from another module that has it, as `Final` from `torch.jit`."""
        is_ours = bound == parts[-1] and not meant.startswith("nnref")
        return is_ours and self.scope.module.own(bound) == External(".".join(parts))

    def _is_defined_above(self, cls: Class) -> bool:
        here = getattr(self.scope, "node", None)
        is_above = cls.node in self.scope.module.body and self._is_above(cls.node)
        is_above &= here is None or cls.node.start < here.start
        is_open = cls in (self.scope, self.scope.parent)
        return is_above and not is_open and self.scope.lookup(cls.name) is cls


class _Style:
    """How a file writes its annotations.

    `A | B` and `list[A]` fail on older Pythons, so they are used only where the file shows that it
    runs on none of those, and does not plainly prefer the older forms.
    """

    def __init__(self, module: Module) -> None:
        text = module.file.text
        self.written = " ".join(
            text[annotation.start : annotation.end]
            for node in tree.walk(*module.body, skip=(tree.Expr,))
            if (annotation := getattr(node, "annotation", None) or getattr(node, "returns", None))
        )
        evaluated = list(tree.walk(*_evaluated_annotations(module.body), skip=(tree.Quoted,)))
        self.allows_bars = module.postpones_annotations or any(
            isinstance(node, tree.BinOp) and node.op == "|" for node in evaluated
        )
        self.allows_generics = self.allows_bars or any(
            isinstance(node, tree.Subscript) and tree.dotted(node.value) in _OLD_GENERICS
            for node in evaluated
        )
        self.prefers_unions = self._prefers(r"\b(?:Optional|Union)\[", r"\|")
        self.prefers_capitals = self._prefers(
            r"\b(?:List|Dict|Tuple)\[", r"\b(?:list|dict|tuple)\["
        )
        self.imports = _certain_imports(module)

    def _prefers(self, old: str, new: str) -> bool:
        return len(re.findall(old, self.written)) > 2 * len(re.findall(new, self.written))


_style = lru_cache(maxsize=4)(_Style)


def _certain_imports(module: Module) -> dict[str, tuple[str, tree.Import]]:
    """Each name that is imported for sure and never means anything else, with its full name."""
    found: dict[str, tuple[str, tree.Import]] = {}
    changing, top = set(module.rebound), set(module.body)
    for statement in module.statements:
        if not isinstance(statement, tree.Import):
            deleted = target_names(statement.target) if isinstance(statement, tree.Delete) else []
            changing.update(bound_names(statement), deleted)
            continue
        for alias, bound in zip(statement.names, bound_names(statement), strict=True):
            is_plain = statement.module is None and alias.asname is None
            meant = bound if is_plain else ".".join(filter(None, (statement.module, alias.name)))
            if statement in top:
                found.setdefault(bound, (meant, statement))
            if bound in found and found[bound][0] != meant:
                changing.add(bound)
    return {name: item for name, item in found.items() if name not in changing}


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
