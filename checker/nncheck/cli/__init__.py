"""The command line. Nothing imports this package."""

from nncheck.cli.main import main

__all__ = ["main"]
