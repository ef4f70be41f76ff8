"""alias-backward-write: a tensor that backward needs is written."""

from collections.abc import Iterator

from nncheck.analysis.domains.memory.evidence import takes_flag
from nncheck.analysis.domains.memory.model import Certainty, Gradient, Spoiled, memories
from nncheck.analysis.domains.memory.survey import Run
from nncheck.rules.alias_base import Hazard, quoted

_HINT = "Make a new tensor instead of writing in place, or write to a clone."


def find(run: Run) -> Iterator[Hazard]:
    summary = run.summary
    results = memories(summary.result)
    met = {item for value in results for item in value.history if isinstance(item, Spoiled)}
    for saved, write, target in {*met, *summary.domain.spoiled}:
        if takes_flag(summary) and min(write.certainty, target.certainty) < Certainty.SURE:
            continue  # on the path that callers ask for when they need no gradient
        outcome = "gradients are silently wrong" if target.passes("data") else "backward fails"
        message = f"this writes a tensor that {quoted(saved.site)} keeps for backward, so {outcome}"
        # nnref keeps fewer tensors for some operations, such as `softmax`.
        is_on_torch = not saved.site.scope.module.uses_only_nnref
        message += " under torch" * (not is_on_torch)
        notes = [(saved.site, f"backward reads the tensor for this `{saved.operation}`")]
        is_sure = saved.gradient is Gradient.LEARNED and run.kind == "forward" and is_on_torch
        yield Hazard("alias-backward-write", write, target, message, _HINT, notes, is_sure)
