"""The clashes of sizes that a file leads to."""

from collections.abc import Hashable, Iterator, Sequence

from nncheck.analysis.domains.tensors.roots import Root, is_concrete, is_model
from nncheck.analysis.domains.tensors.search import Search
from nncheck.analysis.domains.tensors.trail import Clash
from nncheck.analysis.index.contents import index
from nncheck.analysis.models import dispatch
from nncheck.analysis.names.scopes import Class, External, Function, Module, Scope
from nncheck.analysis.python.constants import Globals
from nncheck.source import tree

_FEW_FUNCTIONS = 4
_STEPS_FOR_ALL = 2000
"""Up to so many statements, every way into a file is followed."""
_STEPS_FOR_MORE_CLASSES = 6000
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
        classes = [d for d in definitions if isinstance(d, Class) and _has_layers(d)]
        functions = [d for d in definitions if isinstance(d, Function) and _is_way_in(d)]
        functions = [function for function in functions if self._built_by(function)]
        roots: list[Root] = [*[module] * bool(self._built_by(module)), *classes[::-1], *functions]
        steps, unrun, built = 0, set(classes), set[Class | External]()
        passed, known = set[tree.Node](), set[Hashable]()

        def is_worth_it(root: Root) -> bool:
            if steps <= _STEPS_FOR_ALL or isinstance(root, Module):
                return True
            if isinstance(root, Class):
                return root in unrun
            is_new = not self._built_by(root) <= built
            is_few = len(functions) <= _FEW_FUNCTIONS
            return is_new or is_few or (bool(unrun) and steps <= _STEPS_FOR_MORE_CLASSES)

        for root in filter(is_worth_it, sorted(roots, key=lambda root: not is_concrete(root))):
            yield from (found := (search := Search(self._world, root)).clashes(passed, known))
            known.update(clash.key for clash in found if clash.is_certain)
            steps += search.steps
            if is_concrete(root):
                passed |= search.passed - {clash.site.node for clash in found}
                built |= search.classes
            if is_concrete(root) or steps > _STEPS_FOR_ALL:
                unrun -= search.classes
            built |= self._built_by(root) if isinstance(root, Function) else set()

    def _built_by(self, scope: Scope) -> frozenset[Class | External]:
        """The module classes that some code names, itself or through functions of its file."""
        if scope not in self._models:
            found = self._models[scope] = frozenset[Class | External]()
            calls = (call.func for call in index(scope).outer_calls)
            named = calls if isinstance(scope, Module) else index(scope).outer_names
            for symbol in map(scope.resolve, named):
                if isinstance(symbol, Function) and symbol.module is scope.module:
                    found |= self._built_by(symbol)
                elif is_model(symbol):
                    found |= {symbol}
            self._models[scope] = found
        return self._models[scope]


def _has_layers(cls: Class) -> bool:
    """Whether it is a module that does more than serve as a base."""
    is_called = isinstance(cls.member("forward"), Function) and bool(cls.functions)
    return cls.may_be_module and (is_called or "__init__" in cls.bindings)


def _is_way_in(function: Function) -> bool:
    """A function of the file, or a method of a class that is no module, such as a test."""
    if (owner := function.owner) is None:
        return function.parent is function.module
    return owner.parent is function.module and not owner.may_be_module and not function.is_property
