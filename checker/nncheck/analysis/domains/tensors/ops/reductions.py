"""Operations that reduce, accumulate or sort along axes."""

from collections.abc import Callable

from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.ops import promotion
from nncheck.analysis.domains.tensors.ops.common import (
    check_axes,
    dim,
    distinct,
    first,
    integers,
    located,
    one_tensor,
    or_unknown,
    remade,
    replaced,
    same,
    size_or_unknown,
    with_indices,
)
from nncheck.analysis.domains.tensors.ops.elementwise import combined
from nncheck.analysis.domains.tensors.ops.promotion import chosen
from nncheck.analysis.domains.tensors.shapes import DType, Shape
from nncheck.analysis.domains.tensors.sizes import Size, unknown
from nncheck.analysis.domains.tensors.table import Rule, functions, operations
from nncheck.analysis.domains.tensors.use import Given, UnknownError, Use


def _keeps(use: Use, position: int | None) -> Given:
    return use(position, "keepdim", use.given.named.get("keepdims", False))


def reduced(use: Use, tensor: Shape, axes: list[int] | None, keeps: bool) -> Shape:
    """None stands for all axes."""
    if axes is None:
        return tensor.like([1] * len(use.sizes(tensor)) if keeps else ())
    sizes, positions = located(use, tensor, *axes)
    distinct(use, positions)
    kept = ((1 if at in positions else size, at in positions) for at, size in enumerate(sizes))
    return remade(tensor, (size for size, is_gone in kept if keeps or not is_gone))


def _reduced(use: Use, axes: Given, keeps: Given) -> Shape:
    def make() -> Shape:
        listed = None if axes.value is None else integers(axes)
        if listed == []:  # all axes for some functions, and none for others
            raise UnknownError
        return reduced(use, first(use), listed, keeps.flag)

    return or_unknown(make)


def _reduction(position: int, change: Callable[[Use, DType], DType]) -> Rule:
    """The axes come at this position, and `keepdim` after them."""

    def rule(use: Use) -> Result:
        made = _reduced(use, dim(use, position, None), _keeps(use, position + 1))
        made.dtype = change(use, first(use).dtype)
        return made

    return one_tensor(rule)


def _summed(use: Use, dtype: DType) -> DType:
    return chosen(use, promotion.as_summed(dtype))


def _averaged(use: Use, dtype: DType) -> DType:
    return promotion.need_floating(use, chosen(use, dtype))


def _measured(use: Use, dtype: DType) -> DType:
    return promotion.as_real(_averaged(use, dtype))


operations("sum nansum prod")(_reduction(1, _summed))
operations("mean nanmean")(_reduction(1, _averaged))
operations("amax amin")(_reduction(1, lambda _, dtype: dtype))
operations("argmax argmin count_nonzero")(_reduction(1, lambda *_: "int64"))
operations("all any")(_reduction(1, lambda _, dtype: dtype if dtype in (None, "uint8") else "bool"))
operations("logsumexp")(_reduction(1, lambda _, dtype: promotion.as_floating(dtype)))
operations("norm")(_norm := _reduction(2, _measured))
functions("torch.linalg", "norm vector_norm")(_norm)


@functions("torch.linalg", "matrix_norm")
@one_tensor
def _matrix_norm(use: Use) -> Result:
    tensor, axes = first(use), dim(use, 2, None)
    listed = [-2, -1] if axes.value is None else integers(axes)
    return reduced(use, tensor, listed, _keeps(use, 3).flag).cast(_measured(use, tensor.dtype))


@operations("std var")
@one_tensor
def _spread(use: Use) -> Shape:
    """A flag in place of the axes is `unbiased`."""
    axes = dim(use, 1, None)
    axes = Given(use, None) if isinstance(axes.value, bool) else axes
    return _reduced(use, axes, _keeps(use, 3)).cast(_measured(use, first(use).dtype))


@functions("torch", "std_mean var_mean")
def _spread_and_mean(use: Use) -> Result:
    spread = _spread(use)
    assert isinstance(spread, Shape)
    return spread, spread.cast(first(use).dtype)


@operations("max min median nanmedian")
def _extreme(use: Use) -> Result:
    tensor, axis = first(use), dim(use, 1, None)
    if axis.is_tensor or "other" in use.given.named:
        return combined(use, (use(0, "input"), use(1, "other")))
    if axis.value is None:
        return tensor.like(())
    if not (isinstance(axis.value, int) or use.given.named or use.given.positional[2:]):
        raise UnknownError  # an axis or a tensor
    return with_indices(_reduced(use, axis, _keeps(use, 2)).cast(tensor.dtype))


@operations("mode kthvalue")
def _picked(use: Use) -> Result:
    position = 1 if use.name == "mode" else 2
    return with_indices(_reduced(use, dim(use, position, -1), _keeps(use, position + 1)))


@operations("quantile nanquantile")
@one_tensor
def _quantile(use: Use) -> Result:
    share, made = use(1, "q"), _reduced(use, dim(use, 2, None), _keeps(use, 3))
    if share.is_number:
        return made
    return made.like((*use.sizes(share.tensor), *use.sizes(made)))


@operations("topk")
def _topk(use: Use) -> Result:
    tensor, count = first(use), size_or_unknown(use(1, "k"))

    def taken(size: Size) -> list[Size]:
        use.at_least(size, count, "{it} cannot take {} of {} elements", count, size)
        return [count]

    return with_indices(or_unknown(lambda: replaced(use, tensor, dim(use, 2, -1).integer, taken)))


def _along(use: Use) -> Shape:
    tensor, axis = first(use), dim(use, 1)
    if not isinstance(axis.value, bool):
        check_axes(use, tensor, axis)
    return same(tensor)


@operations("sort cummax cummin")
def _sort(use: Use) -> Result:
    return with_indices(_along(use))


@operations("argsort")
@one_tensor
def _argsort(use: Use) -> Result:
    return _along(use).cast("int64")


@operations("softmax log_softmax logcumsumexp")
@functions("torch.special", "softmax log_softmax")
@one_tensor
def _softmax(use: Use) -> Result:
    tensor = _along(use)
    dtype = chosen(use, tensor.dtype, 2)
    has_work = 0 not in tensor.sizes and (tensor.sizes or use.name != "logcumsumexp")
    return tensor.cast(promotion.need_floating(use, dtype) if has_work else dtype)


@operations("cumsum cumprod")
@one_tensor
def _accumulate(use: Use) -> Result:
    return (tensor := _along(use)).cast(_summed(use, tensor.dtype))


@operations("diff")
@one_tensor
def _difference(use: Use) -> Result:
    order = size_or_unknown(use(1, "n", 1))
    is_plain = use(3, "prepend", None).value is None and use(4, "append", None).value is None

    def shrunk(size: Size) -> list[Size]:
        left = size - order if is_plain else unknown()
        return [max(left, 0) if isinstance(left, int) else left]

    made = replaced(use, first(use), dim(use, 2, -1).integer, shrunk)
    return made if is_plain else made.cast(None)
