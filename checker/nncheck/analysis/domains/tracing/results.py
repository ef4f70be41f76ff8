"""The facts about the result of an operation, from those about its arguments."""

from collections.abc import Sequence

from nncheck.analysis.domains.tracing.model import (
    BLANK,
    DType,
    Flow,
    derived,
    flow_of,
    is_traced,
    leaves,
)
from nncheck.analysis.names.scopes import External, Site
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import NUMBERS, is_sequence
from nncheck.analysis.python.values import Items, Tracked, Value, type_of
from nncheck.facts import wiring
from nncheck.facts.script_types import DTYPE
from nncheck.facts.tracing import results
from nncheck.types import ANY, BOOL, FLOAT, INT

_LOGICAL = ("&", "|", "^", "~")
_WHOLE = ("+", "-", "*", "//", "%", "add", "sub", "mul", "clamp", "abs", "cumsum", "sum", "amax")
_ALONG = {
    **dict.fromkeys(("unsqueeze", "squeeze", "flatten", "unflatten", "unbind", "stack"), 1),
    **dict.fromkeys(("gather", "index_select", "select", "narrow"), 1),
    **dict.fromkeys(("split", "chunk", "topk", "norm"), 2),
}
"""Where an operation takes the axis that it works along, unless that is right after the input."""


def axis_of(name: str, call: Call) -> Value:
    """None for a reduction of all axes."""
    default = None if name in results.REDUCTIONS else -1 if name == "topk" else 0
    key = "start_dim" if name == "flatten" else "axis" if "axis" in call.named else "dim"
    return call.get(_ALONG.get(name, 1), key, default)


def result_of(name: str, call: Call) -> Flow:
    """The arguments start with the receiver, if there is one."""
    held = [leaf for leaf in leaves(call.values) if not leaf.facts.kind]
    tensors: list[Flow] = [leaf.facts for leaf in held]
    first = tensors[0] if tensors else BLANK
    if name in results.CONVERSIONS:
        return _converted(name, first, call)
    if f"torch.{name}" in wiring.FACTORIES or name.startswith("new"):
        return _made(name, call)
    is_reduced = name in results.REDUCTIONS and not (name in ("max", "min") and tensors[1:])
    is_operator = not name.isidentifier() and name != "@"
    is_paired = not is_reduced and (is_operator or name in results.SAME_SHAPE)
    keeps = is_paired or name in results.ROW_BY_ROW or _keeps_first(name, call, first, is_reduced)
    base, is_view = BLANK if name in results.BLANKS else derived(call.values), name in results.VIEWS
    flow = Flow(
        source=(first.source if name in wiring.COMPARISONS else None) or call.site,
        is_sure=_is_sure(held),
        is_given=base.is_given,
        dtype=_asked(name, call) or _dtype(name, tensors, call),
        rank=_rank(name, call, tensors, is_paired, is_reduced),
        is_constant=(bool(tensors) or is_paired) and all(map(_is_settled, leaves(call.values))),
        is_batched=keeps and any(each.is_batched for each in (tensors if is_paired else [first])),
        role=first.role if is_view else "",
        slot=first.slot if is_view else None,
        carries=base.carries,
    )
    if is_paired or name == "cat":
        return _with_any_gap(flow, tensors, is_paired)
    is_kept = keeps and not first.gap_axis
    if first.gap and (is_kept or name in wiring.RESHAPES or name == "stack"):
        axis = first.gap_axis if is_kept else None
        return flow._replace(is_sure=first.is_sure, gap=first.gap, gap_axis=axis)
    return flow


def _with_any_gap(flow: Flow, tensors: Sequence[Flow], is_paired: bool) -> Flow:
    """Broadcasting against another tensor may move the axis, or settle its size."""
    if (gapped := next((each for each in tensors if each.gap), None)) is None:
        return flow
    is_mixed = is_paired and any(not (each.gap or each.rank == 0) for each in tensors)
    is_sure = gapped.is_sure and not is_mixed
    return flow._replace(is_sure=is_sure, gap=gapped.gap, gap_axis=gapped.gap_axis)


def _converted(name: str, tensor: Flow, call: Call) -> Flow:
    is_recast = any(is_traced(each) or type_of(each) == DTYPE for each in call.values[1:])
    is_same = name in results.SAME_DTYPE and not is_recast
    return tensor._replace(
        dtype=_asked(name, call) or (tensor.dtype if is_same else ""),
        role=tensor.role if name in results.VIEWS else "",
        data=call.site if name == "data" else tensor.data,
    )


def _is_sure(held: Sequence[Tracked]) -> bool:
    """One tensor whose values are not known is enough."""
    flows = [leaf.facts for leaf in held if not leaf.facts.is_constant]
    return not flows or any(flow.is_sure or flow.gap for flow in flows)


def _is_settled(leaf: Tracked) -> bool:
    return bool(leaf.facts.is_constant or leaf.facts.kind in ("size", "shape"))


def _made(name: str, call: Call) -> Flow:
    given = call.positional[name.startswith("new") :]
    first = given[0] if given else call.named.get("data", call.named.get("size", ANY))
    base = derived(given, call.site)._replace(dtype=_asked(name, call))
    if name in ("tensor", "as_tensor", "asarray", "new_tensor", "from_numpy"):
        return flow_of(first)._replace(role="") if is_traced(first) else _from_data(first, base)
    sizes = first.values if type(first) is Items else given
    is_first = name in results.SIZED_BY_FIRST and sizes and not (name == "arange" and given[2:])
    size = sizes[-1 if name == "arange" else 0] if is_first else None
    lead, gap = flow_of(size), None
    if lead.kind == "number" or (is_traced(size) and not lead.is_constant):
        gap = lead.source if lead.kind else call.site
    listed = next((each for each in reversed(call.values) if type(each) is Items), None)
    rank = 1 if name in results.VECTORS else None
    if f"torch.{name}" in wiring.SIZED and all(type_of(size) == INT for size in given):
        rank = len(given) or None
    if listed is not None and listed.exact and name.islower():
        rank = len(listed.values)
    return base._replace(
        dtype=base.dtype or _dtype(name, [], call),
        rank=rank,
        is_sure=lead.is_sure if gap else name.islower(),
        is_batched=lead.is_batched,
        gap=gap,
        gap_axis=0 if gap else None,
    )


def _from_data(data: Value, base: Flow) -> Flow:
    """torch keeps the value of a tensor that is made from one of Python's numbers."""
    is_listed = type(data) is Items and data.exact
    items = data.values if isinstance(data, Items) and is_listed else [data]
    is_single = len(items) == 1 and type_of(items[0]) in NUMBERS
    is_open = len(items) == 1 and not is_single and not (base.is_given or is_sequence(data))
    kinds: dict[object, DType] = {BOOL: "bool", INT: "int", FLOAT: "float"}
    dtypes = {kinds.get(type_of(item), "") for item in items}
    return base._replace(
        is_sure=is_listed or is_single or base.is_given,
        is_constant=(is_single or is_open) and flow_of(items[0]).kind != "number",
        dtype=base.dtype or (dtypes.pop() if len(dtypes) == 1 else ""),
        rank=int(is_listed) if all(type_of(item) in NUMBERS for item in items) else None,
    )


def _asked(name: str, call: Call) -> DType:
    """The dtype that a call names."""
    named = (each.name for each in call.values if type(each) is External)
    first = next((each for each in named if each.startswith("torch.")), "")
    last = name if name in wiring.CASTS else first.rpartition(".")[2].lower()
    if "bool" in last:
        return "bool"
    if "float" in last or last in ("half", "double"):
        return "float"
    return "int" if "int" in last or last in ("long", "short") else ""


def _dtype(name: str, tensors: Sequence[Flow], call: Call) -> DType:
    dtypes = {each.dtype for each in tensors}
    if call.named.get("dtype") is not None:
        return ""
    if name in results.TESTS or (name in _LOGICAL and "bool" in dtypes and "int" not in dtypes):
        return "bool"
    if name in results.POSITIONS or name in results.FRACTIONS:
        return "int" if name in results.POSITIONS else "float"
    if name == "arange":
        return "int" if all(type_of(each) == INT for each in call.positional) else ""
    if name == "sum" and dtypes == {"bool"}:
        return "int"
    if tensors and (name in results.SAME_DTYPE or name in results.BLANKS):
        return tensors[0].dtype
    others = {type_of(each) for each in call.positional if not is_traced(each)}
    if name in _WHOLE and ("float" in dtypes or FLOAT in others):
        return "float"
    return "int" if name in _WHOLE and dtypes <= {"int"} and others <= {INT} else ""


def _rank(
    name: str, call: Call, tensors: Sequence[Flow], is_paired: bool, is_reduced: bool
) -> int | None:
    if is_reduced:
        return 0 if axis_of(name, call) is None and "keepdim" not in call.named else None
    ranks = [each.rank for each in tensors]
    if is_paired and ranks and ANY not in call.positional:
        return None if None in ranks else max(rank or 0 for rank in ranks)
    is_flat = name in ("view", "reshape") and call.positional[1:] == [-1]
    is_flat |= name == "flatten" and not call.values[1:]
    return 1 if is_flat or name in results.VECTORS else None


def _keeps_first(name: str, call: Call, first: Flow, is_reduced: bool) -> bool:
    """Whether the first axis of the result follows that of the first argument."""
    rest = call.positional[1:]
    sizes = rest[0].values if rest and type(rest[0]) is Items else rest
    if name in ("view", "reshape", "expand"):
        lead = flow_of(sizes[0]) if sizes else BLANK
        return sizes[:1] == [-1] or lead.is_batched or (lead.kind == "number" and bool(first.gap))
    if name == "permute":
        return sizes[:1] == [0]
    if name == "transpose":
        return sizes[:1] in ([1], [2], [3]) and 0 not in sizes
    if not (is_reduced or name in _ALONG):
        return False
    axis = axis_of(name, call)
    is_last = axis == -1 and (name in ("unsqueeze", "stack") or first.rank not in (0, 1))
    return name == "flatten" or is_last or (type(axis) is int and axis > 0)


def size_of(flow: Flow, axis: Value, site: Site) -> Value:
    """One size of a tensor. For the axis None, the number of its elements."""
    is_first = axis is None or axis == 0 or (axis == -1 and flow.rank == 1)
    if flow.gap:
        axis = axis % flow.rank if type(axis) is int and flow.rank else axis
        is_open = axis is None or axis == flow.gap_axis
        number = Flow("number", flow.gap, flow.is_sure, dtype="count", gap=flow.gap)
        return Tracked(INT, number._replace(is_as_read=True)) if is_open else INT
    if not (flow.is_given or flow.is_batched):
        return INT
    return Tracked(INT, Flow("size", site, dtype="count", is_batched=flow.is_batched and is_first))


def read_from(flow: Flow, site: Site, dtype: DType = "") -> Tracked:
    """The number that Python gets from a tensor."""
    dtype = dtype or flow.dtype
    known = {"bool": BOOL, "int": INT, "float": FLOAT}.get(dtype, ANY)
    facts = Flow("number", site, flow.is_sure, flow.is_given, dtype, carries=flow.carries)
    return Tracked(known, facts._replace(is_as_read=True))
