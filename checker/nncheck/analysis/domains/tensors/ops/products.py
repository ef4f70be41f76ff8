"""Products of vectors and matrices."""

from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.ops import promotion
from nncheck.analysis.domains.tensors.ops.common import (
    first,
    integers,
    may_be_array,
    of_rank,
    one_tensor,
    remade,
    stretch,
)
from nncheck.analysis.domains.tensors.rigour import is_rigorous
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size
from nncheck.analysis.domains.tensors.table import functions, methods, operations
from nncheck.analysis.domains.tensors.use import Received, RefusedError, UnknownError, Use

_CANNOT = "{it} cannot multiply sizes {} and {}: {} is not {}"
_RANKS = {"mm": (2, 2), "bmm": (3, 3), "mv": (2, 1), "dot": (1, 1), "vdot": (1, 1)}
_SECOND = {"mm": "mat2", "bmm": "mat2", "mv": "vec", "dot": "tensor", "vdot": "other"}
_ADDED = {
    "addmm": ("mm", "mat1", "mat2"), "baddbmm": ("bmm", "batch1", "batch2"),
    "addbmm": ("bmm", "batch1", "batch2"), "addmv": ("mv", "mat", "vec"),
}  # fmt: skip


def _agree(use: Use, left: Shape, one: Size, right: Shape, other: Size) -> Size:
    return use.equal(one, other, _CANNOT, left, right, Received(left, one), Received(right, other))


def batched(use: Use, left: Shape, right: Shape, *sizes: Size) -> Shape:
    """The broadcast of the axes before two matrices, and then these sizes."""
    batches = (each.ending(min(len(each.sizes), 2), ()) for each in (left, right))
    try:
        batch = use.broadcast(*batches)
    except RefusedError as refusal:
        refusal.parts = left, right, *refusal.parts[2:]
        raise
    return remade(batch, (*batch.sizes, *sizes))


def _is_vector(tensor: Shape) -> bool:
    return tensor.lead is None and len(tensor.sizes) == 1


def _product(use: Use, left: Shape, right: Shape) -> Shape:
    """A right side whose rank is open is taken to be no vector."""
    dtype = promotion.need_one_kind(use, left, right) if 0 not in left.sizes + right.sizes else None
    for each in (left, right) if is_rigorous() else ():
        if (
            each.lead
            and not each.sizes[1:]
            and (each is right or len(right.sizes) > 2 or right.lead)
        ):
            use.sizes(each, least=1)
    use.last(left)
    if _is_vector(right):
        _agree(use, left, left.sizes[-1], right, right.sizes[0])
        return left.ending(1, ()).cast(dtype)
    if right.lead and not right.sizes[1:] and right.lead.source == "unknown":
        return Shape.unknown(dtype)
    inner, columns = use.last(right, 2)
    _agree(use, left, left.sizes[-1], right, inner)
    if right.lead is None and len(right.sizes) == 2:
        made = left.ending(1, [columns])
    elif _is_vector(left):
        made = right.ending(2, [columns])
    else:
        made = batched(use, left, right, use.last(left, 2)[0], columns)
    made.dtype, made.maker = dtype, right.maker or left.maker
    return made


@operations("matmul")
@methods("__matmul__")
@functions("torch.linalg", "matmul")
@one_tensor
def _matmul(use: Use) -> Result:
    return _product(use, first(use), use(1, "other").tensor)


def _strict(use: Use, name: str, left: Shape, right: Shape) -> Shape:
    left, right = of_rank(use, left, _RANKS[name][0]), of_rank(use, right, _RANKS[name][1])
    if name == "bmm":
        batch = _agree(use, left, left.sizes[0], right, right.sizes[0])
        left, right = (each.like((batch, *each.sizes[1:])) for each in (left, right))
    return _product(use, left, right)


@operations("mm bmm mv dot vdot")
@one_tensor
def _fixed_ranks(use: Use) -> Result:
    if use.name == "dot" and may_be_array(first(use)):
        raise UnknownError
    return _strict(use, use.name, first(use), use(1, _SECOND[use.name]).tensor)


@operations("addmm baddbmm addbmm addmv")
@one_tensor
def _add_product(use: Use) -> Result:
    name, one, other = _ADDED[use.name]
    made = _strict(use, name, use(1, one).tensor, use(2, other).tensor)
    made = made.like(made.sizes[1:]) if use.name == "addbmm" else made
    if use(None, "beta", 1).value != 0:
        stretch(use, first(use), made)
    return made


@operations("outer ger")
@one_tensor
def _outer(use: Use) -> Result:
    left, right = (of_rank(use, each, 1) for each in (first(use), use(1, "vec2").tensor))
    return Shape(left.sizes + right.sizes, promotion.promoted([left, right]))


@operations("kron")
@one_tensor
def _kronecker(use: Use) -> Result:
    tensors = [first(use), use(1, "other").tensor]
    rank = max(len(use.sizes(each)) for each in tensors)
    left, right = ((1,) * (rank - len(each.sizes)) + each.sizes for each in tensors)
    sizes = (one * other for one, other in zip(left, right, strict=True))
    return Shape(sizes, promotion.widest(each.dtype for each in tensors))


@functions("torch", "cdist")
@one_tensor
def _distances(use: Use) -> Result:
    left, right = use(0, "x1").tensor, use(1, "x2").tensor
    (rows, one), (columns, other) = use.last(left, 2), use.last(right, 2)
    template = "{it} takes points with as many features, but gets {} and {}"
    use.equal(one, other, template, Received(left, one), Received(right, other))
    return batched(use, left, right, rows, columns)


@functions("torch", "tensordot")
@one_tensor
def _tensordot(use: Use) -> Result:
    left, right, axes = use(0, "a").tensor, use(1, "b").tensor, use(2, "dims", 2)
    if axes.is_sequence and len(axes.items) == 2:
        ours, theirs = map(integers, axes.items)
    else:
        ours, theirs = [*range(-axes.integer, 0)], [*range(axes.integer)]
    ours, theirs = [use.axis(left, n) for n in ours], [use.axis(right, n) for n in theirs]
    one, other = use.sizes(left), use.sizes(right)
    if len(ours) != len(theirs) or (ours and not (one and other)):
        raise UnknownError
    use.broadcast(left.like(one[n] for n in ours), right.like(other[n] for n in theirs))
    sizes = [size for at, size in enumerate(one) if at not in ours]
    sizes += [size for at, size in enumerate(other) if at not in theirs]
    return Shape(sizes, promotion.widest((left.dtype, right.dtype)))


@operations("cross")
@functions("torch.linalg", "cross")
@one_tensor
def _cross(use: Use) -> Result:
    return use.broadcast(first(use), use(1, "other").tensor)
