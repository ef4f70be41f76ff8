"""Cut a fork off from what it shares with its parent: open files, connections and mapped memory.

Each is replaced by something private that is as like it as can be, so that most code runs on.
"""

import _socket  # the program may have replaced what `socket` has
import ctypes
import fcntl
import mmap
import os
import socket
import stat
import sys
import tempfile
import threading
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

from nncheck.runtime.room import lack_of_room
from nncheck.runtime.sandbox.kernel import Unconfinable
from nncheck.runtime.sandbox.shadow import LARGEST_COPY

_MAP_FIXED, _MAP_NORESERVE = 0x10, 0x4000
_LONGEST_PATH = 1024


def disinherit(folder: str, kept: Collection[int]) -> None:
    """Replace all descriptors but those `kept`. Private files are made in `folder`."""
    descriptors = {}
    for number in map(int, os.listdir("/proc/self/fd" if sys.platform == "linux" else "/dev/fd")):  # noqa: PTH208
        with suppress(OSError):  # one was that of the listing
            descriptors[number] = os.fstat(number)
    if sys.platform == "linux":
        _unshare_memory(descriptors)
    elif any(
        stat.S_ISREG(status.st_mode) and status.st_nlink and _access(number) == os.O_RDWR
        for number, status in descriptors.items()
    ):
        raise Unconfinable("the program may have mapped a file into memory for writing")
    null = os.open(os.devnull, os.O_RDWR)
    sinks = cache(_socket_to_nowhere)
    for number, status in descriptors.items():
        if number in kept:
            continue
        if number > 2 and stat.S_ISSOCK(status.st_mode):
            os.dup2(sinks(_takes_addresses(number)), number)
        elif number > 2 and (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            try:
                _make_private(number, status, folder)
            except OSError as error:
                if lack_of_room(error):
                    raise
                os.dup2(null, number)
        else:
            os.dup2(null, number)


def _access(number: int) -> int:
    return fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE


def _make_private(number: int, status: os.stat_result, folder: str) -> None:
    """Even a read would move the position that the parent reads from."""
    access = _access(number)
    copied = access == os.O_RDWR and status.st_size <= LARGEST_COPY
    if copied or access == os.O_WRONLY:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.pread(number, status.st_size, 0) if copied else b"")
            private = os.dup(file.fileno())
    elif sys.platform == "darwin":
        path = fcntl.fcntl(number, fcntl.F_GETPATH, bytes(_LONGEST_PATH))
        private = os.open(path.rstrip(b"\0"), os.O_RDONLY)
    else:
        private = os.open(f"/proc/self/fd/{number}", os.O_RDONLY)
    if stat.S_ISREG(status.st_mode):
        os.lseek(private, os.lseek(number, 0, os.SEEK_CUR), os.SEEK_SET)
    os.dup2(private, number)
    os.close(private)


def _takes_addresses(number: int) -> bool:
    """Asked directly: a socket object might change flags that the parent shares."""
    kind, size = ctypes.c_int(), ctypes.c_int(ctypes.sizeof(ctypes.c_int))
    option = (socket.SOL_SOCKET, socket.SO_TYPE, ctypes.byref(kind), ctypes.byref(size))
    ctypes.CDLL(None).getsockopt(number, *option)
    return kind.value == socket.SOCK_DGRAM


def _socket_to_nowhere(takes_addresses: bool) -> int:
    """It takes all that is sent, and has nothing to say."""
    # On Linux, this kind ignores the address that `sendto` gives.
    packets = takes_addresses and sys.platform == "linux"
    near, far = _socket.socketpair(
        socket.AF_UNIX, socket.SOCK_SEQPACKET if packets else socket.SOCK_STREAM
    )
    far.settimeout(None)
    far.shutdown(socket.SHUT_WR)
    near.setblocking(True)

    def drain() -> None:
        while far.recv(1 << 16):
            pass

    threading.Thread(target=drain, daemon=True).start()
    return near.detach()


def _unshare_memory(descriptors: dict[int, os.stat_result]) -> None:
    """Make each shared mapping private: a memory-mapped array, a shared tensor, a semaphore."""
    by_inode = {(status.st_dev, status.st_ino): number for number, status in descriptors.items()}
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        span, rights, offset, device, inode, *name = line.split(maxsplit=5)
        if rights[1::2] != b"ws":
            continue
        start, stop = (int(each, 16) for each in span.split(b"-"))
        path = os.fsdecode(b"".join(name))
        identity = os.makedev(*(int(each, 16) for each in device.split(b":"))), int(inode)
        number = by_inode.get(identity)
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                _map(start, stop, file.fileno(), int(offset, 16))
        elif not path.endswith(" (deleted)") and not path.startswith("[anon_shmem"):
            _map(start, stop)  # a device's memory, which even a read may disturb
        elif number is not None and _access(number) != os.O_WRONLY:
            _map(start, stop, number, int(offset, 16))
        else:
            contents = bytes((ctypes.c_char * (stop - start)).from_address(start))
            _map(start, stop)
            ctypes.memmove(start, contents, len(contents))


def _map(start: int, stop: int, descriptor: int = -1, offset: int = 0) -> None:
    flags = mmap.MAP_PRIVATE | _MAP_FIXED | _MAP_NORESERVE | mmap.MAP_ANONYMOUS * (descriptor < 0)
    arguments = (start, stop - start, mmap.PROT_READ | mmap.PROT_WRITE, flags, descriptor, offset)
    remap = ctypes.CDLL(None, use_errno=True).mmap
    remap.restype = ctypes.c_void_p
    if remap(*map(ctypes.c_long, arguments)) != start:
        raise Unconfinable(f"shared memory stays shared ({os.strerror(ctypes.get_errno())})")
