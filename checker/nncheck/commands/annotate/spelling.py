"""Spell the types that a run saw, which have classes that inference never meets."""

import builtins
import re

from nncheck.analysis.scopes import Module, Scope
from nncheck.analysis.spelling import Speller
from nncheck.commands.annotate.generalise import CALLABLE
from nncheck.facts.runtime import TENSORS
from nncheck.source import tree
from nncheck.source.locate import Definition
from nncheck.types import Instance, Type

_PUBLIC_NAMES = {
    "torch.Size": "torch.Size",
    "torch.dtype": "torch.dtype",
    "torch.device": "torch.device",
    "torch._C.Generator": "torch.Generator",
    "numpy.ndarray": "numpy.ndarray",
    **{name: f"{name.partition('.')[0]}.Tensor" for name in TENSORS},
}


class SeenSpeller(Speller):
    def quoted_if_early(self, text: str, before: tree.Node) -> str:
        """An annotation is quoted if it names what is not yet defined when Python gets there."""
        module = self.scope.module
        early = any(
            max(node.end for node in tree.walk(statement)) > before.start
            for name in re.findall(r"(?<![\w.])\w+", text)
            for statement in module.bindings.get(name, [])[:1]
        )
        return (
            f'"{text}"' if early and not module.postpones_annotations and '"' not in text else text
        )

    def annotation(self, type_: Type, before: tree.Node) -> str:
        return self.quoted_if_early(self.type(type_), before)

    def unknown(self) -> str:
        return self.name("typing.Any")

    def instance(self, instance: Instance) -> str:
        if instance.name == CALLABLE:
            usual = CALLABLE if self.has_new_generics else "typing.Callable"
            name = self.name(next(filter(self.imported_as, ("typing.Callable", CALLABLE)), usual))
            return f"{name}[..., {self.type(instance.arguments[0])}]"
        if public := _public_name(instance.name):
            return self.name(public)
        module, _, name = instance.name.rpartition(".")
        if module == "builtins":
            return super().instance(instance) if instance.arguments else self.builtin(name)
        return name


def scope_of(definition: Definition | None, module: Module) -> Scope:
    return scope_of(definition.parent, module).define(definition.node) if definition else module


def can_name(module: Module, qualified: str) -> bool:
    """Whether a file has a name for the class that a run saw."""
    package, _, name = qualified.rpartition(".")
    if package == "builtins":
        return name == "NoneType" or hasattr(builtins, name)
    if _public_name(qualified):
        return True
    match module.bindings.get(name):
        case [tree.Import(module=str(), names=aliases) as statement]:
            is_class = any(alias.name == name and not alias.asname for alias in aliases)
        case [tree.ClassDef() | tree.Assign(value=tree.Call()) as statement]:  # or a namedtuple
            is_class = True
        case _:
            return False
    return is_class and statement in module.body and "<locals>" not in qualified


def own_class(module: Module, name: str) -> Instance:
    """The type of `self`. `Self` needs Python 3.11, so it is used only if the file has it."""
    return Instance(f"own.{'Self' if can_name(module, 'typing.Self') else name}")


def _public_name(qualified: str) -> str | None:
    layer = re.fullmatch(r"(torch|nnref)\.nn\.(?:modules\.)?\w+\.([A-Z]\w*)", qualified)
    return f"{layer[1]}.nn.{layer[2]}" if layer else _PUBLIC_NAMES.get(qualified)
