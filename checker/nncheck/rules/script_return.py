"""script-return: a function's results do not fit its annotation, or each other."""

from functools import reduce

from nncheck.analysis.index.matching import stored, unified
from nncheck.rules import fixes
from nncheck.rules.diagnosis import Case, Diagnosis
from nncheck.rules.disagreement import REORDERED, is_reordered, sources
from nncheck.rules.safety.results import corrects, is_certainly_false
from nncheck.source import tree
from nncheck.types import ANY, NONE, Type


def explain(case: Case) -> Diagnosis | None:
    fault, function = case.fault, case.function
    if fault.kind != "return" or function is None or function.node.returns is None:
        return None
    if name := case.accumulator:
        hint = "Start from a tensor, such as `torch.zeros(())`."
        cause = f", as `{name}` starts as a number and stays one in TorchScript"
        return Diagnosis("return", hint, culprit=fault.declaration, cause=cause)
    # A `return` that was pruned has no type here, and Python may get to it.
    returns = [item for item in function.statements if isinstance(item, tree.Return)]
    types = [stored(case.record.types.get(r.value, ANY)) if r.value else NONE for r in returns]
    common = reduce(_either, types) if types and fault.subject is not None else ANY
    is_safe = all(other.kind == "return" for other in case.record.faults) and corrects(
        case.compiler, function, common
    )
    fix = fixes.set_annotation(function, function.node.returns, common, is_safe=is_safe)
    notes = [] if is_certainly_false(function) else sources(function, fault.subject)
    hint = REORDERED if is_reordered(fault.expected, common) else ""
    return Diagnosis("return", hint, fix, fault.declaration, notes=notes)


def _either(one: Type, other: Type) -> Type:
    return unified(one, other) or ANY
