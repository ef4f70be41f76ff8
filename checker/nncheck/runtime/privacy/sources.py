"""What stands in the code that this process has loaded, and so is no data of the run."""

import ast
import linecache
import re
import sys
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache

from nncheck.facts.runtime import FRAMEWORKS
from nncheck.runtime.quiet import no_collections, no_warnings
from nncheck.runtime.scope import Scope, subclasses


class _File:
    def __init__(self, path: str) -> None:
        self._text = "".join(linecache.getlines(path))

    def has_value(self, value: str | bytes | float) -> bool:
        spelt = value.decode("latin-1") if isinstance(value, bytes) else str(value).lstrip("-")
        return spelt in self._text and value in self._values

    def is_parsed(self) -> bool:
        return "_values" in vars(self)

    def has_word(self, word: str) -> bool:
        return word in self._text and word in self._words

    @cached_property
    def _words(self) -> set[str]:
        return set(re.findall(r"\w+", self._text))

    @cached_property
    def _values(self) -> set[object]:
        """The constants, and the names of variables, attributes, parameters and definitions."""
        try:
            with no_warnings(), no_collections():
                tree = ast.parse(self._text)
        except (SyntaxError, ValueError, RecursionError):
            return set()
        fields = (each for node in ast.walk(tree) for _, each in ast.iter_fields(node))
        values = {each for each in fields if isinstance(each, str | bytes | int | float)}
        return values | {-each for each in values if isinstance(each, int | float)}


_file = cache(_File)


class _Sources:
    def __init__(self) -> None:
        self._scopes: dict[Scope, Scope] = {}

    def add(self, scope: Scope) -> None:
        self._scopes[scope] = scope
        self._project.cache_clear()

    def read_ahead(self, paths: Iterable[str]) -> None:
        """Do now what each fork would do for itself. It will ask about these files most."""
        loaded = len(sys.modules)
        self._project(loaded), _of_module_classes(loaded), _members(loaded)
        for file in map(_file, paths):
            file.has_value(""), file.has_word("")

    def has_value(self, value: str | bytes | float) -> bool:
        """Whether the project's source has this very constant or name."""
        files = sorted(self._project(len(sys.modules)), key=_File.is_parsed, reverse=True)
        return any(file.has_value(value) for file in files)

    def has_setting(self, text: str) -> bool:
        """As `has_value`; a file of module classes counts too, as for a layer's default."""
        files = _of_module_classes(len(sys.modules))
        return self.has_value(text) or any(file.has_value(text) for file in files)

    def has_own_word(self, word: str, paths: Iterable[str] = ()) -> bool:
        """Whether the word is in the project, or in one of `paths`."""
        files = (*self._project(len(sys.modules)), *map(_file, paths))
        return any(each.has_word(word) for each in files)

    def has_word(self, word: str, paths: Iterable[str] = ()) -> bool:
        """As `has_own_word`; a file of module classes counts too."""
        return self.has_own_word(word, paths) or any(
            each.has_word(word) for each in _of_module_classes(len(sys.modules))
        )

    def has_path(self, path: str) -> bool:
        return any(scope.has_path(path) for scope in self._scopes)

    def has_class(self, cls: type) -> bool:
        return any(scope.has_class(cls) for scope in self._scopes)

    def has_name(self, word: str) -> bool:
        """Whether a loaded module or a tensor has a member of this name."""
        return word in _members(len(sys.modules))

    @lru_cache(maxsize=1)  # noqa: B019  # there is one instance
    def _project(self, loaded: int) -> list[_File]:
        paths: set[str] = set()
        for scope in list(self._scopes.values()):
            for namespace in _namespaces():
                scope.has_module(namespace)
            paths.update(scope.files_met())
        return list(map(_file, paths))


def _namespaces() -> list[dict[str, object]]:
    """Found without waking a module that loads lazily."""
    modules = (each for each in list(sys.modules.values()) if issubclass(type(each), type(sys)))
    return [object.__getattribute__(module, "__dict__") for module in modules]


@lru_cache(maxsize=1)
def _of_module_classes(loaded: int) -> list[_File]:
    layers = filter(None, (sys.modules.get(f"{name}.nn") for name in FRAMEWORKS))
    homes = {cls.__module__ for nn in layers for cls in subclasses(nn.Module)}
    paths = (each.get("__file__") for each in _namespaces() if each.get("__name__") in homes)
    return [_file(path) for path in paths if isinstance(path, str)]


@lru_cache(maxsize=1)
def _members(loaded: int) -> set[str]:
    tensor = getattr(sys.modules.get("torch"), "Tensor", object)
    return {*dir(tensor), *(name for namespace in _namespaces() for name in list(namespace))}


sources = _Sources()
