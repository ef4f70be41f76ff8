"""Functions that pick elements by their indices or values, or put them in place."""

from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.ops import promotion
from nncheck.analysis.domains.tensors.ops.common import (
    check_axes,
    dim,
    first,
    not_negative,
    of_rank,
    one_tensor,
    replaced,
    same,
    size_or_unknown,
)
from nncheck.analysis.domains.tensors.ops.elementwise import places
from nncheck.analysis.domains.tensors.ops.indexing import check_within
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size, product_of, unknown
from nncheck.analysis.domains.tensors.table import functions, operations
from nncheck.analysis.domains.tensors.use import Received, UnknownError, Use


def _covers(use: Use, tensor: Shape, index: Shape, axis: int | None) -> None:
    """An index has as many axes as the tensor, and is no larger but along one of them."""
    if tensor.lead or index.lead or 0 in index.sizes:
        return
    promotion.need_index(use, index)
    template = "{it} cannot use an index of sizes {} for a tensor of sizes {}"
    if max(len(tensor.sizes), 1) != max(len(index.sizes), 1):
        use.refuse(template, index, tensor, hint="give the index as many axes as the tensor")
    free = None if axis is None else use.axis(tensor, axis)
    for at, (size, taken) in enumerate(zip(tensor.sizes, index.sizes, strict=False)):
        if at != free:
            use.at_least(size, taken, template, index, tensor)


@operations("gather")
@one_tensor
def _gather(use: Use) -> Result:
    tensor, axis, index = first(use), dim(use, 1), use(2, "index").tensor
    if isinstance(axis.value, int):
        _covers(use, tensor, index, axis.value)
    if index.lead and tensor.lead is None and tensor.sizes[1:]:
        index = of_rank(use, index, len(tensor.sizes))
    return index.cast(tensor.dtype)


@operations("scatter scatter_add scatter_reduce")
@one_tensor
def _scatter(use: Use) -> Result:
    tensor, axis, index, source = first(use), dim(use, 1), use(2, "index"), use(3, "src")
    if index.is_tensor and isinstance(axis.value, int):
        _covers(use, tensor, index.tensor, axis.value)
        if source.is_tensor:
            _covers(use, source.tensor, index.tensor, None)
    return same(tensor)


def _count(use: Use, index: Shape) -> Size:
    promotion.need_index(use, index)
    return unknown() if index.lead else product_of(use.sizes(index, 1, 0))


@operations("index_select")
@one_tensor
def _index_select(use: Use) -> Result:
    count = _count(use, use(2, "index").tensor)
    return replaced(use, first(use), dim(use, 1).integer, lambda _: [count])


@operations("index_add index_copy index_reduce index_fill")
@one_tensor
def _index_change(use: Use) -> Result:
    tensor = first(use)
    check_axes(use, tensor, dim(use, 1))
    if (index := use(2, "index")).is_tensor:
        _count(use, index.tensor)
    return same(tensor)


@operations("index_put put slice_scatter select_scatter diagonal_scatter renorm")
@one_tensor
def _changed(use: Use) -> Result:
    return same(first(use))


@operations("take")
@one_tensor
def _take(use: Use) -> Result:
    return promotion.need_index(use, use(1, "index").tensor).cast(first(use).dtype)


@operations("take_along_dim")
@one_tensor
def _take_along(use: Use) -> Result:
    tensor, index = first(use), promotion.need_index(use, use(1, "indices").tensor)
    if (axis := dim(use, 2, None)).value is None:
        return tensor.like([unknown() if index.lead else product_of(index.sizes)])
    if tensor.lead is None:
        index = of_rank(use, index, len(tensor.sizes))
    count = use.size(index, axis.integer) if index.lead or index.sizes else 1
    return use.broadcast(replaced(use, tensor, axis.integer, lambda _: [count]), index)


@operations("select")
@one_tensor
def _select(use: Use) -> Result:
    def dropped(size: Size) -> list[Size]:
        check_within(use, first(use), size, use(2, "index").value)
        return []

    return replaced(use, first(use), dim(use, 1).integer, dropped)


@operations("narrow narrow_copy")
@one_tensor
def _narrow(use: Use) -> Result:
    tensor, start, length = first(use), use(2, "start"), size_or_unknown(use(3, "length"))

    def part(size: Size) -> list[Size]:
        if isinstance(low := start.value, int):
            template = "{it} cannot take {} elements from position {} of {}"
            parts = length, low, Received(tensor, size)
            use.at_least(size, abs(low), template, *parts)
            use.at_least(-low if low < 0 else size - low, length, template, *parts)
        return [*not_negative(use, [length])]

    return replaced(use, tensor, dim(use, 1).integer, part)


@operations("masked_select")
@one_tensor
def _masked_select(use: Use) -> Result:
    mask = promotion.need_mask(use, use(1, "mask").tensor)
    return use.broadcast(first(use), mask).like([unknown()])


@operations("nonzero argwhere")
def _nonzero(use: Use) -> Result:
    tensor = first(use)
    if use(None, "as_tuple", False).flag:
        return places(use, tensor)
    return Shape([unknown(), unknown() if tensor.lead else len(tensor.sizes)], "int64")


@operations("unique unique_consecutive")
def _unique(use: Use) -> Result:
    named = use.given.named.keys() - {"input", "sorted"}
    if use.given.positional[1:] or named or not use.given.exact:
        raise UnknownError
    return first(use).like([unknown()])


@operations("multinomial")
@one_tensor
def _multinomial(use: Use) -> Result:
    tensor, count = first(use), size_or_unknown(use(1, "num_samples"))
    _ = use.last(tensor) if tensor.lead else use.sizes(tensor, 1, 2)
    return tensor.ending(1, [count]).cast("int64")


@operations("bincount")
def _bincount(use: Use) -> Result:
    return Shape([unknown()], "int64" if use(1, "weights", None).value is None else None)


@operations("histc")
def _histogram(use: Use) -> Result:
    return Shape([size_or_unknown(use(1, "bins", 100))], first(use).dtype)


@functions("torch", "bucketize searchsorted")
@one_tensor
def _bucket(use: Use) -> Result:
    values = use(int(use.name == "searchsorted"), "input")
    tensor = Shape(()) if values.is_number else values.tensor
    return tensor.cast("int32" if use(None, "out_int32", False).flag else "int64")


@functions("torch", "isin")
@one_tensor
def _is_in(use: Use) -> Result:
    return use(0, "elements").tensor.cast("bool")


@operations("as_strided")
@one_tensor
def _strided(use: Use) -> Result:
    return first(use).like(map(size_or_unknown, use(1, "size").items))
