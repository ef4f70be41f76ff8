"""Find the module that an import names, and remember which paths each answer rests on."""

import re
import sys
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nncheck.analysis.names.scopes import External, Module
from nncheck.facts.floors import release
from nncheck.source.file import SourceError
from nncheck.source.store import Sources

# What these do is known from `facts`, so that a verdict is the same where they are not installed.
_NEVER_READ = frozenset({"torch", "numpy", "typing_extensions"})
_SHARED_MODULES = frozenset({"nn", "functional", "init", "utils", "autograd", "random"})


class Project:
    """`roots` are the folders that hold the project's packages; `libraries` hold installed ones."""

    def __init__(
        self, sources: Sources, roots: Sequence[Path], libraries: Sequence[Path] = ()
    ) -> None:
        self.sources = sources
        self._roots = roots
        self._libraries = libraries
        self._modules: dict[Path, Module] = {}
        self._consulted: dict[Path, set[Path]] = {}

    def module(self, path: Path) -> Module:
        """The module in a file, or in a folder without `__init__.py`. Raises SourceError."""
        if path not in self._modules:
            is_folder = path.suffix not in (".py", ".pyi") and self.sources.state(path) == "folder"
            body = [] if is_folder else self.sources.tree(path)
            top = self._top(path, path)
            parts = path.with_name(path.stem).relative_to(top).parts
            name = ".".join(part for part in parts if part != "__init__")
            folder = path if is_folder else path.parent if path.stem == "__init__" else None
            self._modules[path] = Module(self, path, name, body, folder)
        return self._modules[path]

    def find(self, name: str, importer: Module) -> Module | External | None:
        """What `import name` gives in a module. The name may start with dots."""
        parts = [part for part in name.split(".") if part]
        found: Module | None = None
        if level := len(name) - len(name.lstrip(".")):
            if level < len(importer.path.parents):
                package = importer.path.parents[level - 1]
                found = self._first([package / "__init__.py", package], importer)
        elif parts[0] in _NEVER_READ or parts[0] in sys.stdlib_module_names:
            return External.named(name)
        elif parts[0] == "nnref" and importer.name.partition(".")[0] != "nnref":
            # It has torch's names, and what its other modules define is public one level up.
            public = [part for part in parts[1:] if part in _SHARED_MODULES]
            return External.named(".".join(["torch", *public]))
        else:
            folders = [self._top(importer.path, importer.path), *self._roots, *self._libraries]
            found = self._first(_candidates(folders, parts.pop(0)), importer)
        for part in parts:
            found = found and self.submodule(found, part)
        return found

    def submodule(self, package: Module, name: str) -> Module | None:
        return self._first(_candidates([package.folder] if package.folder else [], name), package)

    def dependencies(self, path: Path) -> set[Path]:
        """Every path whose state may have played a part in what was worked out for a file."""
        found, pending = {path}, [path]
        while pending:
            new = self._consulted.get(pending.pop(), set()) - found
            found |= new
            pending += new
        return found

    def is_installed(self, module: Module) -> bool:
        """Whether a module belongs to a library and not to the project."""
        holders = [*self._roots, *self._libraries]
        nearest = next((folder for folder in module.path.parents if folder in holders), None)
        return nearest is not None and nearest not in self._roots

    def installed_torch(self, asker: Module) -> str | None:
        """The version of the torch that the project would import, such as "2.13.0"."""
        for folder in (*self._roots, *self._libraries):
            if self._state(path := folder / "torch" / "version.py", asker.path):
                with suppress(SourceError):
                    found = re.search(r"__version__ = .([\d.]*\d)", self.sources.file(path).text)
                    return found[1] if found else None
        return None

    def oldest_python(self, asker: Module) -> tuple[int, ...]:
        """By the project's `requires-python`, or else the version of this Python."""
        for path in (root / "pyproject.toml" for root in self._roots[:1]):
            if self._state(path, asker.path):
                with suppress(SourceError, ValueError, LookupError, TypeError):
                    allowed = tomllib.loads(self.sources.file(path).text)["project"]
                    floors = re.findall(r"(?:>=?|[~=]=)\s*([\d.]+)", allowed["requires-python"])
                    return max(map(release, floors), default=())
        return sys.version_info[:2]

    def _state(self, path: Path, asker: Path) -> str:
        self._consulted.setdefault(asker, set()).add(path)
        return self.sources.state(path)

    def _top(self, path: Path, asker: Path) -> Path:
        """The folder that holds the outermost package around a file."""
        outside = (f for f in path.parents if not self._state(f / "__init__.py", asker))
        return next(outside, path.parents[-1])

    def _first(self, candidates: list[Path], asker: Module) -> Module | None:
        for path in candidates:
            if state := self._state(path, asker.path):
                if (state == "folder") == (path.suffix == ".py"):
                    continue
                try:
                    return self.module(path)
                except SourceError:
                    return None
        return None


def _candidates(folders: Sequence[Path], name: str) -> list[Path]:
    """As Python looks: a folder without `__init__.py` counts only if nothing else does."""
    files = [folder / tail for folder in folders for tail in (f"{name}/__init__.py", f"{name}.py")]
    return files + [folder / name for folder in folders]
