"""Modules, under the names of `torch.nn`."""

from typing import TYPE_CHECKING

from nnref import _missing
from nnref.nn import functional, init, modules, utils
from nnref.nn.containers import ModuleDict, ModuleList, Sequential
from nnref.nn.conv import Conv1d, Conv2d
from nnref.nn.layers import (
    Dropout,
    Dropout2d,
    Flatten,
    Identity,
    LeakyReLU,
    Linear,
    LogSoftmax,
    ReLU,
    Sigmoid,
    SiLU,
    Softmax,
    Tanh,
)
from nnref.nn.losses import (
    BCEWithLogitsLoss,
    CrossEntropyLoss,
    L1Loss,
    MSELoss,
    NLLLoss,
    SmoothL1Loss,
)
from nnref.nn.max_pooling import (
    AdaptiveMaxPool1d,
    AdaptiveMaxPool2d,
    AdaptiveMaxPool3d,
    FractionalMaxPool2d,
    FractionalMaxPool3d,
    MaxPool1d,
    MaxPool2d,
    MaxPool3d,
)
from nnref.nn.module import Module
from nnref.nn.normalization import BatchNorm1d, BatchNorm2d, GroupNorm, LayerNorm
from nnref.nn.parameter import Buffer, Parameter
from nnref.nn.parameter_containers import ParameterDict, ParameterList
from nnref.nn.pooling import (
    AdaptiveAvgPool1d,
    AdaptiveAvgPool2d,
    AdaptiveAvgPool3d,
    AvgPool1d,
    AvgPool2d,
    AvgPool3d,
    LPPool1d,
    LPPool2d,
    LPPool3d,
    MaxUnpool1d,
    MaxUnpool2d,
    MaxUnpool3d,
)

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d", "AdaptiveMaxPool3d", "AvgPool1d", "AvgPool2d", "AvgPool3d",
    "BCEWithLogitsLoss", "BatchNorm1d", "BatchNorm2d", "Buffer", "Conv1d", "Conv2d",
    "CrossEntropyLoss", "Dropout", "Dropout2d", "Flatten", "FractionalMaxPool2d",
    "FractionalMaxPool3d", "GroupNorm", "Identity", "L1Loss", "LPPool1d", "LPPool2d", "LPPool3d",
    "LayerNorm", "LeakyReLU", "Linear", "LogSoftmax", "MSELoss", "MaxPool1d", "MaxPool2d",
    "MaxPool3d", "MaxUnpool1d", "MaxUnpool2d", "MaxUnpool3d", "Module", "ModuleDict", "ModuleList",
    "NLLLoss", "Parameter", "ParameterDict", "ParameterList", "ReLU", "Sequential", "SiLU",
    "Sigmoid", "SmoothL1Loss", "Softmax", "Tanh", "functional", "init", "modules", "utils",
]  # fmt: skip

if not TYPE_CHECKING:
    __getattr__ = _missing.module_getattr(__name__)
