"""Name layers by their attribute paths, and find the lines that built them."""

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor
from torch.nn import Module

from nncheck.runtime.census import children, held_by
from nncheck.runtime.class_code import ClassCode
from nncheck.runtime.journal import Place
from nncheck.runtime.privacy import HIDDEN, shown_class, shown_name
from nncheck.runtime.scope import Scope


@dataclass(frozen=True, slots=True)
class Site:
    """`words` follow the name of a layer or a tensor, and say what the line has to do with it."""

    place: Place
    words: str


@dataclass(frozen=True, slots=True)
class _Entry:
    module: Module
    parent: "_Entry | None"
    name: str

    @property
    def path(self) -> str:
        """A model is named only where the path would be empty, or start with an index."""
        if self.parent is None:
            return shown_class(type(self.module))
        if self.parent.parent is None and not self.name[:1].isdecimal():
            return shown_name(self.name)
        return f"{self.parent.path}.{shown_name(self.name)}"


class Names:
    """Paths start at the first of the `roots` that holds the layer."""

    def __init__(
        self, roots: Iterable[Module], scope: Scope, site_of: Callable[[Module], Place | None]
    ) -> None:
        self._scope = scope
        self._site_of = site_of
        self._entries: dict[int, _Entry] = {}
        for root in roots:
            self._add(_Entry(root, None, ""))

    def of(self, layer: Module) -> str:
        entry = self._entries.get(id(layer))
        return entry.path if entry else shown_class(type(layer))

    def of_member(self, tensor: Tensor) -> str | None:
        """The path of a parameter, a buffer or another tensor that a module keeps."""
        if id(tensor) not in self._members:
            return None
        entry, name = self._members[id(tensor)]
        return f"{entry.path}.{shown_name(name)}" if entry.parent else shown_name(name)

    def owner(self, tensor: Tensor) -> Module | None:
        return self._members[id(tensor)][0].module if id(tensor) in self._members else None

    def site(self, layer: Module) -> Site | None:
        """The line that built a layer; failing that, one that set what holds it."""
        if place := self._site_of(layer):
            return Site(place, "is built here")
        first = entry = self._entries.get(id(layer))
        while entry and entry.parent:
            name, kind = entry.name.partition("[")[0], type(entry.module).__name__
            if place := self._setting(entry.parent.module, name, kind):
                holder = f"is in `{entry.path}`, which " * (entry is not first)
                return Site(place, f"{holder}is set here")
            entry = entry.parent
        return None

    def member_site(self, tensor: Tensor) -> Site | None:
        entry, name = self._members[id(tensor)]
        if place := self._setting(entry.module, name, ""):
            return Site(place, "is set here")
        place = self._site_of(entry.module)
        return Site(place, "is made here") if place else None

    def _setting(self, owner: Module, name: str, kind: str) -> Place | None:
        """Of several assignments, the only one that names the layer's class."""
        code = ClassCode(type(owner), self._scope)
        settings = code.settings(name, code.constructor)
        settings = [each for each in settings if not isinstance(each.value, ast.Constant)]
        if len(settings) > 1:
            settings = [each for each in settings if each.value and kind in ast.unparse(each.value)]
        return settings[0].place if len(settings) == 1 else None

    @cached_property
    def _members(self) -> dict[int, tuple[_Entry, str]]:
        return {
            id(tensor): (entry, name)
            for entry in reversed(self._entries.values())
            for name, tensor in _tensors(entry.module)
        }

    def _add(self, root: _Entry) -> None:
        waiting = [root]
        for entry in waiting:  # breadth first, so that a shared layer gets its shortest path
            if self._entries.setdefault(id(entry.module), entry) is entry:
                waiting += (_Entry(each, entry, name) for name, each in _layers(entry.module))


def _layers(module: Module) -> Iterator[tuple[str, Module]]:
    yield from children(module)
    for name, value in vars(module).items():
        if name != "_modules":
            for keys, item in held_by(value):
                if isinstance(item, Module):
                    indices = (key if type(key) in (int, str) else HIDDEN for key in keys)
                    yield name + "".join(f"[{index!r}]" for index in indices), item


def _tensors(module: Module) -> Iterator[tuple[str, Tensor]]:
    state = vars(module)
    for table in (state, state.get("_buffers", {}), state.get("_parameters", {})):
        yield from (item for item in table.items() if issubclass(type(item[1]), Tensor))
