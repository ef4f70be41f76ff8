from nnref.utils import hooks

__all__ = ["hooks"]
