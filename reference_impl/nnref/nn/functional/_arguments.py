"""Reading sizes and checking inputs. Whatever torch refuses is refused with its exception class."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, Self, TypeVar

from nnref import _shapes
from nnref._dtypes import DType
from nnref._kernels import windows
from nnref._shapes import Ints, Shape
from nnref._tensor import Tensor, require_tensor

_Number = TypeVar("_Number", bound=float)
_LISTS = (list, tuple)


def repeated(value: _Number | Sequence[_Number], rank: int) -> tuple[_Number, ...]:
    """A number for each axis, unchecked: how a module stores its sizes."""
    return tuple(value) if isinstance(value, Sequence) else (value,) * rank


def per_axis(name: str, value: object, rank: int, *, repeat_one: bool = True) -> Shape:
    """One integer for each axis. With `repeat_one`, a sequence of one serves them all."""
    if not isinstance(value, _LISTS):
        return (_shapes.integer(name, value),) * rank
    sizes = tuple([_shapes.integer(name, item) for item in value])
    if repeat_one and len(sizes) == 1:
        return sizes * rank
    if len(sizes) != rank:
        raise RuntimeError(f"{name} takes one integer or {rank}, not {value}")
    return sizes


def check_at_least(least: int, **settings: Shape) -> None:
    for name, sizes in settings.items():
        if min(sizes) < least:
            raise RuntimeError(f"{name} must be at least {least}, not {sizes}")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be a bool, not {value!r}")


def check_shape(input: Tensor, rank: int, *, may_be_empty: int | None = None) -> None:
    """Only the first `may_be_empty` dimensions can have length 0: by default, the batch."""
    if input.ndim not in (rank + 1, rank + 2):
        raise RuntimeError(
            f"expected {rank + 1} dimensions, or {rank + 2} with a batch, not {input._summary()}"
        )
    if 0 in input._data.shape[input.ndim - rank - 1 if may_be_empty is None else may_be_empty :]:
        raise RuntimeError(f"only the batch may be empty, but the input is {input._summary()}")


def floating(name: str, value: object) -> Tensor:
    tensor = require_tensor(name, value)
    if not tensor.is_floating_point():
        raise NotImplementedError(f"{name} must be floating-point, not {tensor.dtype}")
    return tensor


def check_dtype(input: Tensor, allowed: Sequence[DType]) -> None:
    if input.dtype not in allowed:
        names = ", ".join(map(str, allowed))
        raise NotImplementedError(f"this pooling takes {names}, not {input.dtype}")


class Window(NamedTuple):
    """A sliding window's settings, with one entry for each axis."""

    kernel: Shape
    stride: Shape
    padding: Shape
    dilation: Shape
    ceil_mode: bool

    @classmethod
    def read(
        cls,
        rank: int,
        kernel_size: Ints,
        stride: Ints | None,
        padding: Ints,
        dilation: Ints,
        ceil_mode: bool,
    ) -> Self:
        check_flag("ceil_mode", ceil_mode)
        kernel = per_axis("kernel_size", kernel_size, rank)
        no_stride = stride is None or (isinstance(stride, _LISTS) and not stride)
        steps = kernel if no_stride else per_axis("stride", stride, rank)
        pads, gaps = per_axis("padding", padding, rank), per_axis("dilation", dilation, rank)
        check_at_least(1, kernel_size=kernel, stride=steps, dilation=gaps)
        check_at_least(0, padding=pads)
        if any(pads) and any(pad > size // 2 for pad, size in zip(pads, kernel, strict=True)):
            raise RuntimeError(f"padding {pads} is more than half of kernel_size {kernel}")
        return cls(kernel, steps, pads, gaps, ceil_mode)

    def over(self, input: Tensor) -> tuple[windows.Windows, ...]:
        axes = _sliding(self, input._data.shape[-len(self.kernel) :])
        if axes is None:
            raise RuntimeError(f"kernel_size {self.kernel} is too large for {input._summary()}")
        return axes


@functools.lru_cache(windows.MOST_KEPT)
def _sliding(window: Window, plane: Shape) -> tuple[windows.Windows, ...] | None:
    """None if an axis has no room for a window."""
    axes = [(*axis, window.ceil_mode) for axis in zip(plane, *window[:4], strict=True)]
    if any(windows.count_windows(*axis) < 1 for axis in axes):
        return None
    return tuple(windows.sliding(*axis) for axis in axes)
