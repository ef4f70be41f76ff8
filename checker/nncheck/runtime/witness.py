"""What all probes of one observer share: the scope, the journal, the loader and the readers."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from types import FrameType

from nncheck.runtime.annotations.loading import Loader
from nncheck.runtime.annotations.resolve import Resolved
from nncheck.runtime.fingerprint import EVERY_DETAIL, Detail, Reader, detail_for
from nncheck.runtime.journal import Fault, Journal, Place, Skip
from nncheck.runtime.privacy import one_line
from nncheck.runtime.scope import Scope

MOST_SIGNATURES = 512
"""How many distinct signatures a probe remembers. Past that it forgets them, and judges again."""


def detail_needed(resolved: Iterable[Resolved]) -> Detail:
    """An annotation that may be resolved further at exit could turn out to need anything."""
    needed = Detail()
    for each in resolved:
        needed |= EVERY_DETAIL if each.may_change else detail_for(each.type)
    return needed


class Witness:
    def __init__(
        self,
        scope: Scope,
        journal: Journal,
        loader: Loader,
        on_record: Callable[[object], None],
        *,
        records_calls: bool,
    ) -> None:
        self.records_calls = records_calls
        self.scope = scope
        self.journal = journal
        self.loader = loader
        self._on_record = on_record
        self._readers: dict[Detail, Reader] = {}
        self._told: dict[tuple[Place, str], set[str]] = {}

    def reader(self, detail: Detail) -> Reader:
        return self._readers.setdefault(detail, Reader(detail, self._on_record))

    def accuse(self, faults: Iterable[Fault], call: Place | None, remark: str) -> None:
        """Record faults, once for each wrong type, with the line that led to them."""
        for fault in faults:
            told = self._told.setdefault((fault.place, fault.code), set())
            if not told.issuperset(gist := fault.seen or (fault.message,)):
                told.update(gist)
                self.journal.write(replace(fault, notes=((call, remark),) if call else ()))

    def caller(self, frame: FrameType) -> Place | None:
        return self.scope.caller(frame.f_back)

    def left_unread(self, place: Place, subject: str, reason: str) -> None:
        self.journal.write(Skip(place, f"part of `{subject}`", reason))

    def stumbled(self, place: Place, subject: str, error: Exception) -> None:
        """The program must not see an error of the observer's, so it goes in the report."""
        reason = f"observing it failed ({one_line(error)})"
        self.journal.write(Skip(place, f"a use of `{subject}`", reason))
