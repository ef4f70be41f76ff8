"""script-number: an int where a float is needed, or the other way round."""

from nncheck.analysis.matching import without_none
from nncheck.rules import fixes
from nncheck.rules.diagnosis import Case, Diagnosis
from nncheck.source import tree
from nncheck.types import FLOAT, INT


def explain(case: Case) -> Diagnosis | None:
    fault = case.fault
    pair = without_none(fault.actual), without_none(fault.expected)
    if pair not in ((INT, FLOAT), (FLOAT, INT)) or fault.kind in ("index", "parameter"):
        return None
    is_growing = fault.kind == "variable-type" and pair == (FLOAT, INT)
    literal = fault.subject if pair == (INT, FLOAT) else None
    if is_growing:
        literal = getattr(case.first_binding(fault.site.node), "value", None)
    fix = None
    if isinstance(literal, tree.Constant) and type(literal.value) is int:
        # torch takes such a parameter as a float anyway. Other code may see the difference.
        is_safe = isinstance(fault.site.node, tree.Call) and _is_torch_function(
            case, fault.site.node
        )
        fix = fixes.replace_text(fault.site.scope, literal, f"{literal.value}.0", is_safe=is_safe)
    elif isinstance(fault.subject, tree.BinOp) and _is_whole_power(case, fault.subject):
        text = fault.site.scope.module.file.text[fault.subject.start : fault.subject.end]
        fix = fixes.replace_text(fault.site.scope, fault.subject, f"int({text})", is_safe=True)
    elif fault.kind == "return":
        return None
    hint = (
        "TorchScript does not turn one into the other: write `1.0`, `float(n)`, `int(x)` or `//`."
    )
    return Diagnosis("number", hint, fix)


def _is_torch_function(case: Case, call: tree.Call) -> bool:
    return (case.fault.site.scope.external_name(call.func) or "").startswith("torch.")


def _is_whole_power(case: Case, node: tree.BinOp) -> bool:
    """Whether it is an int in Python, though a float in TorchScript."""
    is_whole = case.record.types.get(node.left) == INT == case.record.types.get(node.right)
    return node.op == "**" and is_whole and isinstance(node.right, tree.Constant)
