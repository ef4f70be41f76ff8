"""The clashes of sizes that a file leads to."""

from collections.abc import Hashable, Iterator, Sequence
from typing import TypeGuard

from nncheck.analysis.domains.tensors.roots import Root, is_concrete
from nncheck.analysis.domains.tensors.search import Search
from nncheck.analysis.domains.tensors.trail import Clash
from nncheck.analysis.index.contents import index
from nncheck.analysis.models import dispatch
from nncheck.analysis.names.scopes import Class, External, Function, Module, Scope
from nncheck.analysis.python.constants import Globals
from nncheck.facts import library
from nncheck.source import tree

_STEPS_FOR_ALL = 2000
"""Up to so many statements, every way into a file is followed."""
_STEPS_FOR_MORE_CLASSES = 8000
"""Up to so many, more functions that build the same model are, while some class has not run."""


class Survey:
    def __init__(self) -> None:
        self._world = Globals(dispatch)
        self._found: dict[Module, list[Clash]] = {}
        self._models: dict[Scope, frozenset[Class | External]] = {}

    def clashes(self, module: Module, definitions: Sequence[Class | Function]) -> list[Clash]:
        if module not in self._found:
            found: dict[Hashable, Clash] = {}
            for clash in self._search(module, definitions):
                old = found.setdefault(clash.key, clash)
                found[clash.key] = clash if clash.is_certain > old.is_certain else old
            sure = {clash.origin for clash in found.values() if clash.is_certain}
            self._found[module] = [
                c for c in found.values() if c.is_certain or c.origin not in sure
            ]
        return self._found[module]

    def _search(self, module: Module, definitions: Sequence[Class | Function]) -> Iterator[Clash]:
        """What the code itself builds comes first, as it shows how the classes are meant."""
        classes = {d: None for d in definitions if isinstance(d, Class) and d.may_be_module}
        roots: list[Root] = [module] * bool(self._built_by(module))
        roots += [
            *classes,
            *(function for function in module.functions if self._built_by(function)),
        ]
        steps, seen, passed = 0, set[frozenset[Class | External]](), set[tree.Node]()
        known: set[Hashable] = set()
        for root in sorted(roots, key=lambda root: (not is_concrete(root), -_place(root))):
            models = self._built_by(root) if isinstance(root, Function) else None
            is_done = models in seen and (not classes or steps > _STEPS_FOR_MORE_CLASSES)
            if steps > _STEPS_FOR_ALL and (
                is_done or (isinstance(root, Class) and root not in classes)
            ):
                continue
            yield from (found := (search := Search(self._world, root)).clashes(passed, known))
            known.update(clash.key for clash in found if clash.is_certain)
            steps += search.steps
            seen.update(filter(None, [models]))
            if is_concrete(root):
                passed |= search.passed - {clash.site.node for clash in found}
                classes = {cls: None for cls in classes if cls not in search.classes}

    def _built_by(self, scope: Scope) -> frozenset[Class | External]:
        """The module classes that some code names, itself or through functions of its file."""
        if scope not in self._models:
            found = self._models[scope] = frozenset[Class | External]()
            calls = (call.func for call in index(scope).outer_calls)
            named = calls if isinstance(scope, Module) else index(scope).outer_names
            for symbol in map(scope.resolve, named):
                if isinstance(symbol, Function) and symbol.module is scope.module:
                    found |= self._built_by(symbol)
                elif _is_model(symbol):
                    found |= {symbol}
            self._models[scope] = found
        return self._models[scope]


def _place(root: Root) -> int:
    """A class mostly uses those before it, and the first functions build the plainest models."""
    return root.node.start if isinstance(root, Class) else 0


def _is_model(symbol: object) -> TypeGuard[Class | External]:
    if isinstance(symbol, External):
        return symbol.name != "torch.nn.Module" and library.layer(symbol.name) is not None
    return isinstance(symbol, Class) and symbol.may_be_module
