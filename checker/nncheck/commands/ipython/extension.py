"""`%load_ext nncheck`: check each cell before it runs, and show the findings under it."""

import sys
import traceback
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from nncheck.analysis.workspace import Workspace
from nncheck.commands.check import judge, outcomes_of
from nncheck.commands.ipython.history import History, Run
from nncheck.commands.ipython.places import blank_lines_above, in_input, with_places
from nncheck.commands.settings import UsageError, load_settings
from nncheck.facts.runtime import FRAMEWORKS
from nncheck.findings import Finding, Report, Span, family_of
from nncheck.findings.text import TextWriter, printable
from nncheck.rules.outcome import Outcome
from nncheck.runtime.inputs import Input
from nncheck.source import tree
from nncheck.source.cache import Cache
from nncheck.source.cells import Cells
from nncheck.source.file import SourceError
from nncheck.source.store import Sources
from nncheck.source.workers import with_room

Foreign: TypeAlias = Any  # IPython's objects; it does not have to be installed

_watchers: WeakKeyDictionary[Foreign, "_Watcher"] = WeakKeyDictionary()


def load_ipython_extension(shell: Foreign) -> None:
    watcher = _watchers[shell] = _Watcher(shell)
    shell.events.register("pre_run_cell", watcher.before)
    shell.events.register("post_run_cell", watcher.after)


def unload_ipython_extension(shell: Foreign) -> None:
    watcher = _watchers.pop(shell)
    shell.events.unregister("pre_run_cell", watcher.before)
    shell.events.unregister("post_run_cell", watcher.after)


class _Watcher:
    """It never keeps a cell from running."""

    def __init__(self, shell: Foreign) -> None:
        self._inputs: list[str] = shell.history_manager.input_hist_raw
        self._history = History(shell.user_ns)
        self._workspace = Workspace(Cache(None))
        self._running: Run | None = None
        self._shown: dict[Hashable, str] = {}
        """For each finding, the text of the cell under which it was first shown."""
        failed = getattr(shell.history_manager, "exceptions", ())  # from IPython 9.1 on
        for number, text in enumerate(self._inputs[1:], 1):
            with suppress(SourceError):
                if run := self._history.upcoming(number, text):
                    self._history.add(run, 0 if number in failed else None)

    def before(self, info: Foreign) -> None:
        if not info.store_history:  # such as the body of `%%capture`, which is a cell in a cell
            return
        self._running = None
        try:
            self._running = run = self._history.upcoming(len(self._inputs), info.raw_cell)
            report = with_room(lambda: self._check(run)) if run and _may_matter(run) else Report()
        except (SourceError, UsageError) as error:
            report = Report(errors=[str(error)])
        except KeyboardInterrupt:
            report = Report(errors=["the check was interrupted"])
        writer = TextWriter(colour=sys.stderr.isatty())
        *lines, _closing = writer.full(replace(report, errors=[]))
        lines += (f"nncheck did not check this cell: {printable(why)}" for why in report.errors)
        if lines:
            print("\n".join(lines).rstrip(), file=sys.stderr, flush=True)

    def after(self, result: Foreign) -> None:
        if result and result.info.store_history and (run := self._running):
            self._running = None
            if error := result.error_in_exec:
                self._history.add(run, _line_of(error) + blank_lines_above(run.text))
            elif result.success:
                self._history.add(run)

    def _check(self, run: Run) -> Report:
        settings, path, cells = load_settings({}), Path.cwd() / "<cells>", run.cells()
        on_disk, seen = Sources(Cache(None)), self._workspace.sources.seen()
        changed = dict.fromkeys(each for each, was in seen.items() if on_disk.state(each) != was)
        workspace = self._workspace.after({**changed, path: Cells(path, cells)})
        outcomes = outcomes_of([path], workspace, settings, pace=lambda files, _: files)
        # A fault that the cell brings about may stand in a file that it imports.
        for item in outcomes[path].found:
            outcomes.setdefault(Path(item.finding.span.path), Outcome())
        own = [each for each in outcomes if each == path or each.is_relative_to(settings.root)]
        whole = judge(own, outcomes, settings, workspace, Report()).report
        self._workspace = workspace
        report = Report(
            [each for each in whole.findings if self._is_news(each, run)],
            [each for each in whole.unchecked if each.cell and each.cell.number == run.number],
            errors=[*filter(None, [outcomes[path].error])],
        )

        def place(span: Span) -> Span:
            number = span.cell_number
            return in_input(Input(number, cells[number - 1] or ""), span) if number else span

        return with_places(report, place)

    def _is_news(self, finding: Finding, run: Run) -> bool:
        """One that stands elsewhere is shown once; a size error also where its class is used."""
        key = finding.span, finding.code, finding.message
        spans = finding.span, *(note.span for note in finding.notes)
        will_raise = finding.severity == "error" and family_of(finding.code) == "shape"
        return (
            self._shown.setdefault(key, run.text) == run.text
            or any(span.cell_number == run.number for span in spans)
            or (will_raise and finding.symbol.partition(".")[0] in run.called)
        )


def _may_matter(run: Run) -> bool:
    """Whether the cell defines or calls something, and reaches a package that may use torch."""
    if not any(isinstance(node, tree.Call | tree.Definition) for node in tree.walk(*run.body)):
        return False
    packages = run.packages - sys.stdlib_module_names
    if not (packages <= sys.modules.keys() and packages.isdisjoint(FRAMEWORKS)):
        return True
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in packages and isinstance(module, type(sys)):
            # Plain `vars` would wake a module that loads lazily.
            held = object.__getattribute__(module, "__dict__")
            if any(each in held for each in (*FRAMEWORKS, "nn")):
                return True
    return False


def _line_of(error: BaseException) -> int:
    """In the cell that was running."""
    frames = traceback.walk_tb(error.__traceback__)
    return next((line for frame, line in frames if frame.f_code.co_name == "<module>"), 0)
