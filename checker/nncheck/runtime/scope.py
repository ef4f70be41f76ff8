"""Which code is the user's."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import FrameType, FunctionType
from typing import Any, TypeAlias

from typing_extensions import Format, get_annotations

from nncheck.runtime.inputs import input_at, input_paths
from nncheck.runtime.installed import INSTALL_FOLDERS, Installations
from nncheck.runtime.journal import Place

Globals: TypeAlias = dict[str, Any]  # a module's namespace holds anything

_OWN_FOLDER = Path(__file__).resolve().parents[1]
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_originals: dict[str, str] = {}  # for each installed copy of a file of the project


@dataclass(frozen=True)
class Scope:
    """The project's files under `folder`, their installed copies, and the modules of `packages`."""

    folder: Path
    packages: tuple[str, ...] = ()
    _files: dict[str, bool] = field(default_factory=dict, compare=False)
    _libraries: dict[Path, bool] = field(default_factory=dict, compare=False)

    def has_module(self, namespace: Globals) -> bool:
        name = f"{namespace.get('__name__')}."
        path = namespace.get("__file__")
        if not isinstance(path, str):
            return name == "__main__."  # a notebook or a prompt
        if any(name.startswith(f"{package}.") for package in self.packages):
            self._files[path] = True
        return self.has_path(path)

    def has_path(self, path: str) -> bool:
        if path not in self._files:
            self._files[path] = bool(input_at(path)) or self._has_file(Path(path))
        return self._files[path]

    def files_met(self) -> list[str]:
        """The files in scope, of those that have been asked about, and IPython's cells."""
        met = [path for path, inside in list(self._files.items()) if inside]
        return list(dict.fromkeys(met + input_paths()))

    def has_class(self, cls: type) -> bool:
        return self.has_module(home_of(cls))

    def only_includes(self, cls: type) -> bool:
        """Whether a class is in scope as a part of an included package, and not of the project."""
        return bool(self.packages) and self.has_class(cls) and not self._project.has_class(cls)

    @cached_property
    def _project(self) -> "Scope":
        return Scope(self.folder)

    def has_function(self, function: FunctionType) -> bool:
        return self.has_module(function.__globals__) and not is_generated(function)

    def caller(self, frame: FrameType | None) -> Place | None:
        """The nearest line of the user's code, from `frame` outwards."""
        for outer in stack_from(frame):
            if self.has_module(outer.f_globals) and outer.f_code.co_filename != "<string>":
                return Place(absolute(outer.f_code.co_filename), outer.f_lineno)
        return None

    def _has_file(self, path: Path) -> bool:
        if any(path.is_relative_to(folder) for folder in self._package_folders()):
            return True
        if self._is_library(path.parent) and not path.is_symlink():
            return False
        # A link may lead into the folder or out of it; either way the user keeps the file here.
        forms = (Path(_normal(path)), path.resolve())
        if not path.exists() or forms[1].is_relative_to(_OWN_FOLDER):
            return False
        if any(map(self._is_kept_here, forms)):
            return True
        if original := self._installations.original(forms[0]):
            _originals[str(forms[0])] = str(original)
        return bool(original) or self._installations.is_stale_copy(forms[0])

    def _is_library(self, folder: Path) -> bool:
        """Whether no file in it can be the user's. This settles torch's many files quickly."""
        if folder not in self._libraries:
            forms = [form / "any.py" for form in (Path(_normal(folder)), folder.resolve())]
            is_apart = not any(map(self._is_kept_here, forms))
            self._libraries[folder] = is_apart and self._installations.is_unrelated(forms[0])
        return self._libraries[folder]

    def _is_kept_here(self, path: Path) -> bool:
        return path.is_relative_to(self.folder) and not self._is_installed(path)

    @cached_property
    def _installations(self) -> Installations:
        return Installations(self.folder)

    def _package_folders(self) -> Iterator[str]:
        for package in self.packages:
            yield from vars(sys.modules.get(package, sys)).get("__path__", ())

    def _is_installed(self, path: Path) -> bool:
        return any(
            parent.name in INSTALL_FOLDERS
            or any((self.folder / parent / mark).exists() for mark in _ENVIRONMENT_MARKS)
            for parent in path.relative_to(self.folder).parents[:-1]
        )


def absolute(path: str) -> str:
    """The file as a report names it: in the project, if it is an installed copy of one there."""
    if path.startswith("<") and input_at(path):
        return path
    normal = _normal(Path(path))
    return _originals.get(normal, normal)


def _normal(path: Path) -> str:
    return os.path.normpath(path.absolute())


def stack_from(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def is_generated(function: FunctionType) -> bool:
    """Whether `dataclass` or the like wrote the function, or Python for a class's annotations."""
    return function.__code__.co_filename == "<string>" or function.__name__ == "__annotate__"


def own_annotations(owner: FunctionType | type) -> dict[str, Any]:  # Any: as annotations are
    """From Python 3.14 on, reading `__annotations__` evaluates them, which can fail."""
    try:
        return get_annotations(owner, format=Format.FORWARDREF)
    except Exception:
        return {}


def own_functions(cls: type) -> Iterator[FunctionType]:
    """The plain functions written in the body of a class."""
    for value in tuple(vars(cls).values()):
        written = type(value) is FunctionType and not is_generated(value)
        if written and value.__code__.co_qualname.rpartition(".")[0] == cls.__qualname__:
            yield value


def home_of(cls: type) -> Globals:
    """The namespace of the module that defines a class, which need not be in `sys.modules`."""
    for function in own_functions(cls):
        return function.__globals__
    return getattr(sys.modules.get(cls.__module__), "__dict__", {})


def subclasses(base: type) -> list[type]:
    """A class and all that inherit from it."""
    found = {id(base): base}
    waiting = [base]
    while waiting:
        children: list[type] = type.__subclasses__(waiting.pop())
        fresh = [cls for cls in children if id(cls) not in found]
        found.update((id(cls), cls) for cls in fresh)
        waiting += fresh
    return list(found.values())
