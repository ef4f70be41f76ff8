"""The files under one set of settings: what they hold now, and the checks of the open ones."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from nncheck.analysis.workspace import Workspace
from nncheck.commands import discovery, fix
from nncheck.commands.check import (
    Analysed,
    Checked,
    hold_to_baseline,
    judge,
    open_workspace,
    outcomes_of,
)
from nncheck.commands.folders import Search
from nncheck.commands.importers import users
from nncheck.commands.server.disk import Disk
from nncheck.commands.settings import Settings
from nncheck.findings import Finding, Report
from nncheck.rules.outcome import Outcome
from nncheck.source.file import SourceFile

Pause = Callable[[int, int], None]
"""Told how many files are done, of how many. It raises if the work is no longer wanted."""

_INSTALLED = {"site-packages", "dist-packages"}
_MOST_FILES_FOR_A_TRIAL = 20


class _TooLongError(Exception):
    pass


class Project:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.workspace = open_workspace(settings, is_read_only=True)
        self.unsaved: set[Path] = set()
        self.outcomes: Mapping[Path, Outcome] = {}
        """Those of the last check."""
        self._witnesses: dict[Path, list[Path]] = {}
        self._importers: dict[tuple[Path, ...], list[Path]] = {}
        self._files = self._list_files()
        self._disk, self._surroundings = Disk(), Disk()

    def leaves_out(self, path: Path) -> bool:
        is_installed = not _INSTALLED.isdisjoint(path.parts)
        return is_installed or Search(self.settings, []).is_excluded(path)

    def hold(self, file: SourceFile) -> None:
        """Take a text for its file. Raises SourceError, and changes nothing, unless it parses."""
        later = self.workspace.after({file.path: file})
        later.sources.parsed(file.path)
        self.workspace, self._importers = later, {}
        self.unsaved.add(file.path)

    def holds(self, file: SourceFile) -> bool:
        return file.path in self.unsaved and self.workspace.sources.file(file.path) is file

    def release(self, path: Path) -> None:
        """Go back to what is on disk."""
        self._read_anew([path])
        self.unsaved.discard(path)
        self._witnesses.pop(path, None)

    def catch_up(self) -> bool:
        """Take in what has changed on disk. Whether that may matter to a verdict."""
        if changed := self._disk.changed(self.workspace.sources, self.unsaved):
            self._read_anew(changed)
        root, baseline, before = self.settings.root, self.settings.baseline, self._files
        folders = {root, *(file.parent for file in self._files)}
        touched = self._surroundings.touched([*folders, root / ".gitignore", baseline or root])
        if touched and (files := self._list_files()) != before:
            self._files, self._importers = files, {}
        return bool(changed) or baseline in touched or self._files is not before

    def check_quickly(self, path: Path, pause: Pause) -> Checked:
        """With only those of its importers that mattered in the last full check."""
        return self._check([path], self._witnesses.get(path, []), pause, self.workspace)

    def check_fully(self, files: Sequence[Path], pause: Pause) -> Checked:
        """As `nncheck check` does when it is given these files."""
        checked = self._check(files, self._context(files, pause), pause, self.workspace)
        self._witnesses |= {path: _witnesses(path, self.outcomes) for path in files}
        return checked

    def fixed(self, path: Path, pause: Pause) -> SourceFile | None:
        """What `nncheck check --fix` would make of a file, if it would change it."""
        recheck = partial(self._check, [path], self._context([path], pause), pause)
        plan = fix.plan_from(recheck(self.workspace), self.settings, recheck)
        return next((new for _, new in plan.changes), None)

    def has_safe_fix(self, path: Path, finding: Finding, pause: Pause) -> bool:
        """By the tests that `--fix` makes. False if they take longer than a user would wait."""

        def limited(done: int, total: int) -> None:
            if total > _MOST_FILES_FOR_A_TRIAL:
                raise _TooLongError
            pause(done, total)

        recheck = partial(self._check, [path], self._context([path], pause), limited)
        with suppress(_TooLongError):
            checked = recheck(self.workspace)
            if finding in checked.fixes:
                checked.fixes = {finding: checked.fixes[finding]}
                fix.try_fixes(checked, replace(self.settings, unsafe_fixes=False), recheck)
                return checked.fixes[finding].is_safe
        return False

    def import_folders(self) -> tuple[list[Path], list[Path]]:
        return discovery.import_folders(self.settings.root, [*self._files, *self.unsaved])

    def _check(
        self, files: Sequence[Path], context: Sequence[Path], pause: Pause, workspace: Workspace
    ) -> Checked:
        def pace(results: Analysed, total: int) -> Analysed:
            pause(0, total)
            for done, result in enumerate(results, 1):
                yield result
                pause(done, total)

        others = [*self._files, *self.unsaved]
        self.outcomes = outcomes_of([*files, *context], workspace, self.settings, others, pace)
        checked = judge(files, self.outcomes, self.settings, workspace, Report())
        hold_to_baseline(checked, self.settings)
        return checked

    def _context(self, files: Sequence[Path], pause: Pause) -> list[Path]:
        def others() -> Iterator[Path]:
            for path in {*self._files, *self.unsaved} - {*files}:
                pause(0, 0)
                yield path

        if (key := tuple(files)) not in self._importers:
            self._importers[key] = users(files, others(), self.workspace.sources)
        return self._importers[key]

    def _list_files(self) -> list[Path]:
        if not self.settings.root.is_dir():
            return []
        return discovery.find_files([self.settings.root], Search(self.settings, []))

    def _read_anew(self, paths: Iterable[Path]) -> None:
        """A folder that comes or goes must not take the editor's texts with it."""
        changes: dict[Path, SourceFile | None] = dict.fromkeys(paths)
        for path in self.unsaved - changes.keys():
            if not changes.keys().isdisjoint(path.parents):
                changes[path] = self.workspace.sources.file(path)
        self.workspace, self._importers = self.workspace.after(changes), {}


def _witnesses(path: Path, outcomes: Mapping[Path, Outcome]) -> list[Path]:
    """Few other files, which between them find all that is found in one, and excuse the same."""
    name, heard = str(path), set[object]()
    doubted = {
        item.statement
        for outcome in outcomes.values()
        for item in outcome.found
        if item.clearing != "never" and item.finding.span.path == name
    }

    def tells_more(outcome: Outcome) -> bool:
        count = len(heard)
        for item in outcome.found:
            finding = item.finding
            if finding.span.path == name or item.covers.startswith(f"{name}:"):
                heard.add((finding.span, finding.code, finding.severity))
        for is_typed, table in enumerate((outcome.untyped, outcome.typed)):
            heard.update((is_typed, at) for at in doubted.intersection(table.get(name, ())))
        return len(heard) > count

    tells_more(outcomes[path])
    return [other for other, outcome in outcomes.items() if tells_more(outcome)]
