"""Put edited signatures in the place of the loaded ones, without running any file again."""

import importlib
import io
import linecache
from collections.abc import Iterable
from types import FunctionType

import torch
from torch.nn import Module

from nncheck.runtime.drafts import Draft, Key, key_of
from nncheck.runtime.files import class_place
from nncheck.runtime.functions import functions_behind
from nncheck.runtime.journal import Place
from nncheck.runtime.scope import Scope, absolute, home_of, subclasses


class Definitions:
    """The user's module classes and their methods. A `class` that ran twice has made two."""

    def __init__(self, scope: Scope) -> None:
        self._loaded: dict[Key, list[tuple[type, FunctionType | None]]] = {}
        lineage = {id(base): base for cls in subclasses(Module) for base in cls.__mro__}
        for cls in filter(scope.has_class, lineage.values()):
            self._loaded.setdefault(key_of(class_place(cls)), []).append((cls, None))
            for member in list(vars(cls).values()):
                for function in functions_behind(member):
                    code = function.__code__
                    key = key_of(Place(absolute(code.co_filename), code.co_firstlineno))
                    self._loaded.setdefault(key, []).append((cls, function))

    def redefine(self, drafts: Iterable[Draft]) -> None:
        """This spoils the classes, and evaluates the user's annotations, so it is for a fork."""
        for draft in drafts:
            lines = io.StringIO(draft.text, newline=None).readlines()
            for annotation in draft.annotations:
                for cls, function in self._loaded.get(annotation.holder, ()):
                    home = function.__globals__ if function else home_of(cls)
                    _add_imports(draft, home)
                    # In place, since wrappers share it.
                    annotations = (function or cls).__annotations__
                    if annotation.text is None:
                        annotations.pop(annotation.name, None)
                    elif draft.postpones_annotations:
                        annotations[annotation.name] = annotation.text
                    else:
                        annotations[annotation.name] = _value(annotation.text, home, cls)
                    if function:
                        _replace_source(function, lines)


def _add_imports(draft: Draft, home: dict[str, object]) -> None:
    for module, name in draft.imports:
        imported = importlib.import_module(module)
        home[name or module] = getattr(imported, name) if name else imported


def _value(text: str, home: dict[str, object], cls: type) -> object:
    try:
        return eval(f"({text})", home, dict(vars(cls)))
    except NameError:  # it was widened, and has a variable of a function that has since returned
        return text


def _replace_source(function: FunctionType, lines: list[str]) -> None:
    # An entry without a time is never read again from its file.
    path = function.__code__.co_filename
    linecache.cache[path] = (sum(map(len, lines)), None, lines, path)
    # A static method that the program has compiled would be taken from here.
    torch.jit._state._jit_caching_layer.pop(function, None)
