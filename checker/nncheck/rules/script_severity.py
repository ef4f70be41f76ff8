"""Whether a compiler's fault is certain, or depends on how the module is built."""

from nncheck.analysis.names.scopes import nested_statements
from nncheck.analysis.script.model import Compiled, Fault
from nncheck.analysis.script.roots import Root
from nncheck.rules.base import Detection
from nncheck.rules.diagnosis import Case
from nncheck.source import tree
from nncheck.types import NONE


def grade(detection: Detection, case: Case, root: Root, roots: list[Root]) -> None:
    fault, record = case.fault, case.record
    is_stated = root.is_evident or (root.has_defaults and _breaks_defaults(root, record, fault))
    detection.is_stated = is_stated and _is_certain(fault, root, roots)
    if fault.statement is not None:
        detection.clearing = "by any pass" if fault.is_about_absence else "by a typed pass"
    # What is passed may only follow from the first fault.
    is_later = fault.kind == "argument" and fault.declaration and fault is not record.faults[0]
    # Some other mix of flags is sure to set what is None here.
    is_unset = fault.is_about_absence and fault.actual == NONE and _is_flagged(fault)
    # Nothing stands for a hook in the instances that do not register it.
    is_optional = fault.kind == "hook" and not _is_certain(fault, root, roots)
    if is_later or is_optional or (is_unset and not detection.is_stated):
        detection.severity = "warning"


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


def _is_certain(fault: Fault, root: Root, roots: list[Root]) -> bool:
    """Whether what a root builds has this fault, whatever had to be guessed in building it."""
    alike = [r for r in roots if r.site == root.site and r.has_defaults == root.has_defaults]
    return all(fault.site in other.faulty_sites for other in alike)
