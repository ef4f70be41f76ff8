"""The patterns of einops: `rearrange`, `reduce` and `repeat` with their layers, and `pack`."""

import re
from functools import lru_cache
from typing import NamedTuple

from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.ops.common import measured, one_tensor, size_or_unknown
from nncheck.analysis.domains.tensors.ops.einsum import REST, around_rest, with_rest
from nncheck.analysis.domains.tensors.ops.joining import concatenated, stacked
from nncheck.analysis.domains.tensors.shapes import Shape, is_floating
from nncheck.analysis.domains.tensors.sizes import Size, product_of, quotient, unknown
from nncheck.analysis.domains.tensors.table import constructors, functions, layers
from nncheck.analysis.domains.tensors.use import Given, Received, UnknownError, Use
from nncheck.analysis.python.values import Arguments, Table

_MEND = "mend the pattern"
_LAYERS = "einops.layers.torch"


class _Side(NamedTuple):
    """The names, numbers and ellipses that make up each axis, and where a bare ellipsis is."""

    groups: list[list[str]]
    rest: int | None
    names: list[str]


@lru_cache(maxsize=256)
def _side(text: str) -> _Side | None:
    groups: list[list[str]] = []
    rest = None
    for inner, bare in re.findall(r"\(([^()]*)\)|([^\s()]+|[()])", text):
        if bare == REST:
            rest = len(groups)
        else:
            groups.append((inner or bare).split())
    words = [word for group in groups for word in group]
    is_plain = all(word == REST or word.isdecimal() or word.isidentifier() for word in words)
    names = [word for word in words if not word.isdecimal()] + [REST] * (rest is not None)
    return _Side(groups, rest, names) if is_plain and text.count(REST) < 2 else None


def _sides(use: Use, kind: str, pattern: str, given: dict[str, Size]) -> tuple[_Side, _Side]:
    texts = pattern.split("->")
    left, right = map(_side, texts) if len(texts) == 2 else (None, None)
    if left is None or right is None or any(REST in group for group in left.groups):
        raise UnknownError
    for own, other, may_differ in ((left, right, "reduce"), (right, left, "repeat")):
        for name in own.names:
            if own.names.count(name) > 1:
                use.refuse("{it} names `{}` twice on one side", name, hint=_MEND)
            if name not in other.names and (kind != may_differ or (name, kind) == (REST, "repeat")):
                use.refuse("{it} has `{}` on only one side", name, hint=_MEND)
    for name in given.keys() - {*left.names, *right.names}:
        use.refuse("{it} is given a size for `{}`, which its pattern lacks", name, hint=_MEND)
    return left, right


def _learn(use: Use, group: list[str], size: Received, known: dict[str, Size]) -> None:
    """The sizes of the names that make up one axis."""
    missing = [name for name in group if name not in known]
    taken = product_of(known[name] for name in group if name in known)
    text = group[0] if len(group) == 1 else f"({' '.join(group)})"
    if not missing:
        use.equal(taken, size.size, "{it} takes {} for `{}`, but gets {}", taken, text, size)
    elif missing[1:]:
        hint = f"give all but one of them, as in `{missing[0]}=2`"
        use.refuse("{it} cannot work out the sizes in `{}`", text, hint=hint)
    else:
        use.divides(taken, size.size, "{it} cannot divide {} by {} for `{}`", size, taken, text)
        known[missing[0]] = quotient(size.size, taken)


def _applied(use: Use, reduction: Given, data: Given, pattern: str, given: Arguments) -> Shape:
    kind = reduction.text if reduction.value in ("rearrange", "repeat") else "reduce"
    known = {name: size_or_unknown(Given(use, value)) for name, value in given.named.items()}
    left, right = _sides(use, kind, pattern, known)
    if not given.exact:
        hidden = [n for g in left.groups if g[1:] for n in g] + [*{*right.names} - {*left.names}]
        known = {name: unknown() for name in hidden} | known
    known |= {n: int(n) for group in left.groups + right.groups for n in group if n.isdecimal()}
    tensor = stacked(use, [t.tensor for t in data.items], 0) if data.is_sequence else data.tensor
    sizes, rest = around_rest(use, tensor, len(left.groups), left.rest)
    for group, size in zip(left.groups, sizes, strict=True):
        _learn(use, group, Received(tensor, size), known)
    use.host.trail.name(known)
    known[REST] = unknown() if rest.lead else product_of(rest.sizes)
    for name in (name for name in right.names if name not in known):
        use.refuse("{it} needs a size for `{}`", name, hint=f"give it, as in `{name}=2`")
    made = [product_of(known[name] for name in group) for group in right.groups]
    is_kept = kind != "reduce" or reduction.value in ("min", "max")
    is_kept |= reduction.value in ("mean", "sum", "prod") and bool(is_floating(tensor.dtype))
    return with_rest(use, made, rest, right.rest).cast(tensor.dtype if is_kept else None)


def _axes(use: Use) -> Arguments:
    own = ("tensor", "pattern", *["reduction"] * (use.name.lower() == "reduce"))
    return Arguments(
        [], {k: v for k, v in use.given.named.items() if k not in own}, use.given.exact
    )


def _reduction(use: Use, position: int) -> Given:
    name = use.name.lower()
    return use(position, "reduction") if name == "reduce" else Given(use, name)


@functions("einops", "rearrange repeat reduce")
@one_tensor
def _function(use: Use) -> Result:
    return _applied(use, _reduction(use, 2), use(0, "tensor"), use(1, "pattern").text, _axes(use))


@constructors("Rearrange Reduce", _LAYERS)
def _build(use: Use) -> dict[str, Result]:
    axes = _axes(use)
    return {
        "pattern": use(0, "pattern").value,
        "reduction": _reduction(use, 1).value,
        "axes_lengths": Table.of(axes.named, axes.exact),
    }


@layers("Rearrange Reduce", _LAYERS)
@one_tensor
def _forward(use: Use) -> Result:
    axes, reduction = use.own("axes_lengths").value, use.own("reduction")
    if not isinstance(axes, Table):
        raise UnknownError
    given = Arguments([], {str(name): size for name, size in axes.entries.items()}, axes.exact)
    return _applied(use, reduction, use(0, "input"), use.own("pattern").text, given)


def _star(pattern: Given) -> tuple[int, int]:
    """How many names a pattern of `pack` has, and where its star is."""
    names = pattern.text.split()
    if names.count("*") != 1:
        raise UnknownError
    return len(names) - 1, names.index("*")


@functions("einops", "pack")
def _pack(use: Use) -> Result:
    count, at = _star(use(1, "pattern"))
    flat, packed = list[Shape](), list[Result]()
    for each in use(0, "tensors").items:
        sizes, rest = around_rest(use, each.tensor, count, at)
        sizes.insert(at, unknown() if rest.lead else product_of(rest.sizes))
        flat.append(rest.like(sizes))
        packed.append(use.shape(rest))
    return (concatenated(use, flat, at), packed) if flat else None


@functions("einops", "unpack")
def _unpack(use: Use) -> Result:
    (count, at), tensor = _star(use(2, "pattern")), use(0, "tensor").tensor
    sizes, _ = around_rest(use, tensor, count + 1, None)
    del sizes[at]
    made: list[Result] = []
    for each in use(1, "packed_shapes").items:
        rest = measured(each) or Shape(unknown() if n == -1 else n for n in each.sizes)
        made.append(with_rest(use, sizes, rest, at).cast(tensor.dtype))
    return made
