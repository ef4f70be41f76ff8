"""Losses whose targets are classes."""

from itertools import pairwise

from nncheck.analysis.domains.tensors.layers.forms import Attributes, Read, Signature
from nncheck.analysis.domains.tensors.layers.inputs import (
    elements,
    present,
    ranked,
    require_floats,
    require_indices,
    require_sizes,
    take_rank,
)
from nncheck.analysis.domains.tensors.layers.reducing import REDUCTION, loss, reduced
from nncheck.analysis.domains.tensors.layers.settings import amount, counted, optional
from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.shapes import Shape, is_floating, weight
from nncheck.analysis.domains.tensors.sizes import Size, product_of, unknown
from nncheck.analysis.domains.tensors.table import constructors, functional, layers
from nncheck.analysis.domains.tensors.use import Received, RefusedError, UnknownError, Use
from nncheck.analysis.python.values import Value

_CLASSES: dict[str, Value] = {
    "weight": None, "size_average": None, "ignore_index": -100, "reduce": None, "reduction": "mean",
}  # fmt: skip
_FUSED = Signature(
    "in_features num_classes",
    reduction="mean",
    weight=None,
    ignore_index=None,
    label_smoothing=0.0,
    options=None,
)


@loss("CrossEntropyLoss", "cross_entropy", Signature(**_CLASSES, label_smoothing=0.0))
@loss("NLLLoss NLLLoss2d", "nll_loss", Signature(**_CLASSES))
def _of_scores(use: Use, read: Read) -> Shape:
    return _classified(use, read, use(0, "input").tensor, use(1, "target").tensor)


def _classified(use: Use, read: Read, scores: Shape, target: Shape) -> Shape:
    """The target has a class for each sample. For cross-entropy it may have probabilities."""
    may_be_soft = "nll" not in use.name.lower() and is_floating(target.dtype) is not False
    require_floats(use, scores)
    if not may_be_soft:
        require_indices(use, target, "class indices", "int64 uint8")
    if scores.lead and (
        may_be_soft or target.lead or not ranked(use, scores, len(target.sizes) + 1)
    ):
        raise UnknownError
    sizes = use.sizes(scores, least=1)
    classes, samples = sizes[len(sizes) > 1], (*sizes[:1], *sizes[2:]) if sizes[1:] else ()
    if weights := present(read("weight")):
        template = "{it} has weights for {} classes, but gets scores for {}"
        use.equal(
            elements(weights), classes, template, elements(weights), Received(scores, classes)
        )
    if target.lead is None:
        _check_target(use, scores, target, samples, may_be_soft)
    return Shape(samples)


def _check_target(
    use: Use, scores: Shape, target: Shape, samples: tuple[Size, ...], may_be_soft: bool
) -> None:
    sizes, given = scores.sizes, target.sizes
    is_soft = (
        may_be_soft and len(given) == len(sizes) and (samples or given != (1,) or sizes == (1,))
    )
    wanted = sizes if is_soft else samples or (given[:1] and (1,))
    template = (
        "{it} gets scores with sizes {}, so it takes class indices with sizes {}, but gets {}"
    )
    hint = "make the sizes agree"
    if len(sizes) > 2:
        hint = "put the classes in axis 1 of the scores, or flatten both scores and target"
    elif given[-1:] == (1,):
        hint = "remove the last axis of the target with `squeeze(-1)`"
    try:
        use.equal(len(wanted), len(given), template, scores, samples, target)
        for pair in zip(wanted, given, strict=True):
            use.equal(*pair, template, scores, samples, target)
    except RefusedError as refusal:
        refusal.hint = hint
        raise
    if not is_soft:
        require_indices(use, target, "class indices", "int64 uint8")


@loss("MultiMarginLoss", "multi_margin_loss", Signature(p=1, margin=1.0, weight=None, **REDUCTION))
def _margin(use: Use, _: Read) -> Shape:
    scores, target = use(0, "input").tensor, use(1, "target").tensor
    *batch, _classes = use.sizes(scores, 2, 1, 0, usual=1) or (1,)
    require_indices(use, target, "class indices", "int64")
    samples = product_of(batch)
    sizes = use.sizes(target, 1, 0, usual=1)
    template = "{it} takes a class index for each of {} samples, but gets sizes {}"
    use.equal(samples, elements(target), template, samples, target)
    return Shape(sizes)


@loss("MultiLabelMarginLoss", "multilabel_margin_loss", Signature(**REDUCTION))
def _margin_of_labels(use: Use, _: Read) -> Shape:
    scores, target = use(0, "input").tensor, use(1, "target").tensor
    take_rank(use, scores, target, 1)
    sizes = use.sizes(scores, 2, 1, 0, usual=1)
    require_indices(use, target, "class indices", "int64")
    if sizes not in ((), (1,)):
        require_sizes(use, target, sizes, "a target")
    return Shape(sizes[:-1])


@loss("CTCLoss", "ctc_loss", Signature(blank=0, reduction="mean", zero_infinity=False), 4)
def _connectionist(use: Use, _: Read) -> Shape:
    scores = use(0, "log_probs").tensor
    batch = use.sizes(scores, 3, 2, usual=1)[1:-1]
    template = "{it} takes scores as (time, batch, classes), but gets {} with {} lengths"
    for position, name in enumerate(("input_lengths", "target_lengths"), 2):
        given = use(position, name)
        if given.is_sequence or given.is_tensor:
            count = len(given.items) if given.is_sequence else elements(given.tensor)
            use.equal(product_of(batch), count, template, scores, count)
    return Shape(batch)


@constructors("LinearCrossEntropyLoss")
def _build_fused(use: Use) -> Attributes:
    own = _FUSED.stored(use)
    taken, classes = (
        counted(use, use(0, "in_features"), "in_features"),
        amount(use(1, "num_classes")),
    )
    asked = use(None, "out_features", None)
    own["out_features"] = () if asked.value is None else asked.value
    made = classes, *(() if asked.value is None else asked.sizes)
    del own["in_features"]
    return own | {
        "linear.weight": weight(*made, taken),
        "linear.bias": optional(weight(*made), use(None, "bias", False)),
    }


@layers("LinearCrossEntropyLoss")
@functional("linear_cross_entropy")
def _fused(use: Use) -> Result:
    def losses(use: Use, read: Read) -> Shape:
        weights = use.own("linear.weight") if use.layer else use(1, "linear_weight")
        tensor, (*made, taken) = use(0, "input").tensor, use.sizes(weights.tensor, least=2)
        take_rank(use, tensor, target := use(1 if use.layer else 2, "target").tensor, 1, more=1)
        use.takes(taken, tensor, use.sizes(tensor, 2, 1, usual=1)[-1], "features", "in_features")
        return _classified(use, read, tensor.ending(1, made), target)

    read = use.own if use.layer else Signature(reduction="mean", weight=None).reader(use, 3)
    return reduced(use, losses, read, read("reduction").value)


@constructors("AdaptiveLogSoftmaxWithLoss")
def _build_adaptive(use: Use) -> Attributes:
    own = Signature("in_features n_classes cutoffs", div_value=4.0, head_bias=False).stored(use)
    taken, classes = amount(use(0, "in_features")), amount(use(1, "n_classes"))
    cutoffs, shrinks = [*use(2, "cutoffs").sizes, classes], use(3, "div_value", 4.0).number
    head = cutoffs[0] + len(cutoffs) - 1
    for number, (start, end) in enumerate(pairwise([0, *cutoffs])):
        template = "{it} needs `cutoffs` that rise and stay below `n_classes`, but has {}"
        use.at_least(end, start + 1, template, cutoffs[:-1])
        if number:
            is_exact = isinstance(taken, int) and 1e-3 < shrinks < 1e3 and number < 64
            inner = (
                int(taken // shrinks**number) if isinstance(taken, int) and is_exact else unknown()
            )
            own[f"tail.{number}.weights"] = weight(inner, taken + end - start)
    return own | {
        "cutoffs": [*cutoffs],
        "head.weight": weight(head, taken),
        "head.bias": optional(weight(head), use(4, "head_bias", False)),
    }


@layers("AdaptiveLogSoftmaxWithLoss")
def _adaptive(use: Use) -> Result:
    """It gives a named tuple, of which the sizes are not kept."""
    tensor = use(0, "input_").tensor
    *batch, features = use.sizes(tensor, 2, 1, usual=1)
    use.takes(use.own("in_features").size, tensor, features, "features", "in_features")
    require_sizes(use, use(1, "target_").tensor, tuple(batch), "class indices")
    raise UnknownError


@layers("AdaptiveLogSoftmaxWithLoss.log_prob")
def _log_probabilities(use: Use) -> Result:
    batch, features = use.sizes(tensor := use(0, "input").tensor, 2)
    use.takes(use.own("in_features").size, tensor, features, "features", "in_features")
    return tensor.like([batch, use.own("n_classes").size])
