"""How a module is named in records that outlive its process."""

from functools import lru_cache

from nncheck.runtime.files import class_place
from nncheck.runtime.journal import ModuleName, Place
from nncheck.runtime.scope import Scope

_place_of = lru_cache(maxsize=4096)(class_place)


def identify(module: object, scope: Scope) -> ModuleName | None:
    """None for a module whose class is not the user's."""
    cls: type = type(module)
    if not scope.has_class(cls):
        return None
    place: Place = _place_of(cls)
    flags = (item for item in getattr(module, "__dict__", {}).items() if type(item[1]) is bool)
    public = tuple(sorted(item for item in flags if not item[0].startswith("_")))
    return ModuleName(place, cls.__qualname__.replace(".<locals>", ""), public)
