"""The pooling modules that always return one tensor."""

from collections.abc import Sequence
from typing import ClassVar, Generic, TypeVar

from nnref._shapes import Ints
from nnref._tensor import Tensor
from nnref.nn import functional as F
from nnref.nn.functional._adaptive import OutputSize
from nnref.nn.functional._arguments import repeated
from nnref.nn.module import Module

_Size = TypeVar("_Size", bound=OutputSize)  # the 1d modules take fewer forms of size


class _MaxUnpool(Module):
    _rank: ClassVar[int]
    _shown = ("kernel_size", "stride", "padding")

    def __init__(self, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0) -> None:
        super().__init__()
        self.kernel_size = repeated(kernel_size, self._rank)
        self.stride = repeated(kernel_size if stride is None else stride, self._rank)
        self.padding = repeated(padding, self._rank)

    def forward(
        self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None
    ) -> Tensor:
        unpool = (F.max_unpool1d, F.max_unpool2d, F.max_unpool3d)[self._rank - 1]
        return unpool(input, indices, self.kernel_size, self.stride, self.padding, output_size)


class MaxUnpool1d(_MaxUnpool):
    """Undo `MaxPool1d` as far as its output and indices allow."""

    _rank = 1


class MaxUnpool2d(_MaxUnpool):
    """Undo `MaxPool2d` as far as its output and indices allow."""

    _rank = 2


class MaxUnpool3d(_MaxUnpool):
    """Undo `MaxPool3d` as far as its output and indices allow."""

    _rank = 3


class AvgPool1d(Module):
    """The mean of each window over length."""

    _shown = ("kernel_size", "stride", "padding")

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__()
        self.kernel_size = repeated(kernel_size, 1)
        self.stride = repeated(kernel_size if stride is None else stride, 1)
        self.padding = repeated(padding, 1)
        self.ceil_mode = ceil_mode
        self.count_include_pad = count_include_pad

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return F.avg_pool1d(input, *window, self.count_include_pad)


class _AvgPool(Module):
    _rank: ClassVar[int]
    _shown = ("kernel_size", "stride", "padding")

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.ceil_mode = ceil_mode
        self.count_include_pad = count_include_pad
        self.divisor_override = divisor_override

    def forward(self, input: Tensor) -> Tensor:
        pool = F.avg_pool2d if self._rank == 2 else F.avg_pool3d
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return pool(input, *window, self.count_include_pad, self.divisor_override)


class AvgPool2d(_AvgPool):
    """The mean of each window over height and width."""

    _rank = 2


class AvgPool3d(_AvgPool):
    """The mean of each window over depth, height and width."""

    _rank = 3


class _LPPool(Module, Generic[_Size]):
    _shown = ("norm_type", "kernel_size", "stride", "ceil_mode")

    def __init__(
        self,
        norm_type: float,
        kernel_size: _Size,
        stride: Ints | None = None,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.norm_type = norm_type
        self.kernel_size = kernel_size
        self.stride = stride
        self.ceil_mode = ceil_mode


class LPPool1d(_LPPool[int]):
    """`sum(x ** p) ** (1 / p)` of each window over length."""

    def forward(self, input: Tensor) -> Tensor:
        power = float(self.norm_type)
        return F.lp_pool1d(input, power, self.kernel_size, self.stride, self.ceil_mode)


class LPPool2d(_LPPool[Ints]):
    """`sum(x ** p) ** (1 / p)` of each window over height and width."""

    def forward(self, input: Tensor) -> Tensor:
        power = float(self.norm_type)
        return F.lp_pool2d(input, power, self.kernel_size, self.stride, self.ceil_mode)


class LPPool3d(_LPPool[Ints]):
    """`sum(x ** p) ** (1 / p)` of each window over depth, height and width."""

    def forward(self, input: Tensor) -> Tensor:
        power = float(self.norm_type)
        return F.lp_pool3d(input, power, self.kernel_size, self.stride, self.ceil_mode)


class _AdaptiveAvgPool(Module, Generic[_Size]):
    _shown = ("output_size",)

    def __init__(self, output_size: _Size) -> None:
        super().__init__()
        self.output_size = output_size


class AdaptiveAvgPool1d(_AdaptiveAvgPool[Ints]):
    """The mean of each of `output_size` windows over length."""

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool1d(input, self.output_size)


class AdaptiveAvgPool2d(_AdaptiveAvgPool[OutputSize]):
    """The mean of each of `output_size` windows over height and width."""

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(input, self.output_size)


class AdaptiveAvgPool3d(_AdaptiveAvgPool[OutputSize]):
    """The mean of each of `output_size` windows over depth, height and width."""

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool3d(input, self.output_size)
