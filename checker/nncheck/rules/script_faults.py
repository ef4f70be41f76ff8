"""Report what the compiler would reject, each fault under the code of its cause."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from nncheck.analysis.names.scopes import Function, Site, nested_statements
from nncheck.analysis.script.model import Compiled, Fault, Kind
from nncheck.analysis.script.roots import Root, is_certain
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
from nncheck.rules.base import Detection, Unit
from nncheck.rules.diagnosis import Case, Diagnosis
from nncheck.rules.disagreement import Call, sources
from nncheck.source import tree
from nncheck.types import ANY, NONE

# The first that explains a fault gives it its code.
_CAUSES: tuple[Callable[[Case], Diagnosis | None], ...] = (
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
        "TorchScript knows fewer forms of a call than Python; "
        "convert the argument or use another form."
    ),
    "attribute": "Set it in `__init__` of every instance, to a value that has a TorchScript type.",
    "choice": "Use it inside each branch, or make the condition a `Final` attribute.",
    "condition": "Say what is meant, such as `is not None` or `len(...) > 0`.",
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


def check(unit: Unit) -> Iterator[Detection]:
    seen: set[Compiled] = set()
    for root in unit.scripted:
        for record, trail in root.reached.items():
            if record.faults and (root.is_evident or root.has_defaults or record not in seen):
                seen.add(record)
                yield from _report(unit, root, record, trail)


def _report(unit: Unit, root: Root, record: Compiled, trail: list[Site]) -> Iterator[Detection]:
    is_installed, culprits = unit.analysis.project.is_installed, set()
    for fault in _distinct(record.faults):
        case = Case(fault, record, unit.analysis.compiler)
        explained = filter(None, (explain(case) for explain in _CAUSES))
        diagnosis = next(
            explained, Diagnosis("undefined" if fault.kind in _UNDEFINED else fault.kind)
        )
        if diagnosis.culprit in culprits:
            continue
        culprits |= {diagnosis.culprit} - {None}
        detection = _detection(fault, _with_both_sides(case, diagnosis))
        _grade(detection, case, root, unit.scripted)
        if not is_installed(fault.site.scope.module):
            yield detection
        elif own := [site for site in (root.site, *trail) if not is_installed(site.scope.module)]:
            yield _at_call(detection, fault, own[-1])
            return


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


def _distinct(faults: list[Fault]) -> Iterator[Fault]:
    """Without further uses of what is missing, and calls into Python that feed another such."""
    calls: dict[tree.Node | None, list[tree.Node]] = {}
    for fault in faults:
        if fault.kind == "python-call":
            calls.setdefault(fault.statement, []).append(fault.site.node)
    missing = set()
    for fault in faults:
        scope, node = fault.site
        if fault.kind in ("attribute", *_UNDEFINED) and fault.subject is None:
            if (key := (scope, fault.message, fault.is_doubtful)) in missing:
                continue
            missing.add(key)
        around = calls[fault.statement] if fault.kind == "python-call" else []
        if not any(c is not node and c.start <= node.start and node.end <= c.end for c in around):
            yield fault


def _grade(detection: Detection, case: Case, root: Root, roots: list[Root]) -> None:
    fault, record = case.fault, case.record
    is_stated = root.is_evident or (root.has_defaults and _breaks_defaults(root, record, fault))
    detection.is_stated = is_stated and is_certain(fault, root, roots)
    if fault.statement is not None:
        detection.clearing = "by any pass" if fault.is_about_absence else "by a typed pass"
    # What is passed may only follow from the first fault.
    is_later = fault.kind == "argument" and fault.declaration and fault is not record.faults[0]
    # Some other mix of flags is sure to set what is None here.
    is_unset = fault.is_about_absence and fault.actual == NONE and _is_flagged(fault)
    # Nothing stands for a hook in the instances that do not register it.
    is_optional = fault.kind == "hook" and not is_certain(fault, root, roots)
    if is_later or is_optional or (is_unset and not detection.is_stated):
        detection.severity = "warning"


def _at_call(detection: Detection, fault: Fault, call: Site) -> Detection:
    """A fault in an installed package, at the last place of the project's on the way there."""
    where = f"{fault.site.scope.module.name}.{fault.site.scope.qualname}"
    message = f"this leads to `{where}`, where {detection.message}"
    hint = "Use something else, or keep it out of TorchScript with `@torch.jit.unused`."
    severity = "warning" if fault.is_about_absence else detection.severity
    return Detection(call, detection.code, message, hint, severity, [(fault.site, "it is here")])


def _breaks_defaults(root: Root, record: Compiled, fault: Fault) -> bool:
    """Whether a class fails in its own code with its own defaults, and no flag excuses that.

    What is missing altogether may be left to subclasses.
    """
    if record.owner is None or record.owner.whole is not root.compiled:
        return False
    if record.function is not None and record.function.owner is not record.owner.cls:
        return False
    return not fault.is_about_absence or (fault.subject is not None and not _is_flagged(fault))


def _is_flagged(fault: Fault) -> bool:
    """Whether it stands under a condition on an attribute."""
    guards = [
        statement.test
        for statement in fault.site.scope.statements
        if isinstance(statement, tree.If)
        and fault.statement in [*nested_statements(statement.body + statement.orelse)]
    ]
    plain = [getattr(guard, "operand", guard) for guard in guards]
    return any(isinstance(guard, tree.Attribute | tree.BoolOp) for guard in plain)


def _hint(fault: Fault) -> str:
    if fault.kind == "index" and fault.actual not in (ANY, MODULE):
        return "Convert the value, or annotate it with a type that allows this."
    return _HINTS[fault.kind]


def _detection(fault: Fault, diagnosis: Diagnosis) -> Detection:
    detection = Detection(
        fault.site,
        f"script-{diagnosis.name}",
        fault.message + diagnosis.cause,
        diagnosis.hint or _hint(fault),
        "warning" if fault.is_doubtful else "error",
        statement=fault.statement,
        fix=diagnosis.fix,
    )
    origin = diagnosis.culprit or fault.declaration
    if origin is not None:
        detection.covers = Site(
            origin.scope, getattr(origin.node, "annotation", None) or origin.node
        )
        if origin != fault.site:
            detection.notes = [(origin, "its type comes from here")]
    detection.notes = [*detection.notes, *diagnosis.notes]
    if fault.is_doubtful and detection.fix:
        detection.fix = detection.fix.as_unsafe()
    return detection
