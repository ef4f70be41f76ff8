"""Have the kernel refuse writes to files, sockets, new processes and signals to others.

This holds for native code too. It guards against accidents, not against code that wants to get out.
"""

import ctypes
import errno
import json
import os
import socket
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

from nncheck.runtime.privacy import causes

KEY = 0x6E6E63
"""Given as `dir_fd`, this lets a write pass. Beside an absolute path it has no other meaning."""

_FILES, _NETWORK, _PROCESSES = errno.EROFS, errno.ENETDOWN, errno.EPERM
_DEEDS = {
    _FILES: "changes a file",
    _NETWORK: "opens a socket",
    _PROCESSES: "starts or signals a process",
}
_REFUSED_DATABASE = ("SQLITE_CANTOPEN", "SQLITE_READONLY")
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

# Linux's numbers for its system calls, on each of these machines. Arm lacks the older calls.
_MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_Numbers = dict[str, tuple[int, ...]]
_SECCOMP = (317, 277)
_REFUSED: dict[int, _Numbers] = {
    _FILES: {
        "creat": (85,), "mkdir": (83,), "rmdir": (84,), "unlink": (87,), "rename": (82,),
        "link": (86,), "linkat": (265, 37), "symlink": (88,), "symlinkat": (266, 36),
        "mknod": (133,), "mknodat": (259, 33), "truncate": (76, 45),
        "chmod": (90,), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452),
        "chown": (92,), "fchown": (93, 55), "lchown": (94,), "fchownat": (260, 54),
        "utime": (132,), "utimes": (235,), "futimesat": (261,), "utimensat": (280, 88),
        "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7),
        "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
        "setxattrat": (463, 463), "removexattrat": (466, 466),
    },
    _NETWORK: {"socket": (41, 198), "connect": (42, 203), "bind": (49, 200)},
    _PROCESSES: {
        "fork": (57,), "vfork": (58,), "execve": (59, 221), "execveat": (322, 281),
        "pidfd_send_signal": (424, 424), "rt_sigqueueinfo": (129, 138),
        "shmat": (30, 196), "msgsnd": (69, 189), "msgrcv": (70, 188), "mq_open": (240, 180),
        "semop": (65, 193), "semtimedop": (220, 192),
    },
    # A filter cannot read the arguments of these. Their callers fall back to the older calls.
    errno.ENOSYS: {"clone3": (435, 435), "openat2": (437, 437), "io_uring_setup": (425, 425)},
}  # fmt: skip
_KEYED: _Numbers = {
    "mkdirat": (258, 34),
    "unlinkat": (263, 35),
    "renameat": (264, 38),
    "renameat2": (316, 276),
}
_OPEN, _OPENAT, _CLONE, _KILL, _TGKILL = (2,), (257, 56), (56, 220), (62, 129), (234, 131)
_CLONE_THREAD = 0x10000

# A filter is a program in classic BPF, which reads a `struct seccomp_data`: see seccomp(2).
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER_AT, _MACHINE_AT, _ARGUMENTS_AT = 0, 4, 16
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_NO_NEW_PRIVILEGES, _SET_FILTER, _ALL_THREADS = 38, 1, 1


class Unconfinable(Exception):
    """This system cannot keep a fork from leaving traces. The message says why."""


def restrict(room: str) -> None:
    """From now on this process can write only with `KEY`; on macOS, only below `room`."""
    system = ctypes.CDLL(None, use_errno=True)
    if sys.platform == "darwin":
        _restrict_macos(system, room)
    elif sys.platform == "linux" and os.uname().machine in _MACHINES:
        _restrict_linux(system, os.uname().machine)
    else:
        raise Unconfinable("that takes macOS, or Linux on x86-64 or 64-bit Arm")


def refused_deed(error: BaseException) -> str | None:
    """What the code tried, if an error goes back to a refusal."""
    for cause in causes(error):
        # SQLite and the resolver of host names have codes of their own.
        if str(getattr(cause, "sqlite_errorname", "")).startswith(_REFUSED_DATABASE):
            return _DEEDS[_FILES]
        if isinstance(cause, socket.gaierror):
            return _DEEDS[_NETWORK]
        for code, deed in _DEEDS.items():
            # Native code and TorchScript pass on only the text.
            if os.strerror(code) in str(cause):
                return deed if sys.platform == "linux" else "reaches outside its process"
    return None


def _restrict_macos(system: ctypes.CDLL, room: str) -> None:
    folder = json.dumps(str(Path(room).resolve()), ensure_ascii=False)
    profile = (
        "(version 1)(allow default)(deny file-write* network* process-fork process-exec)"
        "(deny signal)(allow signal (target self))"
        f'(allow file-write* (subpath {folder}) (literal "{os.devnull}"))'
    )
    problem = ctypes.c_char_p()
    if system.sandbox_init(os.fsencode(profile), ctypes.c_uint64(0), ctypes.byref(problem)):
        raise Unconfinable(f"the system refused a sandbox ({os.fsdecode(problem.value or b'')})")


def _restrict_linux(system: ctypes.CDLL, machine: str) -> None:
    column = list(_MACHINES).index(machine)
    steps = [
        _step(_LOAD, _MACHINE_AT),
        _step(_IF_EQUAL, _MACHINES[machine], skip_if=1),
        _step(_RETURN, _FAIL_WITH | errno.ENOSYS),
        _step(_LOAD, _NUMBER_AT),
    ]
    for numbers, body in _rules():
        for number in numbers[column : column + 1]:
            steps += [_step(_IF_EQUAL, number, skip_unless=len(body)), *body]
    steps.append(_step(_RETURN, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    word = ctypes.c_ulong
    if system.prctl(*map(word, (_NO_NEW_PRIVILEGES, 1, 0, 0, 0))) or system.syscall(
        *map(word, (_SECCOMP[column], _SET_FILTER, _ALL_THREADS)), program
    ):
        raise Unconfinable(f"the kernel refused seccomp ({os.strerror(ctypes.get_errno())})")


def _rules() -> Iterator[tuple[tuple[int, ...], list[bytes]]]:
    """Each system call that is judged, and the steps that judge it."""

    def allow(argument: int, test: int, value: int, *, when: bool = True) -> list[bytes]:
        return [
            _step(_LOAD, _ARGUMENTS_AT + 8 * argument),
            _step(test, value, skip_if=int(not when), skip_unless=int(when)),
            _step(_RETURN, _ALLOW),
        ]

    def fail(code: int) -> bytes:
        return _step(_RETURN, _FAIL_WITH | code)

    with_key, to_itself = allow(0, _IF_EQUAL, KEY), allow(0, _IF_EQUAL, os.getpid())
    yield _OPENAT, [*allow(2, _IF_ANY_BIT, WRITING, when=False), *with_key, fail(_FILES)]
    yield _OPEN, [*allow(1, _IF_ANY_BIT, WRITING, when=False), fail(_FILES)]
    yield _CLONE, [*allow(0, _IF_ANY_BIT, _CLONE_THREAD), fail(_PROCESSES)]
    yield _KILL, [*to_itself, *allow(1, _IF_EQUAL, 0), fail(_PROCESSES)]  # signal 0 only asks
    yield _TGKILL, [*to_itself, fail(_PROCESSES)]
    for numbers in _KEYED.values():
        yield numbers, [*with_key, fail(_FILES)]
    for code, calls in _REFUSED.items():
        for numbers in calls.values():
            yield numbers, [fail(code)]


def _step(operation: int, value: int, *, skip_if: int = 0, skip_unless: int = 0) -> bytes:
    return struct.pack("HBBI", operation, skip_if, skip_unless, value)
