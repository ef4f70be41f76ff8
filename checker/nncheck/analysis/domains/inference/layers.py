"""torch's own layers: what their constructors and calls ask for, and what the calls give."""

import re

from nncheck.analysis.domains.inference import demands
from nncheck.analysis.domains.inference.demands import demand
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.values import Items, Object, Value
from nncheck.facts import library, parameters
from nncheck.facts.script_types import MODULE, optional
from nncheck.types import ANY, INT, TENSOR, TupleType, Type, union

_PAIR = TupleType((TENSOR, TENSOR))
_RESULTS: dict[str, Type] = {
    "torch.nn.MultiheadAttention": TupleType((TENSOR, optional(TENSOR))),
    "torch.nn.AdaptiveLogSoftmaxWithLoss": _PAIR,
}
_UNSCRIPTED = re.compile(r"Lazy|Norm|Conv|Unpool|Loss$|PadNd|DropoutNd|AvgPoolNd")
_OF_EINOPS = "einops.layers."


def is_of_einops(name: str) -> bool:
    return name.startswith(_OF_EINOPS)


def constructed(name: str, call: Call) -> None:
    if is_of_einops(name):
        for value in call.named.values() if not name.endswith("Mix") else ():
            demand(value, ANY if isinstance(value, str) else INT)
    elif name == "torch.nn.Sequential":
        for value in call.values if call.values[1:] else ():
            demand(value, MODULE)
    elif name == "torch.nn.ModuleList":
        for value in given.values if isinstance(given := call.get(0, "modules"), Items) else ():
            demand(value, union([MODULE]))
    elif layer := library.layer(name):
        is_recurrent = "torch.nn.RNNBase" in library.ancestors(name)
        for key, value in (
            *zip(
                parameters.OF_RECURRENT if is_recurrent else layer.parameters,
                call.positional,
                strict=False,
            ),
            *call.named.items(),
        ):
            demand(value, parameters.of_layer(name, key) or ANY)


def called(module: Object, call: Call) -> Type | None:
    """The result of a layer's `forward`, where its schemas do not tell it."""
    name = module.torch_classes[0] if module.torch_classes else ""
    layer = library.layer(name)
    if layer and "forward" in layer.methods:
        if name != "torch.nn.Identity":
            demands.of_call(name, layer.methods["forward"], call)
        return _RESULTS.get(name)
    if is_of_einops(name) or _UNSCRIPTED.search(name):
        demand(call.get(0, "input"), TENSOR)
        return _RESULTS.get(name, TENSOR)
    return None


def attribute(module: Object, name: str) -> Value:
    """One that its constructor sets."""
    layer = library.layer(module.torch_classes[0]) if module.torch_classes else None
    return layer.attributes.get(name, ANY) if layer else ANY
