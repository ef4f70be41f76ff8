"""alias-input-write: a `forward` writes its caller's tensor, and does not say so."""

from collections.abc import Iterator

from nncheck.analysis.domains.memory.domain import MemorySummary
from nncheck.analysis.domains.memory.evidence import declares_writing
from nncheck.analysis.domains.memory.survey import Run
from nncheck.analysis.names.scopes import Site
from nncheck.facts.runtime import WRITE_REMEDY
from nncheck.rules.alias_base import Hazard
from nncheck.rules.base import Cause


def find(run: Run) -> Iterator[Hazard]:
    if run.kind != "forward" or run.is_inner:
        return
    summary = run.summary
    for write, target, _, _ in summary.domain.shown_writes:
        forward, name = summary.scope, target.place.root.name
        is_argument = target.place.origin == "argument" and name != next(iter(summary.parameters))
        if not is_argument or declares_writing(summary, name) or _is_destination(summary, name):
            continue
        for outer in write.trail:  # a submodule that does it is at fault, whoever calls it
            if outer.inner is None or outer.is_declared:
                break
            if outer.inner.site.scope.name == "forward":
                forward, name = outer.inner.site.scope, outer.parameter
        message = f"`{forward.qualname}` writes to its caller's tensor `{name}`"
        yield Hazard(
            "alias-input-write",
            write,
            target,
            message,
            WRITE_REMEDY,
            causes=[Cause(Site(forward, forward.body[0]), f"writes {name}")],
        )


def _is_destination(summary: MemorySummary, name: str) -> bool:
    """Whether a parameter after the input is only filled with results, and never read."""
    books = summary.domain
    if name in list(summary.parameters)[:2] or any(
        place.root.name == name for place in books.reads
    ):
        return False
    writes = (w for w, target, _, _ in books.shown_writes if target.place.root.name == name)
    return all(write.fills and write.trail[-1].sources for write in writes)
