"""Make the type annotations of PyTorch modules true, and keep them true."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nncheck.commands.verify import VerificationError, Verifier, verify

__all__ = ["VerificationError", "Verifier", "verify"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # mypy imports this package on every run, so nothing is loaded until it is used.
        if name not in __all__:
            raise AttributeError(f"module 'nncheck' has no attribute {name!r}")
        import nncheck.commands.verify

        return getattr(nncheck.commands.verify, name)
