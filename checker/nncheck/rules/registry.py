"""The rules, and how to run them on a file."""

from collections.abc import Collection
from pathlib import Path

from nncheck.analysis.names.scopes import Function, Site
from nncheck.facts.tracing.rows import TARGETS
from nncheck.findings import Finding, Note, Span, Unchecked
from nncheck.rules import (
    alias_faults,
    annotation_subscript,
    annotation_unresolved,
    annotations,
    script_differences,
    script_faults,
    shape_faults,
    tracing,
    unfollowed,
    wiring,
)
from nncheck.rules.base import Analysis, Cause, Detection, Rule, Unit
from nncheck.rules.outcome import Located, Outcome
from nncheck.rules.type_ignores import is_ignored
from nncheck.source import tree

RULES: dict[str, tuple[Rule, ...]] = {
    "annotation": (
        annotations.check,
        annotation_unresolved.check,
        annotation_subscript.check,
        shape_faults.check_axes,
    ),
    "script": (script_faults.check, script_differences.check, unfollowed.scripted),
    "shape": (shape_faults.check,),
    "alias": (alias_faults.check,),
    "module": (wiring.check,),
    "export": (tracing.check_export,),
    "compile": (tracing.check_compile,),
}
"""By family. A family of which no code is wanted is not run."""


def check_file(analysis: Analysis, path: Path, families: Collection[str]) -> Outcome:
    """Raises SourceError."""
    unit = Unit(analysis, analysis.project.module(path))
    rules = [rule for family, listed in RULES.items() if family in families for rule in listed]
    results = [result for rule in (unfollowed.classes, *rules) for result in rule(unit)]
    found = (result for result in results if isinstance(result, Detection))
    located = (_locate(each) for each in found if not is_ignored(each.site, each.code))
    outcome = Outcome(list({repr(item): item for item in located}.values()))
    outcome.unchecked = [result for result in results if isinstance(result, Unchecked)]
    if "script" in families:
        _note_passes(unit, outcome)
    traced = (target for target in TARGETS if target in families)
    outcome.held += [target for target in traced if tracing.surveyed(unit, target).held]
    return outcome


def _note_passes(unit: Unit, outcome: Outcome) -> None:
    outcome.held += ["script"] * bool(unit.scripted)
    for record in {record for root in unit.scripted for record in root.reached}:
        for (scope, node), is_typed in record.passed.items():
            table = outcome.typed if is_typed else outcome.untyped
            table.setdefault(str(scope.module.path), []).append(node.start)
    for table in (outcome.typed, outcome.untyped):
        table.update({path: sorted(set(offsets)) for path, offsets in table.items()})


def _locate(detection: Detection) -> Located:
    scope, node = detection.site
    symbol = scope
    if isinstance(node, tree.FunctionDef | tree.ClassDef) and not isinstance(scope, Function):
        symbol = scope.define(node) if node in scope.statements else scope
    notes = tuple(Note(_span(site), message) for site, message in detection.notes)
    texts = detection.code, detection.message, detection.hint, symbol.qualname
    finding = Finding(_span(detection.site), *texts, detection.severity, notes)
    covers = detection.covers
    return Located(
        finding,
        detection.fix,
        detection.statement.start if detection.statement else -1,
        detection.clearing,
        _key(covers) if covers else "",
        detection.is_stated,
        [f"{_key(site)} {aspect}" for site, aspect in detection.causes],
        Cause(detection.site) in detection.causes,
    )


def _key(site: Site) -> str:
    return f"{site.scope.module.path}:{site.node.start}"


def _span(site: Site) -> Span:
    file = site.scope.module.file
    return Span(str(file.path), *file.position(site.node.start), *file.position(site.node.end))
