from typing import Any, TypeVar

from torch import Tensor as Tensor
from torch.nn.modules.lazy import LazyModuleMixin as LazyModuleMixin
from torch.nn.modules.module import Module as Module
from torch.nn.parameter import Parameter as Parameter
from torch.nn.parameter import UninitializedParameter as UninitializedParameter

__all__ = ["Bilinear", "Identity", "LazyLinear", "Linear"]

_Input = TypeVar("_Input")

class Identity(Module):
    def __init__(self, *args: Any, **kwargs: Any) -> None: ...
    def forward(self, input: _Input) -> _Input: ...

class Linear(Module):
    __constants__: list[str]
    in_features: int
    out_features: int
    weight: Tensor
    bias: Parameter
    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None: ...
    def reset_parameters(self) -> None: ...
    def forward(self, input: Tensor) -> Tensor: ...

class NonDynamicallyQuantizableLinear(Linear): ...

class Bilinear(Module):
    __constants__: list[str]
    in1_features: int
    in2_features: int
    out_features: int
    weight: Tensor
    bias: Parameter
    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None: ...
    def reset_parameters(self) -> None: ...
    def forward(self, input1: Tensor, input2: Tensor) -> Tensor: ...

class LazyLinear(LazyModuleMixin, Linear):
    cls_to_become: type[Linear]
    weight: UninitializedParameter
    bias: UninitializedParameter  # type: ignore[assignment]
    def __init__(
        self, out_features: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None: ...
    def initialize_parameters(self, input: Any) -> None: ...
