"""Say in plain words where an export needed the values of a tensor."""

from dataclasses import replace
from types import FrameType

from nncheck.facts.remedies import (
    EXPORT_BRANCH_REMEDY,
    EXPORT_CHECK_REMEDY,
    EXPORT_NUMBER_REMEDY,
    EXPORT_UNKNOWN_SIZE_REMEDY,
)
from nncheck.runtime.journal import Fault, Place
from nncheck.runtime.privacy import causes
from nncheck.runtime.replay.exporting.guards import Assumptions, Unknown
from nncheck.runtime.replay.exporting.sites import Site, nearest_site
from nncheck.runtime.scope import Scope

_FAILED_CHECK = "Runtime assertion failed for expression"


def site_of(error: BaseException, scope: Scope) -> Site | None:
    frames: list[tuple[FrameType, int]] = []
    entry = error.__traceback__
    while entry:
        frames.insert(0, (entry.tb_frame, entry.tb_lasti))
        entry = entry.tb_next
    return nearest_site(frames, scope)


def explained(fault: Fault, error: Exception, assumptions: Assumptions) -> Fault:
    """The fault with another reason, if the error is about a number that a trace does not have."""
    lead_in = fault.message.partition(": ")[0]
    if str(error).startswith(_FAILED_CHECK):
        return _failed_check(fault, lead_in, str(error), assumptions)
    asked = (getattr(each, "cond", None) for each in causes(error))
    symbols = {symbol for each in asked for symbol in getattr(each, "free_symbols", ())}
    unknowns = [found for symbol, found in assumptions.unknowns.items() if symbol in symbols]
    site = site_of(error, assumptions.scope)
    if not unknowns or not site or site.place != fault.place:
        return fault
    construct, is_size = site.construct(), all(each.is_size for each in unknowns)
    what = "a size that the values of a tensor decide" if is_size else "the values of a tensor"
    hint = EXPORT_BRANCH_REMEDY if construct.kind == "condition" else EXPORT_NUMBER_REMEDY
    return replace(
        fault,
        message=f"{lead_in}: {construct.title} depends on {what}, which export cannot know",
        hint=EXPORT_UNKNOWN_SIZE_REMEDY if is_size else hint,
        notes=(*_sources(unknowns, fault.place), *fault.notes),
    )


def _failed_check(fault: Fault, lead_in: str, text: str, assumptions: Assumptions) -> Fault:
    """torch rewrites the condition, so the guard is found by its symbols."""
    words = set(text.replace("(", " ").replace(")", " ").replace(",", " ").split())
    symbols = {symbol for symbol in assumptions.unknowns if str(symbol) in words}
    sites = {g.site for g in assumptions.guards if g.site and symbols & g.condition.free_symbols}
    place = sites.pop().place if len(sites) == 1 else fault.place
    return replace(
        fault,
        place=place,
        message=f"{lead_in}: the real values break a condition that export took for granted",
        hint=EXPORT_CHECK_REMEDY,
        notes=_sources([assumptions.unknowns[symbol] for symbol in symbols], place),
    )


def _sources(unknowns: list[Unknown], beside: Place) -> tuple[tuple[Place, str], ...]:
    notes = {
        each.site.place: f"the {'size' if each.is_size else 'value'} comes from "
        + each.site.construct().title
        for each in unknowns
        if each.site and each.site.place != beside
    }
    return tuple(sorted(notes.items()))
