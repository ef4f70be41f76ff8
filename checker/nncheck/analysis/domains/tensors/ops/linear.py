"""Linear layers."""

from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.shapes import weight
from nncheck.analysis.domains.tensors.table import constructors, layers
from nncheck.analysis.domains.tensors.use import Use


@constructors("Linear")
def _build(use: Use) -> dict[str, Result]:
    wide, narrow = use(0, "in_features").size, use(1, "out_features").size
    bias = use.optional(use(2, "bias", True), weight(narrow))
    return {
        "in_features": wide,
        "out_features": narrow,
        "weight": weight(narrow, wide),
        "bias": bias,
    }


@layers("Linear")
def _linear(use: Use) -> Result:
    tensor, (made, taken) = use(0, "input").tensor, use.sizes(use.own("weight").tensor, 2)
    use.takes(taken, tensor, use.last(tensor)[0], "features", "in_features")
    return use.made(tensor.ending(1, [made]), "out_features", made)
