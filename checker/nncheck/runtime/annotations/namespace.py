"""Evaluate the text of an annotation where it was written."""

import ast
import builtins
import io
import sys
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, field
from importlib.util import resolve_name
from types import ModuleType

from nncheck.runtime.files import NoSource, source_file, statements
from nncheck.runtime.quiet import no_warnings
from nncheck.runtime.scope import Globals, stack_from


class _UnknownMeta(type):
    def __getattr__(cls, name: str) -> type:
        if name.startswith("_"):
            raise AttributeError(name)
        return cls

    def __getitem__(cls, item: object) -> type:
        return cls


class Unknown(metaclass=_UnknownMeta):
    """Stands for a name that cannot be found, so that the rest of its annotation still counts."""


def _is_type_like(value: object) -> bool:
    kind = type(value)
    return issubclass(kind, type | ModuleType) or kind.__module__ in ("typing", "types")


def enclosing_types(qualified_name: str, home: Globals) -> dict[str, object]:
    """The local types of the functions around a definition, as far as those are running now."""
    found: dict[str, object] = {}
    if "<locals>" in qualified_name:
        for frame in stack_from(sys._getframe()):
            encloses = qualified_name.startswith(f"{frame.f_code.co_qualname}.<locals>.")
            if encloses and frame.f_globals is home:
                found = {k: v for k, v in frame.f_locals.items() if _is_type_like(v)} | found
    return found


@dataclass
class Namespace:
    """The names that the annotations of one definition can see."""

    home: Globals
    path: str
    qualified_name: str
    owner: type | None = None
    local_types: dict[str, object] = field(default_factory=dict)
    may_import: bool = False
    """Whether to load modules named under `if TYPE_CHECKING:`, which the program could feel."""

    def evaluate(self, text: str, on_missing: Callable[[str], None], *, comment: bool) -> object:
        lookup = _Lookup(lambda name: self._find(name, comment), on_missing)
        with no_warnings():
            # These are the program's own annotations, evaluated in the program's own process.
            return eval(f"({text}\n)", {"__builtins__": {}}, lookup)

    def binds(self, name: str) -> bool:
        """Whether the file defines a name anywhere, even if not where a run can see it."""
        return any(
            name in (getattr(node, "name", ""), getattr(node, "asname", ""))
            or (isinstance(node, ast.alias) and node.name.partition(".")[0] in (name, "*"))
            or (isinstance(node, ast.Name) and node.id == name and type(node.ctx) is ast.Store)
            for node in ast.walk(self._tree())
        )

    def _tree(self) -> ast.Module:
        try:
            return source_file(self.path, self.home).tree
        except NoSource:
            return ast.Module([], [])

    def _find(self, name: str, comment: bool) -> object:
        return next((layer[name] for layer in self._layers(comment) if name in layer), Unknown)

    def _layers(self, comment: bool) -> Iterator[Mapping[str, object]]:
        if self.owner is not None:
            yield {each.__name__: each for each in getattr(self.owner, "__type_params__", ())}
            yield {name: each for name, each in vars(self.owner).items() if _is_type_like(each)}
            yield {self.owner.__name__: self.owner}
        yield self.local_types
        yield enclosing_types(self.qualified_name, self.home)
        yield self.home
        yield vars(builtins)
        yield self._for_type_checkers()
        if comment and (torch := sys.modules.get("torch")):
            # TorchScript knows these without an import.
            yield {"Tensor": torch.Tensor, "torch": torch, **vars(typing)}

    def _for_type_checkers(self) -> Globals:
        """What the file's `if TYPE_CHECKING:` blocks define, run apart from the module."""
        scratch = {**self.home, "__builtins__": {**vars(builtins), "__import__": self._import}}
        for block in statements(self._tree()):
            if isinstance(block, ast.If) and ast.unparse(block.test).endswith("TYPE_CHECKING"):
                for statement in block.body:
                    if isinstance(statement, ast.ClassDef) and statement.bases:
                        continue  # its bases might register it
                    with suppress(Exception, SystemExit):
                        exec(compile(ast.Module([statement], []), self.path, "exec"), scratch)
        return scratch

    def _import(
        self, name: str, home: Globals, local: Globals, names: Sequence[str] | None, level: int
    ) -> ModuleType:
        if self.may_import:
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                return __import__(name, home, local, names or (), level)
        module = sys.modules[resolve_name("." * level + name, home.get("__package__"))]
        if any(each != "*" and each not in vars(module) for each in names or ()):
            raise ImportError(name)
        return module if names else sys.modules[name.partition(".")[0]]


class _Lookup(dict[str, object]):
    def __init__(self, find: Callable[[str], object], on_missing: Callable[[str], None]) -> None:
        self._find, self._on_missing = find, on_missing

    def __missing__(self, name: str) -> object:
        value = self._find(name)
        if value is Unknown:
            self._on_missing(name)
        return value
