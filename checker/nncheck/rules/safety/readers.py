"""Whether code other than TorchScript may act on an annotation, or on a name that a fix uses."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TypeGuard

from nncheck.analysis.names.scopes import Class, External, Function, Module, Scope
from nncheck.facts.script_limits import ENTRY_POINTS, GRADIENT_MODES, SCRIPTING, UNCOMPILED
from nncheck.source import tree

_BLIND_DECORATORS = frozenset({
    *ENTRY_POINTS, *GRADIENT_MODES, *SCRIPTING, *UNCOMPILED,
    "abc.abstractmethod", "builtins.classmethod", "builtins.property", "builtins.staticmethod",
    "functools.cache", "functools.cached_property", "functools.lru_cache", "torch.compile",
    "typing.final", "typing.override",
})  # fmt: skip
"""They take no notice of annotations. Any other may check, convert or dispatch by them."""
_READERS = frozenset({
    "__annotations__", "annotation", "return_annotation", "get_annotations", "get_type_hints",
    "custom_op", "infer_schema", "singledispatch", "validate_call", "beartype", "typechecked",
})  # fmt: skip
_BLIND_PACKAGES = ("builtins", "copy", "functools", "torch", "typing")
"""Apart from `_READERS`, nothing in them acts on annotations but TorchScript."""
_HARMLESS_STARS = ("typing", "math", "torch")


def may_be_read(scope: Scope) -> bool:
    """Whether a change to the annotations of a function's signature, or of a class, may be felt."""
    if isinstance(scope, Function):
        decorators = {name for name in scope.decorators if not name.endswith(".setter")}
        if scope.overloads or not decorators <= _BLIND_DECORATORS:
            return True
    cls = scope.annotation_scope
    if isinstance(cls, Class):
        bases = [base for base in cls.mro if isinstance(base, Class)]
        if not cls.decorators.keys() <= _BLIND_DECORATORS or any(map(_watches_subclasses, bases)):
            return True
    return reads_annotations(scope.module)


def reads_annotations(module: Module) -> bool:
    return not _READERS.isdisjoint(identifiers(module))


@lru_cache(maxsize=16)
def identifiers(module: Module) -> frozenset[str]:
    """The names that a file imports or uses, alone or after a dot."""
    return _names(tree.walk(*module.body))


def _names(nodes: Iterable[tree.Node]) -> frozenset[str]:
    fields = {tree.Name: "id", tree.Attribute: "attr", tree.Alias: "name"}
    return frozenset(getattr(node, fields[type(node)]) for node in nodes if type(node) in fields)


class Readers:
    """The project's code that reads annotations, itself or through whatever it refers to."""

    def __init__(self) -> None:
        self._verdicts: dict[Scope, bool] = {}

    def are_used_by(self, module: Module) -> bool:
        found: list[Scope] = [module]
        seen = set(found)
        for scope in found:
            if self._verdicts.get(scope) is False:
                continue
            names = _names(tree.walk(*scope.body))
            if scope in self._verdicts or not _READERS.isdisjoint(names):
                self._verdicts[module] = True
                return True
            new = set(_referred_to(scope)) - seen
            found += new
            seen |= new
        self._verdicts |= dict.fromkeys(seen, False)
        return False


def _referred_to(scope: Scope) -> Iterator[Scope]:
    """The definitions of the project that a scope names, and those that it inherits from."""
    symbols: list[object] = [*scope.mro] if isinstance(scope, Class) else []
    for inner, node in _nodes(scope):
        if isinstance(node, tree.Name | tree.Attribute):
            symbols.append(inner.resolve(node))
    return (each for each in symbols if _is_own(each))


def handed_away(module: Module) -> frozenset[str]:
    """The names that a file passes to a library that may read annotations, as `typer.run` does."""
    names: set[str] = set()
    for scope, node in _nodes(module):
        if isinstance(node, tree.Call) and _is_foreign(scope, node.func):
            given = [*node.args, *(keyword.value for keyword in node.keywords)]
            names |= _names(given)
    return frozenset(names)


def _is_foreign(scope: Scope, callee: tree.Expr) -> bool:
    symbol = scope.resolve(callee)
    if isinstance(symbol, External):
        return symbol.name.partition(".")[0] not in _BLIND_PACKAGES
    match callee:
        case tree.Attribute(value=tree.Call(func=tree.Name(id="super"))):
            return False
    return not _is_own(symbol)


def _is_own(symbol: object) -> TypeGuard[Class | Function]:
    if not isinstance(symbol, Class | Function):
        return False
    return not symbol.module.project.is_installed(symbol.module)


def _nodes(scope: Scope) -> Iterator[tuple[Scope, tree.Node]]:
    """Every node in a scope, with the scope that it is evaluated in."""
    for inner in (scope, *scope.definitions()):
        for node in tree.walk(*inner.body, skip=(tree.FunctionDef, tree.ClassDef)):
            heads = [*getattr(node, "decorators", ()), *getattr(node, "bases", ())]
            yield from ((inner, each) for each in (node, *tree.walk(*heads)))


def _watches_subclasses(cls: Class) -> bool:
    metaclasses = {cls.parent.external_name(keyword.value) for keyword in cls.node.keywords}
    is_told = "__init_subclass__" in cls.bindings and reads_annotations(cls.module)
    return is_told or not metaclasses <= {"abc.ABCMeta"}


def star_sources(module: Module) -> list[Module | External | None]:
    """What its `import *` statements take names from, directly or through other modules."""
    found: list[Module | External | None] = [module]
    for importer in found:
        for star in importer.bindings.get("*", []) if isinstance(importer, Module) else ():
            assert isinstance(star, tree.Import)
            assert isinstance(importer, Module)
            if (source := module.project.find(star.module or "", importer)) not in found:
                found.append(source)
    return found[1:]


def may_be_shadowed(module: Module, name: str) -> bool:
    """Whether an `import *` may give a name another meaning than the file's own."""
    return any(
        source.exports(name) and source.own(name) not in (None, module.own(name))
        if isinstance(source, Module)
        else source is None or source.name.partition(".")[0] not in _HARMLESS_STARS
        for source in star_sources(module)
    )
