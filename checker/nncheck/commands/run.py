"""`nncheck run`: start the user's program in a Python of its own, and report on it."""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from nncheck.commands.gate import Command, gate, require_baseline
from nncheck.commands.observation import planned, progress_shown
from nncheck.commands.relay import signals_relayed
from nncheck.commands.settings import Settings, UsageError
from nncheck.commands.verdict import NOTHING_OBSERVED, Verdict, verdict
from nncheck.findings import Report, shown_path
from nncheck.runtime.children import environment_for
from nncheck.runtime.plan import Plan
from nncheck.source.notebook import is_notebook


def run(program: list[str], settings: Settings, *, update: bool = False) -> Report:
    """`program` is what follows `python` on a command line. `update` is for the baseline."""
    require_baseline(settings, update=update)
    with planned(settings) as plan:
        outcome = observe(program, plan, settings)
    if program[0] == "-m":
        command = Command.of(f"run -m {program[1]}", settings, program[2:])
    else:
        command = Command.of(
            f"run {Path(program[0]).name}",
            settings,
            [*Path(shown_path(program[0])).parts[:-1], *program[1:]],
        )
    gate(outcome.report, settings, outcome.sight(command), update=update)
    return outcome.report


def observe(program: list[str], plan: Plan, settings: Settings, **options: Any) -> Verdict:
    """Run the program to its end. Any: `options` are those of `subprocess.Popen`."""
    failure, interrupted = _execute(program, plan, options)
    outcome = verdict(plan, settings)
    if failure:
        others = (error for error in outcome.report.errors if error != NOTHING_OBSERVED)
        outcome.report.errors = [failure, *others]
    return replace(outcome, interrupted=interrupted)


def _execute(program: list[str], plan: Plan, options: dict[str, Any]) -> tuple[str | None, bool]:
    """Run the program under observation. Say how it failed, and whether the user stopped it."""
    if program[0] != "-m" and not Path(program[0]).exists():
        raise UsageError(f"there is no script {program[0]!r}; to run a module, put -m before it")
    if is_notebook(Path(program[0])):
        raise UsageError(
            f"{program[0]} is a notebook, which Python cannot run; "
            "use `nncheck check` on it, or call `nncheck.verify` in a cell"
        )
    environment = os.environ | environment_for(replace(plan, launcher=os.getpid()), os.environ)
    with (
        progress_shown(plan, partial(print, file=sys.stderr, flush=True)),
        subprocess.Popen(
            [sys.executable, *program], env=environment, close_fds=False, **options
        ) as process,
        signals_relayed(process) as stops,
    ):
        status = process.wait()
    if status < 0:
        return f"the program was ended by {signal.Signals(-status).name}", bool(stops)
    if status:
        return f"the program failed with exit code {status}", bool(stops)
    return "the run was interrupted" if stops else None, bool(stops)
