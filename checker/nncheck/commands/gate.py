"""Hold a report against a baseline, or update the baseline from it."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from pathlib import Path

from nncheck.commands.contracts import allowed, breaches, observed_contracts
from nncheck.commands.known import Matching, Sighting
from nncheck.commands.settings import Settings, UsageError
from nncheck.findings import Finding, Report, full_path, shown_path
from nncheck.findings.baseline import Baseline, BaselineError, Contract, Known
from nncheck.findings.text import counted
from nncheck.runtime.journal import Record
from nncheck.source.editing import replace_file
from nncheck.source.locate import Locator

_INSTALLED = "<installed>/"
_MOST_LISTED = 5


@dataclass(frozen=True, slots=True)
class Command:
    """What a run looked at, so that a later one can tell whether it has looked at all of that.

    The program's arguments count only as a digest: they may hold secrets.
    """

    name: str
    flags: frozenset[str] = frozenset()
    digest: str = ""

    @classmethod
    def of(cls, name: str, settings: Settings, arguments: Sequence[str] = ()) -> "Command":
        flags = {f"--{converter}" for converter in settings.converters}
        if name != "check":
            flags |= {f"--include={package}" for package in settings.include}
            arguments = [*Path.cwd().relative_to(settings.root).parts, *arguments]
        text = "\0".join(arguments).replace(str(settings.root), ".")
        digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8] if arguments else ""
        return cls(name, frozenset(flags), digest)

    @classmethod
    def from_text(cls, text: str) -> "Command":
        head, _, digest = text.partition(" #")
        name, *flags = re.split(r" (?=--)", head)
        return cls(name, frozenset(flags), digest)

    def __str__(self) -> str:
        return " ".join([self.name, *sorted(self.flags)]) + f" #{self.digest}" * bool(self.digest)

    def covers(self, other: "Command") -> bool:
        whole_suite = self.name == "pytest" and not self.digest
        same_program = self.name == other.name and (whole_suite or self.digest == other.digest)
        return same_program and other.flags <= self.flags


@dataclass(frozen=True, slots=True)
class Sight:
    """What one command saw.

    It is `complete` if nothing cut it short. `files` are those that `check` judged. `implied`
    findings were folded into others, and another command may report them alone. `by_type` is as
    in `Sighting`, for each finding.
    """

    command: Command
    complete: bool = True
    files: Collection[str] | None = None
    records: Collection[Record] = ()
    implied: Sequence[Finding] = field(default_factory=tuple)
    by_type: Mapping[Finding, Mapping[str, Finding]] = field(default_factory=dict)


def require_baseline(settings: Settings, *, update: bool, command: str = "run") -> None:
    """Refuse a bad baseline before a long run, not after it."""
    dashes = _dashes(command)
    if settings.baseline is not None:
        _read(settings.baseline, dashes, may_be_missing=update)
    elif update:
        raise UsageError(
            f"{dashes}update-baseline needs {dashes}baseline FILE, or the `baseline` setting"
        )


def _dashes(command: str) -> str:
    """What the flags of this command start with."""
    return "--nncheck-" if command == "pytest" else "--"


def gate(report: Report, settings: Settings, sight: Sight, *, update: bool) -> None:
    """Leave in the report only what the baseline does not allow."""
    if settings.baseline is None:
        return
    dashes = _dashes(sight.command.name)
    data, baseline = _read(settings.baseline, dashes, may_be_missing=update)
    comparison = _Comparison(baseline, settings, sight, report.findings)
    if update:
        changed = comparison.updated()
        if report.errors and changed.as_text() == baseline.as_text():
            return  # a run that failed and saw nothing must not leave an empty file that passes
        try:
            replace_file(settings.baseline, changed.as_text().encode(errors="replace"), data)
        except OSError as error:
            raise UsageError(f"cannot write {shown_path(settings.baseline)}: {error}") from error
        report.findings = []
        held = counted(len(changed.findings), "finding")
        if changed.contracts:
            held += f" and {counted(len(changed.contracts), 'contract')}"
            held += " (what the callers of a module can rely on)"
        report.remarks.append(f"{shown_path(settings.baseline)} now holds {held}")
        return
    matching = comparison.matching
    unknown, mended = set(matching.new), sorted(matching.mended)
    new = [finding for finding in report.findings if finding in unknown]
    if known := len(set(report.findings) - unknown - matching.widened.keys()):
        report.remarks.append(f"the baseline allows {counted(known, 'known finding')}")
    failing = [*new, *matching.widened.values(), *comparison.broken()]
    report.findings = settings.selection.apply(failing)
    report.remarks += [
        f"mended, so {dashes}update-baseline removes it: "
        f"{entry.path}: {entry.code} in {entry.symbol}"
        for entry in mended[:_MOST_LISTED]
    ]
    if unlisted := mended[_MOST_LISTED:]:
        report.remarks.append(f"and {len(unlisted)} more are mended")


def _read(path: Path, dashes: str, *, may_be_missing: bool) -> tuple[bytes | None, Baseline]:
    if not path.exists():
        if may_be_missing:
            return None, Baseline()
        raise UsageError(f"there is no {shown_path(path)}; create it with {dashes}update-baseline")
    try:
        data = path.read_bytes()
        return data, Baseline.from_bytes(data)
    except (OSError, BaselineError) as error:
        raise UsageError(f"cannot use the baseline {shown_path(path)}: {error}") from error


class _Comparison:
    def __init__(
        self, baseline: Baseline, settings: Settings, sight: Sight, findings: Iterable[Finding]
    ) -> None:
        self._baseline = baseline
        self._settings = settings
        self._sight = sight
        self._stored_path: Callable[[str], str] = cache(self._portable_path)
        self._files = None if sight.files is None else set(map(self._stored_path, sight.files))
        self._contracts = observed_contracts(sight.records, self._stored_path, str(sight.command))
        self._recorded: dict[tuple[str, str], list[Contract]] = {}
        for contract in baseline.contracts:
            self._recorded.setdefault((contract.path, contract.symbol), []).append(contract)

        self.matching = Matching(
            lambda entry: settings.selection.wants(entry.code) and self._has_seen(entry)
        )
        every = dict.fromkeys((*findings, *sight.implied))
        self.matching.add(baseline.findings, list(map(self._sighting, every)))

    def broken(self) -> list[Finding]:
        locator = cache(Locator)
        found, flag = [], f"{_dashes(self._sight.command.name)}update-baseline"
        for contract, module in self._contracts.items():
            recorded = self._recorded.get((contract.path, contract.symbol), ())
            for breach in breaches(contract, recorded):
                span = locator(module.place.path).span(module.place.line, "definition", "")
                hint = f"{breach.hint} If the change is meant, accept it with {flag}."
                found.append(Finding(span, breach.code, breach.message, hint, contract.symbol))
        return found

    def updated(self) -> Baseline:
        others = [contract for contract in self._baseline.contracts if not self._has_seen(contract)]
        news = [contract for contract in self._contracts if _adds_to(contract, others)]
        return Baseline(self.matching.updated, [*others, *news])

    def _has_seen(self, entry: Known | Contract) -> bool:
        """Whether this run would have found the entry again, were it still true."""
        if (
            not entry.path.startswith(_INSTALLED)
            and not (self._settings.root / entry.path).exists()
        ):
            return True
        in_reach = self._files is None or entry.path in self._files
        covered = self._sight.command.covers(Command.from_text(entry.by))
        return self._sight.complete and in_reach and covered

    def _sighting(self, finding: Finding) -> Sighting:
        path, by = self._stored_path(finding.span.path), str(self._sight.command)
        entry = Known(path, finding.symbol, finding.code, finding.message, by)
        return Sighting(finding, entry, self._sight.by_type.get(finding, {}))

    def _portable_path(self, shown: str) -> str:
        """From the project's root; for a file of an installed package, from that package."""
        path = full_path(shown)
        if path.is_relative_to(self._settings.root):
            relative = path.relative_to(self._settings.root)
            if "site-packages" not in relative.parts:
                return relative.as_posix()
        packages = list(takewhile(lambda folder: (folder / "__init__.py").exists(), path.parents))
        return _INSTALLED + Path(*path.parts[-len(packages) - 1 :]).as_posix()


def _adds_to(contract: Contract, others: list[Contract]) -> bool:
    held = allowed(contract, (other for other in others if other.flags == contract.flags))
    return any(
        aspect not in held or not held[aspect] >= set(seen) for aspect, seen in contract.holds
    )
