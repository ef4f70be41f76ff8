"""Tell the hooks that belong to a module from those that only watch it for a while."""

import re
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

from torch.nn import Module
from torch.utils.hooks import RemovableHandle

from nncheck.facts.runtime import HOOK_REGISTRARS, HOOK_TABLES
from nncheck.runtime.journal import Place
from nncheck.runtime.replay.jobs import Job
from nncheck.runtime.scope import Scope
from nncheck.runtime.taps import Listener, OnEntry, Taps

_TEST_FILE = re.compile(r"(test.*|.*_test|conftest)\.py")


class PassingHooks(Listener):
    """Keeps from replay each hook that a test attaches, and each that is removed again.

    A hook is known by the id of its handle, which is its key in the module and in every copy.
    """

    def __init__(self, scope: Scope) -> None:
        self.sites: dict[int, Place] = {}
        """The line that attached each hook of a call."""
        self._scope = scope
        self._from_tests: set[int] = set()
        self._jobs: dict[int, list[Job]] = {}

    def start(self, taps: Taps) -> None:
        taps.attach(vars(RemovableHandle)["__init__"], self)
        taps.attach(vars(RemovableHandle)["remove"], OnEntry(self._on_removal))

    def copied(self, module: Module, job: Job) -> None:
        for each in module.modules():
            for hook in (key for table in HOOK_TABLES for key in vars(each).get(table, ())):
                if hook in self.sites:
                    job.hook_sites[hook] = self.sites[hook]
                if hook in self._from_tests:
                    job.leave_out_hook(hook)
                else:
                    self._jobs.setdefault(hook, []).append(job)

    def leave(self, frame: FrameType, handle: Any, result: object) -> None:  # Any: a handle
        registrar = frame.f_back
        if registrar and (caller := registrar.f_back):
            code = caller.f_code
            if code.co_name != "__init__" and _TEST_FILE.fullmatch(Path(code.co_filename).name):
                self._from_tests.add(handle.id)
            if registrar.f_code.co_name in HOOK_REGISTRARS and (site := self._scope.caller(caller)):
                self.sites[handle.id] = site

    def _on_removal(self, frame: FrameType, values: tuple[Any, ...]) -> None:  # Any: a handle
        hook = getattr(values[0], "id", -1)
        self._from_tests.discard(hook)
        self.sites.pop(hook, None)
        for job in self._jobs.pop(hook, ()):
            with suppress(OSError):  # the journal tells of a full disk
                job.leave_out_hook(hook)
