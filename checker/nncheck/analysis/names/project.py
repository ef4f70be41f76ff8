"""Find the module that an import names, and remember which paths each answer rests on."""

import re
import sys
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from nncheck.analysis.names.notebook import NotebookModule
from nncheck.analysis.names.scopes import Class, External, Function, Module
from nncheck.analysis.workspace import WHOLE, Needs
from nncheck.facts.floors import release
from nncheck.source.file import SourceError
from nncheck.source.store import FOLDER, Parsed, Sources

# What these do is known from `facts`, so that a verdict is the same where they are not installed.
_NEVER_READ = frozenset({"torch", "numpy", "typing_extensions"})
_SHARED_MODULES = frozenset({"nn", "functional", "init", "utils", "autograd", "random"})
_PATHS_KEPT = 4096


class Project:
    """`roots` are the folders that hold the project's packages; `libraries` hold installed ones."""

    def __init__(
        self, sources: Sources, roots: Sequence[Path], libraries: Sequence[Path] = ()
    ) -> None:
        self.sources = sources
        self._roots = tuple(roots)
        self._libraries = tuple(libraries)
        self._modules: dict[Path, Module] = {}
        self._parsed: dict[Path, Parsed] = {}
        self._needs: defaultdict[Path, set[str]] = defaultdict(set)
        self._answers: dict[object, tuple[bool, dict[Path, set[str]]]] = {}

    def afresh(self) -> "Project":
        """The same project, of which nothing has been read yet."""
        other = Project(self.sources, self._roots, self._libraries)
        other._answers = self._answers
        return other

    def ask(self, question: Callable[[Class | Function], bool], about: Class | Function) -> bool:
        """An answer that many files need, worked out once and apart from each of them.

        The question must use nothing but the definition that it is given, and ask no other.
        """
        key = question, about.module.path, about.node.start
        if key not in self._answers:
            self._note_pieces()  # so that they do not count as the other's
            other = self.afresh()
            try:
                self._answers[key] = question(other._twin(about)), other._needs
            finally:
                self._add(other._finish())
        answer, needs = self._answers[key]
        self._add(needs)
        return answer

    def take_needs(self) -> Needs:
        """All that has been read through this project, which is then of no further use."""
        return {str(path): sorted(pieces) for path, pieces in self._finish().items()}

    def module(self, path: Path) -> Module:
        """The module in a file, or in a folder without `__init__.py`. Raises SourceError."""
        if path not in self._modules:
            is_folder = self._state(path) == FOLDER and path.suffix not in (".py", ".pyi")
            if not is_folder:
                try:
                    self._parsed[path] = parsed = self.sources.parsed(path)
                except SourceError:
                    self._needs[path].add(WHOLE)
                    raise
            body, notes = ([], {}) if is_folder else (parsed.body, parsed.notes)
            folder = path if is_folder else path.parent if path.stem == "__init__" else None
            name = _dotted_name(path, self._top(path))
            kind = NotebookModule if not is_folder and self.sources.file(path).has_cells else Module
            self._modules[path] = kind(self, path, name, body, folder, notes)
        return self._modules[path]

    def find(self, name: str, importer: Module) -> Module | External | None:
        """What `import name` gives in a module. The name may start with dots."""
        parts = [part for part in name.split(".") if part]
        found: Module | None = None
        if level := len(name) - len(name.lstrip(".")):
            if level < len(packages := _packages(importer.path)):
                found = self._first(packages[level - 1])
        elif parts[0] in _NEVER_READ or parts[0] in sys.stdlib_module_names:
            return External.named(name)
        elif parts[0] == "nnref" and importer.name.partition(".")[0] != "nnref":
            # It has torch's names, and what its other modules define is public one level up.
            public = [part for part in parts[1:] if part in _SHARED_MODULES]
            return External.named(".".join(["torch", *public]))
        else:
            # A kernel starts in the notebook's folder, even if that is in a package.
            beside = (importer.path.parent,) * importer.is_notebook
            folders = (*beside, self._top(importer.path), *self._roots, *self._libraries)
            found = self._first(_candidates(folders, parts.pop(0)))
        for part in parts:
            found = found and self.submodule(found, part)
        return found

    def submodule(self, package: Module, name: str) -> Module | None:
        return self._first(_candidates((package.folder,), name)) if package.folder else None

    def is_installed(self, module: Module) -> bool:
        """Whether a module belongs to a library and not to the project."""
        holders = {*self._roots, *self._libraries}
        nearest = next((folder for _, folder in _packages(module.path) if folder in holders), None)
        return nearest is not None and nearest not in self._roots

    def installed_torch(self) -> str | None:
        """The version of the torch that the project would import, such as "2.13.0"."""
        for folder in (*self._roots, *self._libraries):
            if (text := self._text(folder / "torch" / "version.py")) is not None:
                found = re.search(r"__version__ = .([\d.]*\d)", text)
                return found[1] if found else None
        return None

    def oldest_python(self) -> tuple[int, ...]:
        """By the project's `requires-python`, or else the version of this Python."""
        for root in self._roots[:1]:
            with suppress(ValueError, LookupError, TypeError):
                allowed = tomllib.loads(self._text(root / "pyproject.toml") or "")["project"]
                floors = re.findall(r"(?:>=?|[~=]=)\s*([\d.]+)", allowed["requires-python"])
                return max(map(release, floors), default=())
        return sys.version_info[:2]

    def _twin(self, definition: Class | Function) -> Class | Function:
        outer = definition.parent
        around = (
            self._twin(outer)
            if isinstance(outer, Class | Function)
            else self.module(outer.module.path)
        )
        return around.define(definition.node)

    def _note_pieces(self) -> None:
        self._add({path: parsed.take_read() for path, parsed in self._parsed.items()})

    def _add(self, needs: Mapping[Path, Iterable[str]]) -> None:
        for path, pieces in needs.items():
            self._needs[path].update(pieces)

    def _finish(self) -> dict[Path, set[str]]:
        self._note_pieces()
        for module in self._modules.values():
            module.discard()
        return self._needs

    def _text(self, path: Path) -> str | None:
        self._needs[path].add(WHOLE)
        with suppress(SourceError):
            return self.sources.file(path).text if self._state(path) else None
        return None

    def _state(self, path: Path) -> str:
        self._needs.setdefault(path, set())
        return self.sources.state(path)

    def _top(self, path: Path) -> Path:
        """The folder that holds the outermost package around a file."""
        packages = _packages(path)
        return next((f for init, f in packages if not self._state(init)), packages[-1][1])

    def _first(self, candidates: Sequence[Path]) -> Module | None:
        for path in candidates:
            if (state := self._state(path)) and (state == FOLDER) != (path.suffix == ".py"):
                try:
                    return self.module(path)
                except SourceError:
                    return None
        return None


# Each file has a project of its own, and paths are slow to make.
@lru_cache(maxsize=_PATHS_KEPT)
def _candidates(folders: tuple[Path, ...], name: str) -> list[Path]:
    """As Python looks: a folder without `__init__.py` counts only if nothing else does."""
    files = [folder / tail for folder in folders for tail in (f"{name}/__init__.py", f"{name}.py")]
    return files + [folder / name for folder in folders]


@lru_cache(maxsize=_PATHS_KEPT)
def _packages(path: Path) -> list[tuple[Path, Path]]:
    """For each folder around a path, from the inside out: its `__init__.py`, and itself."""
    return [(folder / "__init__.py", folder) for folder in path.parents]


@lru_cache(maxsize=_PATHS_KEPT)
def _dotted_name(path: Path, top: Path) -> str:
    parts = path.with_name(path.stem).relative_to(top).parts
    return ".".join(part for part in parts if part != "__init__")
