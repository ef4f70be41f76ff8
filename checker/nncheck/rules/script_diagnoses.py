"""Give a compiler's fault the code and the hint of its cause."""

from collections.abc import Callable
from dataclasses import replace

from nncheck.analysis.names.scopes import Function
from nncheck.analysis.script.model import Fault, Kind
from nncheck.facts.script_types import MODULE
from nncheck.rules import (
    script_annotation,
    script_attribute,
    script_constant,
    script_empty_container,
    script_number,
    script_optional,
    script_parameter,
    script_return,
)
from nncheck.rules.diagnosis import Case, Diagnosis
from nncheck.rules.disagreement import Call, sources
from nncheck.source import tree
from nncheck.types import ANY

# The first that explains a fault gives it its code.
_EXPLAINERS: tuple[Callable[[Case], Diagnosis | None], ...] = (
    script_parameter.explain,
    script_empty_container.explain,
    script_constant.explain,
    script_optional.explain,
    script_number.explain,
    script_return.explain,
    script_annotation.explain,
    script_attribute.explain,
)
_UNDEFINED = ("choice", "hidden", "undefined")
_HINTS: dict[Kind, str] = {
    "annotation": (
        "Use a type that TorchScript has; `nncheck explain script-annotation` lists them."
    ),
    "argument": (
        "TorchScript accepts fewer forms of this call than Python; "
        "convert the argument or use another form."
    ),
    "attribute": "Set it in `__init__` of every instance, to a value that has a TorchScript type.",
    "choice": "Use it inside each branch, or make the condition a `Final` attribute.",
    "condition": "Write the test out, such as `is not None` or `len(...) > 0`.",
    "constant": "Write a literal, or declare the attribute `Final`.",
    "global": "Pass it as an argument or a default, or make it an attribute of the module.",
    "hidden": "Move the body into a function without the decorator, and script that.",
    "hook": (
        "Write `def hook(module, inputs: tuple[...], output: ...)` with the types of `forward`."
    ),
    "index": "Write a constant index, or loop over the items themselves.",
    "layer": "Call the function of `torch.nn.functional` instead, or pass a float.",
    "parameter": "Give it an annotation that its default fits.",
    "python-call": (
        "Use torch's own operators, or move the call under `if not torch.jit.is_scripting():`."
    ),
    "return": "Return one type on every path, and annotate the function with it.",
    "super": "Move the shared code into a method of another name, and call that on `self`.",
    "syntax": (
        "Rewrite it, or move it to a function marked `@torch.jit.unused`; "
        "an `is_scripting()` guard does not hide it."
    ),
    "undefined": "Assign it before the `if` or the loop.",
    "unpack": "Pass the list itself, index it, or make it a tuple of known length.",
    "variable-type": "Use another name for the other type, or annotate the first assignment.",
    "variadic": "Name each parameter, or take a `list[...]`.",
}


def diagnose(case: Case) -> Diagnosis:
    fault = case.fault
    explained = filter(None, (explain(case) for explain in _EXPLAINERS))
    plain = Diagnosis("undefined" if fault.kind in _UNDEFINED else fault.kind)
    diagnosis = _with_both_sides(case, next(explained, plain))
    return diagnosis if diagnosis.hint else replace(diagnosis, hint=_hint(fault))


def _with_both_sides(case: Case, diagnosis: Diagnosis) -> Diagnosis:
    """Where an argument does not fit a parameter of the user's, either of them may be wrong."""
    fault = case.fault
    match fault.kind, fault.declaration:
        case "argument", (Function() as callee, tree.Parameter() as parameter):
            call = Call(callee, fault.site.node, skipped=int(callee.has_receiver))
            types = {p: case.record.types.get(node, ANY) for p, node in call.arguments.items()}
            if hint := call.misplacement(parameter, types.__getitem__):
                diagnosis = replace(diagnosis, hint=hint, fix=None)
            return replace(diagnosis, notes=sources(fault.site.scope, fault.subject))
    return diagnosis


def _hint(fault: Fault) -> str:
    if fault.kind == "index" and fault.actual not in (ANY, MODULE):
        return "Convert the value, or annotate it with a type that allows this."
    return _HINTS[fault.kind]
