"""What a rule is given, and what it gives."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias, TypeVar

from nncheck.analysis.models import dispatch
from nncheck.analysis.names.project import Project
from nncheck.analysis.names.scopes import Class, Function, Module, Site
from nncheck.analysis.python.instances import Builder
from nncheck.analysis.script.compiler import Compiler
from nncheck.analysis.script.roots import Root, find_roots
from nncheck.findings import Severity, Unchecked
from nncheck.findings.selection import silenced_in
from nncheck.rules.checker_only import is_never_defined
from nncheck.rules.outcome import Clearing, Fix
from nncheck.source import tree
from nncheck.source.file import SourceFile

_Shared = TypeVar("_Shared")


class Analysis:
    """What the rules share while they check one file."""

    def __init__(self, project: Project, held_to: Collection[str] = ()) -> None:
        self.project = project
        self.held_to = held_to
        """The converters that every module is held to, by the names of their families."""
        self.builder = Builder(dispatch)
        self.compiler = Compiler(self.builder)
        self._shared: dict[object, Any] = {}  # Any: each value is what its key returns

    def shared(self, make: Callable[["Analysis"], _Shared]) -> _Shared:
        """What `make` returns, made once. For a further analysis that keeps results."""
        if make not in self._shared:
            self._shared[make] = make(self)
        made: _Shared = self._shared[make]
        return made


@dataclass
class Unit:
    """One file to check.

    A rule may report in any file that it reaches from this one. Its findings are kept until
    something changes that was read through `module.project` or a definition's `body`. So it may
    read a file's text only at the nodes that it has, and keep nothing from one file to the next.
    """

    analysis: Analysis
    module: Module

    @cached_property
    def definitions(self) -> list[Class | Function]:
        return list(self.module.definitions())

    @cached_property
    def module_classes(self) -> list[Class]:
        """Those that may have instances."""
        classes = (item for item in self.definitions if isinstance(item, Class))
        return [cls for cls in classes if cls.is_module and not is_never_defined(cls)]

    @cached_property
    def scripted(self) -> list[Root]:
        """What this file holds to TorchScript."""
        if self.module.uses_only_nnref:  # which has no compiler
            return []
        analysis, holds_all = self.analysis, "script" in self.analysis.held_to
        roots = find_roots(self.module, analysis.builder, analysis.compiler, holds_all)
        return [root for root in roots if not (root.cls and opts_out(root.cls, "script"))]


def is_module_code(function: Function) -> bool:
    """Whether it is a method of a module, or a function in a file that uses torch."""
    if function.owner is not None:
        return function.owner.may_be_module
    return function.parent is function.module and function.module.uses_torch


def opts_out(cls: Class, family: str) -> bool:
    file = cls.module.file
    silenced = silenced_lines(file).get(file.position(cls.node.start)[0], ())
    return family in silenced or is_never_defined(cls)


@lru_cache(maxsize=16)
def silenced_lines(file: SourceFile) -> dict[int, set[str]]:
    return silenced_in([f"{line}\n" for line in file.lines])


class Cause(NamedTuple):
    """A place that findings go back to, and what about it, if that is not its type."""

    site: Site
    aspect: str = ""


@dataclass(slots=True)
class Detection:
    """A finding, at nodes. The last five fields are those of `Located`."""

    site: Site
    code: str
    message: str
    hint: str
    severity: Severity = "error"
    notes: Sequence[tuple[Site, str]] = field(default_factory=list)
    fix: Fix | None = None
    statement: tree.Node | None = None
    clearing: Clearing = "never"
    covers: Site | None = None
    is_stated: bool = False
    causes: Sequence[Cause] = ()


Rule: TypeAlias = Callable[[Unit], Iterable[Detection | Unchecked]]
