"""Operations that cut a tensor into pieces along an axis."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from nncheck.analysis.domains.tensors.opens import Result, as_value
from nncheck.analysis.domains.tensors.ops.common import (
    dim,
    first,
    is_scalar,
    located,
    not_negative,
    remade,
    size_or_unknown,
)
from nncheck.analysis.domains.tensors.ops.indexing import sliced
from nncheck.analysis.domains.tensors.rigour import is_rigorous
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size, has_fraction, quotient, unknown
from nncheck.analysis.domains.tensors.table import operations
from nncheck.analysis.domains.tensors.use import Received, UnknownError, Use
from nncheck.analysis.python.values import Items

_MOST_PIECES = 64


def _pieces(
    use: Use, position: int, cut: Callable[[Size], Sequence[Size] | None], is_dropped: bool = False
) -> Result:
    """`cut` gives the size of each piece, or None if it is not known how many they are."""
    tensor = first(use)
    try:
        sizes, (at,) = located(use, tensor, dim(use, position, 0).integer)
    except UnknownError:
        tensor, sizes, at = Shape.unknown(tensor.dtype), [unknown()], -1
    if not sizes:
        use.sizes(tensor, least=1)

    def piece(size: Size) -> Shape:
        if at < 0:
            return Shape.unknown(tensor.dtype)
        return remade(tensor, (*sizes[:at], *[size] * (not is_dropped), *sizes[at + 1 :]))

    if (lengths := cut(sizes[at])) is None:
        return Items("tuple", [as_value(piece(unknown()))], exact=False)
    return tuple(map(piece, lengths))


def _by_length(size: Size, length: Size) -> Sequence[Size] | None:
    """A size that is an expression is taken to divide, where that gives a number."""
    if size == 0:
        return [0]
    count: Size
    if isinstance(size, int) and isinstance(length, int):
        count, rest = divmod(size, length)
    elif is_rigorous():
        count, rest = quotient(size, length), 0
    else:
        even = (number for number in range(2, 9) if size // number == length)
        count, rest = next(even, quotient(size, length)), 0
    is_few = isinstance(count, int) and 0 <= count <= _MOST_PIECES
    return [length] * count + [rest] * (rest > 0) if is_few and isinstance(count, int) else None


def _count(use: Use, count: Size) -> int | None:
    use.at_least(count, 1, "{it} cannot make {} pieces", count)
    return count if isinstance(count, int) and count <= _MOST_PIECES else None


@operations("chunk")
def _chunk(use: Use) -> Result:
    def cut(size: Size) -> Sequence[Size] | None:
        if (count := _count(use, size_or_unknown(use(1, "chunks")))) is None:
            return None
        if isinstance(size, int) and size:
            return _by_length(size, -(-size // count))
        if is_rigorous() and has_fraction(quotient(size, count)):
            length = (size + count - 1) // count
            return [*[length] * (count - 1), size - length * (count - 1)]
        return [quotient(size, count)] * count

    return _pieces(use, 2, cut)


@operations("split split_with_sizes")
def _split(use: Use) -> Result:
    names = "split_size_or_sections", "split_size", "split_sizes"
    given = use(1, next((name for name in names if name in use.given.named), ""))
    if isinstance(given.value, str) or not (use.given.positional[1:] or use.given.named):
        raise UnknownError  # a text

    def cut(size: Size) -> Sequence[Size] | None:
        if isinstance(given.value, Items) and given.value.exact:
            lengths = not_negative(use, [*map(size_or_unknown, given.items)])
            template = "{it} cannot cut {} into pieces of {}"
            use.equal(size, sum(lengths), template, Received(first(use), size), lengths)
            return lengths
        if not is_scalar(given):
            return None
        use.at_least(given.size, int(size != 0), "{it} cannot make pieces of {}", given.size)
        return _by_length(size, given.size)

    return _pieces(use, 2, cut)


@operations("tensor_split")
def _tensor_split(use: Use) -> Result:
    given = use(1, "sections" if "sections" in use.given.named else "indices")

    def cut(size: Size) -> Sequence[Size] | None:
        if isinstance(given.value, Items) and given.value.exact:
            bounds = [None, *map(size_or_unknown, given.items), None]
            return [sliced(size, start, stop) for start, stop in pairwise(bounds)]
        if not isinstance(given.value, int) or (count := _count(use, given.value)) is None:
            return None
        return [(size + count - 1 - number) // count for number in range(count)]

    return _pieces(use, 2, cut)


@operations("unbind")
def _unbind(use: Use) -> Result:
    def cut(size: Size) -> Sequence[Size] | None:
        return [1] * size if isinstance(size, int) and size <= _MOST_PIECES else None

    return _pieces(use, 1, cut, is_dropped=True)
