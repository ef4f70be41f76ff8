"""The error for a name of torch's that nnref does not have."""

from collections.abc import Callable
from typing import NoReturn


def refuse(owner: str, name: str) -> NoReturn:
    raise AttributeError(
        f"{owner} has no attribute {name!r}. nnref has only a part of torch: "
        "docs/nnref.md lists it under 'What is there'"
    )


def module_getattr(module: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`. Hide it from type checkers, or they would accept any name."""
    return lambda name: refuse(f"module {module!r}", name)
