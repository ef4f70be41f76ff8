"""Parse the arguments and hand over to a command."""

import argparse
import atexit
import gc
import io
import os
import select
import signal
import sys
import traceback
from collections.abc import Iterable, Sequence

from nncheck.cli import annotate, check, effects, explain, run, server, shapes
from nncheck.commands.settings import UsageError
from nncheck.findings.text import printable
from nncheck.source.workers import end_workers

# Each adds its parser, with a `handler` that imports what it needs only when it is called.
_COMMANDS = (check, run, shapes, annotate, effects, server, explain)


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # a tenth of a run that finds all in the cache

        print(f"nncheck {version('nncheck')}")
        parser.exit()


def _drop_unread_output() -> bool:
    """Whether the reader has left, as `head` does. Python would complain at its last flush."""
    if sys.platform != "win32":
        poll = select.poll()
        poll.register(sys.stdout, select.POLLERR | select.POLLHUP)
        if not poll.poll(0):
            return False
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return True


def _ignore(numbers: Iterable[signal.Signals]) -> None:
    for number in numbers:
        signal.signal(number, signal.SIG_IGN)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="nncheck",
        description="Find mistakes in PyTorch models: sizes that do not fit, false type "
        "annotations, and code that torch.compile, torch.export or TorchScript cannot handle.",
        epilog="Start with `nncheck check`. The exit code is 0 if nothing was found, 1 if there "
        "are findings, and 2 if nncheck could not finish checking.",
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for command in _COMMANDS:
        command.add_parser(commands)
    options = parser.parse_args(arguments)
    atexit.register(gc.freeze)  # or Python's last collections would walk every tree
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # As on Ctrl-C, so that temporary files are removed.
    handlers = {
        number: signal.signal(number, signal.default_int_handler)
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        code = int(options.handler(options))
        sys.stdout.flush()
        return code
    except (UsageError, OSError) as error:
        if not (isinstance(error, BrokenPipeError) and _drop_unread_output()):
            print(f"nncheck: error: {printable(str(error))}", file=sys.stderr)
    except KeyboardInterrupt:
        try:
            _ignore(handlers)
        except KeyboardInterrupt:  # `timeout` and CI runners signal the process and then its group
            _ignore(handlers)
        end_workers()
        print("nncheck: interrupted", file=sys.stderr)
    except Exception:  # Python's own exit code would be 1, which here means findings
        traceback.print_exc()
        print("nncheck: error: this is a fault in nncheck", file=sys.stderr)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return 2
