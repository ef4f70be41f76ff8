"""The mypy plugin. Turn it on with `plugins = nncheck.mypy`."""

from nncheck.mypy.routing import plugin

__all__ = ["plugin"]
