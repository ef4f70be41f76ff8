"""Let Python code write files in a fork that may not, by sending the writes to private copies.

The kernel is what keeps the real files safe. This only lets more code run to its end: code that
goes past these functions is refused.
"""

import errno
import io
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import PurePosixPath
from types import ModuleType, SimpleNamespace
from typing import Any, TypeAlias

from nncheck.runtime.sandbox.kernel import KEY, WRITING

_Name: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
_Functions: TypeAlias = dict[tuple[ModuleType, str], Callable[..., object]]
Holders: TypeAlias = list[tuple[ModuleType, str]]
View: TypeAlias = dict[PurePosixPath, PurePosixPath]
"""Where each changed file or new folder is. For a removed one, nothing is there."""

LARGEST_COPY = 64 << 20
"""The largest file of which a fork gets a copy to change."""

_views: list[View] = [{}]
_real = SimpleNamespace(**vars(os))
_real_open = io.open
_READERS = ("access", "listdir", "lstat", "scandir", "stat")
_WRITERS = ("open", "mkdir", "rename", "replace", "remove", "unlink", "rmdir", "chmod", "utime")
_REPLACED = (*_READERS, *_WRITERS)
_NAMES_FOR_OPEN = ("bltn_open", "_builtin_open")  # in the standard library's archive modules
_COMPILERS = ("create_methods_and_properties_from_stubs", "create_hooks_from_stubs")


def holders() -> Holders:
    """Each module that has one of the functions, as after `from os import remove`.

    Search before forking: in a fork, a look at each module copies much of the parent's memory.
    """
    functions = {id(_real_open), *(id(getattr(os, name)) for name in _REPLACED)}
    return [
        (module, name)
        for title, module in list(sys.modules.items())
        if type(module) is ModuleType and title not in (os.name, "_io")  # imports use these two
        for name in (*_REPLACED, *_NAMES_FOR_OPEN)
        if id(vars(module).get(name)) in functions
    ]


def install(room: str, folder: str, places: Holders) -> None:
    """Files below `room` are written as they are. Copies of others go to `folder`, inside it."""
    shadow = _Shadow(room, folder)
    functions: dict[str, Callable[..., object]] = {
        "open": shadow.open,
        "mkdir": shadow.mkdir,
        **dict.fromkeys(("rename", "replace"), shadow.rename),
        **dict.fromkeys(("remove", "unlink"), shadow.remover(_real.unlink)),
        "rmdir": shadow.remover(_real.rmdir),
        **dict.fromkeys(("chmod", "utime"), shadow.pretend),
        **{name: shadow.reader(name) for name in _READERS},
    }
    stand_ins = {id(getattr(os, name)): function for name, function in functions.items()}
    stand_ins[id(_real_open)] = _open
    held = {(module, name): id(vars(module).get(name)) for module, name in places}
    originals = _put({place: stand_ins[each] for place, each in held.items() if each in stand_ins})
    for method in vars(vars(tempfile)["_TemporaryFileCloser"]).values():  # they keep `os.unlink`
        if defaults := getattr(method, "__defaults__", None):
            method.__defaults__ = tuple(stand_ins.get(id(each), each) for each in defaults)
    if torch := sys.modules.get("torch"):
        _write_archives_through_python(torch)
        _show_to_the_compiler(originals)


@contextmanager
def seen_through(view: View) -> Iterator[None]:
    """Keep the changes to files in `view`, so that one run of a module cannot affect another."""
    _views.append(view)
    try:
        yield
    finally:
        _views.pop()


def _put(functions: _Functions) -> _Functions:
    """Returns those that were there."""
    before = {place: getattr(*place) for place in functions}
    for place, function in functions.items():
        setattr(*place, function)
    return before


def _show_to_the_compiler(originals: _Functions) -> None:
    """To TorchScript, which reads code, `open` must be the built-in function."""

    @contextmanager
    def lifted() -> Iterator[None]:
        before = _put(originals)
        try:
            yield
        finally:
            _put(before)

    compiler = vars(sys.modules["torch.jit._recursive"])
    for name in compiler.keys() & _COMPILERS:
        compiler[name] = lifted()(compiler[name])


def _open(*args: Any, **options: Any) -> object:  # Any: as `open` takes them
    options["opener"] = options.get("opener") or (lambda path, flags: os.open(path, flags, 0o666))
    return _real_open(*args, **options)


def _write_archives_through_python(torch: ModuleType) -> None:
    """`torch.save` would open its file in native code."""
    native = torch._C.PyTorchFileWriter

    def start(self: object, target: object, *rest: object) -> None:
        native.__init__(self, _Archive(target) if isinstance(target, str) else target, *rest)

    torch._C.PyTorchFileWriter = type(native)(native.__name__, (native,), {"__init__": start})


class _Archive(io.BufferedWriter):
    """Nobody closes it, and nobody would notice a short write."""

    def __init__(self, path: str) -> None:
        super().__init__(io.FileIO(path, "w", opener=os.open))

    def write(self, data: Any) -> int:  # Any: a buffer
        count = super().write(data)
        self.flush()
        return count


def _failure(code: int, path: object) -> OSError:
    return OSError(code, os.strerror(code), str(path))


class _Shadow:
    def __init__(self, room: str, folder: str) -> None:
        self._room = PurePosixPath(room)
        self._places = (PurePosixPath(folder, f"file-{number}") for number in count())
        self._opened: dict[int, PurePosixPath] = {}

    @property
    def _moved(self) -> View:
        return _views[-1]

    def open(self, path: _Name, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
        place = self._find(path, dir_fd)
        kind = self._kind(place)
        if kind == stat.S_IFIFO or (flags & WRITING and kind == stat.S_IFCHR):
            place = PurePosixPath(os.devnull)
        elif flags & WRITING:
            place = self._own(place, flags)
        descriptor: int = _real.open(place, flags, mode, dir_fd=KEY)
        self._opened[descriptor] = place
        return descriptor

    def mkdir(self, path: _Name, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
        if self._kind(place := self._find(path, dir_fd)):
            raise _failure(errno.EEXIST, path)
        _real.mkdir(self._own(place, os.O_TRUNC), mode, dir_fd=KEY)

    def rename(self, src: _Name, dst: _Name) -> None:
        source = self._own(self._find(src), os.O_RDWR)
        _real.rename(source, self._own(self._find(dst), os.O_TRUNC), src_dir_fd=KEY, dst_dir_fd=KEY)

    def pretend(self, path: _Name | int, *_: object, **options: Any) -> None:  # Any: as `utime`
        """Modes and times stay as they are."""
        if not isinstance(path, int):
            _real.lstat(self._find(path, options.get("dir_fd")))

    def remover(self, remove: Callable[..., None]) -> Callable[..., None]:
        def privately(path: _Name, *, dir_fd: int | None = None) -> None:
            place = self._find(path, dir_fd)
            if place.is_relative_to(self._room):
                remove(place, dir_fd=KEY)
            else:
                _real.lstat(place)
                self._moved[place] = next(self._places)

        return privately

    def reader(self, name: str) -> Callable[..., object]:
        def privately(path: _Name | int | None = ".", *args: object, **options: Any) -> object:
            if self._moved and path and not isinstance(path, int) and not options.get("dir_fd"):
                place = self._find(path)
                path = str(place) if place.is_relative_to(self._room) else path
            return getattr(_real, name)(path, *args, **options)

        return privately

    def _find(self, name: _Name, dir_fd: int | None = None) -> PurePosixPath:
        """Where the file of that name is, for this fork."""
        text = os.fsdecode(name)
        if dir_fd is not None and dir_fd not in self._opened and not text.startswith("/"):
            raise _failure(errno.EROFS, text)
        start = self._opened.get(-1 if dir_fd is None else dir_fd, "")
        path = PurePosixPath(os.path.abspath(PurePosixPath(start, text)))  # noqa: PTH100  # no links
        for above in (path, *path.parents) if self._moved else ():
            if above in self._moved:
                return self._moved[above] / path.relative_to(above)
        return path

    def _own(self, place: PurePosixPath, flags: int) -> PurePosixPath:
        """A place that may be written, with the contents that opening with `flags` keeps."""
        if place.is_relative_to(self._room):
            return place
        if self._kind(place.parent) != stat.S_IFDIR:
            raise _failure(errno.ENOENT, place)
        private = next(self._places)
        if kind := self._kind(place):
            is_small = _real.stat(place).st_size <= LARGEST_COPY
            if kind != stat.S_IFREG or not (is_small or flags & (os.O_TRUNC | os.O_APPEND)):
                raise _failure(errno.EROFS, place)
            with _real_open(os.open(private, os.O_WRONLY | os.O_CREAT), "wb") as copy:
                if is_small and not flags & os.O_TRUNC:
                    with _real_open(place, "rb") as original:
                        shutil.copyfileobj(original, copy)
        self._moved[place] = private
        return private

    @staticmethod
    def _kind(place: PurePosixPath) -> int | None:
        try:
            return stat.S_IFMT(_real.stat(place).st_mode)
        except OSError:
            return None
