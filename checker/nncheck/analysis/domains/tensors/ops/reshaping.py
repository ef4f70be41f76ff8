"""The same elements in other sizes."""

from collections.abc import Sequence

from nncheck.analysis.domains.tensors import solving
from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.ops.common import (
    dim,
    distinct,
    first,
    integers,
    listed,
    located,
    measured,
    not_negative,
    one_tensor,
    remade,
    replaced,
    same,
    size_or_unknown,
    source_of,
)
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size, product_of, quotient, unknown
from nncheck.analysis.domains.tensors.table import functions, methods, operations
from nncheck.analysis.domains.tensors.use import Given, UnknownError, Use

_CANNOT = "{it} cannot make sizes {} from {}"


def requested(given: Given) -> list[Size]:
    """Sizes among which -1 has a meaning. A number from code that is not followed may be -1."""
    items = listed(given)
    is_taken = any(each.value == -1 for each in items)
    return [
        unknown() if source_of(each) == "unknown" and not is_taken else size_or_unknown(each)
        for each in items
    ]


def regrouped(
    use: Use, tensor: Shape, own: Sequence[Size] | None, wanted: list[Size]
) -> list[Size]:
    """The wanted sizes, which hold as many elements as `own`, with a -1 among them worked out."""
    others = [*not_negative(use, [size for size in wanted if size != -1])]
    if len(wanted) - len(others) > 1:
        use.refuse("{it} is given -1 for more than one size", hint="write out all sizes but one")
    if own is None:
        return [unknown() if size == -1 else size for size in wanted]
    parts = tuple(wanted), tensor if tuple(own) == tensor.sizes else tuple(own)
    has_gap, left = len(others) < len(wanted), []
    for size in own:
        if size != 0 and size in others:
            others.remove(size)
        else:
            left.append(size)
    count, taken = product_of(left), product_of(others)
    if not has_gap:
        use.equal(
            count,
            taken,
            _CANNOT,
            *parts,
        )
        return wanted
    if taken == 0:
        use.refuse(_CANNOT, *parts)
    use.divides(taken, count, _CANNOT, *parts)
    return [quotient(count, taken) if size == -1 else size for size in wanted]


def _reshaped(use: Use, tensor: Shape, wanted: list[Size]) -> Shape:
    return tensor.like(regrouped(use, tensor, None if tensor.lead else tensor.sizes, wanted))


def _as_other(use: Use, tensor: Shape, other: Shape) -> Shape:
    if other.lead is None:
        return _reshaped(use, tensor, [*other.sizes])
    return Shape(other.sizes, tensor.dtype, other.lead, tensor.maker)


@operations("reshape")
@methods("view")
@one_tensor
def _reshape(use: Use) -> Result:
    tensor, sizes = first(use), use.rest(1, "shape" if use.name == "reshape" else "size")
    if "dtype" in use.given.named:
        raise UnknownError
    if like := measured(sizes):
        return _as_other(use, tensor, like)
    return _reshaped(use, tensor, requested(sizes))


@methods("view_as reshape_as")
@one_tensor
def _reshape_as(use: Use) -> Result:
    return _as_other(use, first(use), use(1, "other").tensor)


@operations("flatten ravel")
@one_tensor
def _flatten(use: Use) -> Result:
    return flattened(use, first(use), use(1, "start_dim", 0).integer, use(2, "end_dim", -1).integer)


def flattened(use: Use, tensor: Shape, start: int, end: int) -> Shape:
    if tensor.lead and start >= 0 and end == -1 and not (start and tensor.lead.source == "input"):
        return tensor.like([*(use.size(tensor, axis) for axis in range(start)), unknown()])
    sizes, (low, high) = located(use, tensor, start, end)
    if low > high:
        use.refuse("{it} cannot join axes {} to {} of sizes {}", start, end, tensor)
    sizes[low : high + 1] = [product_of(sizes[low : high + 1])]
    return remade(tensor, sizes)


@operations("unflatten")
@one_tensor
def _unflatten(use: Use) -> Result:
    tensor, wanted = first(use), requested(use(2, "sizes"))
    return replaced(use, tensor, dim(use, 1).integer, lambda n: regrouped(use, tensor, [n], wanted))


@operations("unsqueeze")
@one_tensor
def _unsqueeze(use: Use) -> Result:
    return with_axis(use, first(use), dim(use, 1).integer, 1)


def with_axis(use: Use, tensor: Shape, axis: int, size: Size) -> Shape:
    if axis == 0 and tensor.lead and tensor.lead.source == "unknown":
        return Shape(tensor.sizes, tensor.dtype, Shape.unknown().lead, tensor.maker)
    sizes, (at,) = located(use, tensor, axis, extra=1)
    sizes.insert(at, size)
    return remade(tensor, sizes)


@operations("squeeze")
@one_tensor
def _squeeze(use: Use) -> Result:
    tensor = first(use)
    if len(use.given.positional) < 2 and not use.given.named and use.given.exact:
        if tensor.lead:
            raise UnknownError
        sizes, axes = [*tensor.sizes], [*range(len(tensor.sizes))]
    else:
        given = use.rest(1, "dim") if use.given.positional[1:] else dim(use, 1)
        sizes, axes = located(use, tensor, *integers(given))
        distinct(use, axes)
    if not sizes:
        return same(tensor)
    if any(sizes[at] != 1 and not solving.never_equal(sizes[at], 1) for at in axes):
        return Shape.unknown(tensor.dtype)
    return remade(tensor, (size for at, size in enumerate(sizes) if size != 1 or at not in axes))


def with_rank(use: Use, tensor: Shape, rank: int) -> Shape:
    """As `atleast_2d` and its kin give it."""
    sizes = use.sizes(tensor)
    if rank == 3 and 0 < len(sizes) < 3:
        sizes = (*sizes, 1)
    return tensor.like((1,) * (rank - len(sizes)) + sizes)


@functions("torch", "atleast_1d atleast_2d atleast_3d")
def _at_least(use: Use) -> Result:
    if len(use.given.positional) != 1 or not use(0, "").is_tensor:
        raise UnknownError
    return with_rank(use, first(use), int(use.name[-2]))
