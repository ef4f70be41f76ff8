"""Diagonals, inverses and decompositions of matrices."""

from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.ops import promotion
from nncheck.analysis.domains.tensors.ops.common import (
    distinct,
    first,
    located,
    named_tuple,
    one_tensor,
    remade,
)
from nncheck.analysis.domains.tensors.ops.products import batched
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size, applied, unknown
from nncheck.analysis.domains.tensors.table import functions, operations
from nncheck.analysis.domains.tensors.use import Given, UnknownError, Use


def _least(one: Size, other: Size) -> Size:
    gap = one - other
    return (one if gap < 0 else other) if isinstance(gap, int) else applied("min", one, other)


def _diagonal(rows: Size, columns: Size, offset: Given) -> Size:
    if not isinstance(shift := offset.value, int):
        return unknown()
    length = _least(rows + min(shift, 0), columns - max(shift, 0))
    return max(length, 0) if isinstance(length, int) else length


def _side(length: Size, offset: Given) -> Size:
    return length + abs(offset.value) if isinstance(offset.value, int) else unknown()


@operations("diag")
@one_tensor
def _diag(use: Use) -> Result:
    tensor, offset = first(use), use(1, "diagonal", 0)
    length, *columns = use.sizes(tensor, 1, 2)
    if columns:
        return tensor.like([_diagonal(length, columns[0], offset)])
    return tensor.like([_side(length, offset)] * 2)


@operations("diagonal")
@one_tensor
def _diagonals(use: Use) -> Result:
    tensor = first(use)
    sizes, axes = located(use, tensor, use(2, "dim1", 0).integer, use(3, "dim2", 1).integer)
    distinct(use, axes)
    length = _diagonal(sizes[axes[0]], sizes[axes[1]], use(1, "offset", 0))
    return remade(tensor, [*(size for at, size in enumerate(sizes) if at not in axes), length])


@operations("diag_embed")
@one_tensor
def _embed(use: Use) -> Result:
    tensor, wanted = first(use), (use(2, "dim1", -2).integer, use(3, "dim2", -1).integer)
    side = _side(use.last(tensor)[0], use(1, "offset", 0))
    sizes, axes = located(use, tensor, *wanted, extra=1)
    distinct(use, axes)
    sizes.pop()
    for at in sorted(axes):
        sizes.insert(at, side)
    return remade(tensor, sizes)


@operations("trace")
@one_tensor
def _trace(use: Use) -> Result:
    use.sizes(tensor := first(use), 2)
    return Shape((), promotion.as_summed(tensor.dtype))


def _matrix(use: Use) -> Shape:
    return use(0, "A" if "A" in use.given.named else "input").tensor


def _square(use: Use) -> Shape:
    template = "{it} takes square matrices, but gets sizes {}"
    rows, columns = use.last(tensor := _matrix(use), 2)
    return tensor.ending(2, [use.equal(rows, columns, template, tensor)] * 2)


@operations("inverse matrix_exp matrix_power")
@functions("torch.linalg", "inv cholesky matrix_exp matrix_power")
@one_tensor
def _of_square(use: Use) -> Result:
    return _square(use)


@operations("det logdet")
@functions("torch.linalg", "det")
@one_tensor
def _determinant(use: Use) -> Result:
    return _square(use).ending(2, ())


@functions("torch.linalg", "eigvalsh eigh")
def _eigenvalues(use: Use) -> Result:
    vectors = _square(use)
    values = vectors.ending(1, ()).cast(promotion.as_real(vectors.dtype))
    return named_tuple(eigenvalues=values, eigenvectors=vectors) if use.name == "eigh" else values


@operations("pinverse")
@functions("torch.linalg", "pinv")
@one_tensor
def _pseudoinverse(use: Use) -> Result:
    sizes = use.last(tensor := _matrix(use), 2)
    return tensor.ending(2, sizes[::-1])


@functions("torch.linalg", "solve solve_triangular")
@one_tensor
def _solve(use: Use) -> Result:
    """A right side with fewer axes may be a batch of vectors."""
    matrix, right = _square(use), use(1, "B").tensor
    if not use(None, "left", True).flag or len(use.sizes(right)) < len(use.sizes(matrix)):
        raise UnknownError
    rows, columns = use.last(right, 2)
    use.equal(matrix.sizes[-1], rows, "{it} cannot solve sizes {} for {}", matrix, right)
    return batched(use, matrix, right, rows, columns)


@functions("torch.linalg", "svd svdvals qr")
def _decompose(use: Use) -> Result:
    rows, columns = use.last(tensor := _matrix(use), 2)
    least = _least(rows, columns)
    values = tensor.ending(2, [least]).cast(promotion.as_real(tensor.dtype))
    if use.name == "svdvals":
        return values
    if use.name == "qr":
        inner = {"reduced": least, "complete": rows}.get(use(1, "mode", "reduced").text)
        if inner is None:
            raise UnknownError
        return named_tuple(Q=tensor.ending(2, [rows, inner]), R=tensor.ending(2, [inner, columns]))
    left, right = (rows, columns) if use(1, "full_matrices", True).flag else (least, least)
    return named_tuple(
        U=tensor.ending(2, [rows, left]), S=values, Vh=tensor.ending(2, [right, columns])
    )
