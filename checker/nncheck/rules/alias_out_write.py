"""alias-out-write: `out=` is given where an argument requires grad, which autograd refuses."""

from collections.abc import Iterator

from nncheck.analysis.domains.memory.model import Gradient
from nncheck.analysis.domains.memory.survey import Run
from nncheck.rules.alias_base import Hazard

_MESSAGE = "this passes `out=` with a tensor that requires grad, which autograd does not allow"
_HINT = "Use the function's result instead, or call it under `torch.no_grad()`."


def find(run: Run) -> Iterator[Hazard]:
    for write, target, _, _ in run.writes if run.kind == "forward" else ():
        if write.is_out and write.operand and write.is_tracked and not write.is_inferring:
            is_sure = write.operand is Gradient.LEARNED
            yield Hazard("alias-out-write", write, target, _MESSAGE, _HINT, is_sure=is_sure)
