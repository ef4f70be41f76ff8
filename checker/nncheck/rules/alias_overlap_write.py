"""alias-overlap-write: an in-place operation reads elements that it has already overwritten."""

from collections.abc import Iterator

from nncheck.analysis.domains.memory.model import Certainty, Ref, Write
from nncheck.analysis.domains.memory.survey import Run
from nncheck.analysis.index.predicates import structure
from nncheck.facts import aliasing
from nncheck.rules.alias_base import Hazard, chain
from nncheck.source import tree

_MESSAGE = (
    "this writes a tensor while it reads other elements of it, so it fails or computes wrongly"
)
_HINT = "Make a new tensor instead of writing in place, or clone the operand first."


def find(run: Run) -> Iterator[Hazard]:
    for write, target, _, _ in run.writes:
        for source in write.sources:
            is_same = source.place is target.place and not source.place.is_many
            if is_same and source.certainty and _is_crossed(write, target, source):
                is_sure = source.certainty is Certainty.SURE
                notes = chain(source)
                yield Hazard("alias-overlap-write", write, target, _MESSAGE, _HINT, notes, is_sure)


def _is_crossed(write: Write, target: Ref, source: Ref) -> bool:
    """Whether an element of the result depends on another one that is written."""
    if not target.overlaps(source):
        return target.part[:-1] == source.part[:-1] and _is_shifted(write, target, source)
    turns = {sum(step.how == "transposed" for step in ref.chain) for ref in (target, source)}
    return len(turns) > 1 or len(source.part) > len(target.part) or _is_matrix_product(write)


def _is_matrix_product(write: Write) -> bool:
    scope, node = write.site
    name = scope.external_name(node.func) if isinstance(node, tree.Call) and write.is_out else None
    return aliasing.stem(name or "") in aliasing.MATRIX_PRODUCTS


def _is_shifted(write: Write, target: Ref, source: Ref) -> bool:
    """For `x[1:]` and `x[:-1]`."""
    node, steps = write.site.node, (target.last("part"), source.last("part"))
    one, other = (step.site.node if step else None for step in steps)
    one = node.targets[0] if isinstance(node, tree.Assign) else one
    if not (isinstance(one, tree.Subscript) and isinstance(other, tree.Subscript)):
        return False
    pairs = list(zip(one.indices, other.indices, strict=False))
    differing = [pair for pair in pairs if structure(pair[0]) != structure(pair[1])]
    is_aligned = len(one.indices) == len(other.indices) and bool(differing)
    return is_aligned and all(_keeps_the_middle(index) for pair in differing for index in pair)


def _keeps_the_middle(index: tree.Expr) -> bool:
    match index:
        case tree.Slice(
            lower=None | tree.Constant(),
            upper=None | tree.UnaryOp(op="-", operand=tree.Constant()),
            step=None,
        ):
            return True
    return False
