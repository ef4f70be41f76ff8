"""`nncheck run`: start the user's program in a Python of its own, and report on it."""

import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

from nncheck import runtime
from nncheck.commands.observation import planned, progress_shown
from nncheck.commands.settings import Settings, UsageError
from nncheck.commands.verdict import verdict
from nncheck.findings import Report
from nncheck.runtime.plan import Plan

_STARTUP = Path(runtime.__file__).with_name("startup")


def run(program: list[str], settings: Settings) -> Report:
    """`program` is what follows `python` on a command line."""
    with planned(settings) as plan:
        failure = execute(program, plan)
        report = verdict(plan, settings)
    if failure:
        report.errors.insert(0, failure)
    return report


def execute(program: list[str], plan: Plan) -> str | None:
    """Run the program under observation. If it fails, say how."""
    if program[0] != "-m" and not Path(program[0]).exists():
        raise UsageError(f"there is no script {program[0]!r}; to run a module, put -m before it")
    paths = os.pathsep.join(filter(None, (str(_STARTUP), os.environ.get("PYTHONPATH"))))
    environment = os.environ | {"PYTHONPATH": paths, "NNCHECK_PLAN": plan.as_text()}
    with (
        progress_shown(plan, partial(print, file=sys.stderr, flush=True)),
        subprocess.Popen([sys.executable, *program], env=environment, close_fds=False) as process,
    ):
        # The terminal sends Ctrl-C to the program too. Outlive it, to report and to clean up.
        handlers = {
            signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None),
            signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: process.terminate()),
        }
        try:
            status = process.wait()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
    if status < 0:
        return f"the program was ended by {signal.Signals(-status).name}"
    return f"the program failed with exit code {status}" if status else None
