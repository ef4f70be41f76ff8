"""Turn the graph breaks that torch logs into faults on the user's lines."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from nncheck import runtime
from nncheck.facts.graph_breaks import CAUSES, IN_A_LIBRARY, UNKNOWN_REMEDY, Cause
from nncheck.runtime.journal import Fault, Place
from nncheck.runtime.privacy import quotable
from nncheck.runtime.replay.compiling.listening import Break
from nncheck.runtime.replay.messages import library_notes
from nncheck.runtime.scope import Scope

_OWN_FOLDER = Path(runtime.__file__).parent
_TORCH_FOLDER = Path(torch.__file__).parent
_CALLEE = re.compile(r"marked as skipped.*?qualname: ([\w.]+)", re.DOTALL)
_PREAMBLE = re.compile(r"Encountered graph break|Graph break: skip|Failed to handle graph break")


@dataclass(frozen=True, slots=True)
class Site:
    """Where the user's code breaks the graph. `stack` has their lines that led there."""

    stack: tuple[Place, ...]
    library: Place | None
    cause: Cause

    def fault(self, *, refused: bool) -> Fault:
        """It is `refused` if `fullgraph=True` stops here."""
        message = f"torch.compile breaks the graph here: {self.cause.clause}"
        hint = self.cause.remedy
        if self.library and not Path(self.library.path).is_relative_to(_TORCH_FOLDER):
            hint += f" {IN_A_LIBRARY}"
        if not refused:
            hint += " `fullgraph=True` avoids this break too."
        notes = library_notes(self.library)
        fault = Fault(self.stack[0], "compile-break", message, hint, notes)
        return fault if refused else replace(fault, severity="warning")


def sites_of(breaks: Iterable[Break], scope: Scope, otherwise: Place) -> dict[Place, Site]:
    """torch logs a break once for each function around it. The first says most."""
    sites: dict[Place, Site] = {}
    for each in breaks:
        own = own_lines(each.stack, scope) or (otherwise,)
        if own[0] not in sites or not sites[own[0]].cause.pattern:
            innermost = next((place for place in each.stack[:1] if place != own[0]), None)
            confined = bool(innermost and Path(innermost.path).is_relative_to(_OWN_FOLDER))
            # Only the stand-ins for file operations are ever traced of nncheck.
            cause = _cause(replace(each, reason="builtin open") if confined else each)
            if own[0] not in sites or cause.pattern:
                sites[own[0]] = Site(own, None if confined else innermost, cause)
    return sites


def own_lines(stack: Sequence[Place], scope: Scope) -> tuple[Place, ...]:
    return tuple(place for place in stack if scope.has_path(place.path))


def _cause(found: Break) -> Cause:
    # The hints name other constructs than the one at fault.
    reason = re.sub(r"^\s*Hint: .*$", "", found.reason, flags=re.MULTILINE)
    if known := next((cause for cause in CAUSES if re.search(cause.pattern, reason)), None):
        return known
    error = found.error or RuntimeError()
    if callee := _CALLEE.search(reason):
        return Cause("", f"torch cannot trace `{quotable(callee[1], error)}`", UNKNOWN_REMEDY)
    lines = (line.strip() for line in reason.splitlines())
    title = next((line for line in lines if line and not _PREAMBLE.match(line)), "")
    title = getattr(error, "gb_type", None) or title
    return Cause("", f"torch cannot trace it ({quotable(title, error)})", UNKNOWN_REMEDY)
