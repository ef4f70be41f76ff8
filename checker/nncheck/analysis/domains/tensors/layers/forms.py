"""Let one rule serve a layer and its function, by reading the settings of either by name."""

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

from nncheck.analysis.domains.tensors.opens import Result, as_value
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.table import (
    FUNCTIONS,
    LAYERS,
    constructors,
    functions,
    layers,
)
from nncheck.analysis.domains.tensors.use import Given, UnknownError, Use
from nncheck.analysis.names.scopes import External
from nncheck.analysis.python.values import Arguments, Object, Value
from nncheck.types import ANY

Read: TypeAlias = Callable[[str], Given]
"""Gives a setting: an attribute of the layer, or an argument of the function."""
Shared: TypeAlias = Callable[[Use, Read], Result]
Attributes: TypeAlias = dict[str, Result]
FUNCTIONAL = "torch.nn.functional"
ALSO_IN_TORCH = "torch.nn.functional torch"


class Signature:
    """Parameters in torch's order. One that it does not list reads as None."""

    def __init__(self, required: str = "", /, **defaults: Value) -> None:
        listed = dict.fromkeys(required.split(), ANY) | defaults
        self._places = {name: (n, default) for n, (name, default) in enumerate(listed.items())}

    def reader(self, use: Use, first: int = 0) -> Read:
        """`first` is the position of the first of them."""

        def read(name: str) -> Given:
            if name not in self._places:
                return Given(use, None)
            position, default = self._places[name]
            return use(first + position, name, default)

        return read

    def stored(self, use: Use) -> Attributes:
        """The arguments of a constructor, as attributes of the same names."""
        return {name: use(n, name, default).value for name, (n, default) in self._places.items()}


def stores(names: str, required: str = "", /, **defaults: Value) -> None:
    """For layers whose constructor only keeps its arguments."""
    constructors(names)(Signature(required, **defaults).stored)


def shared(
    layer_names: str, function_names: str, signature: Signature, owners: str = FUNCTIONAL
) -> Callable[[Shared], Shared]:
    """The signature is that of the functions, after their input."""

    def register(rule: Shared) -> Shared:
        layers(layer_names)(lambda use: rule(use, use.own))
        functions(owners, function_names)(lambda use: rule(use, signature.reader(use, 1)))
        return rule

    return register


def each(patterns: str, counts: str = "123") -> str:
    """`Conv1d Conv2d Conv3d` for `Conv{}d`."""
    return " ".join(patterns.replace("{}", count) for count in counts)


@cache
def spatial_axes(name: str) -> int:
    """2 for `Conv2d`."""
    return int(next(filter(str.isdigit, name)))


def as_function(use: Use, name: str, *values: Value) -> Result:
    """For a layer that only calls a function of `torch`."""
    if (rule := FUNCTIONS.get(name)) is None:
        raise UnknownError
    return rule(Use(use.host, use.name, Arguments([*values]), use.site, use.layer))


def as_layer(use: Use, layer: Value, tensor: Shape) -> Result:
    """For a layer that ends with another one, which it was given."""
    if not (isinstance(layer, Object) and isinstance(layer.cls, External)):
        raise UnknownError
    if (rule := LAYERS.get(layer.cls.name)) is None:
        raise UnknownError
    name = layer.cls.name.rpartition(".")[2]
    return rule(Use(use.host, name, Arguments([as_value(tensor)]), use.site, layer))
