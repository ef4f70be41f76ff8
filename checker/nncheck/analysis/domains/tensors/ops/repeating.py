"""Operations that repeat elements."""

from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.ops import promotion
from nncheck.analysis.domains.tensors.ops.common import (
    dim,
    first,
    listed,
    may_be_array,
    not_negative,
    one_tensor,
    or_unknown,
    remade,
    replaced,
    size_or_unknown,
    source_of,
    stretch,
)
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size, product_of, unknown
from nncheck.analysis.domains.tensors.table import functions, methods, operations
from nncheck.analysis.domains.tensors.use import UnknownError, Use


def _padded(use: Use, tensor: Shape, count: int) -> tuple[Size, ...]:
    """Its sizes, with ones before them up to a rank that it may not exceed."""
    if tensor.lead is not None:
        return (*(unknown() for _ in range(count)), *tensor.sizes)[len(tensor.sizes) :]
    if count < len(sizes := tensor.sizes):
        template = "{it} takes a number for each axis of {}, but gets {}"
        use.refuse(template, tensor, count, kind="rank", hint="give a number for each axis")
    return (1,) * (count - len(sizes)) + sizes


@methods("expand")
@operations("broadcast_to")
@one_tensor
def _expand(use: Use) -> Result:
    tensor, items = first(use), listed(use.rest(1, "size"))
    wanted = [unknown() if source_of(n) == "unknown" else size_or_unknown(n) for n in items]
    own = _padded(use, tensor, len(wanted))
    if tensor.lead is None and -1 in wanted[: len(wanted) - len(tensor.sizes)]:
        use.refuse("{it} is given -1 for an axis that sizes {} do not have", tensor)
    sizes = [size if new == -1 else new for size, new in zip(own, wanted, strict=True)]
    stretch(use, tensor, Shape(not_negative(use, sizes)))
    pairs = zip(own, sizes, strict=True)
    return tensor.like(size if isinstance(size, int) and size != 1 else new for size, new in pairs)


@methods("expand_as")
@one_tensor
def _expand_as(use: Use) -> Result:
    tensor, other = first(use), use(1, "other").tensor
    stretch(use, tensor, other)
    return other.cast(tensor.dtype)


@methods("repeat")
@operations("tile")
@one_tensor
def _repeat(use: Use) -> Result:
    tensor, given = first(use), use.rest(1, "dims" if use.name == "tile" else "repeats")
    counts = [*map(size_or_unknown, listed(given))]
    if use.name == "repeat" and may_be_array(tensor):
        has_axis = "axis" in use.given.named or counts[1:] in ([0], [-1], [-2])
        if has_axis or (len(counts) == 1 and len(tensor.sizes) > 1):
            raise UnknownError
    not_negative(use, counts)
    if use.name == "tile":
        counts = [1] * (len(tensor.sizes) - len(counts)) + counts
    sizes = [n * size for n, size in zip(counts, _padded(use, tensor, len(counts)), strict=True)]
    if use.name == "tile" and tensor.lead:
        return Shape(sizes, tensor.dtype, Shape.unknown().lead, tensor.maker)
    return tensor.like(sizes)


@operations("repeat_interleave")
@one_tensor
def _interleave(use: Use) -> Result:
    tensor, count, axis = first(use), use(1, "repeats"), dim(use, 2, None)

    def grown(size: Size) -> list[Size]:
        return [*not_negative(use, [size * count.size])] if count.is_number else [unknown()]

    if axis.value is None:
        return tensor.like(grown(unknown() if tensor.lead else product_of(tensor.sizes)))
    return replaced(use, tensor, axis.integer, grown)


@functions("torch", "meshgrid")
def _meshgrid(use: Use) -> Result:
    given = use.rest(0, "tensors")
    items = [given] if given.is_tensor else given.items
    tensors = [or_unknown(lambda each=each: each.tensor) for each in items]  # type: ignore[misc]
    sizes = [unknown() if t.lead else product_of(use.sizes(t, 1, 0)) for t in tensors]
    if sizes[1:] and (order := use(None, "indexing", None)).value not in (None, "ij"):
        sizes[:2] = sizes[1::-1] if order.value == "xy" else (unknown(), unknown())
    dtype = promotion.need_one_kind(use, *tensors)
    return tuple(Shape(sizes, dtype) for _ in tensors)


@methods("unfold")
@one_tensor
def _unfold(use: Use) -> Result:
    tensor, window, step = first(use), use(2, "size").size, use(3, "step").size

    def windows(size: Size) -> list[Size]:
        use.at_least(size, window, "{it} cannot take windows of {} from {}", window, size)
        use.at_least(step, 1, "{it} is given the step {}", step)
        return [(size - window) // step + 1]

    made = replaced(use, tensor, use(1, "dimension").integer, windows)
    return remade(made, (*made.sizes, window))
