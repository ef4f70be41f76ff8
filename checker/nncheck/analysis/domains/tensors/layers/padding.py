"""Padding."""

from nncheck.analysis.domains.tensors.layers.forms import Attributes, each, spatial_axes
from nncheck.analysis.domains.tensors.layers.inputs import ranked, trailing
from nncheck.analysis.domains.tensors.layers.settings import amount, require_among, spread
from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size
from nncheck.analysis.domains.tensors.table import constructors, functional, layers
from nncheck.analysis.domains.tensors.use import Use

_LAYERS = each("ConstantPad{}d ZeroPad{}d ReflectionPad{}d ReplicationPad{}d CircularPad{}d")
_MODES = {"Reflection": "reflect", "Replication": "replicate", "Circular": "circular"}


@constructors(_LAYERS)
def _build(use: Use) -> Attributes:
    given, count = use(0, "padding"), 2 * spatial_axes(use.name)
    padding = given.sizes if given.is_sequence else spread(given, count)
    values = {"Constant": use(1, "value").value, "Zero": 0.0}
    kind = use.name.partition("Pad")[0]
    return {"padding": padding} | ({"value": values[kind]} if kind in values else {})


@layers(_LAYERS)
def _layer(use: Use) -> Result:
    mode = _MODES.get(use.name.partition("Pad")[0], "constant")
    return _padded(use, use(0, "input").tensor, [*map(amount, use.own("padding").items)], mode)


@functional("pad")
def _function(use: Use) -> Result:
    mode = use(2, "mode", "constant")
    require_among(use, mode, "mode", ("constant", *_MODES.values()))
    return _padded(use, use(0, "input").tensor, [*map(amount, use(1, "pad").items)], mode.value)


def _padded(use: Use, tensor: Shape, sides: list[Size], mode: object) -> Shape:
    """The sides come in pairs, from the last axis on."""
    count, rest = divmod(len(sides), 2)
    if rest:
        use.refuse("{it} takes two amounts for each axis, but is given {}", sides, kind="argument")
    if mode in _MODES.values():
        if not 1 <= count <= 3:
            use.refuse("{it} pads 1 to 3 axes in mode {}, not {}", repr(mode), count)
        ranked(use, tensor, count + 2, count + 1, usual=2)
    tensor, sizes = trailing(use, tensor, count)
    made = []
    for size, before, after in zip(sizes, sides[-2::-2], sides[::-2], strict=True):
        require_room(use, tensor, size, before, mode)
        require_room(use, tensor, size, after, mode)
        made.append(size + (before + after))
        use.at_least(made[-1], 0, "{it} cuts more than there is of sizes {}", tensor)
    return tensor.ending(count, made)


def require_room(use: Use, tensor: Shape, size: Size, side: Size, mode: object) -> None:
    """Padding that copies the input cannot be wider than it."""
    if mode in ("reflect", "circular"):
        template = "{it} cannot pad an axis of size {} by {} in mode {}: the input has sizes {}"
        use.at_least(size, side + (mode == "reflect"), template, size, side, repr(mode), tensor)
