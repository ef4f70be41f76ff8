"""Operations that put axes, or elements, in another order."""

from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.ops.common import (
    check_axes,
    distinct,
    first,
    integers,
    located,
    of_rank,
    one_tensor,
    remade,
    same,
)
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size
from nncheck.analysis.domains.tensors.table import functions, operations, properties
from nncheck.analysis.domains.tensors.use import UnknownError, Use


@operations("permute")
@one_tensor
def _permute(use: Use) -> Result:
    axes = integers(use.rest(1, "dims"))
    sizes = (tensor := of_rank(use, first(use), len(axes))).sizes
    distinct(use, order := [use.axis(tensor, axis) for axis in axes])
    return tensor.like(sizes[at] for at in order)


def _swapped(use: Use, tensor: Shape, *axes: int) -> Shape:
    sizes, (one, other) = located(use, tensor, *axes)
    if sizes:
        sizes[one], sizes[other] = sizes[other], sizes[one]
    return remade(tensor, sizes)


@operations("transpose swapaxes swapdims")
@one_tensor
def _transpose(use: Use) -> Result:
    if use.given.positional[3:]:  # an array of NumPy
        raise UnknownError
    name = "axis" if use.name == "swapaxes" else "dim"
    return _swapped(use, first(use), use(1, f"{name}0").integer, use(2, f"{name}1").integer)


@operations("adjoint")
@properties("mT mH")
@one_tensor
def _transpose_matrices(use: Use) -> Result:
    tensor = first(use)
    return _swapped(use, tensor, -2, -1) if tensor.lead or tensor.sizes else same(tensor)


@operations("t")
@properties("H")
@one_tensor
def _transpose_matrix(use: Use) -> Result:
    ranks = (2, 1, 0) if use.name == "t" else (2, 0)
    return (tensor := first(use)).like(use.sizes(tensor, *ranks, usual=len(ranks) - 1)[::-1])


@properties("T")
@one_tensor
def _reverse(use: Use) -> Result:
    tensor = first(use)
    return tensor.like((use.sizes(tensor, 2, 1, 3, 4) if tensor.lead else tensor.sizes)[::-1])


@operations("movedim moveaxis")
@one_tensor
def _move(use: Use) -> Result:
    tensor, old, new = first(use), integers(use(1, "source")), integers(use(2, "destination"))
    if len(old) != len(new):
        use.refuse("{it} is given {} axes to move, but {} places", len(old), len(new))
    sizes, axes = located(use, tensor, *old, *new)
    distinct(use, old := axes[: len(old)])
    distinct(use, new := axes[len(old) :])
    if not sizes:
        return same(tensor)
    order: list[Size] = [size for at, size in enumerate(sizes) if at not in old]
    for place, at in sorted(zip(new, old, strict=True)):
        order.insert(place, sizes[at])
    return remade(tensor, order)


@operations("flip roll")
@functions("torch.fft", "fftshift ifftshift")
@one_tensor
def _reorder(use: Use) -> Result:
    tensor = first(use)
    check_axes(use, tensor, use(2, "dims") if use.name == "roll" else use.rest(1, "dims"))
    return same(tensor)


@operations("flipud fliplr tril triu")
@one_tensor
def _of_matrices(use: Use) -> Result:
    tensor = first(use)
    if tensor.lead is None:
        use.sizes(tensor, least=1 if use.name == "flipud" else 2)
    return same(tensor)


@operations("rot90")
@one_tensor
def _rotate(use: Use) -> Result:
    tensor, given = first(use), use(2, "dims", None)
    axes = [0, 1] if given.value is None else integers(given)
    if len(axes) != 2:
        raise UnknownError
    distinct(use, located(use, tensor, *axes)[1])
    return _swapped(use, tensor, *axes) if use(1, "k", 1).integer % 2 else same(tensor)
