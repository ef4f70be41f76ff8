"""alias-stale-read: a tensor is written under one name, and then read under another."""

from collections.abc import Iterator

from nncheck.analysis.aliases.binding import takes_flag
from nncheck.analysis.aliases.model import Certainty
from nncheck.analysis.aliases.survey import Run
from nncheck.rules.alias_base import Hazard, chain, quoted
from nncheck.source import tree

_HINT = "Make a new tensor instead of writing in place, or keep a clone of the old value."


def find(run: Run) -> Iterator[Hazard]:
    for summary in run.summary.with_callees():
        for write, (target, reader, site) in summary.stale_reads.items():
            # If only the other name is used, the write was meant for it.
            is_asked_for = target.memory.origin == "argument" and takes_flag(summary)
            if write in summary.consumed and not is_asked_for:
                name = quoted(site) if isinstance(site.node, tree.Name) else "another value"
                message = f"this in-place write also changes {name}, which is used afterwards"
                notes = [*chain(reader), (site, f"{name} is used here, with the new values")]
                is_sure = reader.certainty is Certainty.SURE
                yield Hazard("alias-stale-read", write, target, message, _HINT, notes, is_sure)
