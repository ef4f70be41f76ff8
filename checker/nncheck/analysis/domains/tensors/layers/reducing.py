"""What all losses share: their registration, and the reduction of their result."""

from collections.abc import Callable
from typing import TypeAlias

from nncheck.analysis.domains.tensors.layers.forms import Attributes, Read, Signature
from nncheck.analysis.domains.tensors.layers.settings import require_among
from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.table import constructors, functional, layers
from nncheck.analysis.domains.tensors.use import Given, UnknownError, Use
from nncheck.analysis.python.operations import truth
from nncheck.analysis.python.values import Value
from nncheck.types import STR

Loss: TypeAlias = Callable[[Use, Read], Shape]
"""Gives the losses before they are reduced."""
REDUCTION: dict[str, Value] = {"size_average": None, "reduce": None, "reduction": "mean"}


def loss(
    layer: str, function: str, signature: Signature, tensors: int = 2
) -> Callable[[Loss], Loss]:
    """The signature is that of the constructor, and of the function after its tensors."""

    def build(use: Use) -> Attributes:
        own = signature.stored(use)
        own["reduction"] = _reduction(signature.reader(use))
        return {name: own[name] for name in own if name not in ("size_average", "reduce")}

    def register(rule: Loss) -> Loss:
        def of_layer(use: Use) -> Result:
            return reduced(use, rule, use.own, use.own("reduction").value)

        def of_function(use: Use) -> Result:
            read = signature.reader(use, tensors)
            return reduced(use, rule, read, _reduction(read))

        constructors(layer)(build)
        layers(layer)(of_layer)
        functional(function)(of_function)
        return rule

    return register


def _reduction(read: Read) -> Value:
    """The two deprecated flags come first where one is given."""
    flags = read("reduce").value, read("size_average").value
    if flags == (None, None):
        return read("reduction").value
    reduces, averages = (flag is None or truth(flag) for flag in flags)
    if reduces is False:
        return "none"
    return STR if None in (reduces, averages) else "mean" if averages else "sum"


def reduced(use: Use, rule: Loss, read: Read, reduction: Value) -> Shape:
    options = ("mean", "sum", "none", *["batchmean"] * (use.name.lower().startswith("kl")))
    if reduction != "elementwise_mean":  # an old name that torch still takes
        require_among(use, Given(use, reduction), "reduction", options)
    try:
        losses = rule(use, read)
    except UnknownError:
        losses = Shape.unknown()
    if not isinstance(reduction, str):
        return Shape.unknown()
    return Shape(losses.sizes, None, losses.lead) if reduction == "none" else Shape(())
