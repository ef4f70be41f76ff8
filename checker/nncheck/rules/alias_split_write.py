"""alias-split-write: one of several views of a tensor is written, which autograd refuses."""

from collections.abc import Iterator

from nncheck.analysis.aliases.model import Gradient
from nncheck.analysis.aliases.survey import Run
from nncheck.rules.alias_base import Hazard, quoted

_HINT = "Make a new tensor instead of writing in place, or take the part by slicing."


def find(run: Run) -> Iterator[Hazard]:
    writes = (item for summary in run.summary.with_callees() for item in summary.shown_writes)
    for write, target, gradient, _ in writes:
        steps = [step for step in target.chain if step.how in ("piece", "detach", "data", "eval")]
        gradient = max(gradient, write.operand)
        if (
            steps
            and steps[-1].how == "piece"
            and gradient
            and write.is_tracked
            and not write.is_inferring
        ):
            message = (
                f"this writes one of the views from {quoted(steps[-1].site)}, "
                "which autograd does not allow"
            )
            is_sure = gradient is Gradient.LEARNED and run.kind == "forward"
            yield Hazard("alias-split-write", write, target, message, _HINT, is_sure=is_sure)
