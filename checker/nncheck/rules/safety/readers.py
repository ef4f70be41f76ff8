"""Whether code other than TorchScript may act on an annotation, or on a name that a fix uses."""

from functools import lru_cache

from nncheck.analysis.scopes import Class, External, Function, Module, Scope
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
    fields = {tree.Name: "id", tree.Attribute: "attr", tree.Alias: "name"}
    nodes = tree.walk(*module.body)
    return frozenset(getattr(node, fields[type(node)]) for node in nodes if type(node) in fields)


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
