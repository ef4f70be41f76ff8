"""Match a run's findings with the known ones of a baseline."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from nncheck.facts.converters import CONVERTERS
from nncheck.findings import Finding, family_of
from nncheck.findings.baseline import Known

_Item = TypeVar("_Item")
_ANOTHER_TYPE = "The baseline allows only {allowed} here. {hint}"


@dataclass(frozen=True, slots=True)
class Sighting:
    """A finding as a baseline would hold it.

    `by_type` has, for each wrong type that an annotation met, a finding that tells of that type.
    """

    finding: Finding
    entry: Known
    by_type: Mapping[str, Finding]


@dataclass(slots=True)
class Matching:
    """`has_seen` tells whether this run would have found an entry again, were it still true."""

    has_seen: Callable[[Known], bool]
    new: list[Finding] = field(default_factory=list)
    """Those that no entry is about."""
    widened: dict[Finding, Finding] = field(default_factory=dict)
    """For each known finding that met a type that is not allowed, the finding to report."""
    mended: list[Known] = field(default_factory=list)
    updated: list[Known] = field(default_factory=list)

    def add(self, stored: Sequence[Known], sightings: Sequence[Sighting]) -> None:
        typed = _grouped((each for each in sightings if each.by_type), lambda s: _gist(s.entry))
        known = _grouped(stored, _gist)
        for key, alike in typed.items():
            self._match_types(known.pop(key, []), alike)
        others = [entry for entries in known.values() for entry in entries]
        self._match_one_to_one(others, [each for each in sightings if not each.by_type])

    def _match_one_to_one(self, stored: list[Known], sightings: list[Sighting]) -> None:
        for key in (_exactly, _gist):
            waiting, left = _grouped(stored, key), []
            for sighting in sightings:
                if candidates := waiting.get(key(sighting.entry)):
                    self.updated.append(self._reworded(candidates.pop(), sighting.entry))
                else:
                    left.append(sighting)
            stored, sightings = [each for entries in waiting.values() for each in entries], left
        self.new += (each.finding for each in sightings)
        self.updated += (each.entry for each in sightings)
        for entry in stored:
            (self.mended if self.has_seen(entry) else self.updated).append(entry)

    def _match_types(self, stored: list[Known], alike: list[Sighting]) -> None:
        found = {name: finding for each in alike for name, finding in each.by_type.items()}
        allowed = {name for entry in stored for name in entry.seen or found}
        unknown = found.keys() - allowed
        for sighting in alike:
            if not stored:
                self.new.append(sighting.finding)
            elif its := sorted(unknown & sighting.by_type.keys()):
                finding, listed = found[its[0]], ", ".join(f"`{name}`" for name in sorted(allowed))
                hint = _ANOTHER_TYPE.format(allowed=listed, hint=finding.hint)
                self.widened[sighting.finding] = replace(finding, hint=hint)
        self.updated += self._retyped(stored, alike[0].entry, found, unknown)

    def _retyped(
        self, stored: list[Known], fresh: Known, found: Mapping[str, Finding], unknown: set[str]
    ) -> Iterator[Known]:
        """The entries less the types that are gone, and with those that are new."""
        for entry in stored:
            names = set(entry.seen)
            if self.has_seen(entry):
                names = names & found.keys() if names else set(found)
            if entry.by == fresh.by:
                names, unknown = names | unknown, set()
            if names == set(entry.seen):
                yield entry
            elif names:
                message = min(found[name].message for name in names & found.keys())
                yield replace(entry, message=message, seen=tuple(sorted(names)))
        if unknown:
            message = min(found[name].message for name in unknown)
            yield replace(fresh, message=message, seen=tuple(sorted(unknown)))

    def _reworded(self, entry: Known, fresh: Known) -> Known:
        """An old message may hold what no message shows now. Its numbers change with each run."""
        same = re.sub(r"[\d.]+", "", entry.message) == re.sub(r"[\d.]+", "", fresh.message)
        return entry if same or not self.has_seen(entry) else replace(entry, message=fresh.message)


def _grouped(items: Iterable[_Item], key: Callable[[_Item], object]) -> dict[object, list[_Item]]:
    groups: dict[object, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _is_static(entry: Known) -> bool:
    return entry.by.split()[:1] == ["check"]


def _exactly(entry: Known) -> object:
    return entry.path, entry.symbol, entry.code, entry.message, _is_static(entry)


def _gist(entry: Known) -> object:
    """The names and types that a message quotes: a release may change the words between them.

    At run time the last of them were seen, and are matched as wrong types instead.
    """
    told = entry.message
    if not _is_static(entry):
        replayed = family_of(entry.code) in CONVERTERS
        told = "" if replayed else re.split(", but | accepts the call ", told)[0]
    return entry.path, entry.symbol, entry.code, _is_static(entry), *re.findall("`.*?`", told)
