"""Observe a pytest session, in one process or across xdist's workers."""

import os
import signal
import sys
from collections.abc import Generator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import pytest

from nncheck.commands.gate import Command, gate, require_baseline
from nncheck.commands.observation import planned, progress_shown
from nncheck.commands.output import write_output
from nncheck.commands.settings import UsageError, load_settings
from nncheck.commands.verdict import verdict
from nncheck.findings import Report, render
from nncheck.runtime.children import environment_for
from nncheck.runtime.journal import Failure, Journal
from nncheck.runtime.session import Session
from nncheck.runtime.stopping import INTERRUPTED, on_first_stop


class ObservedTests:
    """Each process has its own journal. A worker sends its records to the controller at the end."""

    def __init__(self, config: pytest.Config, flags: Mapping[str, object]) -> None:
        self._config = config
        self._report: Report | None = None
        self._update = bool(flags["update_baseline"])
        cleanup = ExitStack()
        config.add_cleanup(cleanup.close)
        self._handlers = cleanup.enter_context(ExitStack())  # they outlast the journal's folder
        self._workers = 0
        self._replaying = self._tests_are_over = self._is_shown = False
        try:
            self._settings = load_settings(flags)
            require_baseline(self._settings, update=self._update, command="pytest")
            self._plan = cleanup.enter_context(planned(self._settings))
        except UsageError as error:
            raise pytest.UsageError(f"nncheck: {error}") from error
        self._journal = Journal(Path(self._plan.journal))
        self._session = Session(self._plan)
        self._session.watch_program()
        cleanup.enter_context(self._session.finish_at_exit(self._conclude_abruptly))
        cleanup.callback(self._session.finish, replay=False)

    def pytest_sessionstart(self) -> None:
        """Observe the Pythons that tests start. xdist's workers each have this plugin instead."""
        if self._config.pluginmanager.has_plugin("dsession"):  # no test runs in this process
            self._handlers.enter_context(on_first_stop(self._stop_workers))
        else:
            self._session.watch_children()
            patch = pytest.MonkeyPatch()
            self._config.add_cleanup(patch.undo)
            for name, value in environment_for(self._plan, os.environ).items():
                patch.setenv(name, value)

    @pytest.hookimpl(tryfirst=True)
    def pytest_exception_interact(self, call: "pytest.CallInfo[object]") -> None:
        """A test, a fixture or an import has failed. This is not called for an `xfail`."""
        if call.excinfo:
            self._session.explain(call.excinfo.value)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:  # Any: xdist's WorkerController is untyped
        self._workers += 1
        node.workerinput["nncheck"] = self._plan.journal

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:  # Any: xdist's WorkerController is untyped
        sent = getattr(node, "workeroutput", {}).get("nncheck")
        if sent is None:
            self._journal.write(Failure("a test worker crashed, and its observations were lost"))
        else:
            self._journal.adopt(node.gateway.id, sent)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        self._tests_are_over = True
        yield  # session fixtures end first
        if self._config.option.collectonly:
            return
        self._finish(replay=session.exitstatus != pytest.ExitCode.INTERRUPTED)
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["nncheck"] = self._journal.contents()
            return
        session.exitstatus = self._conclude(session.exitstatus)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._report is not None:
            self._is_shown = True
            terminalreporter.section("nncheck")
            form = "text" if self._settings.output else self._settings.format
            terminalreporter.write(render(self._report, form, colour=terminalreporter.hasmarkup))

    def _conclude(self, status: int) -> int:
        """Make the report, and give the session's exit code."""
        outcome = verdict(self._plan, self._settings)
        report = self._report = outcome.report
        if status != pytest.ExitCode.OK:
            report.errors.insert(0, f"pytest ended with exit code {int(status)}")
        complete = self._tests_are_over and not self._depends_on_last_run()
        try:
            sight = outcome.sight(self._command(), complete=complete)
            gate(report, self._settings, sight, update=self._update)
            write_output(report, self._settings)
        except UsageError as error:
            report.errors.append(str(error))
        return status or report.exit_code

    def _conclude_abruptly(self, status: int) -> int:
        """A test or a hook has called `os._exit`. xdist takes that for a crash of its worker."""
        if hasattr(self._config, "workeroutput") or self._config.option.collectonly:
            return status
        if not self._tests_are_over:
            self._journal.write(Failure("`os._exit` ended the session before its last test"))
        plugins = self._config.pluginmanager
        status = (
            self._conclude(status) if self._report is None else status or self._report.exit_code
        )
        if capture := plugins.get_plugin("capturemanager"):
            capture.suspend_global_capture()
        if not self._is_shown and (reporter := plugins.get_plugin("terminalreporter")):
            reporter.line("")
            self.pytest_terminal_summary(reporter)
            reporter.flush()
        return status

    def _finish(self, *, replay: bool) -> None:
        """The tests are over, so a signal now ends only the replay. The journal tells of it."""
        self._handlers.enter_context(on_first_stop(self._stop_replay))
        self._replaying = True
        try:
            if controller := getattr(self._config, "workerinput", {}).get("nncheck"):
                with suppress(OSError):  # it may be on another machine
                    Path(controller, f"{os.getpid()}.replaying").touch()
            with progress_shown(self._plan, self._show):
                self._session.finish(replay=replay)
            self._replaying = False
        except KeyboardInterrupt:
            self._journal.write(INTERRUPTED)

    def _stop_replay(self) -> None:
        if self._replaying:
            raise KeyboardInterrupt

    def _stop_workers(self) -> None:
        """Wait for the findings of the workers if all of them are past their tests."""
        self._journal.write(INTERRUPTED)
        replaying = [int(path.stem) for path in self._journal.folder.glob("*.replaying")]
        for worker in replaying:
            with suppress(OSError):
                os.kill(worker, signal.SIGTERM)
        if len(replaying) < max(1, self._workers):
            raise KeyboardInterrupt

    def _command(self) -> Command:
        """The session, told from a partial one by what selects its tests."""
        config = self._config
        named = config.args if config.args_source is pytest.Config.ArgsSource.ARGS else []
        filters = ("keyword", "markexpr", "deselect", "ignore", "ignore_glob")
        chosen = [f"{name}={value}" for name in filters if (value := config.getoption(name, None))]
        return Command.of("pytest", self._settings, [*named, *chosen])

    def _depends_on_last_run(self) -> bool:
        return any(self._config.getoption(name, False) for name in ("lf", "stepwise"))

    def _show(self, text: str) -> None:
        if hasattr(self._config, "workeroutput"):
            print(text, file=sys.stderr, flush=True)
        elif reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            reporter.write(f"\n{text}")
            reporter.flush()
