"""Distances and similarities between vectors."""

from nncheck.analysis.domains.tensors.layers.forms import (
    ALSO_IN_TORCH,
    Attributes,
    Read,
    Signature,
    shared,
    stores,
)
from nncheck.analysis.domains.tensors.layers.inputs import floats, trailing
from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.table import constructors, functions
from nncheck.analysis.domains.tensors.use import Use

stores("CosineSimilarity", dim=1, eps=1e-8)


@constructors("PairwiseDistance")
def _build(use: Use) -> Attributes:
    own = Signature(p=2.0, eps=1e-6, keepdim=False).stored(use)
    return {"norm": own.pop("p")} | own


@shared("CosineSimilarity", "cosine_similarity", Signature("x2", dim=1), ALSO_IN_TORCH)
def _similarity(use: Use, read: Read) -> Result:
    both, axis = use.broadcast(use(0, "x1").tensor, use(1, "x2").tensor), read("dim").integer
    count = -axis if axis < 0 and both.lead else -use.axis(both, axis) + len(both.sizes)
    return both.ending(count, use.last(both, count)[1:]).cast(None)


@shared(
    "PairwiseDistance",
    "pairwise_distance",
    Signature("x2", p=2.0, eps=1e-6, keepdim=False),
    ALSO_IN_TORCH,
)
def _distance(use: Use, read: Read) -> Result:
    return distance(use, use(0, "x1").tensor, use(1, "x2").tensor, read("keepdim").flag)


def distance(use: Use, one: Shape, other: Shape, keeps_axis: bool = False) -> Shape:
    both = use.broadcast(one, other).cast(None)
    if both.lead is None and not both.sizes:
        return both
    return trailing(use, both, 1)[0].ending(1, [1] * keeps_axis)


@functions(ALSO_IN_TORCH, "pdist")
def _pairs(use: Use) -> Result:
    rows = use.sizes(tensor := use(0, "input").tensor, 2)[0]
    return floats(tensor.like([rows * (rows - 1) // 2]))
