"""Have the Pythons that the program starts observed, also in an environment of its own making."""

import inspect
import os
import re
import subprocess
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import wraps
from itertools import takewhile
from pathlib import Path
from typing import Any

from nncheck.runtime.journal import Journal, Place, Skip
from nncheck.runtime.plan import Plan
from nncheck.runtime.scope import Scope

PLAN_VARIABLE = "NNCHECK_PLAN"
_STARTUP = str(Path(__file__).with_name("startup"))
_PYTHON = re.compile(r"python[\d.]*t?(\.exe)?")
_DEAF = re.compile(r"-[bBdiOPqRsuvx]*[IES].*")
_SUBJECT = "a process that starts here"


def environment_for(plan: Plan, given: Mapping[str, str]) -> dict[str, str]:
    """The variables to add, so that each Python that starts is observed."""
    paths = list(filter(None, given.get("PYTHONPATH", "").split(os.pathsep)))
    paths = paths if _STARTUP in paths else [_STARTUP, *paths]
    return {"PYTHONPATH": os.pathsep.join(paths), PLAN_VARIABLE: plan.as_text()}


class Children:
    def __init__(self, plan: Plan, scope: Scope, journal: Journal) -> None:
        self._plan = plan
        self._scope = scope
        self._journal = journal
        self._started: dict[int, Place] = {}
        self._undo = ExitStack()

    def start(self) -> None:
        real = vars(subprocess.Popen)["_execute_child"]
        signature = inspect.signature(real)

        @wraps(real)
        def execute(*arguments: Any) -> None:  # Any: private to `subprocess`, here and below
            bound, place = signature.bind(*arguments), None
            with suppress(Exception):  # odd arguments are for `subprocess` to refuse
                place = self._prepare(bound.arguments)
            real(*bound.args)
            if place:
                self._started[arguments[0].pid] = place

        subprocess.Popen._execute_child = execute  # type: ignore[attr-defined]  # private
        self._undo.callback(setattr, subprocess.Popen, "_execute_child", real)

    def finish(self) -> None:
        self._undo.close()
        for pid, place in self._started.items() if hasattr(os, "waitid") else ():
            with suppress(OSError):  # it has been waited for
                if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
                    reason = "it was still running when the program ended"
                    self._journal.write(Skip(place, f"the rest of {_SUBJECT}", reason))

    def _prepare(self, call: dict[str, Any]) -> Place | None:
        """Complete the environment. Gives the user's line, if that starts a Python."""
        command = call["args"]
        words = [command] if isinstance(command, str | bytes | os.PathLike) else list(command)
        program, *rest = map(os.fsdecode, words)
        is_python = bool(_PYTHON.fullmatch(Path(program).name))
        given = os.environ if call["env"] is None else call["env"]
        if PLAN_VARIABLE in given or is_python:
            # A plan that is there may be that of a `nncheck run` which the program starts.
            needed = environment_for(self._plan, given)
            needed[PLAN_VARIABLE] = given.get(PLAN_VARIABLE, needed[PLAN_VARIABLE])
            if any(given.get(name) != value for name, value in needed.items()):
                call["env"] = {**given, **needed}
        caller = sys._getframe(2)
        while caller.f_back and caller.f_globals is vars(subprocess):
            caller = caller.f_back
        if not (is_python and self._scope.has_module(caller.f_globals)):
            return None  # the helper processes of libraries run no modules
        place = self._scope.caller(caller)
        if place and any(map(_DEAF.fullmatch, takewhile(lambda word: word[:1] == "-", rest))):
            reason = "a Python with `-I`, `-E` or `-S` cannot be observed"
            self._journal.write(Skip(place, _SUBJECT, reason))
        return place
