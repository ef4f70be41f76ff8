"""The facts about the result of an operation, from those about its operands."""

import re
from collections.abc import Iterable
from dataclasses import replace

from nncheck.analysis.domains.wiring import making
from nncheck.analysis.domains.wiring.model import (
    BLANK,
    Copy,
    Squash,
    Wire,
    wire_of,
)
from nncheck.analysis.names.scopes import Site
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_inert, is_tensor, leaf_of
from nncheck.analysis.python.values import (
    Items,
    Tracked,
    Value,
    known_of,
    options,
    type_of,
)
from nncheck.facts import wiring
from nncheck.types import ANY, TENSOR, Type


def combined(name: str, operands: list[Value], wires: list[Wire], call: Call) -> Wire:
    """The result of an operation whose operands are on one device."""
    is_paired = is_elementwise(name) and (len(operands) > 1 or name not in ("max", "min"))
    keeps_axes = is_paired or name in wiring.POINTWISE or name in wiring.JOINING
    is_given = any(is_at_home(value, not is_paired) for value in operands) or (
        any(wire.is_given for wire in wires) and not any(wire.off_device for wire in wires)
    )
    rank = max((wire.least_rank for wire in wires), default=0) if keeps_axes else 0
    rank = max(rank, name in wiring.JOINING or name in ("meshgrid", "einsum", "one_hot", "diag"))
    # Beside a value that may be a tensor elsewhere, one without axes says nothing of the result.
    is_open = any(type_of(value) is ANY or _is_foreign(value) for value in operands)
    astray = [wire for wire in wires if not (is_given or (is_open and not wire.least_rank))]
    promoted = [wire for wire in wires if wire.least_rank or len(wires) == 1]
    is_cast = any(wire.is_given and wire.dtype for wire in wires)  # so it is meant to stay precise
    off_dtype = frozenset(stray for wire in promoted if not is_cast for stray in wire.off_dtype)
    is_number = name not in wiring.COMPARISONS and (keeps_axes or name in wiring.PRODUCTS)
    tensors_only = [wire for wire in wires if wire is not BLANK]
    dtypes = {wire.dtype for wire in tensors_only}
    copied = next((wire for wire in wires if wire.weights), BLANK)
    return Wire(
        is_given=is_given,
        has_given_dtype=is_number
        and bool(tensors_only)
        and all(wire.has_given_dtype for wire in tensors_only),
        off_device=frozenset(stray for wire in astray for stray in wire.off_device),
        off_dtype=off_dtype if is_number else frozenset(),
        moved=frozenset(stray for wire in wires for stray in wire.moved),
        least_rank=rank,
        is_float=is_number and (name in wiring.FLOAT_RESULTS or any(w.is_float for w in wires)),
        dtype=dtypes.pop() if len(dtypes) == 1 and is_number else "",
        role="plain",
        weights=copied.weights,
        copy=Copy(call.site, is_sure=True) if copied.weights else None,
        wants_grad=any(wire.wants_grad for wire in wires) and not name.endswith("_like"),
    )


def derived(wire: Wire, rank: int) -> Wire:
    """Another tensor with the same device and dtype."""
    return replace(
        wire,
        least_rank=rank,
        role="plain",
        weights=frozenset(),
        copy=None,
        wants_grad=False,
        squash=None,
    )


def viewed(wire: Wire, rank: int, site: Site, is_detached: bool = False) -> Wire:
    """The same values in another shape."""
    return replace(
        wire,
        least_rank=rank,
        role="plain",
        copy=Copy(site, is_sure=True) if wire.weights else None,
        wants_grad=wire.wants_grad and not is_detached,
    )


def as_asked(wire: Wire, call: Call) -> Wire:
    """With the device and the dtype that a call names."""
    asked = {key: call.named[key] for key in ("device", "dtype") if call.named.get(key) is not None}
    if asked:
        wire = making.converted("to", wire, Call([], asked, site=call.site))
    return replace(wire, wants_grad=True) if call.named.get("requires_grad") is True else wire


def reshaped_rank(name: str, rank: int, sizes: list[Value]) -> int:
    if name in ("view", "reshape", "expand", "repeat", "tile"):
        return making.sized_rank(sizes)
    if name in ("flatten", "repeat_interleave") or name.endswith("_as"):
        return 1
    if name == "squeeze":
        return max(rank - 1, 0) if sizes else 0
    return rank + (name == "unsqueeze")


def rearranged(value: Tracked, pattern: str, site: Site, is_reduced: bool) -> Tracked:
    """What one of einops' functions gives."""
    axes = re.sub(r"\([^)]*\)", " group ", pattern.partition("->")[2]).split()
    wire, rank = wire_of(value), len(axes) - axes.count("...")
    return Tracked(TENSOR, derived(wire, rank) if is_reduced else viewed(wire, rank, site))


def squashed(value: Value, site: Site, name: str | None) -> Value:
    if name is None or not isinstance(value, Tracked):
        return value
    return Tracked(TENSOR, replace(value.facts, squash=Squash(site, name)))


def maybe_given(values: Iterable[Value], known: Value) -> Value:
    """What unknown code makes of the input is taken to be on its device, if it is a tensor."""
    wires = [wire_of(value) for value in values]
    is_given = any(wire.is_given and not wire.off_device for wire in wires)
    if is_given and (known is ANY or is_tensor(known)):
        return Tracked(type_of(known), replace(BLANK, is_given=True))
    return known


def operands_of(values: Iterable[Value]) -> list[Value]:
    """With sequences taken apart."""
    return [
        item
        for value in values
        for option in options(value)
        for item in (option.values if isinstance(option, Items) else [option])
        if not (isinstance(item, Tracked) and is_inert(item.known))
    ]


def result_type(known: Value) -> Type:
    return TENSOR if any(map(is_tensor, options(known))) and not leaf_of(known) else type_of(known)


def is_elementwise(name: str) -> bool:
    return name in wiring.ELEMENTWISE or not name.isidentifier()


def needs_axes(name: str) -> bool:
    return name in wiring.PRODUCTS or name in wiring.JOINING or name in ("embedding", "gather")


def is_surely_tensor(value: Value) -> bool:
    leaf = leaf_of(value)
    return leaf is not None and any(map(is_tensor, getattr(leaf.known, "items", [leaf.known])))


def _is_foreign(value: Value) -> bool:
    return is_tensor(known_of(value)) and not wire_of(value).off_device


def is_at_home(value: Value, is_tensor_needed: bool = False) -> bool:
    """Whether it is a tensor on the input's device, at least on one path."""
    wire = wire_of(value)
    return wire.is_given and not wire.off_device and (is_tensor_needed or is_surely_tensor(value))
