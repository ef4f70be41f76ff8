"""`nncheck check --fix` and `--diff`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from nncheck.analysis.workspace import Workspace
from nncheck.commands import discovery
from nncheck.commands.check import Checked, check
from nncheck.commands.fix_drafts import Draft, draft
from nncheck.commands.folders import Search
from nncheck.commands.importers import relatives
from nncheck.commands.settings import Settings
from nncheck.findings import shown_path
from nncheck.findings.text import counted
from nncheck.rules.outcome import Fix
from nncheck.source import editing
from nncheck.source.file import SourceError, SourceFile
from nncheck.source.workers import with_room

_MOST_ROUNDS = 20


@dataclass(slots=True)
class Plan:
    """`changes` holds each file as it was read, and as it is to be. `rest` is what then remains."""

    changes: list[tuple[SourceFile, SourceFile]]
    count: int
    rest: Checked

    def __str__(self) -> str:
        return f"{counted(self.count, 'fix')} in {counted(len(self.changes), 'file')}"


def plan_fixes(
    paths: Sequence[Path], settings: Settings, workspace: Workspace | None = None
) -> Plan:
    return plan_from(check(paths, settings, workspace), settings, partial(check, paths, settings))


def plan_from(
    checked: Checked, settings: Settings, recheck: Callable[[Workspace], Checked]
) -> Plan:
    """Fix in memory until nothing is left to fix: one fix often brings the next fault to light."""
    originals: dict[Path, SourceFile] = {}
    texts: dict[Path, SourceFile] = {}
    count = 0
    for _ in range(_MOST_ROUNDS):
        drafts, after = try_fixes(checked, settings, recheck)
        if not drafts:
            break
        for path, each in drafts.items():
            originals.setdefault(path, checked.sources.file(path))
            texts[path] = each.file
            count += len(each.made)
        checked = after
    changes = [(originals[path], text) for path, text in sorted(texts.items())]
    return Plan([(old, new) for old, new in changes if old.data != new.data], count, checked)


def fix(paths: Sequence[Path], settings: Settings) -> Checked:
    """Fix the files, and report what remains."""
    plan, errors = plan_fixes(paths, settings), []
    for old, new in plan.changes:
        try:
            editing.write(old, new.text)
        except SourceError as error:
            errors.append(f"cannot fix {shown_path(old.path)}: {error}")
    checked = check(paths, settings) if errors else plan.rest
    checked.report.errors += errors
    if plan.changes and not errors:
        checked.report.remarks.append(f"made {plan}")
    return checked


def mention_fixes(checked: Checked) -> None:
    fixes = [checked.fixes[each] for each in checked.report.findings if each in checked.fixes]
    safe = sum(fix.is_safe for fix in fixes)
    for number, flags in ((safe, "--fix"), (len(fixes) - safe, "--fix --unsafe-fixes")):
        if number:
            checked.report.remarks.append(f"{counted(number, 'finding')} can be fixed with {flags}")


def _hold_back(checked: Checked, fixes: list[Fix]) -> None:
    checked.fixes = {
        f: fix.as_unsafe() if fix in fixes else fix for f, fix in checked.fixes.items()
    }


def _harmful(checked: Checked, settings: Settings) -> list[Fix]:
    """The fixes that are safe for their own files, and may not be for those that import them."""
    safe = [fix for fix in checked.fixes.values() if fix.is_safe]
    if not safe:
        return []
    from nncheck.analysis.names.project import Project  # loads the whole analysis
    from nncheck.rules.safety.other_files import Dependents

    files = sorted({Path(fix.path) for fix in safe})
    everything = {*files, *discovery.find_files([settings.root], Search(settings, []))}
    project = Project(checked.sources, *discovery.import_folders(settings.root, files))
    importers = partial(relatives, others=everything, sources=checked.sources)
    return list(filter(Dependents(project, files, importers).may_break, safe))


def try_fixes(
    checked: Checked, settings: Settings, recheck: Callable[[Workspace], Checked]
) -> tuple[dict[Path, Draft], Checked]:
    """The files after the fixes of one check, and their own check.

    A new annotation that this check contradicts is not safe, and the round is redone without it.
    Each fix that turns out not to be safe is marked so in `checked`.
    """
    if not settings.unsafe_fixes:
        _hold_back(checked, with_room(partial(_harmful, checked, settings)))
    while True:
        by_file: dict[Path, list[Fix]] = {}
        for fix in checked.fixes.values():
            if fix.is_safe or settings.unsafe_fixes:
                by_file.setdefault(Path(fix.path), []).append(fix)
        made = {p: with_room(partial(draft, checked.sources, p, f)) for p, f in by_file.items()}
        drafts = {path: each for path, each in made.items() if each.made}
        if not drafts:
            return {}, checked
        changes = {path: each.file for path, each in drafts.items()}
        after = recheck(checked.workspace.after(changes))
        refuted = [fix for each in drafts.values() for fix in each.refuted(after)]
        if settings.unsafe_fixes or not refuted:
            return drafts, after
        _hold_back(checked, refuted)
