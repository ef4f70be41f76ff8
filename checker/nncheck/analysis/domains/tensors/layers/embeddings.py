"""Layers and functions that take indices."""

from nncheck.analysis.domains.tensors.layers.forms import Attributes, Read, Signature, shared
from nncheck.analysis.domains.tensors.layers.inputs import present, require_indices, require_sizes
from nncheck.analysis.domains.tensors.layers.settings import amount, counted, require_among
from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.shapes import Shape, weight
from nncheck.analysis.domains.tensors.sizes import Size, unknown
from nncheck.analysis.domains.tensors.table import constructors, functional
from nncheck.analysis.domains.tensors.use import Given, Use
from nncheck.analysis.python.values import Value

_NORMS: dict[str, Value] = {"max_norm": None, "norm_type": 2.0, "scale_grad_by_freq": False}
_SIZES = "num_embeddings embedding_dim"
_SIGNATURES = {
    "Embedding": Signature(_SIZES, padding_idx=None, **_NORMS, sparse=False),
    "EmbeddingBag": Signature(
        _SIZES,
        **_NORMS,
        mode="mean",
        sparse=False,
        _weight=None,
        include_last_offset=False,
        padding_idx=None,
    ),
}


@constructors("Embedding EmbeddingBag")
def _build(use: Use) -> Attributes:
    own = _SIGNATURES[use.name].stored(use)
    own.pop("_weight", None)
    rows, width = (counted(use, use(n, name), name) for n, name in enumerate(_SIZES.split()))
    padding = _SIGNATURES[use.name].reader(use)("padding_idx")
    _check_padding(use, padding, rows)
    if isinstance(padding.value, int) and padding.value < 0:
        own["padding_idx"] = rows + padding.value
    return own | {"num_embeddings": rows, "embedding_dim": width, "weight": weight(rows, width)}


def _check_padding(use: Use, given: Given, rows: Size) -> None:
    if given.is_number and (index := amount(given)) != 0:
        gaps = rows - index - 1, rows + index
        if any(isinstance(gap, int) and gap < 0 for gap in gaps):
            template = "{it} has {} rows, so `padding_idx` cannot be {}"
            use.refuse(template, rows, index, kind="argument", hint="add a row for the padding")


@shared("Embedding", "embedding", Signature("weight", padding_idx=None))
def _embedded(use: Use, read: Read) -> Result:
    tensor, weights = use(0, "input").tensor, read("weight").tensor
    rows, width = use.sizes(weights, 2)
    require_indices(use, tensor, "indices")
    if use.layer is None:
        _check_padding(use, read("padding_idx"), rows)
    return use.made(tensor.ending(0, [width]).cast(weights.dtype), "embedding_dim", width)


@shared(
    "EmbeddingBag",
    "embedding_bag",
    Signature(
        "weight",
        offsets=None,
        **_NORMS,
        mode="mean",
        sparse=False,
        per_sample_weights=None,
        include_last_offset=False,
    ),
)
def _bagged(use: Use, read: Read) -> Result:
    tensor, weights = use(0, "input").tensor, read("weight").tensor
    offsets = use(1, "offsets", None) if use.layer else read("offsets")
    factors = use(2, "per_sample_weights", None) if use.layer else read("per_sample_weights")
    require_among(use, read("mode"), "mode", ("sum", "mean", "max"))
    require_indices(use, tensor, "indices", "int64 int32 int16 int8 uint8")
    width, bags = use.sizes(weights, 2)[1], unknown() + 0
    if offsets.value is None:
        bags = use.sizes(tensor, 2)[0]
    elif starts := present(offsets):
        use.sizes(tensor, 1)
        bags = use.sizes(starts, 1)[0] - read("include_last_offset").flag
    if (each := present(factors)) and tensor.lead is None:
        require_sizes(use, each, tensor.sizes, "`per_sample_weights`")
    return use.made(Shape([bags, width], weights.dtype), "embedding_dim", width)


@functional("one_hot")
def _one_hot(use: Use) -> Result:
    tensor, classes = use(0, "tensor").tensor, use(1, "num_classes", -1)
    require_indices(use, tensor, "indices", "int64")
    return tensor.ending(0, [unknown() if classes.value == -1 else amount(classes)]).cast("int64")
