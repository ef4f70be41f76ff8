"""Layers that move elements from one axis to another."""

from nncheck.analysis.domains.tensors.layers.forms import (
    ALSO_IN_TORCH,
    Read,
    Signature,
    as_function,
    shared,
    stores,
)
from nncheck.analysis.domains.tensors.layers.inputs import spatial, trailing
from nncheck.analysis.domains.tensors.layers.settings import counted, per_axis
from nncheck.analysis.domains.tensors.layers.windows import slid, windows
from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.sizes import product_of, quotient
from nncheck.analysis.domains.tensors.table import constructors, layers
from nncheck.analysis.domains.tensors.use import Received, Use

_UNFOLD = Signature("kernel_size", dilation=1, padding=0, stride=1)
_FOLD = Signature("output_size kernel_size", dilation=1, padding=0, stride=1)

stores("Flatten", start_dim=1, end_dim=-1)
stores("Unflatten", "dim unflattened_size")
stores("PixelShuffle", "upscale_factor")
stores("PixelUnshuffle", "downscale_factor")
stores("ChannelShuffle", "groups")
constructors("Unfold")(_UNFOLD.stored)
constructors("Fold")(_FOLD.stored)


@layers("Flatten Unflatten")
def _flattened(use: Use) -> Result:
    names = ("start_dim", "end_dim") if use.name == "Flatten" else ("dim", "unflattened_size")
    settings = (use.own(name).value for name in names)
    return as_function(use, f"torch.Tensor.{use.name.lower()}", use(0, "input").value, *settings)


@shared("PixelShuffle", "pixel_shuffle", Signature("upscale_factor"), ALSO_IN_TORCH)
def _shuffled(use: Use, read: Read) -> Result:
    factor = counted(use, read("upscale_factor"), "upscale_factor", 1)
    tensor, (channels, height, width) = trailing(use, use(0, "input").tensor, 3)
    template, area = "{it} takes a multiple of {} channels, but gets {}", factor * factor
    use.divides(area, channels, template, area, Received(tensor, channels))
    return tensor.ending(3, [quotient(channels, area), height * factor, width * factor])


@shared("PixelUnshuffle", "pixel_unshuffle", Signature("downscale_factor"), ALSO_IN_TORCH)
def _unshuffled(use: Use, read: Read) -> Result:
    factor = counted(use, read("downscale_factor"), "downscale_factor", 1)
    tensor, (channels, *sizes) = trailing(use, use(0, "input").tensor, 3)
    for size in sizes:
        template = "{it} takes a height and a width that are multiples of {}, but gets {}"
        use.divides(factor, size, template, factor, tensor)
    return tensor.ending(3, [channels * factor * factor, *(size // factor for size in sizes)])


@shared(
    "ChannelShuffle", "channel_shuffle native_channel_shuffle", Signature("groups"), ALSO_IN_TORCH
)
def _regrouped(use: Use, read: Read) -> Result:
    tensor, groups = use(0, "input").tensor, counted(use, read("groups"), "groups", 1)
    if tensor.lead is None:
        channels = use.sizes(tensor, least=3)[1]
        template = "{it} makes {} groups, which does not divide the number of channels, {}"
        use.divides(groups, channels, template, groups, Received(tensor, channels))
    return tensor.cast(tensor.dtype)


@shared("Unfold", "unfold", _UNFOLD)
def _unfolded(use: Use, read: Read) -> Result:
    kernel = per_axis(use, read("kernel_size"), "kernel_size", 2)
    tensor, (channels, *sizes) = spatial(use, use(0, "input").tensor, 2)
    places = slid(use, tensor, sizes, windows(use, read, kernel))
    return tensor.ending(3, [channels * product_of(kernel), product_of(places)])


@shared("Fold", "fold", _FOLD)
def _folded(use: Use, read: Read) -> Result:
    kernel = per_axis(use, read("kernel_size"), "kernel_size", 2)
    sizes = per_axis(use, read("output_size"), "output_size", 2, 0)
    tensor, (values, blocks) = spatial(use, use(0, "input").tensor, 1)
    area = product_of(kernel)
    template = "{it} takes a multiple of {} values for each block, but gets {}"
    use.divides(area, values, template, area, Received(tensor, values))
    places = slid(use, tensor.ending(1, sizes), sizes, windows(use, read, kernel))
    wanted = product_of(places)
    use.equal(wanted, blocks, "{it} takes {} blocks, but gets {}", wanted, blocks)
    return tensor.ending(2, [quotient(values, area), *sizes])
