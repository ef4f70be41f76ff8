"""How a module is named in records that outlive its process."""

from functools import lru_cache
from weakref import WeakKeyDictionary

from nncheck.runtime.files import class_place
from nncheck.runtime.journal import ModuleName, Place
from nncheck.runtime.privacy import HIDDEN, shown_class, sources
from nncheck.runtime.scope import Scope

_names: WeakKeyDictionary[type, tuple[Scope, Place, str]] = WeakKeyDictionary()


def identify(module: object, scope: Scope) -> ModuleName | None:
    """None for a module whose class is not the user's."""
    cls: type = type(module)
    if (known := _names.get(cls)) is None or known[0] is not scope:
        if not scope.has_class(cls):
            return None
        hidden = shown_class(cls) == HIDDEN
        symbol = HIDDEN if hidden else cls.__qualname__.replace(".<locals>", "")
        known = _names[cls] = scope, class_place(cls), symbol
    _, place, symbol = known
    flags = (item for item in getattr(module, "__dict__", {}).items() if type(item[1]) is bool)
    public = tuple(sorted(item for item in flags if _is_public(item[0], place.path)))
    return ModuleName(place, symbol, public)


@lru_cache(maxsize=4096)
def _is_public(name: str, path: str) -> bool:
    """A name that no code has was made from data."""
    return not name.startswith("_") and sources.has_word(name, [path])
