"""Make findings of the events of a survey: their code, their place and their notes."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from nncheck.analysis.domains.tracing.model import Event
from nncheck.analysis.domains.tracing.survey import Survey
from nncheck.analysis.domains.tracing.walking import MOST_STEPS
from nncheck.analysis.models import dispatch
from nncheck.analysis.names.scopes import Class, Function, Site
from nncheck.analysis.python.constants import Globals
from nncheck.analysis.python.summaries import is_module_method
from nncheck.facts.tracing.rows import Outcome, Target
from nncheck.findings import Unchecked
from nncheck.rules.base import Analysis, Cause, Detection, Unit, opts_out
from nncheck.rules.checker_only import is_never_defined
from nncheck.rules.tracing import fixes, wording
from nncheck.rules.unfollowed import unchecked

_CODES: dict[tuple[Target, Outcome], str] = {
    ("export", "refused"): "export-compile",
    ("export", "frozen"): "export-mismatch",
    ("export", "fixed"): "export-size",
    ("compile", "refused"): "compile-break",
    ("compile", "splits"): "compile-split",
    ("compile", "recompiles"): "compile-recompile",
}


def check_export(unit: Unit) -> Iterator[Detection | Unchecked]:
    return _check(unit, "export")


def check_compile(unit: Unit) -> Iterator[Detection | Unchecked]:
    return _check(unit, "compile")


def _surveys(_: Analysis) -> dict[Target, Survey]:
    return {}


def _world(_: Analysis) -> Globals:
    return Globals(dispatch)


def surveyed(unit: Unit, target: Target) -> Survey:
    analysis, surveys = unit.analysis, unit.analysis.shared(_surveys)
    if target not in surveys:
        world, holds_all = analysis.shared(_world), target in analysis.held_to
        is_left_out = cache(partial(opts_out, family=target))
        surveys[target] = Survey(world, unit.module, target, holds_all, is_left_out)
        if not unit.module.uses_only_nnref:
            functions = [each for each in unit.definitions if isinstance(each, Function)]
            classes = [
                each for each in unit.definitions if isinstance(each, Class) and each.may_be_module
            ]
            surveys[target].run([cls for cls in classes if not is_never_defined(cls)], functions)
    return surveys[target]


def _check(unit: Unit, target: Target) -> Iterator[Detection | Unchecked]:
    survey = surveyed(unit, target)
    events = [*survey.events.values()]
    refused = [event for event in events if event.outcome == "refused"]
    for event in events:
        is_part = event.outcome == "splits" and _is_part_of(event, refused)
        if not is_part and (detection := _detection(unit, target, event)):
            yield detection
    for site in dict.fromkeys(survey.unfinished):
        name = getattr(site.node, "name", "")
        subject = f"{target} of `{name}`" if name else f"{target} of what this file builds"
        yield unchecked(site, subject, f"it takes more than {MOST_STEPS:,} steps to follow")


def _is_part_of(split: Event, refused: Sequence[Event]) -> bool:
    """Whether a refusal in its function has it as its source, or stands around it."""
    scope, node = split.site
    return any(
        other.site.scope is scope
        and (other.flow.source == split.site or _surrounds(other.site, node.start, node.end))
        for other in refused
    )


def _surrounds(site: Site, start: int, end: int) -> bool:
    return site.node.start <= start and end <= site.node.end


def _place(unit: Unit, event: Event) -> Site | None:
    """Where to report it: at a call, if it happens in code that is not the place to mend it.

    That is an installed package, or a function of another file that is only given a bad number.
    """
    project, site, source = unit.analysis.project, event.site, event.flow.source
    if site.scope.module is not unit.module and project.is_installed(site.scope.module):
        own = [call for call in event.calls if not project.is_installed(call.scope.module)]
        return own[-1] if own and event.is_sure and event.outcome in ("refused", "splits") else None
    is_handed = event.held in ("number", "array", "drawn") and not is_module_method(site.scope)
    if source and is_handed and source.scope.module is not site.scope.module:
        near = [call for call in event.calls if call.scope.module is source.scope.module]
        return near[-1] if near else site
    return site


def _detection(unit: Unit, target: Target, event: Event) -> Detection | None:
    if (place := _place(unit, event)) is None:
        return None
    site, is_own = event.site, place is event.site
    notes = [] if is_own else [(site, "it happens here")]
    source = event.flow.source
    if source and not source.shares_line(place) and (text := wording.source_note(event)):
        notes.append((source, text))
    if event.conditions and not (event.is_sure or event.is_in_training):
        test, holds = event.conditions[-1]
        if not test.shares_line(site):
            notes.append((test, f"only where this is {'true' if holds else 'false'}"))
    notes += [(at, f"also: {wording.message(other, target)}") for at, other in event.later.items()]
    notes += _way_in(unit, target, event, place)
    code = "export-training" if event.is_in_training else _CODES[target, event.outcome]
    return Detection(
        place,
        code,
        wording.message(event, target),
        wording.remedy(event, target),
        "error" if event.is_sure and event.outcome == "refused" else "warning",
        notes,
        fixes.fix_for(event) if is_own else None,
        causes=[
            Cause(site, f"{code} {place.scope.qualname} {aspect}")
            for site, aspect in _causes(event, place)
        ],
    )


def _way_in(unit: Unit, target: Target, event: Event, place: Site) -> list[tuple[Site, str]]:
    """Why the code is held to the target, unless its own file shows that."""
    if event.calls and target not in unit.analysis.held_to:
        return [(event.calls[0], f"because of this {target}")] * (
            not event.calls[0].shares_line(place)
        )
    near = [call for call in event.calls[1:] if call.scope.module is not place.scope.module]
    is_helper = not is_module_method(place.scope) and place is event.site
    return [(near[-1], "reached from here")] if near and is_helper else []


def _causes(event: Event, place: Site) -> Iterator[tuple[Site, str]]:
    """In one function: the like constructs of a statement, and the uses of one value."""
    scope, source = place.scope, event.flow.source
    if event.topic == "data" and isinstance(scope, Function):
        yield Site(scope, scope.node), event.topic
    yield (
        Site(scope, event.statement) if place is event.site and event.statement else place,
        event.topic,
    )
    if source and (event.outcome != "splits" or event.topic == "tensor as size"):
        yield source, ""
