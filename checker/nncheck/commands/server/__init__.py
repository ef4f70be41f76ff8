"""`nncheck server`: the findings of `check`, their fixes and tensors' sizes, for an editor."""

from nncheck.commands.server.connection import serve

__all__ = ["serve"]
