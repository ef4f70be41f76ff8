"""Which functions must do without axes, since TorchScript cannot read jaxtyping's annotations."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from nncheck.analysis.index.contents import index
from nncheck.analysis.names.scopes import Function, Module
from nncheck.facts.script_limits import ENTRY_POINTS, SCRIPTING, UNCOMPILED
from nncheck.findings.text import counted, place_of
from nncheck.source import tree

_PROVISIONS = frozenset({
    *ENTRY_POINTS, *UNCOMPILED, "torch.jit.Attribute", "torch.jit.Final", "torch.jit.ScriptModule",
    "torch.jit._overload", "torch.jit._overload_method", "torch.jit.annotate",
    "torch.jit.interface", "torch.jit.is_scripting",
})  # fmt: skip
"""Code has these only so that someone can script it."""


class Scripting:
    """A library seldom scripts its own modules. That its users do shows in what it provides."""

    def __init__(self, modules: Iterable[Module], heeds_provisions: bool) -> None:
        self._provisions: dict[Path, str] = {}
        """For a package, the place of its first."""
        self._scripts = False
        self._spared: dict[Function, str] = {}
        for module in modules:
            for name, node in _uses_of_jit(module):
                self._scripts |= name in SCRIPTING
                if name in _PROVISIONS and heeds_provisions:
                    place = place_of(module.file.span(node.start, node.end))
                    self._provisions.setdefault(_package(module), f"{place} has `{name}`")

    def spares(self, function: Function, is_scripted: bool) -> bool:
        """For one that may compile. Any scripted code may call a function outside a class."""
        if is_scripted or (self._scripts and function.owner is None):
            self._spared[function] = ""
        elif provision := self._provisions.get(_package(function.module)):
            self._spared[function] = provision
        return function in self._spared

    def notes(self) -> list[str]:
        if not self._spared:
            return []
        count = counted(len(self._spared), "function")
        found = [f"TorchScript cannot read axes, so {count} that it may compile got none."]
        if provision := max(self._spared.values()):
            found.append(f"{provision}. If nobody scripts this package, pass --no-script.")
        return found


def _uses_of_jit(module: Module) -> Iterator[tuple[str, tree.Node]]:
    if b"jit" in module.file.data:  # only spares work
        for scope in (module, *module.definitions()):
            head = [] if isinstance(scope, Module) else scope.node.decorators
            bases = getattr(getattr(scope, "node", None), "bases", ())
            outside = tree.walk(*head, *bases)
            names = (node for node in outside if isinstance(node, tree.Name | tree.Attribute))
            for node in (*names, *index(scope).outer_names):
                yield scope.external_name(node) or "", node


def _package(module: Module) -> Path:
    """The outermost one. Files that are in none go by their folder."""
    folder = module.path.parent
    while (folder / "__init__.py").is_file() and (folder.parent / "__init__.py").is_file():
        folder = folder.parent
    return folder
