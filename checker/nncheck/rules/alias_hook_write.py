"""alias-hook-write: a forward hook writes its input, after `forward` has used it."""

from collections.abc import Iterator

from nncheck.analysis.domains.memory.model import memories
from nncheck.analysis.domains.memory.survey import Run
from nncheck.analysis.python.values import Place
from nncheck.rules.alias_base import Hazard

_MESSAGE = (
    "a forward hook runs after `forward`, so this write to its input cannot change the output"
)
_HINT = "Return a changed copy from a `register_forward_pre_hook`, or change the output instead."


def find(run: Run) -> Iterator[Hazard]:
    if run.kind != "hook":
        return
    history = (item for facts in memories(run.summary.result) for item in facts.history)
    if any(isinstance(item, Place) for item in history):
        return  # it makes a new output from the changed input
    for write, target, _, _ in run.summary.domain.shown_writes:
        if target.place.origin == "argument":
            notes = [(run.site, "the hook is registered here")]
            yield Hazard("alias-hook-write", write, target, _MESSAGE, _HINT, notes)
