"""Pooling, and its reverse."""

from nncheck.analysis.domains.tensors.layers.forms import (
    ALSO_IN_TORCH,
    Attributes,
    Read,
    Signature,
    each,
    shared,
    spatial_axes,
    stores,
)
from nncheck.analysis.domains.tensors.layers.inputs import (
    ranked,
    require_indices,
    require_sizes,
    spatial,
    take_rank,
    trailing,
)
from nncheck.analysis.domains.tensors.layers.resampling import resized
from nncheck.analysis.domains.tensors.layers.settings import (
    amount,
    is_absent,
    is_set,
    per_axis,
    require_least,
    spread,
)
from nncheck.analysis.domains.tensors.layers.windows import LEAST, require_extent, slid, windows
from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size, unknown
from nncheck.analysis.domains.tensors.table import constructors
from nncheck.analysis.domains.tensors.use import Given, UnknownError, Use
from nncheck.analysis.python.operations import truth
from nncheck.analysis.python.values import Value

_LEAST: dict[str, dict[str, int | None]] = {
    "ma": LEAST,
    "av": {"stride": 1, "padding": 0},
    "lp": {"stride": 1},
}
"""By the first letters of the name."""
_WINDOW: dict[str, Value] = {"stride": None, "padding": 0}
_MAX = Signature("kernel_size", **_WINDOW, dilation=1, return_indices=False, ceil_mode=False)
_AVERAGE = Signature(
    "kernel_size", **_WINDOW, ceil_mode=False, count_include_pad=True, divisor_override=None
)
_POWER = Signature("norm_type kernel_size", stride=None, ceil_mode=False)
_FRACTIONAL = Signature("kernel_size", output_size=None, output_ratio=None, return_indices=False)

stores(each("AdaptiveAvgPool{}d"), "output_size")
stores(each("AdaptiveMaxPool{}d"), "output_size", return_indices=False)
constructors(each("LPPool{}d"))(_POWER.stored)


@constructors(each("MaxPool{}d AvgPool{}d MaxUnpool{}d"))
def _build(use: Use) -> Attributes:
    is_unpool = "Unpool" in use.name
    signature = _AVERAGE if "Avg" in use.name else _MAX
    own, read = signature.stored(use), signature.reader(use)
    names = ["kernel_size", "stride", "padding"]
    sources = {name: read("kernel_size" if own[name] is None else name) for name in names}
    if is_unpool or use.name == "AvgPool1d":
        spreads: Attributes = {n: spread(g, spatial_axes(use.name)) for n, g in sources.items()}
        return spreads if is_unpool else own | spreads
    return own | {"stride": sources["stride"].value}


@shared(each("AvgPool{}d"), each("avg_pool{}d"), _AVERAGE)
@shared(each("LPPool{}d"), each("lp_pool{}d"), _POWER)
def _pooled(use: Use, read: Read) -> Shape:
    count, kind = spatial_axes(use.name), use.name[:2].lower()
    kernel = per_axis(use, read("kernel_size"), "kernel_size", count)
    sliding = windows(use, read, kernel, _LEAST[kind])
    for window in sliding:
        if isinstance(gap := window.kernel - 2 * window.padding, int) and gap < 0:
            template = "{it} takes padding of at most half its kernel size, {}, but has {}"
            hint = "use less padding, or pad the input first with `F.pad`"
            use.refuse(template, window.kernel, window.padding, kind="argument", hint=hint)
    tensor, (_, *sizes) = spatial(use, use(0, "input").tensor, count)
    if count == 3 and kind != "ma":  # here torch wants the kernel to fit without the padding
        slid(use, tensor, sizes, [window._replace(padding=0) for window in sliding])
    made = slid(use, tensor, sizes, sliding, truth(read("ceil_mode").value))
    result = tensor.ending(count, made)
    return result.cast(None) if kind == "lp" else result


@shared(
    each("MaxPool{}d"),
    each("max_pool{}d max_pool{}d_with_indices"),
    Signature("kernel_size", **_WINDOW, dilation=1, ceil_mode=False, return_indices=False),
    ALSO_IN_TORCH,
)
def _max_pooled(use: Use, read: Read) -> Result:
    return _with_indices(use, read, _pooled(use, read))


def _with_indices(use: Use, read: Read, result: Result) -> Result:
    has_indices = use.name.endswith("indices") or is_set(use, read("return_indices"))
    if has_indices is None or not isinstance(result, Shape):
        raise UnknownError
    return (result, result.cast("int64")) if has_indices else result


@shared(
    each("AdaptiveAvgPool{}d AdaptiveMaxPool{}d"),
    each("adaptive_avg_pool{}d adaptive_max_pool{}d adaptive_max_pool{}d_with_indices"),
    Signature("output_size", return_indices=False),
)
def _adapted(use: Use, read: Read) -> Result:
    count, tensor, asked = spatial_axes(use.name), use(0, "input").tensor, read("output_size")
    is_max = "max" in use.name.lower()
    listed = asked.items if asked.is_sequence else []
    made = [amount(item) for item in listed] if listed else [*spread(asked, count)]
    if len(made) != count:
        template = "{it} is {}-dimensional, but its `output_size` is {}"
        use.refuse(template, count, made, kind="argument")
    require_least(use, made, "output_size", 0)
    is_mean = count > 1 and not is_max and all(s == 1 or not isinstance(s, int) for s in made)
    if tensor.lead or not is_mean:  # torch then takes the mean of a tensor of any rank
        ranked(use, tensor, count + 2, count + 1)
    tensor, sizes = trailing(use, tensor, count)
    for axis, item in enumerate(listed):
        made[axis] = sizes[axis] if item.value is None else made[axis]
    result = tensor.ending(count, made)
    return _with_indices(use, read, result) if is_max else result


@constructors(each("FractionalMaxPool{}d", "23"))
def _build_fractional(use: Use) -> Attributes:
    own, read, count = _FRACTIONAL.stored(use), _FRACTIONAL.reader(use), spatial_axes(use.name)
    size, ratio = read("output_size"), read("output_ratio")
    if (size.value is None and ratio.value is None) or (truth(size.value) and truth(ratio.value)):
        use.refuse("{it} takes either `output_size` or `output_ratio`")
    ratios = _ratios(ratio, count)
    for value in (part.value for part in ratios):
        if isinstance(value, int | float) and not 0 < value < 1:
            use.refuse("{it} needs `output_ratio` to be between 0 and 1, but it is {}", value)
    own["kernel_size"] = spread(read("kernel_size"), count)
    if is_absent(size) is False:
        own["output_size"] = spread(size, count)
    if ratio.is_number:
        own["output_ratio"] = tuple(part.value for part in ratios)
    return own


def _ratios(given: Given, count: int) -> list[Given]:
    return given.items if given.is_sequence else [given] * count


@shared(
    each("FractionalMaxPool{}d", "23"),
    each("fractional_max_pool{}d fractional_max_pool{}d_with_indices", "23"),
    _FRACTIONAL,
)
def _fractional(use: Use, read: Read) -> Result:
    count, asked = spatial_axes(use.name), read("output_size")
    kernel = per_axis(use, read("kernel_size"), "kernel_size", count, None)
    if asked.value is None and read("output_ratio").value is None:
        use.refuse("{it} takes either `output_size` or `output_ratio`", kind="argument")
    tensor, (_, *sizes) = spatial(use, use(0, "input").tensor, count)
    if asked.value is not None:
        made = [*per_axis(use, asked, "output_size", count, 0)]
    elif len(ratios := _ratios(read("output_ratio"), count)) == count:
        made = [*map(resized, sizes, ratios)]
    else:
        raise UnknownError
    for size, window, places in zip(sizes, kernel, made, strict=True):
        template = "{it} cannot make sizes {} with a kernel of {} from an input with sizes {}"
        use.at_least(size, places + window - (count == 2), template, made, kernel, tensor)
    return _with_indices(use, read, tensor.ending(count, made))


@shared(each("MaxUnpool{}d"), each("max_unpool{}d"), Signature("indices kernel_size", **_WINDOW))
def _unpooled(use: Use, read: Read) -> Result:
    count, indices = spatial_axes(use.name), use(1, "indices").tensor
    kernel = per_axis(use, read("kernel_size"), "kernel_size", count, None)
    sliding = windows(use, read, kernel, {"stride": None, "padding": None})
    take_rank(use, use(0, "input").tensor, indices, count + 1)
    tensor, (_, *sizes) = spatial(use, use(0, "input").tensor, count)
    require_indices(use, indices, "indices", "int64")
    if tensor.lead is None:
        require_sizes(use, indices, tensor.sizes, "indices")
    usual = [window.covered(size) for window, size in zip(sliding, sizes, strict=True)]
    asked = use(2 if use.layer else 5, "output_size", None)
    made: list[Size] = usual if asked.value is None else [unknown() for _ in usual]
    if asked.is_sequence:
        made = [*asked.sizes[-count:]]
        template = "{it} makes sizes within a stride of {}, but `output_size` is {}"
        use.equal(len(made), count, template, usual, made)
        for size, near, window in zip(made, usual, sliding, strict=True):
            use.at_least(size + window.stride, near + 1, template, usual, made)
            use.at_least(near + window.stride, size + 1, template, usual, made)
    require_extent(use, tensor, made, 0)
    return tensor.ending(count, made)
