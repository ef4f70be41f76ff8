"""Hold a call of one of torch's operations or layers to the tables."""

from collections.abc import Iterator, Mapping, Sequence

from nncheck.analysis.domains.tracing.model import (
    Flow,
    derived,
    flow_of,
    held_by,
    is_traced,
    leaves,
    written,
)
from nncheck.analysis.domains.tracing.recording import Recording, argument, holds
from nncheck.analysis.domains.tracing.results import axis_of, result_of, size_of
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.values import Items, Object, OneOf, Tracked, Value
from nncheck.facts.tracing import calls, operators, results
from nncheck.facts.tracing.cases import Along, Parameter
from nncheck.facts.tracing.python import Held
from nncheck.facts.tracing.rows import Row
from nncheck.types import ANY, BOOL, TENSOR

_Table = Mapping[str, Mapping[Parameter, Row]]
_REFUSALS: tuple[tuple[_Table, tuple[Held, ...], bool], ...] = (
    (operators.NEEDS_NUMBER, ("number", "tensor"), True),
    (operators.NEEDS_ONE_NUMBER, ("number", "tensor"), False),
    (operators.REFUSES_TENSOR, ("tensor",), True),
    (operators.FIXES_SIZE, ("size",), True),
)
"""Each table, what its parameters refuse, and whether they do so in a list too."""
_COUNTS = {"topk": Parameter("k", 1), "narrow": Parameter("length", 3)}
_CHECKED = frozenset().union(
    *(table for table, _, _ in _REFUSALS),
    *(operators.SIZED_BY_DATA, operators.READS, operators.NEEDS_SIZE, operators.NEEDS_AXIS),
    *(operators.FIXES_AXIS, operators.BUILDERS, results.TAKES_ANY_SIZE, _COUNTS),
)


def check(machine: Recording, name: str, call: Call) -> Value | None:
    """The result, if the tables settle it. The arguments start with the receiver, if any."""
    if not machine.is_heard:
        return None
    if name not in results.CONVERSIONS:
        machine.computes_with(*call.values)
    is_reduced = name in results.REDUCTIONS and name not in ("max", "min")
    machine.use("axis", axis_of(name, call) if is_reduced else call.named.get("dim"), call.node)
    if not (name in _CHECKED or call.named):
        return None
    for keyword, refusal in calls.KEYWORDS.items():
        if (given := call.named.get(keyword)) is not None:
            machine.record(
                refusal, call.node, Flow(is_sure=given is not ANY and type(given) is not OneOf)
            )
    if name in results.TAKES_ANY_SIZE:
        machine.note_sizing(call.node)
    first = call.get(0, "input")
    _check_arguments(machine, name, call)
    for size in leaves(_sizes(name, call)):
        if is_traced(size) and not size.facts.is_constant:
            machine.use("tensor as size", size, call.node)
    _check_axes(machine, name, flow_of(first), call)
    _check_listed(machine, name, call)
    if row := operators.READS.get(name):
        machine.judge(row, "tensor", flow_of(first), call.node)
        return BOOL if row.topic == "compare" or name.startswith("is_") else None
    case = operators.SIZED_BY_DATA.get(name)
    if case is None or not holds(case, call):
        return None
    flow = result_of(name, call)
    if machine.judge(case.row, "tensor", flow._replace(source=None), call.node) == "refused":
        return None
    axis = call.get(2 if name == "repeat_interleave" else 9, "dim", 0)
    rank = 1 if name == "where" or "dim" not in call.named else None
    rank = 2 if name in ("nonzero", "argwhere") and "as_tuple" not in call.named else rank
    dtype = "int" if name in ("where", "nonzero") else flow.dtype
    sized = Flow("", call.site, flow.is_sure, flow.is_given, dtype, rank, carries=flow.carries)
    sized = sized._replace(
        gap=call.site, gap_axis=axis if type(axis) is int and axis >= 0 else None
    )
    has_more = any(key.startswith(("return_", "as_")) and v for key, v in call.named.items())
    if name == "where" or has_more:  # of those that `unique` adds, one has the input's size
        rest = sized if name[0] != "u" else derived(call.values, call.site)
        return Items("tuple", [Tracked(TENSOR, sized.joined(rest))], exact=False)
    return Tracked(TENSOR, sized)


def check_layer(machine: Recording, layer: Object, first: Value, call: Call) -> None:
    if row := calls.LAYERS.get(name := layer.torch_classes[0]):
        machine.record(row, call.node, Flow(source=layer.site))
    for case in calls.LAYERS_WHEN.get(name, ()):
        if holds(case, call):
            given = [argument(each, call) for each, state in case.when.items() if state == "matrix"]
            is_sure = all(type(each) is Tracked and each.facts.rank == 2 for each in given)
            machine.record(case.row, call.node, Flow(is_sure=is_sure))
    _check_axes(machine, name.rpartition(".")[2], flow_of(first), call)


def _sizes(name: str, call: Call) -> Sequence[Value]:
    """The arguments that give the sizes of the result."""
    if counted := _COUNTS.get(name):
        return [argument(counted, call)]
    if name not in results.TAKES_ANY_SIZE:
        return ()
    start = name not in results.SIZED_BY_FIRST or name.startswith("new")
    return call.positional[start : start + 1 if "full" in name else None]


def _check_arguments(machine: Recording, name: str, call: Call) -> None:
    for table, refused, is_deep in _REFUSALS:
        ranks = (0,) if table is operators.NEEDS_ONE_NUMBER else (0, None)
        for parameter, row in table.get(name, {}).items():
            given = argument(parameter, call)
            for leaf in leaves([given]) if is_deep or type(given) is not Items else ():
                held, flow = held_by(leaf), flow_of(leaf)
                if held in refused and held and (held != "tensor" or flow.rank in ranks):
                    machine.judge(
                        row,
                        held,
                        flow,
                        call.node,
                        written(call, parameter.position, parameter.name),
                    )


def _check_axes(machine: Recording, name: str, flow: Flow, call: Call) -> None:
    for row, axis, wanted in _axes(name, call):
        size = size_of(flow, axis, call.site)
        if held_by(size) == wanted:
            subject = written(call, 0, "input")
            machine.judge(row, wanted, flow_of(size), call.node, subject, axis)


def _axes(name: str, call: Call) -> Iterator[tuple[Row, int, Held]]:
    """Each axis whose size an operation needs, and what that size must not be."""
    if row := operators.NEEDS_SIZE.get(name):
        yield row, 0, "number"
    tables: tuple[tuple[Mapping[str, Along], Held], ...] = (
        (operators.NEEDS_AXIS, "number"),
        (operators.FIXES_AXIS, "size"),
    )
    for table, wanted in tables:
        if (along := table.get(name)) and holds(along.case, call):
            axis = along.default_dim if (given := argument(along.dim, call)) is None else given
            if type(axis) is int:
                yield along.case.row, axis, wanted


def _check_listed(machine: Recording, name: str, call: Call) -> None:
    builder, data = operators.BUILDERS.get(name), call.get(name == "new_tensor", "data")
    if builder and type(data) is Items:
        rows = dict(zip(("tensor", "number", "size"), builder, strict=True))
        for leaf in leaves([data]):
            if (held := held_by(leaf)) and (row := rows.get(held)):
                subject = written(call, name == "new_tensor", "data")
                machine.judge(row, held, flow_of(leaf), call.node, subject)
