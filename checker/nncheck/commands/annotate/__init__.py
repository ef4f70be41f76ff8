"""`nncheck annotate`: write observed types into the source, and keep only edits that do no harm."""

from nncheck.commands.annotate.command import annotate

__all__ = ["annotate"]
