"""What the `alias-*` rules give, and how they tell the story of a write."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from nncheck.analysis.domains.memory.model import Ref, Write
from nncheck.analysis.names.scopes import Site
from nncheck.rules.base import Cause

Notes: TypeAlias = Sequence[tuple[Site, str]]

_LONGEST_QUOTE = 60
_LINKS = {
    "name": "makes no copy",
    "view": "shares memory with its source",
    "transposed": "is a view",
    "expanded": "repeats elements without copying them",
    "leaf": "makes it a leaf that requires grad",
    "part": "is a part of its source, not a copy",
    "piece": "gives several views of one tensor",
    "detach": "shares memory with its source",
    "data": "shares memory with its source",
    "layout": "makes no copy where the layout allows it",
    "cast": "makes no copy where type and device already fit",
    "eval": "makes no copy in eval mode",
    "result": "hands it on without a copy",
    "kept": "keeps the tensor itself, not a copy",
    "repeated": "repeats one tensor",
}


@dataclass(frozen=True, slots=True)
class Hazard:
    """A `write` to `target` that does harm. The last of `notes` is where the harm shows."""

    code: str
    write: Write
    target: Ref
    message: str
    hint: str
    notes: Notes = ()
    is_sure: bool = True
    causes: Sequence[Cause] = ()


def quoted(site: Site) -> str:
    return site.quoted(_LONGEST_QUOTE)


def chain(*refs: Ref) -> Notes:
    """How some values came to share their memory."""
    links = {step.site: _LINKS[step.how] for ref in refs for step in ref.chain}
    return [(site, f"{quoted(site)} {link}") for site, link in links.items()]
