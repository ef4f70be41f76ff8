from collections.abc import Sequence
from typing import Any, Generic, Literal, TypeAlias, overload

from torch import Tensor as Tensor
from torch.nn.common_types import (
    _ratio_2_t,
    _ratio_3_t,
    _size_2_opt_t,
    _size_3_opt_t,
    _size_any_opt_t,
    _size_any_t,
)
from torch.nn.common_types import _size_1_t as _size_1_t
from torch.nn.common_types import _size_2_t as _size_2_t
from torch.nn.common_types import _size_3_t as _size_3_t
from torch.nn.modules.module import Module as Module
from typing_extensions import TypeVar

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "FractionalMaxPool2d",
    "FractionalMaxPool3d",
    "LPPool1d",
    "LPPool2d",
    "LPPool3d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "MaxUnpool1d",
    "MaxUnpool2d",
    "MaxUnpool3d",
]

_Sizes: TypeAlias = int | Sequence[int]
_OutputSizes: TypeAlias = int | Sequence[int | None] | None
_WithIndices: TypeAlias = tuple[Tensor, Tensor]
# What a call returns. A bare `nn.MaxPool2d`, as an annotation or a base class, does not say.
_Output_co = TypeVar("_Output_co", covariant=True, default=Any)

class _MaxPoolNd(Module):
    __constants__: list[str]
    kernel_size: _size_any_t
    stride: _size_any_t
    padding: _size_any_t
    dilation: _size_any_t
    return_indices: bool
    ceil_mode: bool
    def __init__(
        self,
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None: ...

class MaxPool1d(_MaxPoolNd, Generic[_Output_co]):
    kernel_size: _size_1_t
    stride: _size_1_t
    padding: _size_1_t
    dilation: _size_1_t
    @overload
    def __init__(
        self: MaxPool1d[Tensor],
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        return_indices: Literal[False] = False,
        ceil_mode: bool = False,
    ) -> None: ...
    @overload
    def __init__(
        self: MaxPool1d[_WithIndices],
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        return_indices: Literal[True] = ...,
        ceil_mode: bool = False,
    ) -> None: ...
    @overload
    def __init__(
        self: MaxPool1d[Tensor | _WithIndices],
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        return_indices: bool = ...,
        ceil_mode: bool = False,
    ) -> None: ...
    def forward(self, input: Tensor) -> _Output_co: ...

class MaxPool2d(_MaxPoolNd, Generic[_Output_co]):
    kernel_size: _size_2_t
    stride: _size_2_t
    padding: _size_2_t
    dilation: _size_2_t
    @overload
    def __init__(
        self: MaxPool2d[Tensor],
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        return_indices: Literal[False] = False,
        ceil_mode: bool = False,
    ) -> None: ...
    @overload
    def __init__(
        self: MaxPool2d[_WithIndices],
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        return_indices: Literal[True] = ...,
        ceil_mode: bool = False,
    ) -> None: ...
    @overload
    def __init__(
        self: MaxPool2d[Tensor | _WithIndices],
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        return_indices: bool = ...,
        ceil_mode: bool = False,
    ) -> None: ...
    def forward(self, input: Tensor) -> _Output_co: ...

class MaxPool3d(_MaxPoolNd, Generic[_Output_co]):
    kernel_size: _size_3_t
    stride: _size_3_t
    padding: _size_3_t
    dilation: _size_3_t
    @overload
    def __init__(
        self: MaxPool3d[Tensor],
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        return_indices: Literal[False] = False,
        ceil_mode: bool = False,
    ) -> None: ...
    @overload
    def __init__(
        self: MaxPool3d[_WithIndices],
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        return_indices: Literal[True] = ...,
        ceil_mode: bool = False,
    ) -> None: ...
    @overload
    def __init__(
        self: MaxPool3d[Tensor | _WithIndices],
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        return_indices: bool = ...,
        ceil_mode: bool = False,
    ) -> None: ...
    def forward(self, input: Tensor) -> _Output_co: ...

class _MaxUnpoolNd(Module): ...

class MaxUnpool1d(_MaxUnpoolNd):
    kernel_size: _size_1_t
    stride: _size_1_t
    padding: _size_1_t
    def __init__(
        self, kernel_size: _size_1_t, stride: _size_1_t | None = None, padding: _size_1_t = 0
    ) -> None: ...
    def forward(
        self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None
    ) -> Tensor: ...

class MaxUnpool2d(_MaxUnpoolNd):
    kernel_size: _size_2_t
    stride: _size_2_t
    padding: _size_2_t
    def __init__(
        self, kernel_size: _size_2_t, stride: _size_2_t | None = None, padding: _size_2_t = 0
    ) -> None: ...
    def forward(
        self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None
    ) -> Tensor: ...

class MaxUnpool3d(_MaxUnpoolNd):
    kernel_size: _size_3_t
    stride: _size_3_t
    padding: _size_3_t
    def __init__(
        self, kernel_size: _size_3_t, stride: _size_3_t | None = None, padding: _size_3_t = 0
    ) -> None: ...
    def forward(
        self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None
    ) -> Tensor: ...

class _AvgPoolNd(Module):
    __constants__: list[str]

class AvgPool1d(_AvgPoolNd):
    kernel_size: _size_1_t
    stride: _size_1_t
    padding: _size_1_t
    ceil_mode: bool
    count_include_pad: bool
    def __init__(
        self,
        kernel_size: _size_1_t,
        stride: _size_1_t | None = None,
        padding: _size_1_t = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None: ...
    def forward(self, input: Tensor) -> Tensor: ...

class AvgPool2d(_AvgPoolNd):
    kernel_size: _size_2_t
    stride: _size_2_t
    padding: _size_2_t
    ceil_mode: bool
    count_include_pad: bool
    divisor_override: int | None
    def __init__(
        self,
        kernel_size: _size_2_t,
        stride: _size_2_t | None = None,
        padding: _size_2_t = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None: ...
    def forward(self, input: Tensor) -> Tensor: ...

class AvgPool3d(_AvgPoolNd):
    kernel_size: _size_3_t
    stride: _size_3_t
    padding: _size_3_t
    ceil_mode: bool
    count_include_pad: bool
    divisor_override: int | None
    def __init__(
        self,
        kernel_size: _size_3_t,
        stride: _size_3_t | None = None,
        padding: _size_3_t = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None: ...
    def forward(self, input: Tensor) -> Tensor: ...

class FractionalMaxPool2d(Module, Generic[_Output_co]):
    __constants__: list[str]
    kernel_size: _size_2_t
    output_size: _size_2_t | None
    output_ratio: _ratio_2_t | None
    return_indices: bool
    _random_samples: Tensor | None
    @overload
    def __init__(
        self: FractionalMaxPool2d[Tensor],
        kernel_size: _size_2_t,
        output_size: _size_2_t | None = None,
        output_ratio: _ratio_2_t | None = None,
        return_indices: Literal[False] = False,
        _random_samples: Tensor | None = None,
    ) -> None: ...
    @overload
    def __init__(
        self: FractionalMaxPool2d[_WithIndices],
        kernel_size: _size_2_t,
        output_size: _size_2_t | None = None,
        output_ratio: _ratio_2_t | None = None,
        return_indices: Literal[True] = ...,
        _random_samples: Tensor | None = None,
    ) -> None: ...
    @overload
    def __init__(
        self: FractionalMaxPool2d[Tensor | _WithIndices],
        kernel_size: _size_2_t,
        output_size: _size_2_t | None = None,
        output_ratio: _ratio_2_t | None = None,
        return_indices: bool = ...,
        _random_samples: Tensor | None = None,
    ) -> None: ...
    def forward(self, input: Tensor) -> _Output_co: ...

class FractionalMaxPool3d(Module, Generic[_Output_co]):
    __constants__: list[str]
    kernel_size: _size_3_t
    output_size: _size_3_t | None
    output_ratio: _ratio_3_t | None
    return_indices: bool
    _random_samples: Tensor | None
    @overload
    def __init__(
        self: FractionalMaxPool3d[Tensor],
        kernel_size: _size_3_t,
        output_size: _size_3_t | None = None,
        output_ratio: _ratio_3_t | None = None,
        return_indices: Literal[False] = False,
        _random_samples: Tensor | None = None,
    ) -> None: ...
    @overload
    def __init__(
        self: FractionalMaxPool3d[_WithIndices],
        kernel_size: _size_3_t,
        output_size: _size_3_t | None = None,
        output_ratio: _ratio_3_t | None = None,
        return_indices: Literal[True] = ...,
        _random_samples: Tensor | None = None,
    ) -> None: ...
    @overload
    def __init__(
        self: FractionalMaxPool3d[Tensor | _WithIndices],
        kernel_size: _size_3_t,
        output_size: _size_3_t | None = None,
        output_ratio: _ratio_3_t | None = None,
        return_indices: bool = ...,
        _random_samples: Tensor | None = None,
    ) -> None: ...
    def forward(self, input: Tensor) -> _Output_co: ...

class _LPPoolNd(Module):
    __constants__: list[str]
    norm_type: float
    kernel_size: _size_any_t
    stride: _size_any_t | None
    ceil_mode: bool
    def __init__(
        self,
        norm_type: float,
        kernel_size: _size_any_t,
        stride: _size_any_t | None = None,
        ceil_mode: bool = False,
    ) -> None: ...

class LPPool1d(_LPPoolNd):
    kernel_size: _size_1_t
    stride: _size_1_t | None
    def forward(self, input: Tensor) -> Tensor: ...

class LPPool2d(_LPPoolNd):
    kernel_size: _size_2_t
    stride: _size_2_t | None
    def forward(self, input: Tensor) -> Tensor: ...

class LPPool3d(_LPPoolNd):
    kernel_size: _size_3_t
    stride: _size_3_t | None
    def forward(self, input: Tensor) -> Tensor: ...

class _AdaptiveMaxPoolNd(Module):
    __constants__: list[str]
    output_size: _size_any_opt_t
    return_indices: bool
    def __init__(self, output_size: _OutputSizes, return_indices: bool = False) -> None: ...

class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd, Generic[_Output_co]):
    output_size: _size_1_t
    @overload
    def __init__(
        self: AdaptiveMaxPool1d[Tensor],
        output_size: _Sizes,
        return_indices: Literal[False] = False,
    ) -> None: ...
    @overload
    def __init__(
        self: AdaptiveMaxPool1d[_WithIndices],
        output_size: _Sizes,
        return_indices: Literal[True] = ...,
    ) -> None: ...
    @overload
    def __init__(
        self: AdaptiveMaxPool1d[Tensor | _WithIndices],
        output_size: _Sizes,
        return_indices: bool = ...,
    ) -> None: ...
    def forward(self, input: Tensor) -> _Output_co: ...

class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd, Generic[_Output_co]):
    output_size: _size_2_opt_t
    @overload
    def __init__(
        self: AdaptiveMaxPool2d[Tensor],
        output_size: _OutputSizes,
        return_indices: Literal[False] = False,
    ) -> None: ...
    @overload
    def __init__(
        self: AdaptiveMaxPool2d[_WithIndices],
        output_size: _OutputSizes,
        return_indices: Literal[True] = ...,
    ) -> None: ...
    @overload
    def __init__(
        self: AdaptiveMaxPool2d[Tensor | _WithIndices],
        output_size: _OutputSizes,
        return_indices: bool = ...,
    ) -> None: ...
    def forward(self, input: Tensor) -> _Output_co: ...

class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd, Generic[_Output_co]):
    output_size: _size_3_opt_t
    @overload
    def __init__(
        self: AdaptiveMaxPool3d[Tensor],
        output_size: _OutputSizes,
        return_indices: Literal[False] = False,
    ) -> None: ...
    @overload
    def __init__(
        self: AdaptiveMaxPool3d[_WithIndices],
        output_size: _OutputSizes,
        return_indices: Literal[True] = ...,
    ) -> None: ...
    @overload
    def __init__(
        self: AdaptiveMaxPool3d[Tensor | _WithIndices],
        output_size: _OutputSizes,
        return_indices: bool = ...,
    ) -> None: ...
    def forward(self, input: Tensor) -> _Output_co: ...

class _AdaptiveAvgPoolNd(Module):
    __constants__: list[str]
    output_size: _size_any_opt_t
    def __init__(self, output_size: _size_any_opt_t) -> None: ...

class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd):
    output_size: _size_1_t
    def __init__(self, output_size: _Sizes) -> None: ...
    def forward(self, input: Tensor) -> Tensor: ...

class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd):
    output_size: _size_2_opt_t
    def forward(self, input: Tensor) -> Tensor: ...

class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd):
    output_size: _size_3_opt_t
    def forward(self, input: Tensor) -> Tensor: ...
