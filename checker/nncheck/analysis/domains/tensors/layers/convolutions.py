"""Convolutions, and their transposes."""

from collections.abc import Sequence

from nncheck.analysis.domains.tensors.layers.forms import (
    ALSO_IN_TORCH,
    Attributes,
    Read,
    Signature,
    each,
    shared,
    spatial_axes,
)
from nncheck.analysis.domains.tensors.layers.inputs import (
    elements,
    present,
    require_floats_for,
    spatial,
)
from nncheck.analysis.domains.tensors.layers.padding import require_room
from nncheck.analysis.domains.tensors.layers.settings import (
    counted,
    is_absent,
    optional,
    per_axis,
    require_among,
    require_least,
    share,
    spread,
)
from nncheck.analysis.domains.tensors.layers.windows import (
    LEAST,
    Window,
    require_extent,
    slid,
    windows,
)
from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.shapes import Shape, weight
from nncheck.analysis.domains.tensors.sizes import Size, lazy, unknown
from nncheck.analysis.domains.tensors.table import constructors, functions, layers
from nncheck.analysis.domains.tensors.use import Given, Use
from nncheck.analysis.python.values import Value

_PLAIN: dict[str, Value] = {"stride": 1, "padding": 0, "dilation": 1, "groups": 1}
_TRANSPOSED: dict[str, Value] = {"stride": 1, "padding": 0, "output_padding": 0, "groups": 1}
_SIGNATURES = {
    False: Signature("out_channels kernel_size", **_PLAIN, bias=True, padding_mode="zeros"),
    True: Signature(
        "out_channels kernel_size", **_TRANSPOSED, bias=True, dilation=1, padding_mode="zeros"
    ),
}
_MODES = ("zeros", "reflect", "replicate", "circular")
_CROPPING = LEAST | {"padding": None}
"""In the other modes, negative padding crops."""
_CONVS, _TRANSPOSES = each("Conv{}d LazyConv{}d"), each("ConvTranspose{}d LazyConvTranspose{}d")


@constructors(f"{_CONVS} {_TRANSPOSES}")
def _build(use: Use) -> Attributes:
    is_lazy, is_transposed = use.name.startswith("Lazy"), "Transpose" in use.name
    read, count = _SIGNATURES[is_transposed].reader(use, 1 - is_lazy), spatial_axes(use.name)
    groups = counted(use, read("groups"), "groups", 1)
    taken = lazy() * groups if is_lazy else counted(use, use(0, "in_channels"), "in_channels")
    made = counted(use, read("out_channels"), "out_channels")
    each_takes = share(use, taken, "in_channels", groups, "groups")
    if is_lazy and is_transposed:  # torch rounds down here
        each_makes = made // groups
    else:
        each_makes = share(use, made, "out_channels", groups, "groups")
    kernel, stride = spread(read("kernel_size"), count), spread(read("stride"), count)
    padding, mode = read("padding"), read("padding_mode")
    require_least(use, kernel, "kernel_size", 0)
    require_among(use, mode, "padding_mode", _MODES[:1] if is_transposed else _MODES)
    if not is_transposed:
        _check_named_padding(use, padding, stride)
    first = (taken, each_makes) if is_transposed else (made, each_takes)
    return {
        "in_channels": taken,
        "out_channels": made,
        "kernel_size": kernel,
        "stride": stride,
        "padding": padding.value if isinstance(padding.value, str) else spread(padding, count),
        "dilation": spread(read("dilation"), count),
        "transposed": is_transposed,
        "output_padding": spread(read("output_padding"), count) if is_transposed else (0,) * count,
        "groups": groups,
        "padding_mode": mode.value,
        "weight": weight(*first, *kernel),
        "bias": optional(weight(made), read("bias")),
    }


def _check_named_padding(use: Use, padding: Given, strides: Sequence[Size]) -> None:
    if not isinstance(padding.value, str):
        return
    hint = "give the padding as a number"
    if "transpose" in use.name.lower():
        use.refuse("{it} takes no padding by name", kind="argument", hint=hint)
    require_among(use, padding, "padding", ("same", "valid"))
    if padding.value == "same" and any(isinstance(s, int) and s != 1 for s in strides):
        template = "{it} takes `padding='same'` only with a stride of 1, but has {}"
        use.refuse(template, strides, kind="argument", hint=hint)


@shared(_CONVS, each("conv{}d"), Signature("weight", bias=None, **_PLAIN), ALSO_IN_TORCH)
def _convolution(use: Use, read: Read) -> Result:
    weights = read("weight").tensor
    made, taken, *kernel = _weight_sizes(use, weights)
    padding, mode = read("padding"), read("padding_mode").value
    sliding = windows(use, read, kernel, LEAST if mode in ("zeros", None) else _CROPPING)
    groups = counted(use, read("groups"), "groups", 1)
    tensor, sizes = _input(use, weights, taken * groups)
    _check_bias(use, read, made)
    if use.layer is None:
        use.divides(groups, made, "{it} cannot split {} filters into {} groups", made, groups)
    _check_named_padding(use, padding, [window.stride for window in sliding])
    if mode != "zeros":
        for size, window in zip(sizes, sliding, strict=True):
            side = window.span // 2 if padding.value == "same" else window.padding
            require_room(use, tensor, size, side, mode)
    if padding.value != "same":
        sizes = slid(use, tensor, sizes, sliding)
    return use.made(tensor.ending(len(kernel) + 1, [made, *sizes]), "out_channels", made)


@layers(each("Conv{}d._conv_forward"))
def _with_other_weights(use: Use) -> Result:
    given = {"weight": use(1, "weight"), "bias": use(2, "bias")}
    return _convolution(use, lambda name: given.get(name) or use.own(name))


@shared(
    _TRANSPOSES,
    each("conv_transpose{}d"),
    Signature("weight", bias=None, **_TRANSPOSED, dilation=1),
    ALSO_IN_TORCH,
)
def _transposed(use: Use, read: Read) -> Result:
    weights = read("weight").tensor
    taken, each_makes, *kernel = _weight_sizes(use, weights)
    sliding = windows(use, read, kernel, LEAST | {"dilation": 0})
    groups = counted(use, read("groups"), "groups", 1)
    tensor, sizes = _input(use, weights, taken)
    _check_bias(use, read, made := each_makes * groups)
    _check_named_padding(use, read("padding"), ())
    use.divides(groups, taken, "{it} cannot split {} channels into {} groups", taken, groups)
    sizes = [window.covered(size) for window, size in zip(sliding, sizes, strict=True)]
    if use.layer and (asked := use(1, "output_size", None)).value is not None:
        sizes = _asked_sizes(use, asked, sizes, sliding)
    else:
        extras = per_axis(use, read("output_padding"), "output_padding", len(kernel), 0)
        for extra, window in zip(extras, sliding, strict=True):
            gaps = extra - window.stride, extra - window.dilation
            if all(isinstance(gap, int) and gap >= 0 for gap in gaps):
                template = (
                    "{it} needs `output_padding` to be less than the stride, {}, but it is {}"
                )
                use.refuse(template, window.stride, extra, kind="argument")
        sizes = [size + extra for size, extra in zip(sizes, extras, strict=True)]
    require_extent(use, tensor, sizes, 0)
    return use.made(tensor.ending(len(kernel) + 1, [made, *sizes]), "out_channels", made)


def _asked_sizes(use: Use, asked: Given, least: list[Size], sliding: list[Window]) -> list[Size]:
    if is_absent(asked) is not False or not asked.is_sequence:
        return [unknown() for _ in least]
    sizes = [*asked.sizes[-len(least) :]]
    template = "{it} can make sizes from {} to {}, but `output_size` is {}"
    most = [size + window.stride - 1 for size, window in zip(least, sliding, strict=True)]
    use.equal(len(sizes), len(least), template, least, most, sizes)
    for low, size, high in zip(least, sizes, most, strict=True):
        use.at_least(size, low, template, least, most, sizes)
        use.at_least(high, size, template, least, most, sizes)
    return sizes


def _weight_sizes(use: Use, weights: Shape) -> tuple[Size, ...]:
    count = spatial_axes(use.name)
    if weights.lead is None and len(weights.sizes) != count + 2:
        template = "{it} takes weights with {} axes, but has {}"
        use.refuse(template, count + 2, weights, kind="argument" if use.layer else "mismatch")
    sizes = use.sizes(weights, count + 2)
    require_least(use, sizes[2:], "kernel_size", 1)
    return sizes


def _input(use: Use, weights: Shape, taken: Size) -> tuple[Shape, list[Size]]:
    tensor, (channels, *sizes) = spatial(use, use(0, "input").tensor, spatial_axes(use.name))
    use.takes(taken, tensor, channels, "channels", "in_channels")
    require_floats_for(use, tensor, weights)
    return tensor, sizes


def _check_bias(use: Use, read: Read, made: Size) -> None:
    if use.layer is None and (bias := present(read("bias"))):
        use.equal(made, elements(bias), "{it} makes {} channels, but its bias has {}", made, bias)


@functions(ALSO_IN_TORCH, "conv_tbc")
def _time_first(use: Use) -> Result:
    tensor, padding = use(0, "input").tensor, use(3, "pad", 0).size
    length, batch, channels = use.sizes(tensor, 3)
    kernel, taken, made = use.sizes(use(1, "weight").tensor, 3)
    use.takes(taken, tensor, channels, "channels")
    return tensor.like([Window(kernel, 1, padding, 1).places(length), batch, made])
