"""script-number: an int where a float is needed, or the other way round."""

from nncheck.analysis.matching import without_none
from nncheck.rules.diagnosis import Case, Diagnosis
from nncheck.rules.fixes import Speller
from nncheck.source import editing, tree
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
        # Python code may see the difference, such as in the dtype of a tensor.
        edit = editing.replace(literal, f"{literal.value}.0")
        fix = Speller(fault.site.scope).fix(edit, is_safe=False)
    elif fault.kind == "return":
        return None
    hint = (
        "TorchScript does not turn one into the other: write `1.0`, `float(n)`, `int(x)` or `//`."
    )
    return Diagnosis("number", hint, fix)
