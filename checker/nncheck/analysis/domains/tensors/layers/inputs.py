"""The checks of an input that many layers share."""

from nncheck.analysis.domains.tensors.rigour import is_rigorous
from nncheck.analysis.domains.tensors.shapes import Shape, is_complex, is_floating
from nncheck.analysis.domains.tensors.sizes import Size, product_of, unknown
from nncheck.analysis.domains.tensors.use import Given, UnknownError, Use


def present(given: Given) -> Shape | None:
    """An optional tensor, if it is known to be given."""
    return given.tensor if given.is_tensor else None


def require_floats(use: Use, tensor: Shape, noun: str = "input", or_complex: bool = False) -> None:
    is_unfit = is_rigorous() and is_complex(tensor.dtype) and not or_complex
    if is_floating(tensor.dtype) is False or is_unfit:
        template = f"{{it}} takes a floating-point {noun}, but gets {{}}"
        use.refuse(template, tensor.dtype, kind="dtype", hint="convert it with `.float()`")


def require_floats_for(use: Use, tensor: Shape, weights: Shape) -> None:
    """Some functions take whole numbers if their weights are too. No layer has such weights."""
    if (use.layer or is_floating(weights.dtype)) and not is_complex(weights.dtype):
        require_floats(use, tensor)


def require_indices(use: Use, tensor: Shape, noun: str, dtypes: str = "int64 int32") -> None:
    if tensor.dtype is not None and tensor.dtype not in dtypes.split():
        template = f"{{it}} takes {noun} of dtype int64, but gets {{}}"
        use.refuse(template, tensor.dtype, kind="dtype", hint="convert them with `.long()`")


def floats(tensor: Shape) -> Shape:
    """With the same axes, for a result that is floating-point whatever the input is."""
    return tensor.cast(tensor.dtype if is_floating(tensor.dtype) else None)


def ranked(use: Use, tensor: Shape, *ranks: int, usual: int = 1) -> tuple[Size, ...] | None:
    """As `Use.sizes`, but None where the rank has to stay open."""
    try:
        return use.sizes(tensor, *ranks, usual=usual)
    except UnknownError:
        return None


def take_rank(use: Use, tensor: Shape, other: Shape | None, *ranks: int, more: int = 0) -> None:
    """Code that is not followed is taken to give a batch, unless another tensor shows otherwise."""
    is_unknown = tensor.lead is not None and tensor.lead.source == "unknown"
    if is_unknown and other and other.lead is None and len(other.sizes) + more in ranks:
        ranked(use, tensor, len(other.sizes) + more)


def trailing(use: Use, tensor: Shape, count: int) -> tuple[Shape, tuple[Size, ...]]:
    """The last few axes, with the tensor that has them. Where they stay open, it is a stand-in."""
    try:
        return tensor, use.last(tensor, count)
    except UnknownError:
        sizes = (*(unknown() for _ in range(count - len(tensor.sizes))), *tensor.sizes)
        return Shape(sizes, tensor.dtype, Shape.unknown().lead, tensor.maker), sizes


def spatial(use: Use, tensor: Shape, count: int) -> tuple[Shape, tuple[Size, ...]]:
    """As `trailing`, for the channels and the axes after them, with or without a batch."""
    ranked(use, tensor, count + 2, count + 1)
    return trailing(use, tensor, count + 1)


def channels_of(use: Use, tensor: Shape) -> Size:
    """The second axis of a tensor of any rank."""
    if tensor.lead is None:
        return use.sizes(tensor, least=2)[1]
    return unknown() if tensor.sizes else use.size(tensor, 1)


def elements(tensor: Shape) -> Size:
    return unknown() if tensor.lead else product_of(tensor.sizes)


def require_sizes(use: Use, tensor: Shape, wanted: tuple[Size, ...], noun: str) -> None:
    """For a tensor that has to go with others, such as a mask or a state."""
    template = f"{{it}} takes {noun} with sizes {{}}, but gets {{}}"
    if tensor.lead is None and len(tensor.sizes) != len(wanted):
        use.refuse(template, wanted, tensor)
    for size, own in zip(wanted, ranked(use, tensor, len(wanted)) or (), strict=False):
        use.equal(size, own, template, wanted, tensor)


def require_axis(use: Use, tensor: Shape, axis: Given) -> None:
    if tensor.lead is None and isinstance(axis.value, int):
        use.axis(tensor, axis.value)
    elif is_rigorous() and isinstance(axis.value, int) and axis.value < 0:
        trailing(use, tensor, -axis.value)
