"""Make a new fork silent, short-lived and unable to leave a trace."""

import faulthandler
import gc
import logging
import os
import resource
import signal
import sys
import tempfile
import threading
import warnings
from contextlib import suppress

from nncheck.runtime.sandbox import kernel, shadow
from nncheck.runtime.sandbox.inheritance import disinherit

_GRACE_SECONDS = 10


def confine(room: str, folder: str, line: int, seconds: int, holders: shadow.Holders) -> None:
    """Only `room` stays writable. `folder`, inside it, is this fork's own.

    `line` is the one descriptor that is kept. The fork ends when its other end is closed.
    """
    gc.freeze()  # a collection would copy all of the program's objects, and finalise some
    os.setpgid(0, 0)  # Ctrl-C is for the parent
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)) or number == signal.SIGALRM:
            signal.signal(number, signal.SIG_DFL)
    signal.alarm(seconds + _GRACE_SECONDS)  # for native code that never lets a thread run
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.disable()
    sys.settrace(None)
    sys.setprofile(None)

    disinherit(folder, kept={line})
    kernel.restrict(room)
    sys.stdout = sys.stderr = os.fdopen(os.dup(1), "w", encoding="utf-8")
    shadow.install(room, folder, holders)
    tempfile.tempdir = folder
    sys.dont_write_bytecode = True
    warnings.simplefilter("ignore")
    logging.disable()
    threading.Thread(target=_end_with, args=(line,), daemon=True).start()


def _end_with(line: int) -> None:
    with suppress(OSError):
        os.read(line, 1)
    os.kill(os.getpid(), signal.SIGKILL)
