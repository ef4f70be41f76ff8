"""Losses that compare each element of an input with one of a target, or vectors with each other."""

from nncheck.analysis.domains.tensors import solving
from nncheck.analysis.domains.tensors.layers.distances import distance
from nncheck.analysis.domains.tensors.layers.forms import Read, Signature
from nncheck.analysis.domains.tensors.layers.inputs import (
    present,
    ranked,
    require_floats,
)
from nncheck.analysis.domains.tensors.layers.reducing import REDUCTION, loss
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.use import UnknownError, Use

_PLAIN = Signature(**REDUCTION)
_WEIGHTED = Signature(weight=None, **REDUCTION)


def _pair(use: Use) -> tuple[Shape, Shape]:
    first = "log_input" if use.name == "PoissonNLLLoss" else "input"
    return use(0, first).tensor, use(1, "target").tensor


@loss("MSELoss", "mse_loss", _PLAIN)
@loss("L1Loss", "l1_loss", _PLAIN)
@loss("SmoothL1Loss", "smooth_l1_loss", Signature(**REDUCTION, beta=1.0))
@loss("HuberLoss", "huber_loss", Signature(reduction="mean", delta=1.0))
@loss("KLDivLoss", "kl_div", Signature(**REDUCTION, log_target=False))
@loss("HingeEmbeddingLoss", "hinge_embedding_loss", Signature(margin=1.0, **REDUCTION))
@loss(
    "PoissonNLLLoss",
    "poisson_nll_loss",
    Signature(
        log_input=True, full=False, size_average=None, eps=1e-8, reduce=None, reduction="mean"
    ),
)
def _elementwise(use: Use, _: Read) -> Shape:
    tensor, target = _pair(use)
    if _is_misaligned(tensor, target):
        template = "{it} compares each sample with every target, as they have sizes {} and {}"
        use.refuse(template, tensor, target, kind="broadcast")
    return use.broadcast(tensor, target)


def _is_misaligned(one: Shape, other: Shape) -> bool:
    """Whether they differ only by axes of size 1, of which one has more after a longer axis."""
    if one.lead or other.lead or len(one.sizes) == len(other.sizes):
        return False
    ours, theirs = (
        [(axis, size) for axis, size in enumerate(reversed(each.sizes)) if size != 1]
        for each in (one, other)
    )
    if len(ours) != len(theirs):
        return False
    pairs = [*zip(ours, theirs, strict=True)]
    is_alike = not any(solving.never_equal(a[1], b[1]) for a, b in pairs)
    return is_alike and any(a[0] != b[0] for a, b in pairs)


@loss("GaussianNLLLoss", "gaussian_nll_loss", Signature(full=False, eps=1e-6, reduction="mean"), 3)
def _gaussian(use: Use, read: Read) -> Shape:
    tensor, variance = use(0, "input").tensor, present(use(2, "var"))
    if variance and not (variance.lead or tensor.lead):
        if len(tensor.sizes) - len(variance.sizes) not in (0, 1):
            use.refuse("{it} gets sizes {} and a variance with sizes {}", tensor, variance)
        use.broadcast(tensor, variance.ending(0, [1] * (len(tensor.sizes) - len(variance.sizes))))
    return _elementwise(use, read)


@loss("SoftMarginLoss", "soft_margin_loss", _PLAIN)
def _soft_margin(use: Use, read: Read) -> Shape:
    _elementwise(use, read)
    return use(0, "input").tensor


@loss("MultiLabelSoftMarginLoss", "multilabel_soft_margin_loss", _WEIGHTED)
def _of_each_label(use: Use, read: Read) -> Shape:
    losses = _weighted(use, read, _elementwise(use, read), "weight")
    axis, sizes = len(use.sizes(use(0, "input").tensor, least=1)) - 1, use.sizes(losses)
    return losses.like(sizes[:axis] + sizes[axis + 1 :])


def _weighted(use: Use, read: Read, losses: Shape, *names: str) -> Shape:
    return use.broadcast(losses, *filter(None, map(present, map(read, names))))


@loss("BCELoss", "binary_cross_entropy", _WEIGHTED)
@loss(
    "BCEWithLogitsLoss",
    "binary_cross_entropy_with_logits",
    Signature(weight=None, **REDUCTION, pos_weight=None),
)
def _binary(use: Use, read: Read) -> Shape:
    tensor, target = _pair(use)
    template = "{it} takes an input and a target of the same sizes, but gets {} and {}"
    if not (tensor.lead or target.lead):
        use.equal(len(tensor.sizes), len(target.sizes), template, tensor, target)
    for pair in zip(reversed(tensor.sizes), reversed(target.sizes), strict=False):
        use.equal(*pair, template, tensor, target)
    require_floats(use, target, "target")
    losses = target if tensor.lead and not target.lead else tensor
    _weighted(use, read, losses, "weight", *["pos_weight"] * ("logits" in use.name.lower()))
    return losses


def _triple(use: Use, *names: str) -> list[Shape]:
    tensors = [use(n, name).tensor for n, name in enumerate(names)]
    if len({len(each.sizes) for each in tensors if each.lead is None}) > 1:
        use.refuse("{it} takes three tensors with as many axes, but gets {}, {} and {}", *tensors)
    return tensors


@loss("MarginRankingLoss", "margin_ranking_loss", Signature(margin=0.0, **REDUCTION), 3)
def _ranking(use: Use, _: Read) -> Shape:
    return use.broadcast(*_triple(use, "input1", "input2", "target"))


@loss(
    "TripletMarginLoss",
    "triplet_margin_loss",
    Signature(margin=1.0, p=2.0, eps=1e-6, swap=False, **REDUCTION),
    3,
)
@loss(
    "TripletMarginWithDistanceLoss",
    "triplet_margin_with_distance_loss",
    Signature(distance_function=None, margin=1.0, swap=False, reduction="mean"),
    3,
)
def _triplet(use: Use, read: Read) -> Shape:
    anchor, *others = _triple(use, "anchor", "positive", "negative")
    if "distance" in use.name.lower() and read("distance_function").value is not None:
        raise UnknownError
    return use.broadcast(*(distance(use, anchor, other) for other in others))


@loss("CosineEmbeddingLoss", "cosine_embedding_loss", Signature(margin=0.0, **REDUCTION), 3)
def _cosine(use: Use, _: Read) -> Shape:
    first, second, target = (
        use(0, "input1").tensor,
        use(1, "input2").tensor,
        use(2, "target").tensor,
    )
    rank = len(use.sizes(target if first.lead else first, *((1, 0) if first.lead else (2, 1))))
    rank += first.lead is not None
    for tensor, wanted in ((first, rank), (second, rank), (target, rank - 1)):
        ranked(use, tensor, wanted)
    return use.broadcast(distance(use, first, second), target)
