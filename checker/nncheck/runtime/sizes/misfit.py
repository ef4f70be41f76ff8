"""What a rule says about sizes that do not fit, and the wordings that rules share."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from nncheck.findings.text import counted


@dataclass(frozen=True, slots=True)
class Misfit:
    """`text` follows the name of what failed. It has a `{}` where each tensor's maker is named."""

    text: str
    tensors: tuple[Tensor, ...]
    has_reason: bool = True


def spelt(sizes: Sequence[int] | Tensor) -> str:
    return str(tuple(sizes.shape if isinstance(sizes, Tensor) else sizes))


def wrong_size(tensor: Tensor, axis: int, size: int, unit: str) -> Misfit | None:
    if not -tensor.dim() <= axis < tensor.dim() or tensor.shape[axis] == size:
        return None
    return Misfit(f"takes {counted(size, unit)}, but gets {tensor.shape[axis]}{{}}", (tensor,))


def wrong_rank(tensor: Tensor, *ranks: int) -> Misfit | None:
    if tensor.dim() in ranks:
        return None
    wanted = " or ".join(map(str, ranks))
    noun = "axis" if ranks == (1,) else "axes"
    return Misfit(f"takes {wanted} {noun}, but gets {spelt(tensor)}{{}}", (tensor,))


def wrong_ending(tensor: Tensor, ending: Sequence[int]) -> Misfit | None:
    if tuple(tensor.shape[-len(ending) :]) == tuple(ending):
        return None
    if len(ending) == 1:
        return wrong_size(tensor, -1, ending[0], "feature")
    text = f"takes sizes that end in {spelt(ending)}, but gets {spelt(tensor)}{{}}"
    return Misfit(text, (tensor,))


def wrong_channels(tensor: Tensor, channels: int, spatial_axes: int) -> Misfit | None:
    """For what takes an optional batch, then channels, and then so many more axes."""
    return wrong_rank(tensor, spatial_axes + 1, spatial_axes + 2) or wrong_size(
        tensor, -spatial_axes - 1, channels, "channel"
    )


def clash(verb: str, first: Tensor, link: str, second: Tensor, why: str) -> Misfit:
    text = f"cannot {verb} {spelt(first)}{{}} {link} {spelt(second)}{{}}: {why}"
    return Misfit(text, (first, second))


def refused(tensors: Sequence[Tensor]) -> Misfit:
    """For an error that no rule explains."""
    listed = " and ".join(f"{spelt(tensor)}{{}}" for tensor in tensors)
    return Misfit(f"cannot take {listed or 'the sizes that it gets'}", tuple(tensors), False)
