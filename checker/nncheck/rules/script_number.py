"""script-number: an int where a float is needed, or the other way round."""

from nncheck.analysis.index.matching import without_none
from nncheck.analysis.names.scopes import External
from nncheck.facts import library
from nncheck.facts.numbers import TAKEN_AS_FLOAT
from nncheck.rules import fixes
from nncheck.rules.diagnosis import Case, Diagnosis
from nncheck.rules.safety.compiling import never_compiles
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
        is_safe = _is_taken_as_float(case, literal)
        fix = fixes.replace_text(fault.site.scope, literal, f"{literal.value}.0", is_safe=is_safe)
    elif isinstance(fault.subject, tree.BinOp) and _is_whole_power(case, fault.subject):
        text = fault.site.scope.module.file.text[fault.subject.start : fault.subject.end]
        # A variable may hold a float after all, or a size that tracing would then freeze.
        is_safe = isinstance(fault.subject.left, tree.Constant)
        is_safe &= fault.site.scope.lookup("int") == External("builtins.int")
        # In another instance it may go to a method or a submodule that takes the float.
        is_safe &= case.function is not None and never_compiles(case.compiler, case.function)
        fix = fixes.replace_text(fault.site.scope, fault.subject, f"int({text})", is_safe=is_safe)
    elif fault.kind == "return":
        return None
    hint = (
        "TorchScript does not turn one into the other: write `1.0`, `float(n)`, `int(x)` or `//`."
    )
    return Diagnosis("number", hint, fix)


def _is_taken_as_float(case: Case, literal: tree.Constant) -> bool:
    """Whether it is an argument that torch turns into this very float anyway."""
    scope, call = case.fault.site
    if not isinstance(call, tree.Call) or float(str(literal.value)) != literal.value:
        return False
    name = scope.external_name(call.func) or ""
    overloads = library.signatures(name) if name in TAKEN_AS_FLOAT else ()
    if not overloads or isinstance(overloads, library.Choice):
        return False
    given = [(keyword.name, keyword.value) for keyword in call.keywords]
    if tree.Starred not in map(type, call.args):
        given += zip((each.name for each in overloads[0].arguments), call.args, strict=False)
    return any(node is literal and parameter in TAKEN_AS_FLOAT[name] for parameter, node in given)


def _is_whole_power(case: Case, node: tree.BinOp) -> bool:
    """Whether it is an int in Python, though a float in TorchScript."""
    is_whole = case.record.types.get(node.left) == INT == case.record.types.get(node.right)
    return node.op == "**" and is_whole and isinstance(node.right, tree.Constant)
