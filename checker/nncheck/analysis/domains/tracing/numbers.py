"""Python's operators on values that are no tensors, and what torch knows of such a number."""

from collections.abc import Sequence

from nncheck.analysis.domains.tracing.model import Claim, DType, Flow, derived, flow_of, worst
from nncheck.analysis.index.predicates import SWAPPED
from nncheck.analysis.python import operations
from nncheck.analysis.python.values import Tracked, Value, type_of
from nncheck.facts import wiring
from nncheck.types import BOOL, FLOAT, INT


def result_of(op: str, operands: Sequence[Value], flows: Sequence[Flow], known: Value) -> Value:
    flow, base, is_test = worst(flows), derived(operands), op in wiring.COMPARISONS
    if flow.kind in ("", "shape"):  # they may yet be tensors
        is_mask = is_test or (op in "&|^~" and any(each.dtype == "bool" for each in flows))
        base = base._replace(source=flow.source, dtype="bool" if is_mask else "")
        return Tracked(type_of(known), base) if base.is_given or base.carries else known
    if flow.kind == "size" and any(each.is_given and not each.kind for each in flows):
        return Tracked(type_of(known), base)
    flow = flow._replace(is_given=base.is_given, carries=base.carries)
    if is_test:
        return _compared(op, operands, flow)
    types = {type_of(each) for each in operands}
    dtype: DType = "float" if op == "/" or FLOAT in types else "int" if types <= {INT, BOOL} else ""
    is_sure = flow.is_sure and not flow.gap  # torch knows how small and large such a size can be
    return Tracked(type_of(known), flow._replace(dtype=dtype, is_sure=is_sure, is_as_read=False))


def _compared(op: str, operands: Sequence[Value], flow: Flow) -> Value:
    left, right = operands
    if type(left) is int:
        left, right, op = right, left, SWAPPED.get(op, op)
    bound, kinds = right if type(right) is int else None, {flow_of(left).kind, flow_of(right).kind}
    if flow.dtype == "count" and bound is not None:  # an input is taken not to be empty
        least = Claim(">=", int(flow.kind == "size"))
        if (truth := follows([least], Claim(op, bound))) is not None:
            return truth
    if kinds <= {"size", "shape"} or (flow_of(left).gap and flow_of(right).gap):
        return BOOL  # torch may well have learnt that they are equal
    is_sure = flow.is_sure and (not flow.gap or bound in (0, 1))
    claim = Claim(op, bound if flow.is_as_read else None)
    return Tracked(
        BOOL, flow._replace(dtype="bool", is_sure=is_sure, is_as_read=False, claim=claim)
    )


def follows(checked: Sequence[Claim], asked: Claim) -> bool | None:
    """The outcome of a comparison of a whole number, if some others that hold settle it."""
    bounds = [each.bound or 0 for each in (*checked, asked)]
    samples = {bound + step for bound in bounds for step in (-1, 0, 1)}
    outcomes = {
        operations.compare(sample, asked.op, asked.bound) is True
        for sample in samples
        if all(operations.compare(sample, each.op, each.bound) is True for each in checked)
    }
    return outcomes.pop() if len(outcomes) == 1 else None
