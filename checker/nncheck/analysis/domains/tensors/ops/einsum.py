"""Sums of products over named axes, as torch and einops write them."""

from collections import Counter
from collections.abc import Sequence

from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.ops import promotion
from nncheck.analysis.domains.tensors.ops.common import of_rank, one_tensor, remade
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size
from nncheck.analysis.domains.tensors.table import functions
from nncheck.analysis.domains.tensors.use import Given, Received, RefusedError, UnknownError, Use

REST = "..."
_MEND = "mend the pattern"


def around_rest(use: Use, tensor: Shape, count: int, at: int | None) -> tuple[list[Size], Shape]:
    """The sizes for some terms of a pattern, and the axes for its ellipsis, which is `at` one."""
    if at is None:
        return [*of_rank(use, tensor, count).sizes], tensor.like(())
    if at == 0:
        return [*use.last(tensor, count)], tensor.ending(count, ())
    sizes = use.sizes(tensor, least=count)
    end = len(sizes) - count + at
    return [*sizes[:at], *sizes[end:]], tensor.like(sizes[at:end])


def with_rest(use: Use, sizes: Sequence[Size], rest: Shape, at: int | None) -> Shape:
    if at is None:
        return rest.like(sizes)
    if at == 0:
        return remade(rest, (*rest.sizes, *sizes))
    return rest.like((*sizes[:at], *use.sizes(rest), *sizes[at:]))


def _parted(term: list[str]) -> tuple[list[str], int | None]:
    if term.count(REST) > 1:
        raise UnknownError
    return [name for name in term if name != REST], term.index(REST) if REST in term else None


def _merged(use: Use, name: str, one: Received, other: Received) -> Size:
    """An axis of size 1 is broadcast."""
    try:
        return use.broadcast(Shape([one.size]), Shape([other.size])).sizes[0]
    except RefusedError:
        use.refuse("{it} gets {} and {} for the axis `{}`", one, other, name)


def _contracted(use: Use, terms: list[list[str]], result: list[str], given: list[Given]) -> Shape:
    if len(terms) != len(given):
        use.refuse("{it} names {} tensors, but gets {}", len(terms), len(given), hint=_MEND)
    found: dict[str, Received] = {}
    tensors, rests = [each.tensor for each in given], []
    for term, tensor in zip(terms, tensors, strict=True):
        names, at = _parted(term)
        sizes, rest = around_rest(use, tensor, len(names), at)
        rests.append(rest)
        for name, size in zip(names, sizes, strict=True):
            own = sizes[names.index(name)]
            use.equal(own, size, "{it} gets {} and {} for the axis `{}`", own, size, name)
            old = found.setdefault(name, new := Received(tensor, size))
            if old.size != size and (merged := _merged(use, name, old, new)) != old.size:
                found[name] = Received(tensor, merged)
    use.host.trail.name({name: each.size for name, each in found.items()})
    names, at = _parted(result)
    for name in names:
        if name not in found or names.count(name) > 1:
            fault = "twice" if name in found else "but no input has it"
            use.refuse("{it} gives the result the axis `{}` {}", name, fault, hint=_MEND)
    made = with_rest(use, [found[name].size for name in names], use.broadcast(*rests), at)
    dtype = promotion.widest(each.dtype for each in tensors)
    return made.cast(dtype if promotion.as_summed(dtype) == dtype else None)


def _letters(term: str) -> list[str]:
    letters = [REST if each == "*" else each for each in term.replace(REST, "*")]
    if "*" in term or not all(each == REST or each.isalpha() for each in letters):
        raise UnknownError
    return letters


@functions("torch", "einsum")
@one_tensor
def _einsum(use: Use) -> Result:
    left, arrow, right = use(0, "equation").text.replace(" ", "").partition("->")
    terms, operands = [*map(_letters, left.split(","))], use.rest(1, "operands")
    counts = Counter(name for term in terms for name in term if name != REST)
    once = [REST, *sorted(name for name, count in counts.items() if count == 1)]
    is_single = operands.is_tensor or (len(terms) == 1 and not operands.is_sequence)
    given = [operands] if is_single else operands.items
    return _contracted(use, terms, _letters(right) if arrow else once, given)


@functions("einops", "einsum")
@one_tensor
def _named_einsum(use: Use) -> Result:
    *given, pattern = use.rest(0, "").items or [use(0, "")]
    left, arrow, right = pattern.text.partition("->")
    *terms, result = [each.replace(REST, f" {REST} ").split() for each in [*left.split(","), right]]
    names = [name for term in (*terms, result) for name in term]
    if not arrow or not all(name == REST or name.isidentifier() for name in names):
        raise UnknownError
    return _contracted(use, terms, result, given)
