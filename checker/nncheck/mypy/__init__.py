"""The mypy plugin. Turn it on with `plugins = nncheck.mypy`."""

from mypy.version import __version__

from nncheck.facts.floors import refusal

if _reason := refusal("mypy", __version__):
    raise ImportError(_reason)  # mypy shows it on one line, where the plugin is configured

from nncheck.mypy.routing import plugin

__all__ = ["plugin"]
