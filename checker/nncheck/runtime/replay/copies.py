"""Store a module or a call's arguments in a file, to be loaded in a fork of this process.

Classes and functions are stored as references into this process. So local classes, lambdas and
classes that share a name all come back as themselves, with their source and their globals.
"""

import atexit
import copy
import pickle
import sys
from functools import reduce
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import torch
from torch.nn.utils.parametrize import is_parametrized

from nncheck.runtime.quiet import no_warnings
from nncheck.runtime.replay import transfers
from nncheck.runtime.replay.residency import residency
from nncheck.runtime.scope import Scope

MEGABYTE = 1 << 20
_MAPPED_FROM = 64 * MEGABYTE  # mapped tensors cost no memory until written, but cannot be resized

_referenced: dict[int, object] = {}
atexit.register(_referenced.clear)  # or Python would not free the globals of their modules


class TooLarge(Exception):
    pass


def keep(value: object) -> None:
    """Let copies refer to a class, even those made in a worker that is forked later."""
    _referenced[id(value)] = value


def store(value: object, path: Path, scope: Scope, megabytes: int) -> None:
    counted: set[int] = set()
    room = megabytes * MEGABYTE

    class Pickler(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:  # Any: as pickle's protocol has it
            nonlocal room
            address, size = _memory_of(part)
            room -= 0 if address in counted else size
            counted.add(address)
            if room < 0:
                raise TooLarge(f"it is larger than {megabytes} MB, the `replay-megabytes` setting")
            return _reduce(part, scope)

    try:
        if transfers.uses_gpu():
            with no_warnings():
                transfers.write_ready()
                transfers.write_later(transfers.Snapshot(value, Pickler), path.open("wb"))
            return
        with no_warnings(), path.open("wb") as file:  # so that a failed write is an OSError
            torch.save(value, file, SimpleNamespace(Pickler=Pickler, __name__=__name__), 4)
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def load(path: Path) -> Any:  # Any: whatever was stored
    """A new copy, on the CPU: a forked process cannot use an accelerator."""
    mapped = path.stat().st_size > _MAPPED_FROM
    if mapped:
        residency.add(path)
    return torch.load(path, "cpu" if mapped else _resizable, weights_only=False, mmap=mapped)


def _resizable(storage: Any, device: str) -> Any:  # Any: torch's storages are untyped
    return storage.clone()


def _memory_of(part: object) -> tuple[int, int]:
    """Where the data of a tensor or an array is, which views share, and how many bytes it has."""
    if isinstance(part, torch.Tensor) and type(part) in (torch.Tensor, torch.nn.Parameter):
        if part.layout is torch.strided and not part.is_nested and not part.is_meta:
            return part.untyped_storage().data_ptr(), part.untyped_storage().nbytes()
    elif type(part).__module__ == "numpy":
        return id(part), getattr(part, "nbytes", 0)
    return 0, 0


def _reduce(part: object, scope: Scope) -> object:
    if isinstance(part, type | FunctionType):
        own = scope.has_class(part) if isinstance(part, type) else scope.has_function(part)
        named = (part.__module__, part.__qualname__)
        if part.__module__ == "builtins" or (not own and _by_name(*named) is part):
            return NotImplemented
        keep(part)
        return _recall, (id(part), *named)
    if isinstance(part, ModuleType | torch.jit.ScriptFunction | torch.jit.ScriptModule):
        keep(part)
        return _recall_object, (id(part),)
    if isinstance(part, torch.Tensor) and not part.is_leaf:
        return _as_computed, (part.detach(),)
    if isinstance(part, torch.nn.Module) and is_parametrized(part):  # it refuses to be pickled
        return object.__new__, (type(part),), dict(vars(part))
    return NotImplemented


def _by_name(module: str, name: str) -> object:
    return reduce(
        lambda at, part: getattr(at, part, None), name.split("."), sys.modules.get(module)
    )


def _recall(identity: int, module: str, name: str) -> object:
    known = _referenced.get(identity)
    found = known if getattr(known, "__qualname__", None) == name else _by_name(module, name)
    if found is None:
        raise LookupError(f"`{name}` was made in a worker or in another replay")
    return found


def _recall_object(identity: int) -> object:
    known = _referenced[identity]
    return copy.deepcopy(known) if isinstance(known, torch.jit.ScriptModule) else known


def _as_computed(tensor: torch.Tensor) -> torch.Tensor:
    """A tensor that needs a gradient and may be written in place, as the original could."""
    with torch.enable_grad():
        return tensor.requires_grad_().clone()
