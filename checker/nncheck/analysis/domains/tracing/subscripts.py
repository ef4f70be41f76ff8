"""The facts about a part of a tensor, from those about the tensor and its indices."""

from collections.abc import Sequence
from typing import NamedTuple

from nncheck.analysis.domains.tracing.model import Flow, derived, flow_of, is_traced
from nncheck.analysis.names.scopes import Site
from nncheck.analysis.python.exact import ELLIPSIS
from nncheck.analysis.python.values import Items, Partial, Tracked, Value, type_of
from nncheck.types import ANY, INT


class _Gap(NamedTuple):
    """What makes a size of a subscript depend on data."""

    source: Site | None
    axis: int | None
    is_sure: bool


def is_mask(index: Value) -> bool:
    flow = flow_of(index)
    return flow.dtype == "bool" and flow.rank != 0 and not flow.kind


def is_scalar(index: Value) -> bool:
    flow = flow_of(index)
    return is_traced(index) and flow.rank == 0 and flow.dtype == "int" and not flow.is_constant


def bounds_of(index: Value) -> Sequence[Value]:
    return index.arguments.positional if type(index) is Partial else ()


def indexed(flow: Flow, indices: Sequence[Value], site: Site) -> Flow:
    """The result of a subscript."""
    base = derived([Tracked(ANY, flow), *indices])
    lead = indices[0] if indices else ELLIPSIS
    keeps = bool(bounds_of(lead)) or (lead is ELLIPSIS and flow.rank != 1)
    gap, gap_axis, is_sure = _gap_after(flow, indices, site)
    is_view = not any(type(index) is Items or is_traced(index) for index in indices)
    is_plain = all(type_of(index) == INT or bounds_of(index) for index in indices)
    rank = None
    if flow.rank is not None and is_plain:
        rank = max(flow.rank - sum(not bounds_of(index) for index in indices), 0)
    is_whole = keeps and all(bound is None for bound in bounds_of(lead))
    return flow._replace(
        source=flow.source or site,
        is_sure=is_sure,
        is_given=base.is_given,
        rank=rank,
        is_constant=flow.is_constant and is_view,
        is_batched=flow.is_batched and is_whole,
        gap=gap,
        gap_axis=gap_axis,
        role=flow.role if is_view else "",
        slot=flow.slot if is_view else None,
        data=None,
        carries=base.carries,
    )


def _gap_after(flow: Flow, indices: Sequence[Value], site: Site) -> _Gap:
    taken = made = 0  # the axes of the tensor and of the result that the indices so far cover
    old, is_placed = None, True
    for index in indices:
        if cause := _cause_of_gap(index):
            is_first = cause.gap_axis == 0 or is_mask(index) or bool(bounds_of(index))
            return _Gap(cause.gap or site, made if is_placed and is_first else None, cause.is_sure)
        if taken == flow.gap_axis and index is not None and old is None:
            is_kept = bounds_of(index) or (index is ELLIPSIS and flow.rank != 1)
            old = _Gap(flow.gap, made, flow.is_sure) if is_kept else _Gap(None, None, flow.is_sure)
        is_placed &= index is not ELLIPSIS
        taken += index is not None
        made += type_of(index) != INT
    if old is None and flow.gap_axis is not None and is_placed:
        return _Gap(flow.gap, flow.gap_axis - taken + made, flow.is_sure)
    return old or _Gap(None, None, flow.is_sure)


def _cause_of_gap(index: Value) -> Flow | None:
    """The facts about a mask, a bound or a list of positions that makes a size depend on data."""
    flow = flow_of(index)
    if is_mask(index) or (flow.gap and not flow.kind):
        return flow
    return next((flow_of(each) for each in bounds_of(index) if _is_from_data(each)), None)


def _is_from_data(bound: Value) -> bool:
    flow = flow_of(bound)
    return flow.kind == "number" or (is_traced(bound) and not flow.is_constant)
