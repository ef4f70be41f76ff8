"""script-parameter: a parameter is not of the type that TorchScript takes it for."""

from nncheck.analysis.index.matching import without_none
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Function, Site, defaults_to_none
from nncheck.facts.script_types import DICT, LIST, held, optional
from nncheck.rules import fixes
from nncheck.rules.diagnosis import Case, Diagnosis
from nncheck.rules.safety.certain import certain_type
from nncheck.rules.safety.compiling import never_compiles, with_parameter
from nncheck.rules.safety.widening import can_be_optional
from nncheck.source import tree
from nncheck.types import BOOL, FLOAT, INT, NONE, STR, TENSOR, Type, alternatives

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
    is_safe = never_compiles(case.compiler, function) and _fits(case, parameter, wanted)
    fix = fixes.set_parameter(function, parameter, wanted, is_safe=is_safe)
    cause = f", as `{parameter.name}` has no annotation"
    return Diagnosis("parameter", _HINT, fix, Site(function, parameter), cause)


def _of_default(case: Case, function: Function, parameter: tree.Parameter) -> Diagnosis:
    actual, expected, fix = case.fault.actual, case.fault.expected, None
    # A default that is computed, such as a global variable, may be another one when the code runs.
    is_sure = parameter.default and certain_type(function.parent, parameter.default) == actual
    if parameter.annotation is None:
        # A default of 1 is as likely to be a float's, and only that may fit what is done with it.
        choices = [actual, FLOAT] if actual == INT else [actual]
        working = [choice for choice in choices if _fits(case, parameter, choice)]
        if not held(actual, LIST) and not held(actual, DICT):  # those fail under any annotation
            # Unless a float is ruled out, callers may pass one; and for a tuple, a list.
            is_safe = len(working) == 1 if actual == INT else actual in (BOOL, FLOAT, STR)
            type_ = [*working, actual][0]
            fix = fixes.set_parameter(function, parameter, type_, is_safe=bool(is_sure and is_safe))
    elif actual == NONE:
        fix = fixes.make_optional(function, parameter.annotation, is_safe=bool(is_sure))
    elif (actual, without_none(expected)) == (FLOAT, INT):
        wider = optional(FLOAT) if NONE in alternatives(expected) else FLOAT
        # To the compiler a dtype is an int too, and `float` would not allow for that.
        is_int = without_none(declared(function.parent, parameter.annotation)) == INT
        fix = fixes.set_annotation(
            function, parameter.annotation, wider, is_safe=bool(is_sure and is_int)
        )
    return Diagnosis(
        "parameter", "" if parameter.annotation else _HINT, fix, Site(function, parameter)
    )


def _of_argument(case: Case, function: Function, parameter: tree.Parameter) -> Diagnosis:
    """The fault is in a caller. The function itself compiles, and may have other callers."""
    actual, culprit = case.fault.actual, Site(function, parameter)
    is_none = defaults_to_none(parameter)
    wanted = optional(TENSOR) if actual == NONE else optional(actual) if is_none else actual
    # Any other type may break a caller that passes a tensor, and a None may be the caller's slip.
    is_safe = is_none and wanted == optional(TENSOR)
    is_safe = is_safe and can_be_optional(case.compiler, function, parameter.name)
    if parameter.annotation is not None:
        fix = fixes.make_optional(function, parameter.annotation, is_safe=is_safe)
        return Diagnosis("parameter", "Annotate it as optional.", fix, culprit)
    fix = fixes.set_parameter(function, parameter, wanted, is_safe=is_safe)
    return Diagnosis("parameter", _HINT, fix, culprit, f"; `{parameter.name}` has no annotation")


def _fits(case: Case, parameter: tree.Parameter, type_: Type) -> bool:
    return with_parameter(case.compiler, case.record, parameter.name, type_) is not None
