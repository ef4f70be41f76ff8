"""Which functions must do without axes, since TorchScript cannot read jaxtyping's annotations."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from nncheck.analysis.index.contents import index
from nncheck.analysis.names.scopes import Module
from nncheck.commands.annotate.changes import Change, File
from nncheck.commands.annotate.scripted import Scripted
from nncheck.facts.script_limits import ENTRY_POINTS, SCRIPTING, UNCOMPILED
from nncheck.findings import shown_path
from nncheck.findings.text import counted, located, place_of
from nncheck.source import tree

_PROVISIONS = frozenset({
    *ENTRY_POINTS, *UNCOMPILED, "torch.jit.Attribute", "torch.jit.Final", "torch.jit.ScriptModule",
    "torch.jit._overload", "torch.jit._overload_method", "torch.jit.annotate",
    "torch.jit.interface", "torch.jit.is_scripting",
})  # fmt: skip
"""Code has these only so that someone can script it."""


class Scripting:
    """A library seldom scripts its own modules, but its users may.

    If the user `has_decided` on TorchScript, nothing is protected on a suspicion.
    """

    def __init__(
        self, scripted: Scripted, modules: Sequence[Module], has_decided: bool, is_static: bool
    ) -> None:
        self._scripted = replace(scripted, blind_spots=[]) if has_decided else scripted
        self._reasons: dict[Path, str] = {}
        """Why each of these packages is protected."""
        uses = [(module, *use) for module in modules for use in _uses_of_jit(module)]
        for module, name, node in () if has_decided else uses:
            if name in _PROVISIONS:
                place = place_of(module.file.span(node.start, node.end))
                self._reasons.setdefault(_package(module.path), f"{place} has `{name}`")
        for package in (_package(m.path) for m in modules if is_static and not has_decided):
            if (package / "__init__.py").is_file():
                self._reasons.setdefault(package, f"The users of `{package.name}` may script it")
        scripts = scripted.lineage or any(name in SCRIPTING for _, name, _ in uses)
        self._may_call_any = bool(scripts) and not is_static
        """A run shows which classes are scripted, but not which functions they call."""

    def protects(self, file: File, change: Change) -> bool:
        return (
            _package(file.module.path) in self._reasons
            or self._scripted.may_compile(file, change)
            or (self._may_call_any and change.definition.parent is None)
        )

    def notes(self, spared: Sequence[File]) -> list[str]:
        """`spared` has the file of each function that was protected."""
        count = counted(len(spared), "function")
        notes = [f"TorchScript cannot read axes, so {count} that it may compile got none."]
        for spot in self._scripted.blind_spots[:1]:
            place = located(shown_path(Path(spot.path)), spot.first_line)
            notes.append(f"{place} may script any of them. If it does not, pass --no-script.")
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
