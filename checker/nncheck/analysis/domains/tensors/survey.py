"""The clashes of sizes that a file leads to."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from nncheck.analysis.domains.tensors.roots import WAYS_IN, Root, is_concrete, is_model
from nncheck.analysis.domains.tensors.search import Evidence, Search
from nncheck.analysis.domains.tensors.trail import Clash
from nncheck.analysis.index.contents import index
from nncheck.analysis.models import dispatch
from nncheck.analysis.names.scopes import Class, External, Function, Module, Scope
from nncheck.analysis.python.constants import Globals
from nncheck.source import tree

_FEW_FUNCTIONS = 4
"""Of more, most build one model in many sizes, and to follow them all would take minutes."""
_FEW_STEPS = 1500
_EXPECTED_TO_FAIL = ("expectedFailure", "xfail")


@dataclass
class _Coverage:
    """What has been followed in a file, and so what else is worth it."""

    functions: int
    unrun: set[Class]
    built: set[Class | External] = field(default_factory=set)
    steps: int = 0

    def wants(self, root: Root, models: frozenset[Class | External]) -> bool:
        is_few = self.functions <= _FEW_FUNCTIONS
        if isinstance(root, Class):
            is_leaf = not any(isinstance(each, Class) for each in models)  # which costs little
            return root in self.unrun or is_leaf or (is_few and self.steps <= _FEW_STEPS)
        is_cheap = self.steps <= _FEW_STEPS // 4
        return is_few or is_cheap or not models <= self.built

    def add(self, root: Root, models: frozenset[Class | External], search: Search) -> None:
        self.steps += search.steps
        self.built |= search.classes if is_concrete(root) else set()
        self.built |= set() if isinstance(root, Class) else models
        if is_concrete(root) or self.steps > _FEW_STEPS:
            self.unrun -= search.classes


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
        roots: list[Root] = [
            *[module] * bool(self._built_by(module)),
            *classes[::-1],
            *_spread(functions),
        ]
        coverage, evidence = _Coverage(len(functions), set(classes)), Evidence()
        for root in sorted(roots, key=lambda root: _rank(root, len(functions))):
            scope = root.member("__init__") if isinstance(root, Class) else root
            models = self._built_by(scope) if isinstance(scope, Function | Module) else frozenset()
            if coverage.wants(root, models):
                yield from (search := Search(self._world, root, evidence)).clashes()
                coverage.add(root, models, search)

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
                elif isinstance(symbol, Class) and symbol.module is scope.module:
                    found = found.union(*map(self._built_by, symbol.functions))
            self._models[scope] = found
        return self._models[scope]


def _rank(root: Root, functions: int) -> int:
    """Among many functions, a class's own defaults are the quickest way to run it."""
    if not is_concrete(root):
        return 2
    return int(isinstance(root, Class) and functions <= _FEW_FUNCTIONS)


def _has_layers(cls: Class) -> bool:
    """Whether it is a module that does more than serve as a base."""
    is_called = any(isinstance(cls.member(name), Function) for name in WAYS_IN) and bool(
        cls.functions
    )
    return cls.may_be_module and (is_called or "__init__" in cls.bindings)


def _spread(functions: list[Function]) -> list[Function]:
    """Neighbours mostly build one model in several widths, so these come far apart."""
    return [f for _, f in sorted(enumerate(functions), key=lambda pair: pair[0] * 0.618 % 1)]


def _is_way_in(function: Function) -> bool:
    """A function of the file, or a method of a class that is no module, such as a test."""
    marks = (getattr(each, "func", each) for each in function.node.decorators)
    if any(tree.last_name(mark) in _EXPECTED_TO_FAIL for mark in marks):
        return False
    if (owner := function.owner) is None:
        return function.parent is function.module
    return owner.parent is function.module and not owner.may_be_module and not function.is_property
