"""The pooling modules that can return indices.

Each is generic in its output, which `return_indices` fixes in the constructor. Type checkers do
not carry such overloads through inheritance, so every class spells out its own.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, Generic, Literal, TypeVar, cast, overload

from nnref._shapes import Ints
from nnref._tensor import Tensor
from nnref.nn import functional as F
from nnref.nn.functional._adaptive import OutputSize
from nnref.nn.functional._arguments import repeated
from nnref.nn.functional._fractional import Ratios
from nnref.nn.functional._max import Pair
from nnref.nn.module import Module

if TYPE_CHECKING:  # Python 3.11 has no defaults for type variables
    import typing_extensions

    Output = typing_extensions.TypeVar(
        "Output", bound=Tensor | Pair, covariant=True, default=Tensor | Pair
    )
else:
    Output = TypeVar("Output", bound=Tensor | Pair, covariant=True)


class _IndexingPool(Module, Generic[Output]):
    def __init__(self, return_indices: bool) -> None:
        super().__init__()
        self.return_indices: Final[bool] = return_indices

    def _promised(self, result: Tensor | Pair) -> Output:
        # One flag chose both the result and, through the overloads, `Output`.
        return cast(Output, result)


class _MaxPool(_IndexingPool[Output]):
    _shown = ("kernel_size", "stride", "padding", "dilation", "ceil_mode")

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None,
        padding: Ints,
        dilation: Ints,
        return_indices: bool,
        ceil_mode: bool,
    ) -> None:
        super().__init__(return_indices)
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.dilation = dilation
        self.ceil_mode = ceil_mode

    def _settings(self) -> tuple[Ints, Ints, Ints, Ints, bool, bool]:
        window = self.kernel_size, self.stride, self.padding, self.dilation
        return *window, self.ceil_mode, self.return_indices


class _AdaptiveMaxPool(_IndexingPool[Output]):
    _shown = ("output_size",)


class _FractionalMaxPool(_IndexingPool[Output]):
    _random_samples: Tensor | None

    def __init__(
        self,
        rank: int,
        kernel_size: Ints,
        output_size: Ints | None,
        output_ratio: Ratios | None,
        return_indices: bool,
        samples: Tensor | None,
    ) -> None:
        super().__init__(return_indices)
        self.kernel_size = repeated(kernel_size, rank)
        self.output_size = None if output_size is None else repeated(output_size, rank)
        self.output_ratio = None if output_ratio is None else repeated(output_ratio, rank)
        self.register_buffer("_random_samples", samples)
        if rank == 3 and any(size <= 0 for size in self.kernel_size):
            raise ValueError(f"kernel_size must be positive, not {kernel_size}")
        if (output_size is None) == (output_ratio is None):
            raise ValueError("give exactly one of output_size and output_ratio")
        if self.output_ratio is not None and len(self.output_ratio) < rank:
            raise IndexError(f"output_ratio takes {rank} ratios, not {output_ratio}")
        if not all(0 < ratio < 1 for ratio in self.output_ratio or ()):
            raise ValueError(f"output_ratio must lie between 0 and 1, not {output_ratio}")

    def _settings(self) -> tuple[Ints, Ints | None, tuple[float, ...] | None, bool, Tensor | None]:
        target = self.output_size, self.output_ratio
        return self.kernel_size, *target, self.return_indices, self._random_samples


class MaxPool1d(_MaxPool[Output]):
    """The maximum of each window over length."""

    # fmt: off
    @overload
    def __init__(self: MaxPool1d[Tensor], kernel_size: Ints, stride: Ints | None = None,
                 padding: Ints = 0, dilation: Ints = 1, return_indices: Literal[False] = False,
                 ceil_mode: bool = False) -> None: ...
    @overload
    def __init__(self: MaxPool1d[Pair], kernel_size: Ints, stride: Ints | None, padding: Ints,
                 dilation: Ints, return_indices: Literal[True],
                 ceil_mode: bool = False) -> None: ...
    @overload
    def __init__(self: MaxPool1d[Pair], kernel_size: Ints, stride: Ints | None = None,
                 padding: Ints = 0, dilation: Ints = 1, *, return_indices: Literal[True],
                 ceil_mode: bool = False) -> None: ...
    @overload
    def __init__(self: MaxPool1d[Tensor | Pair], kernel_size: Ints, stride: Ints | None = None,
                 padding: Ints = 0, dilation: Ints = 1, return_indices: bool = False,
                 ceil_mode: bool = False) -> None: ...
    def __init__(self, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0,
                 dilation: Ints = 1, return_indices: bool = False, ceil_mode: bool = False) -> None:
        super().__init__(kernel_size, stride, padding, dilation, return_indices, ceil_mode)
    # fmt: on

    def forward(self, input: Tensor) -> Output:
        return self._promised(F.max_pool1d(input, *self._settings()))


class MaxPool2d(_MaxPool[Output]):
    """The maximum of each window over height and width."""

    # fmt: off
    @overload
    def __init__(self: MaxPool2d[Tensor], kernel_size: Ints, stride: Ints | None = None,
                 padding: Ints = 0, dilation: Ints = 1, return_indices: Literal[False] = False,
                 ceil_mode: bool = False) -> None: ...
    @overload
    def __init__(self: MaxPool2d[Pair], kernel_size: Ints, stride: Ints | None, padding: Ints,
                 dilation: Ints, return_indices: Literal[True],
                 ceil_mode: bool = False) -> None: ...
    @overload
    def __init__(self: MaxPool2d[Pair], kernel_size: Ints, stride: Ints | None = None,
                 padding: Ints = 0, dilation: Ints = 1, *, return_indices: Literal[True],
                 ceil_mode: bool = False) -> None: ...
    @overload
    def __init__(self: MaxPool2d[Tensor | Pair], kernel_size: Ints, stride: Ints | None = None,
                 padding: Ints = 0, dilation: Ints = 1, return_indices: bool = False,
                 ceil_mode: bool = False) -> None: ...
    def __init__(self, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0,
                 dilation: Ints = 1, return_indices: bool = False, ceil_mode: bool = False) -> None:
        super().__init__(kernel_size, stride, padding, dilation, return_indices, ceil_mode)
    # fmt: on

    def forward(self, input: Tensor) -> Output:
        return self._promised(F.max_pool2d(input, *self._settings()))


class MaxPool3d(_MaxPool[Output]):
    """The maximum of each window over depth, height and width."""

    # fmt: off
    @overload
    def __init__(self: MaxPool3d[Tensor], kernel_size: Ints, stride: Ints | None = None,
                 padding: Ints = 0, dilation: Ints = 1, return_indices: Literal[False] = False,
                 ceil_mode: bool = False) -> None: ...
    @overload
    def __init__(self: MaxPool3d[Pair], kernel_size: Ints, stride: Ints | None, padding: Ints,
                 dilation: Ints, return_indices: Literal[True],
                 ceil_mode: bool = False) -> None: ...
    @overload
    def __init__(self: MaxPool3d[Pair], kernel_size: Ints, stride: Ints | None = None,
                 padding: Ints = 0, dilation: Ints = 1, *, return_indices: Literal[True],
                 ceil_mode: bool = False) -> None: ...
    @overload
    def __init__(self: MaxPool3d[Tensor | Pair], kernel_size: Ints, stride: Ints | None = None,
                 padding: Ints = 0, dilation: Ints = 1, return_indices: bool = False,
                 ceil_mode: bool = False) -> None: ...
    def __init__(self, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0,
                 dilation: Ints = 1, return_indices: bool = False, ceil_mode: bool = False) -> None:
        super().__init__(kernel_size, stride, padding, dilation, return_indices, ceil_mode)
    # fmt: on

    def forward(self, input: Tensor) -> Output:
        return self._promised(F.max_pool3d(input, *self._settings()))


class AdaptiveMaxPool1d(_AdaptiveMaxPool[Output]):
    """The maximum of each of `output_size` windows over length."""

    # fmt: off
    @overload
    def __init__(self: AdaptiveMaxPool1d[Tensor], output_size: Ints,
                 return_indices: Literal[False] = False) -> None: ...
    @overload
    def __init__(self: AdaptiveMaxPool1d[Pair], output_size: Ints,
                 return_indices: Literal[True]) -> None: ...
    @overload
    def __init__(self: AdaptiveMaxPool1d[Tensor | Pair], output_size: Ints,
                 return_indices: bool = False) -> None: ...
    def __init__(self, output_size: Ints, return_indices: bool = False) -> None:
        super().__init__(return_indices)
        self.output_size = output_size
    # fmt: on

    def forward(self, input: Tensor) -> Output:
        return self._promised(F.adaptive_max_pool1d(input, self.output_size, self.return_indices))


class AdaptiveMaxPool2d(_AdaptiveMaxPool[Output]):
    """The maximum of each of `output_size` windows over height and width."""

    # fmt: off
    @overload
    def __init__(self: AdaptiveMaxPool2d[Tensor], output_size: OutputSize,
                 return_indices: Literal[False] = False) -> None: ...
    @overload
    def __init__(self: AdaptiveMaxPool2d[Pair], output_size: OutputSize,
                 return_indices: Literal[True]) -> None: ...
    @overload
    def __init__(self: AdaptiveMaxPool2d[Tensor | Pair], output_size: OutputSize,
                 return_indices: bool = False) -> None: ...
    def __init__(self, output_size: OutputSize, return_indices: bool = False) -> None:
        super().__init__(return_indices)
        self.output_size = output_size
    # fmt: on

    def forward(self, input: Tensor) -> Output:
        return self._promised(F.adaptive_max_pool2d(input, self.output_size, self.return_indices))


class AdaptiveMaxPool3d(_AdaptiveMaxPool[Output]):
    """The maximum of each of `output_size` windows over depth, height and width."""

    # fmt: off
    @overload
    def __init__(self: AdaptiveMaxPool3d[Tensor], output_size: OutputSize,
                 return_indices: Literal[False] = False) -> None: ...
    @overload
    def __init__(self: AdaptiveMaxPool3d[Pair], output_size: OutputSize,
                 return_indices: Literal[True]) -> None: ...
    @overload
    def __init__(self: AdaptiveMaxPool3d[Tensor | Pair], output_size: OutputSize,
                 return_indices: bool = False) -> None: ...
    def __init__(self, output_size: OutputSize, return_indices: bool = False) -> None:
        super().__init__(return_indices)
        self.output_size = output_size
    # fmt: on

    def forward(self, input: Tensor) -> Output:
        return self._promised(F.adaptive_max_pool3d(input, self.output_size, self.return_indices))


class FractionalMaxPool2d(_FractionalMaxPool[Output]):
    """The maximum of each of `output_size` random windows over height and width."""

    # fmt: off
    @overload
    def __init__(self: FractionalMaxPool2d[Tensor], kernel_size: Ints,
                 output_size: Ints | None = None, output_ratio: Ratios | None = None,
                 return_indices: Literal[False] = False,
                 _random_samples: Tensor | None = None) -> None: ...
    @overload
    def __init__(self: FractionalMaxPool2d[Pair], kernel_size: Ints, output_size: Ints | None,
                 output_ratio: Ratios | None, return_indices: Literal[True],
                 _random_samples: Tensor | None = None) -> None: ...
    @overload
    def __init__(self: FractionalMaxPool2d[Pair], kernel_size: Ints,
                 output_size: Ints | None = None, output_ratio: Ratios | None = None, *,
                 return_indices: Literal[True], _random_samples: Tensor | None = None) -> None: ...
    @overload
    def __init__(self: FractionalMaxPool2d[Tensor | Pair], kernel_size: Ints,
                 output_size: Ints | None = None, output_ratio: Ratios | None = None,
                 return_indices: bool = False, _random_samples: Tensor | None = None) -> None: ...
    def __init__(self, kernel_size: Ints, output_size: Ints | None = None,
                 output_ratio: Ratios | None = None, return_indices: bool = False,
                 _random_samples: Tensor | None = None) -> None:
        super().__init__(2, kernel_size, output_size, output_ratio, return_indices, _random_samples)
    # fmt: on

    def forward(self, input: Tensor) -> Output:
        return self._promised(F.fractional_max_pool2d(input, *self._settings()))


class FractionalMaxPool3d(_FractionalMaxPool[Output]):
    """The maximum of each of `output_size` random windows over depth, height and width."""

    # fmt: off
    @overload
    def __init__(self: FractionalMaxPool3d[Tensor], kernel_size: Ints,
                 output_size: Ints | None = None, output_ratio: Ratios | None = None,
                 return_indices: Literal[False] = False,
                 _random_samples: Tensor | None = None) -> None: ...
    @overload
    def __init__(self: FractionalMaxPool3d[Pair], kernel_size: Ints, output_size: Ints | None,
                 output_ratio: Ratios | None, return_indices: Literal[True],
                 _random_samples: Tensor | None = None) -> None: ...
    @overload
    def __init__(self: FractionalMaxPool3d[Pair], kernel_size: Ints,
                 output_size: Ints | None = None, output_ratio: Ratios | None = None, *,
                 return_indices: Literal[True], _random_samples: Tensor | None = None) -> None: ...
    @overload
    def __init__(self: FractionalMaxPool3d[Tensor | Pair], kernel_size: Ints,
                 output_size: Ints | None = None, output_ratio: Ratios | None = None,
                 return_indices: bool = False, _random_samples: Tensor | None = None) -> None: ...
    def __init__(self, kernel_size: Ints, output_size: Ints | None = None,
                 output_ratio: Ratios | None = None, return_indices: bool = False,
                 _random_samples: Tensor | None = None) -> None:
        super().__init__(3, kernel_size, output_size, output_ratio, return_indices, _random_samples)
    # fmt: on

    def forward(self, input: Tensor) -> Output:
        return self._promised(F.fractional_max_pool3d(input, *self._settings()))
