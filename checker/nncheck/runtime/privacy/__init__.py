"""Keep the data of a run out of everything that nncheck reports or stores."""

from nncheck.runtime.privacy.errors import causes, one_line, quotable
from nncheck.runtime.privacy.sources import sources
from nncheck.runtime.privacy.texts import withhold
from nncheck.runtime.privacy.values import (
    HIDDEN,
    concealed,
    may_show,
    shown_class,
    shown_name,
    shown_text,
)

__all__ = [
    "HIDDEN",
    "causes",
    "concealed",
    "may_show",
    "one_line",
    "quotable",
    "shown_class",
    "shown_name",
    "shown_text",
    "sources",
    "withhold",
]
