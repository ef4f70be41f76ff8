"""Outlive the signals that are meant for the user's program, and let each reach it once."""

import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue

_STOPS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
_NOTICES = ("SIGUSR1", "SIGUSR2")  # as a job scheduler sends before it stops a job
_SECONDS_FOR_A_PAIR = 0.1  # `timeout` signals its child, and then its whole process group


@contextmanager
def signals_relayed(program: "subprocess.Popen[bytes]") -> Iterator[list[int]]:
    """The result fills with the signals that asked to stop. Ignored ones stay so, for `nohup`."""
    stops: list[int] = []
    received: SimpleQueue[int] = SimpleQueue()

    def handle(number: int, _: object) -> None:
        if signal.Signals(number).name in _STOPS:
            stops.append(number)
        received.put(number)

    with ExitStack() as undo:
        for number in signal.Signals:
            if number.name in _STOPS + _NOTICES and signal.getsignal(number) != signal.SIG_IGN:
                undo.callback(signal.signal, number, signal.signal(number, handle))
        if sys.platform != "win32":  # whose console tells each of its processes
            relay = threading.Thread(target=_relay, args=(received, program, _bystander()))
            relay.start()
            undo.callback(relay.join)
            undo.callback(received.put, 0)
        yield stops


def _bystander() -> "subprocess.Popen[bytes]":
    """A process that dies of a signal to the whole group, which the program has then had too."""
    return subprocess.Popen(
        ["/bin/sh", "-c", "ulimit -c 0; read line"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def _relay(
    received: SimpleQueue[int],
    program: "subprocess.Popen[bytes]",
    bystander: "subprocess.Popen[bytes]",
) -> None:
    """Until it receives 0."""
    numbers: set[int] = set()
    while 0 not in numbers and (first := received.get()):
        time.sleep(_SECONDS_FOR_A_PAIR)
        numbers = {first, *(received.get() for _ in range(received.qsize()))}
        if bystander.poll() is None:
            for number in numbers - {0}:
                program.send_signal(number)
        else:
            bystander.communicate()
            bystander = _bystander()
    bystander.communicate()
