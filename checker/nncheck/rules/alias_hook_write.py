"""alias-hook-write: a forward hook writes its input, after `forward` has used it."""

from collections.abc import Iterator

from nncheck.analysis.aliases.model import NOTHING
from nncheck.analysis.aliases.survey import Run
from nncheck.rules.alias_base import Hazard

_MESSAGE = (
    "a forward hook runs after `forward`, so this write to its input cannot change the output"
)
_HINT = "Return a changed copy from a `register_forward_pre_hook`, or change the output instead."


def find(run: Run) -> Iterator[Hazard]:
    if run.kind != "hook":
        return
    result, inputs = run.summary.result or NOTHING, run.summary.parameters["args"]
    if inputs.history <= result.history:
        return  # it makes a new output from the changed input
    for write, target, _, _ in run.summary.shown_writes:
        if target.memory.root is inputs.refs[0].memory:
            notes = [(run.site, "the hook is registered here")]
            yield Hazard("alias-hook-write", write, target, _MESSAGE, _HINT, notes)
