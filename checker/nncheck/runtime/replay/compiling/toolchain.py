"""Let a backend such as Inductor run its C++ compiler, although a replay may start no process."""

import os
import subprocess
import sys
from collections.abc import Sequence
from itertools import dropwhile
from pathlib import Path
from typing import Any

import torch

from nncheck.runtime.replay.isolation import run_outside
from nncheck.runtime.scope import stack_from

_PASSED_ON = ("check", "cwd", "encoding", "env", "errors", "input", "text", "timeout")


def lend_compiler(cache: Path) -> None:
    """From now on the parent runs what torch's backends would. This is for use in a fork."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache)
    settings = torch._inductor.config
    settings.compile_threads = 1
    settings.fallback_random = True  # or it would draw other numbers than eager
    if hasattr(settings, "cpp_cache_precompile_headers"):
        settings.cpp_cache_precompile_headers = False  # they are kept in a folder of its own
    for name in ("run", "call"):  # `check_output` and `check_call` go through these
        setattr(subprocess, name, _lent(name))


def _lent(name: str) -> Any:  # Any: a function of `subprocess`, here and below
    real = getattr(subprocess, name)

    def run(args: Sequence[str], **options: Any) -> Any:
        callers = (str(frame.f_globals.get("__name__")) for frame in stack_from(sys._getframe(1)))
        if not next(dropwhile("subprocess".__eq__, callers)).startswith("torch._inductor"):
            return real(args, **options)
        kept = {key: options[key] for key in _PASSED_ON if key in options}
        merged = options.get("stderr") == subprocess.STDOUT
        errors = subprocess.STDOUT if merged else subprocess.PIPE
        done = run_outside(args, stdout=subprocess.PIPE, stderr=errors, **kept)
        return done if name == "run" else done.returncode

    return run
