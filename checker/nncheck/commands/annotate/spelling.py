"""Spell types as a file does, and collect the imports that this takes."""

import builtins
import re

from nncheck.commands.annotate.generalise import CALLABLE
from nncheck.facts.runtime import TENSORS
from nncheck.source import tree
from nncheck.source.locate import Outline
from nncheck.types import NEVER, NONE, AnyType, Instance, TupleType, Type, UnionType, alternatives

_PUBLIC_NAMES = {
    "torch.Tensor": "torch.Tensor",
    "torch.Size": "torch.Size",
    "torch.dtype": "torch.dtype",
    "torch.device": "torch.device",
    "torch._C.Generator": "torch.Generator",
    "numpy.ndarray": "numpy.ndarray",
    **{name: f"{name.partition('.')[0]}.Tensor" for name in TENSORS},
}
_OLD_GENERICS = {"list": "List", "dict": "Dict", "tuple": "Tuple", "set": "Set"}


class Unspellable(Exception):
    """The file has no way to name something."""


class Speller:
    def __init__(self, outline: Outline) -> None:
        self.imports: set[tuple[str, str | None]] = set()
        self._text = outline.file.text
        self._imported: dict[str, str] = {}  # what a name stands for: the name
        self._lines: dict[str, int] = {}  # where each name of the top level is complete
        self._classes: set[str] = set()
        for statement in outline.body:
            self._note(statement, outline)
        self.postponed = "__future__.annotations" in self._imported
        written = " ".join(
            self._text[annotation.start : annotation.end]
            for node in tree.walk(*outline.body, skip=(tree.Expr,))
            if (annotation := getattr(node, "annotation", None) or getattr(node, "returns", None))
        )

        def prefers_old(old: str, new: str) -> bool:
            """The new forms fail on an older Python, unless the file shows that it has none."""
            olds, news = (len(re.findall(pattern, written)) for pattern in (old, new))
            return olds > 2 * news or not (news or self.postponed)

        self._old_unions = prefers_old(r"\b(?:Optional|Union)\[", r"\|")
        self._old_generics = prefers_old(r"\b(?:List|Dict|Tuple)\[", r"\b(?:list|dict|tuple)\[")
        self._written = written

    def can_name(self, qualified: str) -> bool:
        module, _, name = qualified.rpartition(".")
        if module == "builtins":
            return name == "NoneType" or hasattr(builtins, name)
        return bool(_public_name(qualified)) or (
            "<locals>" not in qualified and name in self._classes
        )

    def annotation(self, type_: Type, line: int) -> str:
        """The type as an annotation at a line: quoted, if it names a class that comes later."""
        return self.quoted_if_early(self.spell(type_), line)

    def quoted_if_early(self, text: str, line: int) -> str:
        early = any(self._lines.get(name, 0) >= line for name in re.findall(r"(?<![\w.])\w+", text))
        return f'"{text}"' if early and not self.postponed and '"' not in text else text

    def spell(self, type_: Type) -> str:
        match type_:
            case UnionType() if type_ != NEVER:
                others = sorted(self.spell(each) for each in alternatives(type_) - {NONE})
                return self.either(others, optional=NONE in type_.items)
            case TupleType(items):
                return f"{self._generic('tuple')}[{', '.join(map(self.spell, items)) or '()'}]"
            case Instance():
                return self._instance(type_)
        return self.name("typing.Any")

    def either(self, options: list[str], *, optional: bool) -> str:
        if not self._old_unions:
            return " | ".join(options + ["None"] * optional)
        text = (
            options[0]
            if len(options) == 1
            else f"{self.name('typing.Union')}[{', '.join(options)}]"
        )
        return f"{self.name('typing.Optional')}[{text}]" if optional else text

    def name(self, qualified: str) -> str:
        """How the file refers to something that can be imported. It is imported if need be."""
        parts = qualified.split(".")
        known = [
            ".".join([self._imported[prefix], *parts[cut:]])
            for cut in range(len(parts), 0, -1)
            if (prefix := ".".join(parts[:cut])) in self._imported
        ]
        if known:
            return max(
                known, key=lambda text: len(re.findall(rf"(?<![\w.]){text}\b", self._written))
            )
        module, _, last = qualified.rpartition(".")
        wanted: tuple[str, str | None]
        if parts[0] == "typing" or qualified == CALLABLE:
            bound, wanted = last, (module, last)
        else:
            bound, wanted = parts[0], (parts[0], None)
        if bound in self._lines or re.search(rf"(?<![\w.]){bound}\s*(=[^=]|:\s*\w)", self._text):
            raise Unspellable(f"`{bound}` means something else in this file")
        self.imports.add(wanted)
        return last if wanted[1] else qualified

    def own_class(self, name: str) -> Instance:
        """The type of `self`. `Self` needs Python 3.11, so it is used only if the file has it."""
        has_self = any(meant.endswith(".Self") for meant in self._imported)
        return Instance(f"own.{'Self' if has_self else name}")

    def is_free(self, name: str) -> bool:
        return not re.search(rf"\b{name}\b", self._text)

    def _instance(self, instance: Instance) -> str:
        if instance == NONE:
            return "None"
        if instance.name == CALLABLE:
            old = self._old_generics or "typing.Callable" in self._imported
            name = self.name("typing.Callable" if old else CALLABLE)
            return f"{name}[..., {self.spell(instance.arguments[0])}]"
        if public := _public_name(instance.name):
            return self.name(public)
        module, _, name = instance.name.rpartition(".")
        if module != "builtins" or not instance.arguments:
            return name
        held = [*map(self.spell, instance.arguments), *["..."] * (name == "tuple")]
        return f"{self._generic(name)}[{', '.join(held)}]"

    def _generic(self, name: str) -> str:
        old = self._old_generics and name in _OLD_GENERICS
        return self.name(f"typing.{_OLD_GENERICS[name]}") if old else name

    def _note(self, statement: tree.Stmt, outline: Outline) -> None:
        line = outline.line_of(statement)
        match statement:
            case tree.Import(module=module, names=aliases):
                for alias in aliases:
                    plain = module is None and alias.asname is None
                    meant = alias.name.partition(".")[0] if plain else alias.name
                    bound = alias.asname or meant
                    self._imported[f"{module}.{meant}" if module else meant] = bound
                    self._lines[bound] = line
                    if module and not alias.asname:
                        self._classes.add(bound)
            case tree.ClassDef(name=name):
                definition = outline.around(line)
                self._lines[name] = definition.last_line if definition else line
                self._classes.add(name)
            case tree.Assign(targets=[tree.Name(id=name)], value=tree.Call()):  # a namedtuple
                self._lines[name] = line
                self._classes.add(name)
            case tree.FunctionDef(name=name) | tree.Assign(targets=[tree.Name(id=name)]):
                self._lines[name] = line


def _public_name(qualified: str) -> str | None:
    layer = re.fullmatch(r"(torch|nnref)\.nn\.(?:modules\.)?\w+\.([A-Z]\w*)", qualified)
    return f"{layer[1]}.nn.{layer[2]}" if layer else _PUBLIC_NAMES.get(qualified)


def is_unknown(type_: Type) -> bool:
    """Whether a type would say nothing: it is Any, only None, or a container never seen filled."""
    if isinstance(type_, AnyType) or type_ in (NONE, NEVER):
        return True
    return any(
        isinstance(each, Instance) and NEVER in each.arguments for each in alternatives(type_)
    )
