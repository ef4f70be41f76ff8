"""Run the `alias-*` rules, and report each harmful write once, where it can be mended."""

from collections.abc import Iterator

from nncheck.analysis.domains.memory.model import Certainty, Write
from nncheck.analysis.domains.memory.survey import DRAFT, FOR_RULES, Run, Survey
from nncheck.analysis.names.scopes import Definition, Scope, Site
from nncheck.findings import Severity, Unchecked
from nncheck.rules import (
    alias_backward_write,
    alias_buffer_write,
    alias_expanded_write,
    alias_hook_write,
    alias_input_write,
    alias_leaf_write,
    alias_out_write,
    alias_overlap_write,
    alias_split_write,
    alias_stale_read,
)
from nncheck.rules.alias_base import Hazard, Notes, chain, quoted
from nncheck.rules.base import Detection, Unit

# Where several apply to one write, the first names the harm best.
_RULES = (
    alias_hook_write,
    alias_out_write,
    alias_overlap_write,
    alias_split_write,
    alias_buffer_write,
    alias_stale_read,
    alias_backward_write,
    alias_input_write,
    alias_leaf_write,
    alias_expanded_write,
)


def check(unit: Unit) -> Iterator[Detection | Unchecked]:
    for effort in (DRAFT, FOR_RULES):  # few files need the second
        runs, refused = Survey(unit.analysis.builder, effort).runs(unit.module)
        if not any(True for run in runs for rule in _RULES for _ in rule.find(run)):
            break
    for scope, reason in refused.items():
        yield _unchecked(scope, reason)
    reported: set[tuple[Scope, int]] = set()
    for rule in _RULES:
        found: dict[Site, list[tuple[Run, Hazard]]] = {}
        for run in runs:
            for hazard in rule.find(run):
                if blamed := _blamed(unit, hazard.write):
                    found.setdefault(blamed.site, []).append((run, hazard))
        for site in sorted(found, key=lambda site: site.node.end):
            if _place(site) not in reported:
                reported.add(_place(site))
                yield _detection(site, found[site])


def _unchecked(scope: Scope, reason: str) -> Unchecked:
    file = scope.module.file
    line = file.position(scope.node.start)[0] if isinstance(scope, Definition) else 1
    return Unchecked(str(file.path), line, f"in-place writes in `{scope.qualname}`", reason)


def _place(site: Site) -> tuple[Scope, int]:
    """The same for the links of a chain of in-place methods."""
    return site.scope, site.node.start


def _blamed(unit: Unit, write: Write) -> Write | None:
    """The innermost write that is the project's own, outside any callee that declares it."""
    blamed = None
    for step in write.trail:
        if not unit.analysis.project.is_installed(step.site.scope.module):
            blamed = step
        if step.is_declared:
            break
    return blamed


def _detection(site: Site, cases: list[tuple[Run, Hazard]]) -> Detection:
    hazard = min((hazard for _, hazard in cases), key=_order)
    sure: dict[Site, set[int]] = {}
    for run, case in cases:
        if case.is_sure and case.write.certainty == case.target.certainty == Certainty.SURE:
            sure.setdefault(run.site, set()).add(id(run))
    is_certain = any(len(sure.get(run.site, ())) == run.instances for run, _ in cases)
    # From the outermost call down to the write, and then to where the harm shows.
    depths = {step.site.scope: depth for depth, step in enumerate(hazard.write.trail)}
    story = [*hazard.notes[:-1], *chain(hazard.target), *_trail(hazard.write, site)]
    story.sort(key=lambda note: depths.get(note[0].scope, 0))
    notes = list(dict.fromkeys([*story, *hazard.notes[-1:]]))
    severity: Severity = "error" if is_certain else "warning"
    return Detection(
        site, hazard.code, hazard.message, hazard.hint, severity, notes, causes=hazard.causes
    )


def _order(hazard: Hazard) -> tuple[object, ...]:
    """The shortest story first, and the same one on every run."""
    places = [site.node.start for site, _ in (*chain(hazard.target), *hazard.notes)]
    return len(hazard.write.trail), len(places), hazard.message, places


def _trail(write: Write, blamed: Site) -> Notes:
    """The calls that lead to the write, and the layer that does it."""
    *calls, last = write.trail
    notes = [
        (call.site, f"{quoted(call.site)} passes it on as `{call.parameter}`") for call in calls
    ]
    notes = [
        note
        for note in [*notes, (last.site, f"{quoted(last.site)} writes it")]
        if note[0] != blamed
    ]
    return [*notes, *([(last.layer, f"{quoted(last.layer)} works in place")] if last.layer else [])]
