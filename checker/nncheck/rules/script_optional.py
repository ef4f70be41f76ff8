"""script-optional: a value that may be None is used unchecked, or None is not allowed for."""

from nncheck.analysis.index.matching import is_optional, passes, without_none
from nncheck.analysis.names.scopes import Function, Site, defaults_to_none
from nncheck.facts.script_types import optional
from nncheck.rules import fixes
from nncheck.rules.diagnosis import Case, Diagnosis
from nncheck.rules.safety.widening import can_be_optional
from nncheck.source import tree
from nncheck.types import ANY, NONE


def explain(case: Case) -> Diagnosis | None:
    fault = case.fault
    if fault.kind == "variable-type" and case.function and NONE in (fault.expected, fault.actual):
        binding = case.first_binding(fault.site.node)
        if isinstance(binding, tree.Assign):
            wanted = optional(fault.actual if fault.expected == NONE else fault.expected)
            fix = None
            if fault.expected == NONE:
                fix = fixes.annotate_variable(case.compiler, case.function, binding, wanted)
            hint = "Annotate its first assignment, as in `mask: Tensor | None = None`."
            return Diagnosis("optional", hint, fix, Site(case.function, binding))
    if fault.kind not in ("argument", "attribute", "index", "unpack"):
        return None
    if fault.declaration and fault.actual == NONE and isinstance(fault.declaration.scope, Function):
        return _passed_none(case, fault.declaration.scope, fault.declaration.node)
    for operand in case.operands():
        type_ = case.record.types.get(operand, ANY) if isinstance(operand, tree.Expr) else ANY
        is_call = isinstance(fault.site.node, tree.Call)
        if is_optional(type_) and (not is_call or passes(without_none(type_), fault.expected)):
            return _unchecked(case, operand)
    return None


def _unchecked(case: Case, operand: tree.Node) -> Diagnosis:
    hint = "Check it first, with `if ... is not None` or an `assert`."
    if not isinstance(operand, tree.Name):
        hint = "Copy it to a local variable and check that: a check narrows only local variables."
    binding = case.first_binding(operand)
    return Diagnosis(
        "optional", hint, None, Site(case.fault.site.scope, binding) if binding else None
    )


def _passed_none(case: Case, function: Function, parameter: tree.Node) -> Diagnosis | None:
    if not isinstance(parameter, tree.Parameter) or parameter.annotation is None:
        return None
    if defaults_to_none(parameter):
        is_safe = can_be_optional(case.compiler, function, parameter.name)
        hint = "Annotate the parameter as optional."
    else:
        is_safe, hint = (
            False,
            "Check the argument first. If None is right, make the parameter Optional.",
        )
    return Diagnosis(
        "optional", hint, fixes.make_optional(function, parameter.annotation, is_safe=is_safe)
    )
