"""Tell how a value under a target differs from the eager one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from itertools import chain

import torch
from torch import Tensor

_TOLERANCES = {8: 1e-7, 4: 1e-4}
"""By the bytes of a real number. Anything narrower gets `_COARSE`."""
_COARSE = 2e-2
_DEEPEST = 32


def difference(eager: object, other: object, name: str, *, loose: bool = False) -> str | None:
    """The first difference, as a clause about `name`. Values are never shown.

    With `loose`, an int equals the same float, and a list the same tuple.
    """
    return next(_differences(eager, other, name, loose, 0), None)


def _differences(eager: object, other: object, name: str, loose: bool, depth: int) -> Iterator[str]:
    if eager is other or depth > _DEEPEST:
        return
    kind, other_kind = _kind(eager), _kind(other)
    if kind != other_kind and not _interchangeable({kind, other_kind}, loose):
        yield f"`{name}` is `{other_kind}`, not `{kind}`"
    elif isinstance(eager, Tensor) and isinstance(other, Tensor):
        yield from _tensor_differences(eager.detach(), other.detach(), name)
    elif (parts := _parts(eager)) is not None and (other_parts := _parts(other)) is not None:
        if parts.keys() != other_parts.keys():
            if isinstance(eager, Sequence):
                yield f"`{name}` has length {len(other_parts)}, not {len(parts)}"
            else:
                yield f"`{name}` has other keys"
            return
        yield from chain.from_iterable(
            _differences(part, other_parts[key], f"{name}{key}", loose, depth + 1)
            for key, part in parts.items()
        )
    elif not _same_scalar(eager, other):
        yield f"`{name}` has another value"


def _kind(value: object) -> str:
    for kinds, name in (
        (Tensor, "Tensor"),
        (torch.Size, "Size"),
        ((dict, torch.ScriptDict), "dict"),
        ((list, torch.ScriptList), "list"),
        (tuple, "tuple"),
        (type(None), "None"),
    ):
        if isinstance(value, kinds):
            return name
    return type(value).__name__


def _interchangeable(kinds: set[str], loose: bool) -> bool:
    if "Size" in kinds or loose:
        return kinds <= {"Size", "list", "tuple"} or kinds == {"int", "float"}
    return False


def _parts(value: object) -> dict[str, object] | None:
    """What a container or a plain object holds, by the text that selects it."""
    if isinstance(value, Mapping | torch.ScriptDict):
        return {f"[{key!r}]": item for key, item in value.items()}
    if isinstance(value, list | tuple | torch.ScriptList):
        return {f"[{index}]": item for index, item in enumerate(value)}
    if hasattr(value, "__dict__") and not callable(value) and not isinstance(value, Enum):
        return {f".{key}": item for key, item in vars(value).items()}
    return None


def _same_scalar(eager: object, other: object) -> bool:
    if isinstance(eager, float) and isinstance(other, int | float):
        both_nan = math.isnan(eager) and math.isnan(other)
        return both_nan or math.isclose(eager, other, rel_tol=_TOLERANCES[4])
    comparable = (int, complex, str, bytes, Enum, torch.dtype, torch.device)
    return not isinstance(eager, comparable) or eager == other


def _tensor_differences(eager: Tensor, other: Tensor, name: str) -> Iterator[str]:
    if eager.dtype != other.dtype:
        yield f"`{name}` has dtype {other.dtype}, not {eager.dtype}"
    elif eager.is_nested or other.is_nested:
        yield from _differences(eager.unbind(), other.unbind(), name, False, 0)
    elif eager.shape != other.shape:
        yield f"`{name}` has shape {tuple(other.shape)}, not {tuple(eager.shape)}"
    elif not eager.is_meta and not _close(_dense(eager), _dense(other)):
        yield f"`{name}` has other values"


def _dense(tensor: Tensor) -> Tensor:
    return tensor.dequantize() if tensor.is_quantized else tensor.to_dense()


def _close(eager: Tensor, other: Tensor) -> bool:
    """Equal but for rounding, judged against the size of each element and of a typical one."""
    if torch.equal(eager, other):
        return True
    if not (eager.is_floating_point() or eager.is_complex()):
        return False
    width = eager.element_size() // (2 if eager.is_complex() else 1)
    tolerance = _TOLERANCES.get(width, _COARSE)
    if width < 4 and not eager.is_complex():
        eager, other = eager.float(), other.float()
    sizes = eager[eager.isfinite() & (eager != 0)].abs()
    typical = sizes.median().item() if sizes.numel() else tolerance
    return torch.allclose(other, eager, rtol=tolerance, atol=tolerance * typical, equal_nan=True)
