"""Modules whose code leaves traces. Each deed is done once, by a class named after it.

It prints what the outside has seen, once its replays are over.
"""

import atexit
import ctypes
import logging
import mmap
import multiprocessing
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from multiprocessing import shared_memory
from os import remove
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

MAIN = os.getpid()
out = Path(sys.argv[1])
out.mkdir()
for name in ("moved", "removed", "cut", "lines"):
    (out / name).write_text("1\n2\n3\n" * 9)

log = (out / "log").open("w")
unbuffered = (out / "unbuffered").open("w+b", buffering=0)
lines = (out / "lines").open("rb", buffering=0)
logger = logging.getLogger("deeds")
logger.addHandler(logging.FileHandler(out / "logging"))
array = np.memmap(out / "array", "f4", "w+", shape=1)
with (out / "mapped").open("w+b") as file:
    file.truncate(1)
    mapped = mmap.mmap(file.fileno(), 1)
anonymous = mmap.mmap(-1, 1)
shared = torch.zeros(1).share_memory_()
shared_array = shared.numpy()
counter = multiprocessing.Value("i")
block = shared_memory.SharedMemory(create=True, size=1)
database = sqlite3.connect(out / "database")
database.execute("create table steps (n)")
pipe_out, pipe_in = os.pipe()
near, far = socket.socketpair()
server = socket.create_server(("127.0.0.1", 0))
listener, sender = (socket.socket(type=socket.SOCK_DGRAM) for _ in "ab")
listener.bind(("127.0.0.1", 0))
SERVER, LISTENER = server.getsockname(), listener.getsockname()
signals = []
signal.signal(signal.SIGUSR1, lambda *_: signals.append(1))


def text() -> str:
    """What the program writes differs from what its replays would."""
    return "program" if os.getpid() == MAIN else "replay"


def opens():
    for mode in "wa":
        with (out / mode).open(mode) as file:
            file.write(text())
    assert (out / "w").read_text() == text()
    with tarfile.open(out / "tar", "w") as archive:
        archive.addfile(tarfile.TarInfo(text()))


def uses_os():
    descriptor = os.open(out / "os", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.write(descriptor, b"x")
    os.close(descriptor)
    (out / text() / "deep").mkdir(parents=True, exist_ok=True)
    (out / text() / "deep" / "touched").touch()
    assert (out / text() / "deep" / "touched").exists()
    shutil.copy(out / "os", out / text())


def saves():
    np.save(out / "numpy.npy", np.array(text()))
    torch.save(text(), out / "torch")
    assert torch.load(out / "torch") == np.load(out / "numpy.npy") == text()


def replaces():
    with tempfile.NamedTemporaryFile("w", dir=out, delete=False) as file:
        file.write(text())
    Path(file.name).replace(out / "atomic")
    if text() == "replay" and (out / "moved").exists():
        (out / "moved").rename(out / "elsewhere")
        remove(out / "removed")  # noqa: PTH107  # bound before the replay
        shutil.rmtree(out / "program")
        assert not any((out / name).exists() for name in ("moved", "removed", "program"))


def uses_temporary_files():
    with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as file:
        shutil.copy(file.name, folder)
    with tempfile.TemporaryFile() as file:
        file.write(b"x")


def uses_open_files():
    print(text(), file=log, flush=text() == "replay")
    unbuffered.write(b"x")
    lines.read(2)
    logger.error(text())
    print(text(), flush=True)


def writes_memory():
    array[0] += 1
    array.flush()
    for each in (mapped, anonymous, block.buf):
        each[0] += 1
    shared_array[0] += 1
    with counter.get_lock():
        counter.value += 1


def sends():
    os.write(pipe_in, b"x")
    near.sendall(b"x")
    sender.sendto(b"x", LISTENER)


def ignores_refusals():
    os.system(f"echo x >> '{out}/shell'")
    ctypes.CDLL(None).creat(bytes(out / f"native {text()}"), 0o600)


def truncates():
    os.truncate(out / "cut", len(text()))


def inserts():
    database.execute("insert into steps values (1)")
    database.commit()


def opens_a_database():
    with sqlite3.connect(out / "second") as second:
        second.execute(f"create table if not exists {text()} (n)")


def connects():
    socket.create_connection(SERVER).close()


def starts_a_process():
    subprocess.run(["mkdir", "-p", out / f"started by {text()}"], check=True)


def signals_the_program():
    os.kill(MAIN, signal.SIGUSR1)


class Doer(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if not torch.jit.is_scripting():
            self.deed()
        return x + 1


DEEDS = (opens, uses_os, saves, replaces, uses_temporary_files, uses_open_files, writes_memory)
DEEDS += (sends, ignores_refusals, truncates, inserts, opens_a_database, connects)
for deed in (*DEEDS, starts_a_process, signals_the_program):
    members = {"deed": staticmethod(deed), "__module__": __name__}
    type(deed.__name__, (Doer,), members)()(torch.ones(1))


def waiting(take):
    count = 0
    try:
        while take():
            count += 1
    except BlockingIOError:
        return count


@atexit.register
def tell():
    os.set_blocking(pipe_out, False)
    for each in (far, server, listener):
        each.setblocking(False)
    takers = (lambda: os.read(pipe_out, 1), lambda: far.recv(1), lambda: listener.recv(1))
    print("received", *map(waiting, (*takers, server.accept)), len(signals))
    print("memory", anonymous[0], block.buf[0], shared.item(), counter.value)
    print("positions", lines.tell(), unbuffered.tell())
    block.unlink()
