"""Report what the compiler would reject, each fault under the code of its cause."""

from collections.abc import Iterable, Iterator

from nncheck.analysis.names.scopes import Site
from nncheck.analysis.script.model import Compiled, Fault
from nncheck.analysis.script.roots import Root
from nncheck.rules.base import Cause, Detection, Unit
from nncheck.rules.diagnosis import Case, Diagnosis
from nncheck.rules.script_causes import causes
from nncheck.rules.script_diagnoses import diagnose
from nncheck.rules.script_severity import grade
from nncheck.source import tree

_OF_MISSING = ("attribute", "choice", "hidden", "undefined")


def check(unit: Unit) -> Iterator[Detection]:
    seen: set[Compiled] = set()
    for root in unit.scripted:
        for record, trail in root.reached.items():
            if record.faults and (root.is_evident or root.has_defaults or record not in seen):
                seen.add(record)
                yield from _report(unit, root, record, trail)


def _report(unit: Unit, root: Root, record: Compiled, trail: list[Site]) -> Iterator[Detection]:
    is_installed = unit.analysis.project.is_installed
    for case, detection in _detections(unit, record):
        grade(detection, case, root, unit.scripted)
        if not is_installed(case.fault.site.scope.module):
            yield detection
        elif own := [site for site in (root.site, *trail) if not is_installed(site.scope.module)]:
            yield _at_call(detection, case.fault, own[-1])
            return


def _detections(unit: Unit, record: Compiled) -> Iterable[tuple[Case, Detection]]:
    """A further fault of the same culprit, or a further use of what is missing, is only a note."""
    found: dict[object, tuple[Case, Detection]] = {}
    for number, fault in enumerate(_without_inner_calls(record.faults)):
        case = Case(fault, record, unit.analysis.compiler)
        diagnosis = diagnose(case)
        is_missing = fault.kind in _OF_MISSING and fault.subject is None
        missing = (fault.site.scope, fault.message, fault.is_doubtful) if is_missing else number
        if (key := diagnosis.culprit or missing) not in found:
            found[key] = case, _detection(case, diagnosis)
            continue
        first = found[key][1]
        if fault.site not in (first.site, *(site for site, _ in first.notes)):
            first.notes = [*first.notes, (fault.site, f"also: {fault.message}")]
    return found.values()


def _without_inner_calls(faults: list[Fault]) -> Iterator[Fault]:
    """Without the calls into Python that feed another such."""
    calls: dict[tree.Node | None, list[tree.Node]] = {}
    for fault in faults:
        if fault.kind == "python-call":
            calls.setdefault(fault.statement, []).append(fault.site.node)
    for fault in faults:
        node = fault.site.node
        around = calls[fault.statement] if fault.kind == "python-call" else []
        if not any(c is not node and c.start <= node.start and node.end <= c.end for c in around):
            yield fault


def _at_call(detection: Detection, fault: Fault, call: Site) -> Detection:
    """A fault in an installed package, at the last place of the project's on the way there."""
    where = f"{fault.site.scope.module.name}.{fault.site.scope.qualname}"
    message = f"this leads to `{where}`, where {detection.message}"
    hint = "Use something else, or keep it out of TorchScript with `@torch.jit.unused`."
    severity = "warning" if fault.is_about_absence else detection.severity
    notes = [(fault.site, "it is here")]
    shared = [Cause(at, "installed") for at in (fault.site, call)]
    return Detection(call, detection.code, message, hint, severity, notes, causes=shared)


def _detection(case: Case, diagnosis: Diagnosis) -> Detection:
    fault = case.fault
    detection = Detection(
        fault.site,
        f"script-{diagnosis.name}",
        fault.message + diagnosis.cause,
        diagnosis.hint,
        "warning" if fault.is_doubtful else "error",
        statement=fault.statement,
        fix=diagnosis.fix,
        causes=causes(case, diagnosis),
    )
    origin = diagnosis.culprit or fault.declaration
    if origin is not None:
        detection.covers = Site(
            origin.scope, getattr(origin.node, "annotation", None) or origin.node
        )
        if origin != fault.site:
            detection.notes = [(origin, "its type comes from here")]
    detection.notes = [*detection.notes, *diagnosis.notes]
    for site, aspect in detection.causes:
        if isinstance(site.node, tree.Parameter) and not aspect and origin is None:
            detection.notes.append((site, f"`{site.node.name}` has no annotation"))
    if fault.is_doubtful and detection.fix:
        detection.fix = detection.fix.as_unsafe()
    return detection
