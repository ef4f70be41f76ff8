"""Reading and writing with square brackets."""

from math import prod
from typing import NamedTuple

from nncheck.analysis.domains.tensors import solving
from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.ops import promotion
from nncheck.analysis.domains.tensors.ops.common import (
    first,
    is_scalar,
    one_tensor,
    remade,
    size_or_unknown,
    stretch,
)
from nncheck.analysis.domains.tensors.rigour import is_rigorous
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import (
    Atom,
    Size,
    Symbol,
    applied,
    is_known,
    symbols_of,
    terms_of,
    unknown,
)
from nncheck.analysis.domains.tensors.table import methods
from nncheck.analysis.domains.tensors.use import Given, Received, UnknownError, Use
from nncheck.analysis.python.exact import ELLIPSIS, SLICE
from nncheck.analysis.python.values import Partial, Value
from nncheck.source import tree

_ENDLESS = 2**24
"""A bound from here on is written to mean the end."""
_FEW = 16
"""A larger bound on an axis of unknown size is more likely a cap than a part of it."""


def _sign(size: Size) -> int:
    """That of an expression whose symbols are large. 0 if that does not tell."""
    if isinstance(size, int):
        return -1 if size < 0 else 1
    signs = {
        prod(
            (_sign_of(atom) ** abs(power) for atom, power in product), start=1 if factor > 0 else -1
        )
        for product, factor in size.terms.items()
        if product
    }
    return signs.pop() if len(signs) == 1 else 0


def _sign_of(atom: Atom) -> int:
    if isinstance(atom, Symbol):
        return int(atom.source != "unknown")
    signs = [*map(_sign, atom.operands)]
    return prod(signs) if atom.op == "//" else int(set(signs) == {1})


def _position(size: Size, bound: Size) -> Size | None:
    """Where a bound cuts an axis. Unless it surely does not, it is taken to lie within."""
    if bound == 0 or bound == size:
        return bound
    sign = _sign(bound) or int(isinstance(size - bound, int) or _sign(size - bound) > 0)
    if not sign or (size == 1 and not isinstance(bound, int)):
        return None
    if is_rigorous() and symbols_of(size, bound) and not _is_within(size, bound * sign):
        taken = applied("min", size, bound * sign)
        return taken if sign > 0 else size - taken
    if isinstance(bound, int) and abs(bound) > _FEW and not is_known(size):
        return None
    within = size - bound * sign
    is_related = isinstance(size, int) == isinstance(bound, int) or isinstance(within, int)
    if (is_related and _sign(within) < 0) or (isinstance(bound, int) and abs(bound) >= _ENDLESS):
        return size if sign > 0 else 0
    return bound if sign > 0 else within


def _is_within(size: Size, length: Size) -> bool:
    """For certain, if no axis is empty."""
    terms = terms_of(size - length)
    grows = all(factor > 0 for product, factor in terms.items() if product)
    return length == 1 or (grows and sum(terms.values()) >= 0)


def sliced(size: Size, start: Size | None, stop: Size | None, step: Size = 1) -> Size:
    low = 0 if start is None else _position(size, start)
    high = size if stop is None else _position(size, stop)
    if low is None or high is None or not isinstance(step, int):
        return unknown()
    length = high - low
    if isinstance(length, int):
        length = max(length, 0)
    elif _sign(length) < 0 and not isinstance(high, int):
        return unknown()
    return (length + step - 1) // step


def _slice(use: Use, size: Size, bounds: list[Value]) -> Size:
    bounds = [None, *bounds, None] if len(bounds) == 1 else [*bounds, None][:3]
    start, stop, step = (None if b is None else size_or_unknown(Given(use, b)) for b in bounds)
    if isinstance(step, int) and step < 1:
        hint = "to reverse an axis, use `flip`"
        use.refuse("{it} has the step {}, but torch takes only positive ones", step, hint=hint)
    return sliced(size, start, stop, 1 if step is None else step)


class _Index(NamedTuple):
    """`kind` is new, rest, slice, number, numbers or mask. It uses up `width` axes."""

    kind: str
    given: Given
    width: int = 1
    tensor: Shape = Shape(())


def _is_whole(given: Given) -> bool:
    return is_scalar(given) and promotion.of_number(given) in (None, "int64")


def _index(use: Use, given: Given) -> _Index:
    value = given.value
    if value is None or value == ELLIPSIS:
        return _Index("new" if value is None else "rest", given, 0)
    if isinstance(value, Partial) and value.callee == SLICE and value.arguments.exact:
        return _Index("slice", given)
    if _is_whole(given):
        return _Index("number", given)
    if given.is_sequence and all(map(_is_whole, given.items)):
        return _Index("numbers", given, 1, Shape([len(given.items)]))
    if not given.is_tensor:
        raise UnknownError
    tensor = promotion.need_index(use, given.tensor)
    if tensor.lead is None and tensor.sizes and tensor.dtype in ("bool", "uint8"):
        return _Index("mask", given, len(tensor.sizes), tensor)
    if tensor.lead is None and tensor.dtype in ("int64", "int32"):
        return _Index("numbers" if tensor.sizes else "number", given, 1, tensor)
    if tensor.lead is None and len(tensor.sizes) == 1:  # a mask or numbers
        return _Index("numbers", given, 1, Shape([unknown()]))
    raise UnknownError


def check_within(use: Use, tensor: Shape, size: Size, index: Value) -> None:
    if isinstance(index, int) and isinstance(size, int) and not -size <= index < size:
        hint = "use an index that the axis has"
        template = "{it} takes element {} of an axis of size {}"
        use.refuse(template, index, Received(tensor, size), hint=hint)


def _selected(use: Use, tensor: Shape, values: list[Value]) -> Shape:
    if not isinstance(use.site.node, tree.Subscript):  # a call by name has other arguments
        raise UnknownError
    indices = [_index(use, Given(use, value)) for value in values]
    width, rests = sum(i.width for i in indices), sum(i.kind == "rest" for i in indices)
    if rests > 1:
        raise UnknownError
    if tensor.lead is not None:
        is_from_end = rests and indices[0].kind == "rest"
        _ = use.last(tensor, width) if is_from_end else use.sizes(tensor, least=width)
    if width > len(own := [*tensor.sizes]):
        hint = "give no more indices than the tensor has axes"
        use.refuse("{it} has {} indices for a tensor with sizes {}", width, tensor, hint=hint)
    spare = len(own) - width
    sizes: list[Size] = []
    picks: list[Shape] = []
    places: set[int] = set()
    for kind, given, width, picked in indices:
        width = spare if kind == "rest" else width
        taken, own = own[:width], own[width:]
        if kind in ("new", "rest"):
            sizes += taken if kind == "rest" else [1]
        elif isinstance(given.value, Partial):
            sizes.append(_slice(use, taken[0], given.value.arguments.positional))
        elif kind == "number":
            check_within(use, tensor, taken[0], given.value)
        else:
            places.add(len(sizes))
            picks.append(_masked(use, tensor, taken, picked) if kind == "mask" else picked)
    sizes += own
    if picks:
        if len(places) > 1 and tensor.lead is not None:
            raise UnknownError
        at = places.pop() if len(places) == 1 else 0
        sizes[at:at] = use.broadcast(*picks).sizes
    return remade(tensor, sizes)


def _masked(use: Use, tensor: Shape, sizes: list[Size], mask: Shape) -> Shape:
    for size, own in zip(sizes, mask.sizes, strict=True):
        use.equal(size, own, "{it} has a mask of sizes {} for axes of sizes {}", mask, sizes)
    return Shape([unknown()])


@methods("__getitem__")
@one_tensor
def _read(use: Use) -> Result:
    return _selected(use, first(use), use.given.positional[1:])


@methods("__setitem__")
def _write(use: Use) -> Result:
    target, value = _selected(use, first(use), use.given.positional[2:]), use(1, "value")
    if value.is_tensor:
        sizes = value.tensor.sizes
        spare = max(len(sizes) - len(target.sizes), 0)
        if not any(solving.never_equal(size, 1) for size in sizes[:spare]):
            sizes = sizes[spare:]
        stretch(use, value.tensor.like(sizes), target)
    return None
