"""Convolution layers."""

from typing import ClassVar, Literal, TypeAlias, get_args

from nnref._dtypes import Device, DType
from nnref._shapes import Ints
from nnref._tensor import Tensor
from nnref.nn.functional._arguments import repeated
from nnref.nn.functional._conv import Padding, convolve, pad, padding_pairs
from nnref.nn.layers import _Weighted

PaddingMode: TypeAlias = Literal["zeros", "reflect", "replicate", "circular"]


class _Conv(_Weighted):
    _rank: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Padding = 0,
        dilation: Ints = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: PaddingMode = "zeros",
        device: Device | None = None,
        dtype: DType | None = None,
    ) -> None:
        kernel, steps = repeated(kernel_size, self._rank), repeated(stride, self._rank)
        if groups <= 0 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"groups={groups} must divide {in_channels} and {out_channels} channels"
            )
        if (
            isinstance(padding, str)
            and padding != "valid"
            and (padding, *set(steps)) != ("same", 1)
        ):
            raise ValueError(f"padding must be 'valid', or 'same' at stride 1, not {padding!r}")
        if padding_mode not in get_args(PaddingMode):
            raise ValueError(f"padding_mode {padding_mode!r} is not in {get_args(PaddingMode)}")
        super().__init__((out_channels, in_channels // groups, *kernel), bias, device, dtype)
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size = kernel
        self.stride = steps
        self.padding: Padding = (
            padding if isinstance(padding, str) else repeated(padding, self._rank)
        )
        self.dilation = repeated(dilation, self._rank)
        self.groups = groups
        self.padding_mode: PaddingMode = padding_mode
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            pairs = padding_pairs(padding, self.kernel_size, self.stride, self.dilation)
            input, padding = pad(input, pairs, self.padding_mode), 0
        settings = self.stride, padding, self.dilation, self.groups
        return convolve(self._rank, input, self.weight, self.bias, *settings)

    def extra_repr(self) -> str:
        settings = {
            "kernel_size": (self.kernel_size, None),
            "stride": (self.stride, None),
            "padding": (self.padding, (0,) * self._rank),
            "dilation": (self.dilation, (1,) * self._rank),
            "groups": (self.groups, 1),
            "bias": (self.bias is not None, True),
            "padding_mode": (self.padding_mode, "zeros"),
        }
        shown = [f"{name}={value}" for name, (value, usual) in settings.items() if value != usual]
        return ", ".join([str(self.in_channels), str(self.out_channels), *shown])


class Conv1d(_Conv):
    """Cross-correlation over length."""

    _rank = 1


class Conv2d(_Conv):
    """Cross-correlation over height and width."""

    _rank = 2
