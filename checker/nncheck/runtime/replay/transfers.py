"""Copy a value that may be on a GPU, without making the program wait for the GPU.

The copies of its memory are queued behind the program's own work, and its file is written later.
"""

import io
import os
import pickle
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import torch
from torch.storage import TypedStorage, UntypedStorage

_PROTOCOL = 4


def is_capturing() -> bool:
    """Whether a CUDA graph is being captured. A copy would become a part of it, or end it."""
    return uses_gpu() and torch.cuda.is_current_stream_capturing()


def uses_gpu() -> bool:
    """Asking starts no driver. It is false in a fork."""
    return bool(torch.cuda.is_initialized())  # type: ignore[no-untyped-call]  # torch leaves it untyped


class Snapshot:
    """A value as it is now. Once `is_ready`, `torch.save` stores it, and it loads as that value."""

    def __init__(self, value: object, pickler: type[pickle.Pickler] = pickle.Pickler) -> None:
        originals: list[UntypedStorage] = []
        places: dict[int, int] = {}

        class Pickler(pickler):  # type: ignore[valid-type,misc]  # the caller's own class
            def persistent_id(self, part: object) -> tuple[int, torch.dtype | None] | None:
                if isinstance(part, TypedStorage):
                    storage, dtype = part._untyped_storage, part.dtype
                elif isinstance(part, UntypedStorage):
                    storage, dtype = part, None
                else:
                    return None
                if storage._cdata not in places:
                    places[storage._cdata] = len(originals)
                    originals.append(storage)
                return places[storage._cdata], dtype

        stream = io.BytesIO()
        Pickler(stream, _PROTOCOL).dump(value)
        self._pickle = stream.getvalue()
        self._storages = list(map(_on_the_host, originals))
        devices = {each.device for each in originals if each.device.type == "cuda"}
        self._events = [torch.cuda.current_stream(each).record_event() for each in devices]

    def is_ready(self) -> bool:
        return all(event.query() for event in self._events)

    def wait(self) -> None:
        for event in self._events:
            event.synchronize()

    def __reduce__(self) -> tuple[object, ...]:
        return _restored, (self._pickle, self._storages)


def _on_the_host(storage: Any) -> Any:  # Any: torch's storages are untyped
    if storage.device.type == "cpu":
        return storage.clone()
    return storage.to(device=torch.device("cpu"), non_blocking=storage.device.type == "cuda")


def _restored(content: bytes, storages: list[object]) -> object:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: tuple[int, torch.dtype | None]) -> object:
            place, dtype = key
            storage = getattr(storages[place], "_untyped_storage", storages[place])
            typed: Any = TypedStorage  # Any: its constructor is untyped
            return typed(wrap_storage=storage, dtype=dtype or torch.uint8, _internal=True)

    return Unpickler(io.BytesIO(content)).load()


@dataclass(frozen=True, slots=True)
class _Unwritten:
    snapshot: Snapshot
    file: BinaryIO
    process: int


_unwritten: list[_Unwritten] = []
_lock = threading.Lock()


def write_later(snapshot: Snapshot, file: BinaryIO) -> None:
    """The file is open, so that it may be renamed or removed in the meantime."""
    _unwritten.append(_Unwritten(snapshot, file, os.getpid()))


def write_ready(*, wait: bool = False) -> None:
    """Write the snapshots whose memory has arrived. Raises OSError if one cannot be written."""
    # A fork cannot read the pinned memory of its parent, and may have its lock in any state.
    own = any(each.process == os.getpid() for each in _unwritten)
    if own and not is_capturing() and _lock.acquire(blocking=wait):
        try:
            for each in _ready(wait):
                with each.file:
                    torch.save(each.snapshot, each.file, pickle_protocol=_PROTOCOL)
        finally:
            _lock.release()


def _ready(wait: bool) -> Iterator[_Unwritten]:
    for each in [each for each in _unwritten if each.process == os.getpid()]:
        if wait or each.snapshot.is_ready():
            _unwritten.remove(each)
            if wait:
                each.snapshot.wait()
            yield each
