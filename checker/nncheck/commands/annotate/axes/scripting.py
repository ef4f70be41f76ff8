"""Which functions must do without axes, since TorchScript cannot read jaxtyping's annotations."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from nncheck.analysis.index.contents import index
from nncheck.analysis.names.scopes import Module
from nncheck.commands.annotate.changes import Change, File
from nncheck.commands.annotate.scripted import Scripted
from nncheck.facts.script_limits import ENTRY_POINTS, UNCOMPILED
from nncheck.findings.text import counted, place_of
from nncheck.source import tree

_PROVISIONS = frozenset({
    *ENTRY_POINTS, *UNCOMPILED, "torch.jit.Attribute", "torch.jit.Final", "torch.jit.ScriptModule",
    "torch.jit._overload", "torch.jit._overload_method", "torch.jit.annotate",
    "torch.jit.interface", "torch.jit.is_scripting",
})  # fmt: skip
"""Code has these only so that someone can script it."""


class Scripting:
    """A library seldom scripts its own modules, but its users may."""

    def __init__(self, scripted: Scripted) -> None:
        self._scripted = scripted
        self._reasons: dict[Path, str] = {}
        """Why each of these packages is protected."""

    def heed_provisions(self, modules: Iterable[Module]) -> None:
        """Protect the packages that provide for being scripted."""
        for module in modules:
            for name, node in _uses_of_jit(module):
                if name in _PROVISIONS:
                    place = place_of(module.file.span(node.start, node.end))
                    self._reasons.setdefault(_package(module.path), f"{place} has `{name}`")

    def heed_importers(self, modules: Iterable[Module]) -> None:
        """Protect every package, since code that is not in sight may import it."""
        for package in {_package(module.path) for module in modules}:
            if (package / "__init__.py").is_file():
                self._reasons.setdefault(package, f"The users of `{package.name}` may script it")

    def protects(self, file: File, change: Change) -> bool:
        is_of_package = _package(file.module.path) in self._reasons
        return is_of_package or self._scripted.may_compile(file, change)

    def notes(self, spared: Sequence[File]) -> list[str]:
        """`spared` has the file of each function that was protected."""
        count = counted(len(spared), "function")
        notes = [f"TorchScript cannot read axes, so {count} that it may compile got none."]
        for package in dict.fromkeys(_package(file.module.path) for file in spared):
            if reason := self._reasons.get(package):
                notes.append(f"{reason}. If nobody scripts this package, pass --no-script.")
        return notes if spared else []


def _uses_of_jit(module: Module) -> Iterator[tuple[str, tree.Node]]:
    if b"jit" in module.file.data:  # only spares work
        for scope in (module, *module.definitions()):
            head = [] if isinstance(scope, Module) else scope.node.decorators
            bases = getattr(getattr(scope, "node", None), "bases", ())
            outside = tree.walk(*head, *bases)
            names = (node for node in outside if isinstance(node, tree.Name | tree.Attribute))
            for node in (*names, *index(scope).outer_names):
                yield scope.external_name(node) or "", node


@cache
def _package(path: Path) -> Path:
    """The outermost one. Files that are in none go by their folder."""
    folder = path.parent
    while (folder / "__init__.py").is_file() and (folder.parent / "__init__.py").is_file():
        folder = folder.parent
    return folder
