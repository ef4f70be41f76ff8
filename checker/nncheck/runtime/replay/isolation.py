"""Run some work in a fork of this process, where it may abort, hang or spoil torch's state."""

import faulthandler
import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import TypeAlias, TypeVar

import torch

from nncheck.runtime.quiet import no_warnings, one_line

_Result = TypeVar("_Result")
Announce: TypeAlias = Callable[[str], None]
"""Tells the parent which stage the work has reached."""


@dataclass(frozen=True, slots=True)
class Lost:
    """Work that gave no result. `crashed` is false for an ordinary exception."""

    stage: str
    how: str
    crashed: bool


def can_isolate() -> bool:
    return "fork" in multiprocessing.get_all_start_methods()


def isolated(work: Callable[[Announce], _Result], seconds: int) -> _Result | Lost:
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(work, sender, seconds))
    with no_warnings():  # about threads, which the child does not rely on
        process.start()
    sender.close()
    stage, deadline = "", time.monotonic() + seconds
    try:
        while receiver.poll(max(0, deadline - time.monotonic())):
            kind, content = receiver.recv()
            if kind == "result":
                result: _Result = content
                return result
            if kind == "error":
                return Lost(stage, content, crashed=False)
            stage = content
        return Lost(stage, f"did not finish in {seconds} seconds", crashed=True)
    except EOFError:
        process.join(1)
        code = process.exitcode or 0
        how = f"signal {signal.Signals(-code).name}" if code < 0 else f"exit code {code}"
        return Lost(stage, f"ended the process with {how}", crashed=True)
    finally:
        assert process.pid is not None
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()
        process.close()
        receiver.close()


def _serve(work: Callable[[Announce], object], sender: Connection, seconds: int) -> None:
    try:
        _withdraw(seconds)
        sender.send(("result", work(lambda stage: sender.send(("stage", stage)))))
    except BaseException as error:
        sender.send(("error", one_line(error)))
    finally:
        os._exit(0)


def _withdraw(seconds: int) -> None:
    """Make this fork silent and short-lived."""
    import resource  # not on Windows, where nothing forks

    os.setpgid(0, 0)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    signal.alarm(seconds + 10)  # for native code that never lets that thread run
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.disable()
    gc.freeze()  # a collection would go through, and so copy, all of the program's objects
    sys.settrace(None)
    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 1)
    os.dup2(null, 2)
    sys.stdout = sys.stderr = os.fdopen(null, "w", encoding="utf-8")
    warnings.simplefilter("ignore")
    logging.disable()
    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.killpg(0, signal.SIGKILL)
