"""`nncheck check -`: a text on standard input, checked in the place of a file."""

import re
import sys
from pathlib import Path
from typing import TextIO

from nncheck.analysis.workspace import Workspace
from nncheck.commands.check import Checked, check, hold_to_baseline, lines_from, open_workspace
from nncheck.commands.fix import Plan, mention_fixes, plan_fixes
from nncheck.commands.output import deliver
from nncheck.commands.settings import Settings, UsageError
from nncheck.findings import shown_path
from nncheck.source.file import SourceError
from nncheck.source.notebook import read_source

_JSON_OBJECT = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"')
"""How a notebook starts. Read as Python, it would be one dict, and pass."""


class Given:
    """All of standard input, as the text of the file of some `name`."""

    def __init__(self, name: Path | None, settings: Settings) -> None:
        if name and name.is_dir():
            raise UsageError(f"--stdin-filename: {shown_path(name)} is a folder")
        self._data = sys.stdin.buffer.read()
        unnamed = Path("<stdin>.ipynb" if _JSON_OBJECT.match(self._data) else "<stdin>")
        self._path, self._settings = (name or unnamed).resolve(), settings

    def check(self) -> int:
        return self._deliver(check([self._path], self._settings, self._opened()), sys.stdout)

    def plan(self) -> Plan:
        return plan_fixes([self._path], self._settings, self._opened())

    def fix(self) -> int:
        """The text is printed whatever happens, since an editor puts the output in its place."""
        data = self._data
        try:
            plan = self.plan()
            for read, fixed in plan.changes:
                data = read.stored(fixed.text)[1]
                plan.rest.report.remarks.append(f"made {plan}")
        finally:
            sys.stdout.buffer.write(data)
        return self._deliver(plan.rest, sys.stderr)

    def _opened(self) -> Workspace:
        try:
            file = read_source(self._path, self._data)
        except SourceError as error:
            raise UsageError(f"cannot check {shown_path(self._path)}: {error}") from error
        return open_workspace(self._settings).after({self._path: file})

    def _deliver(self, checked: Checked, stream: TextIO) -> int:
        hold_to_baseline(checked, self._settings)
        mention_fixes(checked)
        with lines_from(checked.sources, checked.paths_with_findings):
            return deliver(checked.report, self._settings, stream)
