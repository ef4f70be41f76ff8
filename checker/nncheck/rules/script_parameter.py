"""script-parameter: a parameter is not of the type that TorchScript takes it for."""

from nncheck.analysis.matching import is_unknown, without_none
from nncheck.analysis.scopes import Function, defaults_to_none
from nncheck.analysis.values import Site
from nncheck.facts.script_types import DICT, LIST, held, optional
from nncheck.rules import fixes
from nncheck.rules.diagnosis import Case, Diagnosis
from nncheck.rules.trials import would_compile
from nncheck.source import tree
from nncheck.types import FLOAT, INT, NONE, TENSOR, alternatives

_HINT = "Annotate the parameter: without an annotation, TorchScript takes it for a Tensor."


def explain(case: Case) -> Diagnosis | None:
    fault = case.fault
    if fault.declaration is not None:
        function, parameter = fault.declaration
        if isinstance(function, Function) and isinstance(parameter, tree.Parameter):
            if fault.site == fault.declaration:
                return _of_default(case, function, parameter)
            if parameter.annotation is None or fault.kind == "parameter":
                return _of_argument(case, function, parameter)
    return _of_use(case, case.function) if case.function and fault.actual == TENSOR else None


def _of_use(case: Case, function: Function) -> Diagnosis | None:
    parameter, expected = case.first_binding(case.fault.subject), case.fault.expected
    if not isinstance(parameter, tree.Parameter) or parameter.annotation is not None:
        return None
    if expected == NONE:  # no parameter is meant to be only that; the variable is to be optional
        return None
    # A method that tensors lack in TorchScript only, or a misspelt one, says nothing of the type.
    if len(function.bindings[parameter.name]) > 1 or case.fault.kind == "attribute":
        return None
    wanted = expected if parameter.default else without_none(expected)
    is_safe = _fails_for_all(case, function) and would_compile(
        case.compiler, case.record, parameter.name, wanted
    )
    fix = fixes.set_parameter(function, parameter, wanted, is_safe=is_safe)
    cause = f", as `{parameter.name}` has no annotation"
    return Diagnosis("parameter", _HINT, fix, Site(function, parameter), cause)


def _of_default(case: Case, function: Function, parameter: tree.Parameter) -> Diagnosis:
    actual, expected, fix = case.fault.actual, case.fault.expected, None
    if parameter.annotation is None:
        # A default of 1 is as likely to be a float's, and only that may fit what is done with it.
        choices = [actual, FLOAT] if actual == INT else [actual]
        working = [
            t for t in choices if would_compile(case.compiler, case.record, parameter.name, t)
        ]
        if not held(actual, LIST) and not held(actual, DICT):  # those fail under any annotation
            is_safe = len(working) < 2  # if a float works too, callers may be passing one
            fix = fixes.set_parameter(function, parameter, [*working, actual][0], is_safe=is_safe)
    elif actual == NONE:
        fix = fixes.make_optional(function, parameter.annotation, is_safe=True)
    elif (actual, without_none(expected)) == (FLOAT, INT):
        wider = optional(FLOAT) if NONE in alternatives(expected) else FLOAT
        fix = fixes.set_annotation(function, parameter.annotation, wider, is_safe=True)
    return Diagnosis(
        "parameter", "" if parameter.annotation else _HINT, fix, Site(function, parameter)
    )


def _of_argument(case: Case, function: Function, parameter: tree.Parameter) -> Diagnosis:
    """The fault is in a caller. The function itself compiles, and may have other callers."""
    actual, culprit = case.fault.actual, Site(function, parameter)
    is_none = defaults_to_none(parameter)
    wanted = optional(TENSOR) if actual == NONE else optional(actual) if is_none else actual
    # Any other type may break a caller that passes a tensor, in a file that is not seen from here.
    is_safe = TENSOR in alternatives(wanted) and case.callee_can_take(
        function, parameter.name, wanted
    )
    fix = fixes.set_parameter(function, parameter, wanted, is_safe=is_safe)
    fix = None if is_unknown(wanted) else fix
    if parameter.annotation is not None:
        return Diagnosis("parameter", "Annotate it as optional.", fix, culprit)
    return Diagnosis("parameter", _HINT, fix, culprit, f"; `{parameter.name}` has no annotation")


def _fails_for_all(case: Case, function: Function) -> bool:
    """Whether no instance can prune the fault, so that nothing scripts a call of the function."""
    start = (case.fault.statement or case.fault.site.node).start
    before = (item for item in function.statements if item.start < start)
    return case.record.owner is None or not any(isinstance(s, tree.If | tree.For) for s in before)
