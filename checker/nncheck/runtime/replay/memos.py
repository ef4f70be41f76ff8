"""Remember the answers to questions that torch asks again and again. For use in a fork."""

import sys
import typing
from collections.abc import Callable
from functools import cache
from types import FunctionType, SimpleNamespace


@cache
def remember_for_script() -> None:
    """The compiler works out the name of each method anew for each layer."""
    helpers = vars(sys.modules["torch._jit_internal"])
    name_of: Callable[..., str] = helpers["_qualified_name"]
    known = cache(name_of)
    helpers["_qualified_name"] = lambda value, *args, **kwargs: (
        known if type(value) is FunctionType else name_of
    )(value, *args, **kwargs)


def remember_for_export() -> None:
    # torch looks up all of its operators again for each namespace. `Export.prepare` has done so.
    vars(sys.modules["torch._export.utils"])["_materialize_cpp_cia_ops"] = lambda: None
    # It then patches each of them, and builds one annotation anew for each. `typing` keeps those.
    vars(sys.modules["torch._ops"])["Callable"] = typing.Callable
    # Loading evaluates the annotations of the format's classes for each value that it reads.
    hints: dict[object, object] = {}

    def get_type_hints(cls: type, **options: typing.Any) -> object:  # Any: as `typing` takes them
        if cls not in hints:
            hints[cls] = typing.get_type_hints(cls, **options)
        return hints[cls]

    if reader := sys.modules.get("torch._export.serde.serialize"):
        vars(reader)["typing"] = SimpleNamespace(
            **vars(typing) | {"get_type_hints": get_type_hints}
        )
