"""What the rules for torch's functions share: reading axes and sizes, and making results."""

from collections.abc import Callable, Iterable, Sequence

from nncheck.analysis.domains.tensors import opens, solving
from nncheck.analysis.domains.tensors.opens import Axes, Open, Result, as_value, size_of
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size, unknown
from nncheck.analysis.domains.tensors.table import Rule
from nncheck.analysis.domains.tensors.use import Given, Received, UnknownError, Use
from nncheck.analysis.python.values import Items, Value, known_of
from nncheck.facts.operators import named_result
from nncheck.types import ANY, FLOAT, INT, TENSOR, TupleType


def one_tensor(rule: Rule) -> Rule:
    """For a rule whose result is a tensor, however little is known."""

    def at_least_a_tensor(use: Use) -> Result:
        try:
            return rule(use)
        except UnknownError:
            return Shape.unknown()

    return at_least_a_tensor


def or_unknown(make: Callable[[], Shape]) -> Shape:
    try:
        return make()
    except UnknownError:
        return Shape.unknown()


def first(use: Use) -> Shape:
    return use(0, "input").tensor


def dim(use: Use, position: int | None, default: Value = ANY) -> Given:
    """torch also takes NumPy's name for it."""
    return use(position, "dim", use.given.named.get("axis", default))


def source_of(given: Given) -> str:
    """Where a value comes from that may yet turn out to be anything. Empty for other values."""
    return opens.source_of(given.value)


def is_scalar(given: Given) -> bool:
    """Whether it is surely a number. An argument that has had no use as one may be a list."""
    facts = getattr(given.value, "facts", None)
    if isinstance(facts, Open) and facts.size is None:
        return known_of(given.value) in (INT, FLOAT)
    return given.is_number


def measured(given: Given) -> Shape | None:
    """The tensor of open rank whose `shape` this is."""
    facts = getattr(given.value, "facts", None)
    return facts.tensor if isinstance(facts, Axes) else None


def may_be_array(tensor: Shape) -> bool:
    """Whether it may be NumPy's, where some methods of the same name have another meaning."""
    return tensor.dtype is None and tensor.maker is None and not tensor.role


def listed(given: Given) -> list[Given]:
    """The items of a sequence of numbers, or the number that stands alone."""
    if given.is_sequence:
        return given.items
    _ = given.sizes
    return [given]


def size_or_unknown(given: Given) -> Size:
    """A tensor may stand for a size too."""
    return unknown() if (size := size_of(given.value)) is None else size


def integers(given: Given) -> list[int]:
    return [each.integer for each in listed(given)]


def located(use: Use, tensor: Shape, *axes: int, extra: int = 0) -> tuple[list[Size], list[int]]:
    """The known sizes, and where the axes are among them. Negative axes leave the rank open.

    With `extra`, the axes are those of a result that has so many more.
    """
    if tensor.lead is not None and all(axis < 0 for axis in axes):
        use.last(tensor, max(-min(axes, default=0) - extra, 0))
        sizes = [*tensor.sizes]
        return sizes, [len(sizes) + extra + axis for axis in axes]
    if tensor.lead is not None:
        use.sizes(tensor, least=max(max(axis + 1, -axis) for axis in axes) - extra)
    return [*tensor.sizes], [use.axis(tensor, axis, extra) for axis in axes]


def of_rank(use: Use, tensor: Shape, rank: int) -> Shape:
    """For a call that tells the rank. It holds for the result, even where nothing may be learnt."""
    try:
        return tensor.like(use.sizes(tensor, rank))
    except UnknownError:
        return tensor.like([*(unknown() for _ in range(rank)), *tensor.sizes][len(tensor.sizes) :])


def remade(tensor: Shape, sizes: Iterable[Size]) -> Shape:
    """With these in place of the sizes that `located` gave."""
    return Shape(sizes, tensor.dtype, tensor.lead, tensor.maker)


def same(tensor: Shape) -> Shape:
    return tensor.cast(tensor.dtype)


def replaced(use: Use, tensor: Shape, axis: int, change: Callable[[Size], Sequence[Size]]) -> Shape:
    """With some sizes, which depend on its own, in place of one axis."""
    sizes, (at,) = located(use, tensor, axis)
    if not sizes:
        raise UnknownError  # the functions differ in what they do with a tensor that has no axis
    sizes[at : at + 1] = change(sizes[at])
    return remade(tensor, sizes)


def check_axes(use: Use, tensor: Shape, given: Given) -> None:
    """For axes that the result does not depend on."""
    for each in given.value.values if isinstance(given.value, Items) else [given.value]:
        if tensor.lead is None and isinstance(each, int):
            use.axis(tensor, each)


def distinct(use: Use, positions: Sequence[int]) -> None:
    if len(set(positions)) < len(positions):
        use.refuse("{it} is given an axis twice", hint="name each axis once")


def not_negative(use: Use, sizes: Sequence[Size]) -> Sequence[Size]:
    for size in sizes:
        if isinstance(size, int) and size < 0:
            hint = "give sizes that are 0 or more"
            use.refuse("{it} is given the negative size {}", size, hint=hint)
    return sizes


def stretch(use: Use, tensor: Shape, target: Shape) -> None:
    """Refuse unless broadcasting can give a tensor the sizes of the target."""
    own, wanted = tensor.sizes, target.sizes
    template = "{it} cannot stretch sizes {} to {}"
    if target.lead is None and len(own) > len(wanted):
        use.refuse(template, tensor, target)
    for size, other in zip(reversed(own), reversed(wanted), strict=False):
        if size not in (1, other) and not solving.is_free(size):
            may_be_one = isinstance(other, int) and not solving.never_equal(size, 1)
            if not may_be_one and solving.never_equal(size, other):
                parts = Received(tensor, size), Received(target, other)
                use.refuse(f"{template}: {{}} is not {{}}", tensor, target, *parts)


def named_tuple(**fields: Shape) -> Result:
    kind = TupleType((TENSOR,) * len(fields), named_result([*fields]))
    return Items("tuple", [*map(as_value, fields.values())], named=kind)


def with_indices(values: Shape) -> Result:
    """As `max`, `sort` and their kin give them."""
    return named_tuple(values=values, indices=values.cast("int64"))
