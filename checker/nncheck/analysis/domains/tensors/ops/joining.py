"""Operations that join tensors along an axis."""

from functools import reduce

from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.ops import promotion
from nncheck.analysis.domains.tensors.ops.common import (
    dim,
    located,
    one_tensor,
    remade,
    replaced,
)
from nncheck.analysis.domains.tensors.ops.reshaping import with_axis, with_rank
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size, is_known, unknown
from nncheck.analysis.domains.tensors.table import functions
from nncheck.analysis.domains.tensors.use import Given, Received, UnknownError, Use
from nncheck.analysis.python.values import Items

_CANNOT = "{it} cannot join sizes {} and {}"


def _tensors(use: Use) -> list[Shape]:
    tensors = [each.tensor for each in use(0, "tensors").items]
    if not tensors:
        raise UnknownError  # more likely a loop that was not followed than a mistake
    return tensors


def _sample(use: Use) -> Shape | None:
    """What is known of each item of a list whose length is not known."""
    value = use(0, "tensors").value
    if not isinstance(value, Items) or value.exact or not value.values:
        return None
    return reduce(Shape.joined, (Given(use, each).tensor for each in value.values)).cast(None)


def _aligned(use: Use, tensors: list[Shape], axis: int | None) -> Shape:
    """Their sizes, which agree in all axes but one. In that one they add up."""
    if not tensors:
        raise UnknownError
    model = next((each for each in tensors if each.lead is None), tensors[0])
    back = 0
    if axis is not None:
        sizes, (at,) = located(use, model, axis)
        back = at - len(sizes)
        if not sizes:
            use.refuse("{it} cannot join tensors that have no axes", hint="use `torch.stack`")
    for each in tensors:
        if model.lead is None and each.lead is None and len(each.sizes) != len(model.sizes):
            use.refuse(_CANNOT, model, each, hint="give both the same number of axes")
        if each.lead is not None and use.host.is_sure:
            _ = use.last(each, -back) if model.lead else use.sizes(each, len(model.sizes))
    sizes = [*model.sizes]
    total: Size = 0
    for each in tensors:
        own = each.sizes
        total += own[back] if back and -back <= len(own) else unknown() if back else 0
        for at in range(-min(len(own), len(sizes)), 0):
            if at != back and own[at] != sizes[at]:
                parts = model, each, Received(model, sizes[at]), Received(each, own[at])
                sizes[at] = use.equal(own[at], sizes[at], f"{_CANNOT}: {{}} is not {{}}", *parts)
    if back:
        sizes[back] = total
    return remade(model, sizes).cast(promotion.widest(each.dtype for each in tensors))


def concatenated(use: Use, tensors: list[Shape], axis: int) -> Shape:
    """A tensor of sizes (0,) goes with any other."""
    full = [each for each in tensors if each.lead or each.sizes != (0,)]
    lengths = [each.sizes[0] for each in full if len(each.sizes) == 1 and each.lead is None]
    may_be_empty = not all(map(is_known, lengths)) and len(lengths) < len(full)
    if may_be_empty or any(each.sizes == (0,) for each in full):
        raise UnknownError
    made = _aligned(use, full, axis) if full else Shape([0])
    return made.cast(promotion.widest(each.dtype for each in tensors))


def stacked(use: Use, tensors: list[Shape], axis: int) -> Shape:
    return with_axis(use, _aligned(use, tensors, None), axis, len(tensors))


@functions("torch", "cat concat concatenate")
@one_tensor
def _cat(use: Use) -> Result:
    axis = dim(use, 1, 0).integer
    if (sample := _sample(use)) is not None and sample.sizes != (0,):
        return replaced(use, sample, axis, lambda _: [unknown()])
    return concatenated(use, _tensors(use), axis)


@functions("torch", "stack")
@one_tensor
def _stack(use: Use) -> Result:
    axis = dim(use, 1, 0).integer
    if (sample := _sample(use)) is not None:
        return with_axis(use, sample, axis, unknown())
    return stacked(use, _tensors(use), axis)


@functions("torch", "hstack vstack row_stack dstack")
@one_tensor
def _stack_along(use: Use) -> Result:
    rank = {"hstack": 1, "dstack": 3}.get(use.name, 2)
    tensors = [with_rank(use, each, rank) for each in _tensors(use)]
    return concatenated(use, tensors, {1: int(len(tensors[0].sizes) > 1), 2: 0, 3: 2}[rank])


@functions("torch", "column_stack")
@one_tensor
def _stack_columns(use: Use) -> Result:
    tensors = [t.like((*use.sizes(t), 1, 1)[: max(len(t.sizes), 2)]) for t in _tensors(use)]
    return concatenated(use, tensors, 1)
