"""script-parameter: a parameter is not of the type that TorchScript takes it for."""

import re

from nncheck.analysis.matching import is_unknown, passes, without_none
from nncheck.analysis.scopes import Function
from nncheck.analysis.values import Site
from nncheck.facts.script_types import DICT, LIST, held, optional
from nncheck.rules import fixes
from nncheck.rules.diagnosis import Case, Diagnosis
from nncheck.rules.outcome import Fix
from nncheck.source import tree
from nncheck.types import ANY, FLOAT, INT, NONE, TENSOR, Type, alternatives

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
    # A method that tensors lack in TorchScript only, or a misspelt one, says nothing of the type.
    if len(function.bindings[parameter.name]) > 1 or case.fault.kind == "attribute":
        return None
    wanted = expected if parameter.default else without_none(expected)
    is_safe = case.compiler.would_compile(case.record, parameter.name, wanted)
    fix = fixes.set_parameter(function, parameter, wanted, is_safe=is_safe)
    cause = f", as `{parameter.name}` has no annotation"
    return Diagnosis("parameter", _HINT, fix, Site(function, parameter), cause)


def _of_default(case: Case, function: Function, parameter: tree.Parameter) -> Diagnosis:
    actual, expected, fix = case.fault.actual, case.fault.expected, None
    if parameter.annotation is None:
        # A default of 1 is as likely to be a float's, and only that may fit what is done with it.
        choices = [actual, FLOAT] if actual == INT else [actual]
        working = [
            t for t in choices if case.compiler.would_compile(case.record, parameter.name, t)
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
    is_none = isinstance(parameter.default, tree.Constant) and parameter.default.value is None
    wanted = optional(TENSOR) if actual == NONE else optional(actual) if is_none else actual
    is_wider = passes(TENSOR, wanted) and TENSOR in alternatives(wanted)
    fix = _fix(case, function, parameter, wanted, is_wider or _has_one_caller(function))
    if parameter.annotation is not None:
        return Diagnosis("parameter", "Annotate it as optional.", fix, culprit)
    return Diagnosis("parameter", _HINT, fix, culprit, f"; `{parameter.name}` has no annotation")


def _fix(
    case: Case, function: Function, parameter: tree.Parameter, wanted: Type, suits_callers: bool
) -> Fix | None:
    callee = next((used for used in case.record.uses if used.function is function), None)
    if callee is None or wanted is ANY or is_unknown(wanted):
        return None
    is_safe = suits_callers and case.compiler.would_compile(callee, parameter.name, wanted)
    return fixes.set_parameter(function, parameter, wanted, is_safe=is_safe)


def _has_one_caller(function: Function) -> bool:
    """Whether its file mentions it just once more, and it is no entry point."""
    mentions = re.findall(rf"\b{re.escape(function.name)}\b", function.module.file.text)
    return len(mentions) == 2 and function.name != "forward" and not function.decorators
