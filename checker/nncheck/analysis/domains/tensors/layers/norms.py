"""Normalisation."""

from nncheck.analysis.domains.tensors.layers.forms import (
    Attributes,
    Read,
    Signature,
    each,
    shared,
    spatial_axes,
    stores,
)
from nncheck.analysis.domains.tensors.layers.inputs import (
    channels_of,
    elements,
    floats,
    present,
    ranked,
    require_axis,
    require_floats,
    require_sizes,
    trailing,
)
from nncheck.analysis.domains.tensors.layers.settings import amount, counted, optional, share
from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.shapes import Shape, buffer, weight
from nncheck.analysis.domains.tensors.sizes import Size, lazy, unknown
from nncheck.analysis.domains.tensors.table import constructors, functional, layers
from nncheck.analysis.domains.tensors.use import Received, UnknownError, Use
from nncheck.types import ANY

_BATCH = each("BatchNorm{}d LazyBatchNorm{}d") + " SyncBatchNorm"
_INSTANCE = each("InstanceNorm{}d LazyInstanceNorm{}d")
_STATISTICS = ("running_mean", "running_var", "weight", "bias")
_SIGNATURES = {
    is_batch: Signature(eps=1e-5, momentum=0.1, affine=is_batch, track_running_stats=is_batch)
    for is_batch in (True, False)
}

stores("LocalResponseNorm", "size", alpha=1e-4, beta=0.75, k=1.0)
stores("CrossMapLRN2d", "size", alpha=1e-4, beta=0.75, k=1)


@constructors(f"{_BATCH} {_INSTANCE}")
def _build(use: Use) -> Attributes:
    is_lazy = use.name.startswith("Lazy")
    read = _SIGNATURES[is_lazy or "Batch" in use.name].reader(use, 1 - is_lazy)
    channels, is_tracked = (
        lazy() if is_lazy else amount(use(0, "num_features")),
        read("track_running_stats"),
    )
    return {
        "num_features": channels,
        "eps": read("eps").value,
        "momentum": read("momentum").value,
        "affine": read("affine").value,
        "track_running_stats": is_tracked.value,
        "weight": optional(weight(channels), read("affine")),
        "bias": optional(weight(channels), read("affine"), use(None, "bias", True)),
        "running_mean": optional(buffer(channels), is_tracked),
        "running_var": optional(buffer(channels), is_tracked),
        "num_batches_tracked": optional(Shape((), "int64", role="buffer"), is_tracked),
    }


@shared(
    f"{_BATCH} {_INSTANCE}",
    "batch_norm instance_norm",
    Signature(running_mean=None, running_var=None, weight=None, bias=None),
)
def _by_channel(use: Use, read: Read) -> Result:
    tensor = use(0, "input").tensor
    if use.layer is None or use.name == "SyncBatchNorm":
        channels = channels_of(use, tensor)
    elif "Instance" in use.name:
        count = spatial_axes(use.name)
        channels = (
            sizes[-count - 1] if (sizes := ranked(use, tensor, count + 2, count + 1)) else unknown()
        )
    else:
        count = spatial_axes(use.name)
        sizes = ranked(use, tensor, *((2, 3) if count == 1 else (count + 2,)), usual=2)
        channels = sizes[1] if sizes else unknown()
    return _normalised(use, read, tensor, channels, _STATISTICS, "num_features")


def _normalised(
    use: Use, read: Read, tensor: Shape, channels: Size, names: tuple[str, ...], parameter: str
) -> Shape:
    """The number of channels matters only if it has weights or statistics for them."""
    for name in names:
        if held := present(read(name)):
            use.takes(elements(held), tensor, channels, "channels", parameter)
            if use.layer:
                break
    require_floats(use, tensor)
    return tensor.cast(tensor.dtype)


@constructors("GroupNorm")
def _build_group(use: Use) -> Attributes:
    groups, channels = amount(use(0, "num_groups")), amount(use(1, "num_channels"))
    counted(use, use(0, "num_groups"), "num_groups", 1)
    share(use, channels, "num_channels", groups, "num_groups")
    is_affine = use(3, "affine", True)
    return {
        "num_groups": groups,
        "num_channels": channels,
        "eps": use(2, "eps", 1e-5).value,
        "affine": is_affine.value,
        "weight": optional(weight(channels), is_affine),
        "bias": optional(weight(channels), is_affine, use(None, "bias", True)),
    }


@shared("GroupNorm", "group_norm", Signature("num_groups", weight=None, bias=None))
def _by_group(use: Use, read: Read) -> Result:
    tensor, groups = use(0, "input").tensor, counted(use, read("num_groups"), "num_groups", 1)
    channels = channels_of(use, tensor)
    result = _normalised(use, read, tensor, channels, _STATISTICS[2:], "num_channels")
    template = "{it} makes {} groups, which does not divide the number of channels, {}"
    use.divides(groups, channels, template, groups, Received(tensor, channels))
    return result


@constructors("LayerNorm RMSNorm")
def _build_layer(use: Use) -> Attributes:
    given, is_affine, is_rms = (
        use(0, "normalized_shape"),
        use(2, "elementwise_affine", True),
        use.name == "RMSNorm",
    )
    own: Attributes = {"eps": use(1, "eps", None if is_rms else 1e-5).value}
    own["elementwise_affine"] = is_affine.value
    try:
        sizes = own["normalized_shape"] = (given.size,) if given.is_number else given.sizes
    except UnknownError:
        own["normalized_shape"], sizes = ANY, None
    for name, flags in {"weight": (), "bias": (use(3, "bias", True),)}.items():
        if name == "weight" or not is_rms:
            weights = (
                Shape((), None, Shape.unknown().lead, role="parameter")
                if sizes is None
                else weight(*sizes)
            )
            own[name] = optional(weights, is_affine, *flags)
    return own


@shared("LayerNorm", "layer_norm", Signature("normalized_shape", weight=None, bias=None))
@shared("RMSNorm", "rms_norm", Signature("normalized_shape", weight=None))
def _by_last_axes(use: Use, read: Read) -> Result:
    given = use(0, "x" if use.name == "RMSNorm" else "input").tensor
    require_floats(use, given, or_complex=use.name in ("RMSNorm", "rms_norm"))
    try:
        wanted = tuple(map(amount, read("normalized_shape").items))
    except UnknownError:
        return given.cast(given.dtype)
    tensor, sizes = trailing(use, given, len(wanted))
    if len(wanted) == 1:
        use.takes(wanted[0], tensor, sizes[0], "features", "normalized_shape")
    for pair in zip(wanted, sizes, strict=True) if wanted[1:] else ():
        use.equal(*pair, "{it} takes a tensor whose last sizes are {}, but gets {}", wanted, tensor)
    for name in ("weight", "bias") if use.layer is None else ():
        if held := present(read(name)):
            require_sizes(use, held, wanted, f"a {name}")
    return given.cast(given.dtype)


@layers("LocalResponseNorm CrossMapLRN2d")
@functional("local_response_norm")
def _by_neighbours(use: Use) -> Result:
    tensor = use(0, "input").tensor
    if use.name == "CrossMapLRN2d":
        ranked(use, tensor, 4)
    elif tensor.lead is None:
        use.sizes(tensor, least=3)
    return floats(tensor)


@functional("normalize")
def _to_unit_length(use: Use) -> Result:
    tensor = use(0, "input").tensor
    require_axis(use, tensor, use(2, "dim", 1))
    require_floats(use, tensor, or_complex=True)
    return tensor.cast(tensor.dtype)
