"""What a name stands for: modules, classes, functions and variables, across files.

Everything is worked out when it is first asked for. None stands for a name that is not known.
"""

import builtins
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias, cast

from nncheck.analysis.names.once import once, syntactic
from nncheck.facts import library
from nncheck.source import tree
from nncheck.source.file import SourceFile
from nncheck.source.store import Notes, Sources
from nncheck.types import Type

_DEFINITIONS = (tree.FunctionDef, tree.ClassDef)


class Finder(Protocol):
    """The part of `Project` that scopes need."""

    sources: Sources

    def find(self, name: str, importer: "Module") -> "Module | External | None": ...
    def submodule(self, package: "Module", name: str) -> "Module | None": ...
    def ask(
        self, question: "Callable[[Class | Function], bool]", about: "Class | Function"
    ) -> bool: ...
    def is_installed(self, module: "Module") -> bool: ...
    def installed_torch(self) -> str | None: ...
    def oldest_python(self) -> tuple[int, ...]: ...


@dataclass(frozen=True, slots=True)
class External:
    """Something of torch, NumPy or the standard library, under its one public dotted name."""

    name: str

    @staticmethod
    @cache
    def named(name: str) -> "External":
        return External(library.public_name(name))

    def member(self, name: str) -> "External":
        return _member(self.name, name)


@cache
def _member(owner: str, name: str) -> External:
    return External.named(f"{owner}.{name}")


@dataclass(frozen=True, slots=True, eq=False)
class Variable:
    """A name that is given a value by anything but one definition or import."""

    scope: "Scope"
    name: str
    statements: Sequence[tree.Node]

    @property
    def value(self) -> tree.Expr | None:
        """The expression that it is set to, if there is just one."""
        match self.statements:
            case [tree.Assign(targets=[tree.Name(), *_], value=value)]:
                return value
            case [tree.AnnAssign(value=maybe)]:
                return maybe
        return None


class Scope:
    """A module, class or function, with the names that its body binds."""

    def __init__(self, parent: "Scope | None", name: str) -> None:
        self.parent = parent
        self.module: Module = parent.module if parent else cast(Module, self)
        self.name = name
        self._symbols: dict[str, Symbol | None] = {}
        self._visible: dict[str, Symbol | None] = {}
        self._definitions: dict[tree.Node, Class | Function] = {}
        self.derived: dict[object, Any] = {}  # Any: each value is what its key makes
        """What later steps have worked out from it, and keep for as long as it lives."""

    @property
    def body(self) -> list[tree.Stmt]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    @once
    def syntax(self) -> dict[object, Any]:
        """As `derived`, for what follows from its own nodes alone. It is kept with the tree.

        So it serves every project that reads that tree, and must hold no scope.
        """
        _ = self.body  # which thus counts as read
        return self.module.notes.setdefault(getattr(self, "node", None), {})

    @property
    def annotation_scope(self) -> "Scope":
        """Where the names in its annotations are looked up: for a signature, around it."""
        return self.parent if isinstance(self, Function) else self

    @once
    def qualname(self) -> str:
        """Its dotted name within its file."""
        if self.parent is None:
            return "<module>"
        return self.name if self.parent.parent is None else f"{self.parent.qualname}.{self.name}"

    @syntactic
    def statements(self) -> list[tree.Stmt]:
        """Its statements at every depth, without those of the definitions in it."""
        return list(nested_statements(self.body))

    @syntactic
    def bindings(self) -> dict[str, list[tree.Node]]:
        """For each name, the statements whose binding of it may be the last. `*` is a name."""
        return self._bind()

    def _bind(self) -> dict[str, list[tree.Node]]:
        bindings: dict[str, list[tree.Node]] = {}
        certain = set() if isinstance(self, Function) else set(self.body)
        for statement in self.statements:
            for name in bound_names(statement):
                replaces = statement in certain and not isinstance(statement, tree.AugAssign)
                if replaces and name != "*":
                    bindings.pop(name, None)
                bindings.setdefault(name, []).append(statement)
        return bindings

    @once
    def functions_by_name(self) -> "dict[str, list[Function]]":
        found: dict[str, list[Function]] = {}
        for statement in self.statements:
            if isinstance(statement, tree.FunctionDef):
                function = self.define(statement)
                assert isinstance(function, Function)
                found.setdefault(statement.name, []).append(function)
        return found

    @property
    def functions(self) -> "list[Function]":
        """The functions that are defined directly in it."""
        return [function for group in self.functions_by_name.values() for function in group]

    def define(self, node: tree.FunctionDef | tree.ClassDef) -> "Class | Function":
        """The scope of a definition in this one."""
        if node not in self._definitions:
            made = Class(self, node) if isinstance(node, tree.ClassDef) else Function(self, node)
            self._definitions[node] = made
        return self._definitions[node]

    def definitions(self) -> Iterator["Class | Function"]:
        """Every class and function in it, at any depth."""
        for statement in self.statements:
            if isinstance(statement, _DEFINITIONS):
                yield (inner := self.define(statement))
                yield from inner.definitions()

    def discard(self) -> None:
        """Empty it and the scopes in it, so that a cache that holds one holds nothing more."""
        for inner in self._definitions.values():
            inner.discard()
        vars(self).clear()

    def own(self, name: str) -> "Symbol | None":
        """What a name that is bound in this very scope stands for."""
        if name not in self._symbols:
            self._symbols[name] = None  # ends a cycle of imports or aliases
            self._symbols[name] = self._interpret(name)
        return self._symbols[name]

    def seen_from(self, inner: "Scope", name: str) -> "Symbol | None":
        """As `own`, for the code of this scope or of one in it."""
        return self.own(name)

    def lookup(self, name: str) -> "Symbol | None":
        """What a name stands for in code directly in this scope."""
        if name not in self._visible:
            self._visible[name] = self._look_outwards(name)
        return self._visible[name]

    def binder_of(self, name: str) -> "Scope | None":
        """The scope whose binding of a name the code directly in this one sees."""
        scope: Scope | None = self
        while scope is not None:
            if name in scope.bindings and (scope is self or not isinstance(scope, Class)):
                return scope
            scope = scope.parent
        return None

    def _look_outwards(self, name: str) -> "Symbol | None":
        if binder := self.binder_of(name):
            return binder.seen_from(self, name)
        known = self.module.own(name)
        return known or (External(f"builtins.{name}") if hasattr(builtins, name) else None)

    def resolve(self, node: tree.Expr) -> "Symbol | None":
        """What a name or a dotted name stands for."""
        if type(node) is tree.Name:  # and no `TypeVariable`
            return self.lookup(node.id)
        if type(node) is tree.Attribute and (base := self.resolve(node.value)) is not None:
            return None if isinstance(base, (Variable, Function)) else base.member(node.attr)
        return None

    def external_name(self, node: tree.Expr) -> str | None:
        """Such as "torch.nn.Linear" for `nn.Linear`."""
        symbol = self.resolve(node)
        return symbol.name if isinstance(symbol, External) else None

    def _interpret(self, name: str) -> "Symbol | None":
        return self._meaning(name, self.bindings.get(name, []))

    def _meaning(self, name: str, statements: Sequence[tree.Node]) -> "Symbol | None":
        imports = [item for item in statements if isinstance(item, tree.Import)]
        if imports and not isinstance(statements[0], tree.Parameter):
            # What follows the first import that works is a fallback for other installations.
            return next(filter(None, (self._imported(item, name) for item in imports)), None)
        if len(statements) == 1 and isinstance(statements[0], _DEFINITIONS):
            return self.define(statements[0])
        variable = Variable(self, name, statements)
        if variable.value is not None and tree.dotted(variable.value):
            outer = self.parent if tree.dotted(variable.value) == name else None
            return (outer or self).resolve(variable.value) or variable
        return variable if statements else None

    def _imported(self, statement: tree.Import, name: str) -> "Symbol | None":
        here = self.module
        alias = next(a for a in statement.names if (a.asname or a.name.partition(".")[0]) == name)
        if statement.module is None:
            return here.project.find(alias.name if alias.asname else name, here)
        source = here.project.find(statement.module, here)
        return source and source.member(alias.name)


class Site(NamedTuple):
    """A node, and the scope in which it stands."""

    scope: Scope
    node: tree.Node

    @property
    def line(self) -> int:
        return self.scope.module.file.position(self.node.start)[0]

    def shares_line(self, other: "Site") -> bool:
        return self.scope.module is other.scope.module and self.line == other.line

    def quoted(self, longest: int) -> str:
        """Its code, on one line and in backticks."""
        text = " ".join(self.scope.module.file.text[self.node.start : self.node.end].split())
        return f"`{text if len(text) <= longest else text[: longest - 3] + '...'}`"


class Module(Scope):
    """`folder` holds the submodules of a package."""

    is_notebook = False

    def __init__(
        self,
        project: Finder,
        path: Path,
        name: str,
        body: list[tree.Stmt],
        folder: Path | None,
        notes: Notes | None = None,
    ) -> None:
        super().__init__(None, name)
        self._body = body
        self.notes = {} if notes is None else notes
        self.project = project
        self.path = path
        self.folder = folder
        self.declared_types: dict[tree.Expr, Type] = {}

    @property
    def body(self) -> list[tree.Stmt]:
        return self._body

    @property
    def file(self) -> SourceFile:
        return self.project.sources.file(self.path)

    @syntactic
    def postpones_annotations(self) -> bool:
        imports = self.bindings.get("annotations", [])
        return any(isinstance(i, tree.Import) and i.module == "__future__" for i in imports)

    @syntactic
    def packages(self) -> frozenset[str]:
        """The top-level packages that it imports."""
        imports = [item for item in self.statements if isinstance(item, tree.Import)]
        names = [item.module or alias.name for item in imports for alias in item.names]
        return frozenset(name.partition(".")[0] for name in names)

    @property
    def uses_torch(self) -> bool:
        """Whether it imports torch, or nnref in its place."""
        return "torch" in self.packages or self.uses_only_nnref

    @once
    def is_foreign(self) -> bool:
        """Whether it is a library's, and knows nothing of torch. Such code can be vast."""
        return not self.uses_torch and self.project.is_installed(self)

    @property
    def uses_only_nnref(self) -> bool:
        is_outside = self.name.partition(".")[0] != "nnref"
        return is_outside and "nnref" in self.packages and "torch" not in self.packages

    @syntactic
    def rebound(self) -> frozenset[str]:
        """The names that a function declares `global`."""
        definitions = (item for item in self.statements if isinstance(item, tree.Definition))
        return frozenset(name for item in definitions for name in item.global_names)

    def is_renewed(self, name: str) -> bool:
        """Whether what the name stands for depends on how far the top level has run."""
        return False

    def adds_methods_to(self, cls: "Class") -> bool:
        """Whether the top level gives a class methods that its own body does not show."""
        return False

    def member(self, name: str) -> "Symbol | None":
        return self.own(name) or self.project.submodule(self, name)

    def _interpret(self, name: str) -> "Symbol | None":
        if name in self.bindings or name.startswith("__"):
            return super()._interpret(name)
        for statement in reversed(self.bindings.get("*", [])):
            assert isinstance(statement, tree.Import)
            source = self.project.find(statement.module or "", self)
            if isinstance(source, External):
                if library.exists(member := source.member(name).name):
                    return External(member)
            elif source is not None and source.exports(name) and (found := source.own(name)):
                return found
        return None

    def exports(self, name: str) -> bool:
        """Whether `import *` may take this name."""
        match self.bindings.get("__all__"):
            case [tree.Assign(value=tree.List(items=items) | tree.Tuple(items=items))]:
                return any(not isinstance(i, tree.Constant) or i.value == name for i in items)
        return not name.startswith("_")


class Definition(Scope):
    parent: Scope
    node: tree.FunctionDef | tree.ClassDef

    @property
    def body(self) -> list[tree.Stmt]:
        return self.node.body

    @once
    def decorators(self) -> dict[str, tree.Expr]:
        """Each decorator by its external name, called or not; others go by `?` and their text."""
        found = {}
        for decorator in self.node.decorators:
            target = decorator.func if isinstance(decorator, tree.Call) else decorator
            found[self.parent.external_name(target) or f"?{tree.dotted(target)}"] = decorator
        return found


class Function(Definition):
    node: tree.FunctionDef

    def __init__(self, parent: Scope, node: tree.FunctionDef) -> None:
        super().__init__(parent, node.name)
        self.node = node

    def _bind(self) -> dict[str, list[tree.Node]]:
        bindings = super()._bind()
        for parameter in self.node.parameters:
            bindings.setdefault(parameter.name, []).insert(0, parameter)
        for statement in self.statements:
            if isinstance(statement, tree.Simple):
                for name in statement.names:
                    bindings.pop(name, None)
        return bindings

    @property
    def owner(self) -> "Class | None":
        return self.parent if isinstance(self.parent, Class) else None

    @property
    def has_receiver(self) -> bool:
        """Whether its first parameter is `self` or `cls`."""
        return self.owner is not None and "builtins.staticmethod" not in self.decorators

    @property
    def is_property(self) -> bool:
        return not self.decorators.keys().isdisjoint(library.PROPERTIES)

    @once
    def overloads(self) -> "list[Function]":
        """The other definitions of its name that declare one of its signatures."""
        namesakes = self.parent.functions_by_name.get(self.name, [])
        marks = ("typing.overload", "torch.jit._overload", "torch.jit._overload_method")
        return [f for f in namesakes if f is not self and not f.decorators.keys().isdisjoint(marks)]

    @property
    def is_generator(self) -> bool:
        """Whether a call gives a generator or a coroutine, and not the function's result."""
        return self.node.is_async or self.node.yields

    @property
    def assigned_attributes(self) -> set[str]:
        """The names of the attributes that it assigns, on whatever object."""
        return set(self.node.attribute_writes)


class Class(Definition):
    node: tree.ClassDef

    def __init__(self, parent: Scope, node: tree.ClassDef) -> None:
        super().__init__(parent, node.name)
        self.node = node
        self._order: list[Class | External | None] | None = None
        self._members: dict[tuple[str, Class | None], Symbol | None] = {}

    @property
    def mro(self) -> "list[Class | External | None]":
        """Itself and its ancestors, in the order in which Python looks. None: an unknown base."""
        if self._order is None:
            self._order = [self, None]  # ends a cycle of bases
            self._order = [self, *self._ancestors()]
        return self._order

    @once
    def external_bases(self) -> frozenset[str]:
        return frozenset(base.name for base in self.mro if isinstance(base, External))

    @property
    def is_module(self) -> bool:
        return "torch.nn.Module" in self.external_bases

    @property
    def may_be_module(self) -> bool:
        """Whether it is one, or else has a `forward` and a base that is not known."""
        return self.is_module or (None in self.mro and self.member("forward") is not None)

    @syntactic
    def annotations(self) -> dict[str, tree.AnnAssign]:
        """The annotated names of its own body."""
        annotated = (item for item in self.statements if isinstance(item, tree.AnnAssign))
        return {a.target.id: a for a in annotated if isinstance(a.target, tree.Name)}

    @once
    def replaced_members(self) -> frozenset[str]:
        """The names that its methods assign on the class, through `__class__` or `type`."""
        return frozenset(name for f in self.functions for name in f.node.class_writes)

    def member(self, name: str, after: "Class | None" = None) -> "Symbol | None":
        """A member of the class or an ancestor; with `after`, as `super()` finds it there."""
        if (name, after) not in self._members:
            self._members[name, after] = self._inherit(name, after)
        return self._members[name, after]

    def _inherit(self, name: str, after: "Class | None") -> "Symbol | None":
        for base in self.mro[self.mro.index(after) + 1 if after in self.mro and after else 0 :]:
            if isinstance(base, Class):
                if name in base.bindings:
                    return base.own(name)
            elif base is None:
                return None
            elif library.has_member(base.name, name):
                return External(f"{base.name}.{name}")
        return None

    def _interpret(self, name: str) -> "Symbol | None":
        namesakes = self.functions_by_name.get(name, [])  # a property's setter follows its getter
        return next((f for f in namesakes if f.is_property), None) or super()._interpret(name)

    def _ancestors(self) -> "list[Class | External | None]":
        lines: list[Class | External | None] = []
        for node in self.node.bases:
            base = self.parent.resolve(node.value if isinstance(node, tree.Subscript) else node)
            if isinstance(base, Class) and base is not self:
                lines += base.mro
            elif isinstance(base, External):
                lines += [base, *map(External, library.ancestors(base.name))]
            else:
                lines.append(None)
        lines += [None] * self.module.adds_methods_to(self)
        # Keeping the last of each puts a shared ancestor after all that inherit from it.
        return list(dict.fromkeys(reversed(lines)))[::-1]


Symbol: TypeAlias = Module | Class | Function | External | Variable


def nested_statements(body: Sequence[tree.Stmt]) -> Iterator[tree.Stmt]:
    for statement in body:
        yield statement
        match statement:
            case tree.If(test=test) if (tree.dotted(test) or "").endswith("TYPE_CHECKING"):
                yield from nested_statements(statement.orelse or statement.body)
            case tree.If() | tree.For() | tree.While():
                yield from nested_statements(statement.body + statement.orelse)
            case tree.With():
                yield from nested_statements(statement.body)
            case tree.Try():
                handled = [inner for handler in statement.handlers for inner in handler.body]
                rest = statement.orelse + handled + statement.finalbody
                yield from nested_statements(statement.body + rest)
            case tree.Match():
                yield from nested_statements([s for case in statement.cases for s in case.body])


def bound_names(statement: tree.Stmt) -> list[str]:
    """The names that a statement itself binds."""
    match statement:
        case tree.Assign():
            return target_names(*statement.targets)
        case tree.AnnAssign(value=None):
            return []
        case tree.AnnAssign() | tree.AugAssign() | tree.For():
            return target_names(statement.target)
        case tree.FunctionDef() | tree.ClassDef() | tree.TypeAlias():
            return [statement.name]
        case tree.Import():
            return [alias.asname or alias.name.partition(".")[0] for alias in statement.names]
        case tree.With():
            return target_names(*(item.target for item in statement.items if item.target))
        case tree.Try(handlers=branches) | tree.Match(cases=branches):
            return [name for branch in branches for name in branch.names]
    return []


def defaults_to_none(parameter: tree.Parameter) -> bool:
    return isinstance(parameter.default, tree.Constant) and parameter.default.value is None


def target_names(*targets: tree.Expr) -> list[str]:
    names = []
    for target in targets:
        if isinstance(target, tree.Name):
            names.append(target.id)
        elif isinstance(target, tree.Tuple | tree.List):
            names += target_names(*target.items)
        elif isinstance(target, tree.Starred):
            names += target_names(target.value)
    return names
