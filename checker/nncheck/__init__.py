"""Make the type annotations of PyTorch modules true, and keep them true.

Under `nncheck run -m pytest` this package is loaded before pytest, which would warn that it cannot
rewrite its plugin, were it not for this word: PYTEST_DONT_REWRITE.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nncheck.commands.effects import Aliases, Effects, aliases
    from nncheck.commands.shapes import Shapes, shapes
    from nncheck.commands.verify import VerificationError, Verifier, verify

__all__ = [
    "Aliases",
    "Effects",
    "Shapes",
    "VerificationError",
    "Verifier",
    "aliases",
    "shapes",
    "verify",
]
_FOR_IPYTHON = ("load_ipython_extension", "unload_ipython_extension")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # mypy imports this package on every run, so nothing is loaded until it is used.
        if name not in __all__ and name not in _FOR_IPYTHON:
            raise AttributeError(f"module 'nncheck' has no attribute {name!r}")
        from importlib import import_module

        home = {"ver": "verify", "sha": "shapes"}.get(name[:3].lower(), "effects")
        home = "ipython.extension" if name in _FOR_IPYTHON else home
        return getattr(import_module(f"nncheck.commands.{home}"), name)
