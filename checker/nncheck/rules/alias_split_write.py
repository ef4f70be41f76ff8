"""alias-split-write: one of several views of a tensor is written, which autograd refuses."""

from collections.abc import Iterator

from nncheck.analysis.domains.memory.model import Gradient
from nncheck.analysis.domains.memory.survey import Run
from nncheck.rules.alias_base import Hazard, quoted

_HINT = "Make a new tensor instead of writing in place, or take the part by slicing."


def find(run: Run) -> Iterator[Hazard]:
    for write, target, gradient, _ in run.writes:
        last = target.last("piece", "detach", "data", "eval")
        gradient = max(gradient, write.operand)
        is_watched = gradient and write.is_tracked and not write.is_inferring
        if is_watched and last and last.how == "piece":
            message = (
                f"this writes one of the views from {quoted(last.site)}, "
                "which autograd does not allow"
            )
            is_sure = gradient is Gradient.LEARNED and run.kind == "forward"
            yield Hazard("alias-split-write", write, target, message, _HINT, is_sure=is_sure)
