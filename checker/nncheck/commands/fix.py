"""`nncheck check --fix` and `--diff`."""

import linecache
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nncheck.commands.check import Checked, check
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


def plan_fixes(paths: Sequence[Path], settings: Settings) -> Plan:
    """Fix in memory until nothing is left to fix: one fix often brings the next fault to light."""
    originals: dict[Path, SourceFile] = {}
    texts: dict[Path, SourceFile] = {}
    count, checked = 0, check(paths, settings)
    for _ in range(_MOST_ROUNDS):
        by_file: dict[Path, list[Fix]] = {}
        for fix in checked.fixes.values():
            if fix.is_safe or settings.unsafe_fixes:
                by_file.setdefault(Path(fix.path), []).append(fix)
        before = count
        for path, fixes in by_file.items():
            originals.setdefault(path, checked.sources.file(path))
            texts[path], applied = with_room(lambda: _apply(checked, path, fixes))  # noqa: B023
            count += applied
            # Suppression comments are read through linecache, which keeps an entry without a time.
            lines = [f"{line}\n" for line in texts[path].lines]
            linecache.cache[shown_path(path)] = (0, None, lines, str(path))
        if count == before:
            break
        checked = check(paths, settings, texts)
    linecache.clearcache()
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
    safe = sum(fix.is_safe for fix in checked.fixes.values())
    for number, flags in ((safe, "--fix"), (len(checked.fixes) - safe, "--fix --unsafe-fixes")):
        if number:
            checked.report.remarks.append(f"{counted(number, 'finding')} can be fixed with {flags}")


def _apply(checked: Checked, path: Path, fixes: list[Fix]) -> tuple[SourceFile, int]:
    """The file after those fixes that keep clear of each other, and their number."""
    file = checked.sources.file(path)
    edits: list[editing.Edit] = []
    imports, count = [], 0
    for fix in fixes:
        own = [editing.Edit(*edit) for edit in fix.edits]
        if not any(one == other or one.overlaps(other) for one in own for other in edits):
            edits += own
            imports += [(module, name) for module, name in fix.imports]
            count += 1
    edits += editing.add_imports(file, checked.sources.tree(path), imports)
    try:
        changed = file.holding(editing.apply_edits(file, edits))
    except (SourceError, UnicodeError):
        return file, 0
    return changed, count * (changed.data != file.data)
