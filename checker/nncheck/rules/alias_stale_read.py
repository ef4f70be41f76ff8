"""alias-stale-read: a tensor is written under one name, and then read under another."""

from collections.abc import Iterator

from nncheck.analysis.domains.memory.domain import MemorySummary
from nncheck.analysis.domains.memory.evidence import takes_flag
from nncheck.analysis.domains.memory.model import Certainty, Ref, Write
from nncheck.analysis.domains.memory.survey import Run
from nncheck.analysis.names.scopes import Site
from nncheck.rules.alias_base import Hazard, chain, quoted
from nncheck.source import tree

_HINT = "Make a new tensor instead of writing in place, or keep a clone of the old value."


def find(run: Run) -> Iterator[Hazard]:
    for summary in run.summaries:
        for write, (target, reader, site, read) in summary.domain.stale_reads.items():
            # If only the other name is used, the write was meant for it.
            is_asked_for = target.place.origin == "argument" and takes_flag(summary)
            is_patch = len(target.part) > len(reader.part) and _ends_unused(summary, target)
            is_idle = target.part == reader.part and _is_copied(write, site)
            if write in summary.domain.consumed and not (is_asked_for or is_patch or is_idle):
                name = f"`{read}`" if read else quoted(site)
                message = f"this in-place write also changes {name}, which is used afterwards"
                notes = [*chain(reader), (site, f"{name} is used here, with the new values")]
                is_sure = reader.certainty is Certainty.SURE
                yield Hazard("alias-stale-read", write, target, message, _HINT, notes, is_sure)


def _is_copied(write: Write, reader: Site) -> bool:
    """Whether the name that is read is the source of a copy, which keeps its values."""
    match write.site.node:
        case tree.Call(func=tree.Attribute(attr="copy_"), args=[tree.Name(id=name), *_]):
            is_same = isinstance(reader.node, tree.Name) and reader.node.id == name
            return is_same and reader.scope is write.site.scope
    return False


def _ends_unused(summary: MemorySummary, target: Ref) -> bool:
    """Whether a later write through the same view has no purpose but to change the whole."""
    return any(
        other.place is target.place and other.chain == target.chain
        for write, other, _, _ in summary.domain.shown_writes
        if write not in summary.domain.consumed and write.fills
    )
