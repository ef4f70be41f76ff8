"""Tell how a value under a target differs from the eager one."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import chain

import torch
from torch import Tensor

from nncheck.runtime.privacy import shown_class, shown_name

_TOLERANCES = {8: 1e-7, 4: 1e-4}
"""By the bytes of a real number. Anything narrower gets `_COARSE`."""
_COARSE = 2e-2
_DEEPEST = 32


@dataclass(frozen=True, slots=True)
class Difference:
    """`how` the part called `name` differs. It never shows a value, or gives one away."""

    name: str
    how: str
    in_elements: bool = False

    @property
    def clause(self) -> str:
        root, _, _ = re.split(r"([.\[]|$)", self.name, maxsplit=1)
        return f"`{root}{shown_name(self.name.removeprefix(root))}` {self.how}"


@dataclass(frozen=True, slots=True)
class Slack:
    """Rounding beyond a tensor's own: from sums of terms of size `scale`, in `width` bytes."""

    scale: float = 0.0
    width: int = 8


def difference(
    eager: object, other: object, name: str, *, loose: bool = False
) -> Difference | None:
    """The first difference, in a value that is called `name`.

    With `loose`, an int equals the same float, and a list the same tuple.
    """
    return next(_differences(eager, other, name, loose, 0), None)


def _differences(
    eager: object, other: object, name: str, loose: bool, depth: int
) -> Iterator[Difference]:
    if eager is other or depth > _DEEPEST:
        return
    kind, other_kind = _kind(eager), _kind(other)
    if kind != other_kind and not _interchangeable({kind, other_kind}, loose):
        yield Difference(name, f"is `{other_kind}`, not `{kind}`")
    elif isinstance(eager, Tensor) and isinstance(other, Tensor):
        yield from tensor_differences(eager.detach(), other.detach(), name, Slack())
    elif (parts := _parts(eager)) is not None and (other_parts := _parts(other)) is not None:
        if parts.keys() != other_parts.keys():
            if isinstance(eager, Sequence):
                yield Difference(name, f"has length {len(other_parts)}, not {len(parts)}")
            else:
                yield Difference(name, "has other keys")
            return
        yield from chain.from_iterable(
            _differences(part, other_parts[key], f"{name}{key}", loose, depth + 1)
            for key, part in parts.items()
        )
    elif not _same_scalar(eager, other):
        size = ""
        if isinstance(eager, int | float) and isinstance(other, int | float) and kind != "bool":
            size = _gap(abs(eager - other), max(abs(eager), abs(other)), "off by")
        yield Difference(name, f"has another value{size}")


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
    return shown_class(type(value))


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


def tensor_differences(
    eager: Tensor, other: Tensor, name: str, slack: Slack
) -> Iterator[Difference]:
    if eager.dtype != other.dtype:
        yield Difference(name, f"has dtype {other.dtype}, not {eager.dtype}")
    elif eager.is_nested or other.is_nested:
        yield from _differences(eager.unbind(), other.unbind(), name, False, 0)
    elif eager.shape != other.shape:
        yield Difference(name, f"has shape {tuple(other.shape)}, not {tuple(eager.shape)}")
    elif not eager.is_meta and not torch.equal(eager := _dense(eager), other := _dense(other)):
        apart = _apart(eager, other, slack)
        if count := int(apart.count_nonzero()):
            size = _size(eager[apart], other[apart])
            how = f"has other values in {count:,} of {apart.numel():,} elements{size}"
            yield Difference(name, how, in_elements=True)


def _dense(tensor: Tensor) -> Tensor:
    return tensor.dequantize() if tensor.is_quantized else tensor.to_dense()


def _apart(eager: Tensor, other: Tensor, slack: Slack) -> Tensor:
    """Where they differ by more than rounding, for the size of the element or of a typical one."""
    if not (eager.is_floating_point() or eager.is_complex()):
        return eager != other
    width = eager.element_size() // (2 if eager.is_complex() else 1)
    tolerance = _TOLERANCES.get(min(width, slack.width), _COARSE)
    if width < 4 and not eager.is_complex():
        eager, other = eager.float(), other.float()
    sizes = eager[eager.isfinite() & (eager != 0)].abs()
    typical = max(sizes.median().item() if sizes.numel() else tolerance, slack.scale)
    return ~torch.isclose(other, eager, rtol=tolerance, atol=tolerance * typical, equal_nan=True)


def _size(eager: Tensor, other: Tensor) -> str:
    """How far apart these elements are, as the end of a clause."""
    if eager.dtype is torch.bool:
        return ""
    wide = torch.complex128 if eager.is_complex() else torch.float64
    eager, other = eager.to(wide), other.to(wide)
    largest = torch.maximum(eager.abs(), other.abs()).max().item()
    return _gap((eager - other).abs().max().item(), largest, "by up to")


def _gap(gap: float, largest: float, lead_in: str) -> str:
    """As a share: where one side is zero, the gap itself would be the other side's value."""
    if not math.isfinite(gap):
        return ", with NaN or infinity"
    return f", {lead_in} {float(f'{100 * gap / largest:.2g}'):g}%"
