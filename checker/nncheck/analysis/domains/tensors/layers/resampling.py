"""Interpolation, and sampling by a grid."""

from nncheck.analysis.domains.tensors.layers.forms import Attributes, Read, Signature, shared
from nncheck.analysis.domains.tensors.layers.inputs import ranked, require_floats
from nncheck.analysis.domains.tensors.layers.settings import (
    amount,
    is_absent,
    require_among,
    spread,
)
from nncheck.analysis.domains.tensors.layers.windows import require_extent
from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size, scaled, unknown, whole
from nncheck.analysis.domains.tensors.table import constructors, functional
from nncheck.analysis.domains.tensors.use import Given, UnknownError, Use
from nncheck.analysis.python.values import known_of
from nncheck.types import INT

_ANY_RANK = (4, 3, 5)
_RANKS = {
    "nearest": _ANY_RANK, "nearest-exact": _ANY_RANK, "area": _ANY_RANK, "linear": (3,),
    "bilinear": (4,), "bicubic": (4,), "lanczos": (4,), "trilinear": (5,),
}  # fmt: skip
_UPSAMPLE = Signature(
    size=None, scale_factor=None, mode="nearest", align_corners=None, recompute_scale_factor=None
)
_LAYERS = "Upsample UpsamplingNearest2d UpsamplingBilinear2d"


@constructors(_LAYERS)
def _build(use: Use) -> Attributes:
    own = _UPSAMPLE.stored(use)
    if isinstance(factor := own["scale_factor"], int | float):
        own["scale_factor"] = float(factor) or None
    return own | ({"mode": "bilinear", "align_corners": True} if "Bilinear" in use.name else {})


@shared(_LAYERS, "interpolate upsample upsample_nearest", _UPSAMPLE)
@shared("", "upsample_bilinear", Signature(size=None, scale_factor=None, mode="bilinear"))
def _interpolated(use: Use, read: Read) -> Result:
    tensor, size, factor, mode = (
        use(0, "input").tensor,
        *map(read, ("size", "scale_factor", "mode")),
    )
    require_among(use, mode, "mode", [*_RANKS])
    ranks = _RANKS[mode.value] if isinstance(mode.value, str) else _ANY_RANK
    if isinstance(mode.value, str) and ranks[1:] and type(read("align_corners").value) is bool:
        hint = "remove `align_corners`, or use a mode such as 'bilinear'"
        template = "{it} takes no `align_corners` in mode {}"
        use.refuse(template, repr(mode.value), kind="argument", hint=hint)
    is_given = [isinstance(g.value, int | float) or g.is_sequence for g in (size, factor)]
    if all(is_given) or (size.value is None and factor.value is None):
        use.refuse("{it} takes either `size` or `scale_factor`", kind="argument")
    asked = factor if size.value is None or is_given[1] else size
    listed = _listed(asked)
    if listed is not None and tensor.lead and len(listed) + 2 in ranks:
        ranks = (len(listed) + 2,)
    if (sizes := ranked(use, tensor, *ranks, usual=3)) is None:
        return Shape.unknown(tensor.dtype)
    count = len(sizes) - 2
    if listed is not None and len(listed) != count:
        template = "{it} is given {} sizes for the {} last axes of a tensor with sizes {}"
        use.refuse(template, len(listed), count, tensor)
    if asked is factor:
        made = [*map(resized, sizes[2:], listed or [factor] * count)]
    elif factor.value is None or is_given[0] or is_absent(factor):
        made = [*map(amount, listed)] if listed else [*spread(size, count)]
    else:
        made = [unknown() for _ in range(count)]
    if mode.value != "area":
        require_extent(use, tensor, made)
    return tensor.ending(count, made)


def _listed(given: Given) -> list[Given] | None:
    try:
        return given.items if given.is_sequence else None
    except UnknownError:
        return None


def resized(size: Size, factor: Given) -> Size:
    """Rounded down, as torch does in floating point."""
    if not isinstance(value := factor.value, int | float):
        return size * amount(factor) if known_of(value) == INT else unknown()
    if not 0 <= value < 2**20:
        return unknown()
    if isinstance(size, int):
        return int(size * value)
    return whole(scaled(size, value)) if value * 1024 % 1 == 0 else unknown()


@functional("grid_sample")
def _sampled(use: Use) -> Result:
    tensor, grid = use(0, "input").tensor, use(1, "grid").tensor
    require_among(use, use(2, "mode", None), "mode", ("bilinear", "nearest", "bicubic"))
    require_among(
        use, use(3, "padding_mode", None), "padding_mode", ("zeros", "border", "reflection")
    )
    require_floats(use, grid, "grid")
    rank = len(use.sizes(grid if tensor.lead and not grid.lead else tensor, 4, 5))
    batch, channels, *_ = use.sizes(tensor, rank)
    rows, *places, coordinates = use.sizes(grid, rank)
    use.takes(rank - 2, grid, coordinates, "coordinates in the last axis of its grid")
    template = "{it} takes an input and a grid with the same batch size, but gets {} and {}"
    return tensor.like([use.equal(batch, rows, template, tensor, grid), channels, *places])


@functional("affine_grid")
def _grid(use: Use) -> Result:
    theta, sizes = use(0, "theta").tensor, use(1, "size").sizes
    if len(sizes) not in (4, 5):
        use.refuse("{it} takes 4 or 5 sizes, but is given {}", sizes)
    (batch, _, *places), count = sizes, len(sizes) - 2
    wanted = batch, count, count + 1
    for pair in zip(wanted, use.sizes(theta, 3), strict=True):
        use.equal(*pair, "{it} takes matrices with sizes {}, but gets {}", wanted, theta)
    require_floats(use, theta)
    return Shape([batch, *places, count], theta.dtype)
