"""Spell the types that a run saw, so that the file still imports and each name means the type."""

import builtins
import importlib
import re
import sys

from nncheck.analysis.names.annotations import CALLABLE, SEQUENCE
from nncheck.analysis.names.scopes import Class, External, Module, Scope, target_names
from nncheck.facts import library
from nncheck.facts.runtime import TENSORS
from nncheck.source import tree
from nncheck.source.cells import BROKEN
from nncheck.source.locate import Definition
from nncheck.spelling.aliases import alias_for
from nncheck.spelling.arrays import spell_array
from nncheck.spelling.conventions import oldest_python
from nncheck.spelling.speller import Speller, Unspellable
from nncheck.types import NONE, ArrayType, Instance, Type, UnionType

_PUBLIC_NAMES = {
    "torch.Size": "torch.Size",
    "torch.dtype": "torch.dtype",
    "torch.device": "torch.device",
    "torch._C.Generator": "torch.Generator",
    "numpy.ndarray": "numpy.ndarray",
    **{name: f"{name.partition('.')[0]}.Tensor" for name in TENSORS},
}


class SeenSpeller(Speller):
    """For code that Python runs when it gets to `before`."""

    def __init__(self, scope: Scope, before: tree.Node) -> None:
        super().__init__(scope)
        self._before = before
        self.oldest_python = oldest_python(scope.module.path.parent)

    def annotation(self, type_: Type) -> str:
        return self.quoted_if_early(self.type(type_))

    def type(self, type_: Type) -> str:
        if isinstance(type_, UnionType) and (found := alias_for(self.scope, type_)):
            name, has_none = found
            return self.union([name, *["None"] * (NONE in type_.items and not has_none)])
        return spell_array(self, type_) if isinstance(type_, ArrayType) else super().type(type_)

    def quoted_if_early(self, text: str) -> str:
        """An annotation is quoted if it names what is not defined when Python gets there."""
        return self.quoted(text) if self._is_early(text) else text

    def quoted(self, text: str) -> str:
        if self.scope.module.postpones_annotations:
            return text
        return repr(text) if re.search(r'["\\\r\n]', text) else f'"{text}"'

    def code(self, qualified: str) -> str:
        """A name for a place where it cannot be quoted, such as a decorator."""
        text = self.name(qualified)
        if self._is_early(text):
            raise Unspellable(f"`{text}` is not yet imported there")
        return text

    def name(self, qualified: str) -> str:
        module, (package, _, last) = self.scope.module, qualified.rpartition(".")
        stars = module.bindings.get("*", ())
        is_starred = last not in module.bindings and all(each in module.body for each in stars)
        if is_starred and module.own(last) == self.scope.lookup(last) == External(qualified):
            return last
        earlier = set(self.imports)
        text = super().name(qualified)
        for source, name in self.imports - earlier:
            if source.partition(".")[0] in (module.name.partition(".")[0], module.path.stem):
                raise Unspellable(f"`{package}` cannot be imported from inside itself")
            if _may_come_by_star(module, source, name):
                raise Unspellable(f"a star import may give `{name or source}` another meaning")
        return text

    def unknown(self) -> str:
        return self.name("typing.Any")

    def instance(self, instance: Instance) -> str:
        if instance.name in (CALLABLE, SEQUENCE):
            new, old = instance.name, f"typing.{instance.name.rpartition('.')[2]}"
            known = [old, *[new] * self.has_new_generics]
            name = self.name(next(filter(self.imported_as, known), known[-1]))
            return f"{name}[{'..., ' * (new == CALLABLE)}{self.type(instance.arguments[0])}]"
        if public := _public_name(instance.name):
            return self.name(public)
        module, _, name = instance.name.rpartition(".")
        if module == "builtins":
            return super().instance(instance) if instance.arguments else self.builtin(name)
        if self.scope.lookup(name) != self.scope.module.lookup(name):
            raise Unspellable(f"`{name}` means something else here")
        return name

    def _is_early(self, text: str) -> bool:
        return any(
            max(node.end for node in tree.walk(statement)) > self._before.start
            for name in re.findall(r"(?<![\w.])\w+", re.sub(r', "[^"]*"]', "", text))
            for statement in self.first_binding(name)
        )


def scope_of(definition: Definition | None, module: Module) -> Scope:
    return scope_of(definition.parent, module).define(definition.node) if definition else module


def can_name(module: Module, qualified: str) -> bool:
    """Whether a file has a name for the class that a run saw, and not just for a namesake."""
    package, _, name = qualified.rpartition(".")
    if package == "builtins":
        return name == "NoneType" or hasattr(builtins, name)
    if _public_name(qualified) or qualified in (CALLABLE, SEQUENCE):
        return True
    match module.bindings.get(name):
        case [tree.Import(module=str(source), names=aliases) as statement]:
            meant = module.own(name)
            origin = module.name if source.startswith(".") else source
            is_class = any(alias.name == name and not alias.asname for alias in aliases) and (
                meant.name == name and _is_named(meant.module, package)
                if isinstance(meant, Class)
                else origin.partition(".")[0] == package.partition(".")[0]
            )
        case [tree.ClassDef() | tree.Assign(value=tree.Call()) as statement]:  # or a namedtuple
            is_class = _is_named(module, package)
        case _:
            return False
    is_deleted = any(
        isinstance(each, tree.Delete) and name in target_names(each.target)
        for each in module.statements
    )
    return is_class and statement in module.body and not is_deleted and not name.startswith("__")


def own_class(module: Module, name: str) -> Instance:
    """The type of `self`. `Self` needs Python 3.11, so it is used only if the file has it."""
    return Instance(f"own.{'Self' if can_name(module, 'typing.Self') else name}")


def _is_named(module: Module, name: str) -> bool:
    """The packages around a file depend on how it is loaded, so only the common end must agree."""
    ours, theirs = module.name.split("."), name.split(".")
    common = zip(reversed(ours), reversed(theirs), strict=False)
    return name in ("__main__", "__mp_main__") or all(one == other for one, other in common)


def _may_come_by_star(module: Module, source: str, name: str | None) -> bool:
    """Those star imports whose files can be read have been looked through already."""
    for statement in module.bindings.get("*", ()):
        assert isinstance(statement, tree.Import)
        starred = statement.module or ""
        if starred != BROKEN and module.project.find(starred, module) is None:
            return True
        if name and starred.partition(".")[0] in sys.stdlib_module_names:
            theirs, ours = (vars(importlib.import_module(each)) for each in (starred, source))
            if theirs.get(name, ours[name]) is not ours[name]:
                return True
    return False


def _public_name(qualified: str) -> str | None:
    layer = re.fullmatch(r"(torch|nnref)\.nn\.(?:(?:modules\.)?\w+\.)?([A-Z]\w*)", qualified)
    if layer and library.exists(f"torch.nn.{layer[2]}"):
        return f"{layer[1]}.nn.{layer[2]}"
    return _PUBLIC_NAMES.get(qualified)
