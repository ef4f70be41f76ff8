"""Linear layers."""

from nncheck.analysis.domains.tensors.layers.forms import (
    ALSO_IN_TORCH,
    Attributes,
    Read,
    Signature,
    shared,
)
from nncheck.analysis.domains.tensors.layers.inputs import present, require_floats_for, trailing
from nncheck.analysis.domains.tensors.layers.settings import counted, optional
from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.shapes import Shape, weight
from nncheck.analysis.domains.tensors.sizes import lazy
from nncheck.analysis.domains.tensors.table import constructors, functions, layers
from nncheck.analysis.domains.tensors.use import Use

_LINEAR, _LAZY = (
    Signature("in_features out_features", bias=True),
    Signature("out_features", bias=True),
)
_WEIGHTS = Signature("weight", bias=None)


@constructors("Linear LazyLinear")
def _build(use: Use) -> Attributes:
    is_lazy = use.name == "LazyLinear"
    read = (_LAZY if is_lazy else _LINEAR).reader(use)
    taken = lazy() if is_lazy else counted(use, read("in_features"), "in_features")
    made = counted(use, read("out_features"), "out_features")
    return {
        "in_features": taken,
        "out_features": made,
        "weight": weight(made, taken),
        "bias": optional(weight(made), read("bias")),
    }


@shared("Linear LazyLinear", "linear", _WEIGHTS)
def _linear(use: Use, read: Read) -> Result:
    result = projected(use, use(0, "input").tensor, read("weight").tensor)
    if use.layer is None and (bias := present(read("bias"))) and not bias.lead:
        use.broadcast(result, bias)
    return result


def projected(use: Use, tensor: Shape, weights: Shape) -> Shape:
    is_vector = weights.lead is None and len(weights.sizes) == 1
    *made, taken = weights.sizes if is_vector else use.sizes(weights, 2)
    tensor, (features,) = trailing(use, tensor, 1)
    use.takes(taken, tensor, features, "features", "in_features")
    require_floats_for(use, tensor, weights)
    result = tensor.ending(1, made)
    return use.made(result, "out_features", made[0]) if made else result


@constructors("Bilinear")
def _build_bilinear(use: Use) -> Attributes:
    names = "in1_features", "in2_features", "out_features"
    first, second, made = sizes = [counted(use, use(n, name), name) for n, name in enumerate(names)]
    return dict(zip(names, sizes, strict=True)) | {
        "weight": weight(made, first, second),
        "bias": optional(weight(made), use(3, "bias", True)),
    }


@layers("Bilinear")
@functions(ALSO_IN_TORCH, "bilinear")
def _bilinear(use: Use) -> Result:
    weights = (use.own("weight") if use.layer else use(2, "weight")).tensor
    made, *taken = use.sizes(weights, 3)
    first, second = both = use(0, "input1").tensor, use(1, "input2").tensor
    for number, (tensor, size) in enumerate(zip(both, taken, strict=True), 1):
        use.takes(size, tensor, use.last(tensor)[0], "features", f"in{number}_features")
        require_floats_for(use, tensor, weights)
    if not (first.lead or second.lead):
        template = "{it} takes inputs that differ only in their last size, but gets {} and {}"
        use.equal(len(first.sizes), len(second.sizes), template, *both)
        for pair in zip(first.sizes[:-1], second.sizes[:-1], strict=True):
            use.equal(*pair, template, *both)
    return use.made((second if first.lead else first).ending(1, [made]), "out_features", made)
