"""Modules, under the names of `torch.nn`."""

from nnref.nn import functional
from nnref.nn.containers import ModuleDict, ModuleList, Sequential
from nnref.nn.conv import Conv1d, Conv2d
from nnref.nn.layers import Dropout, Flatten, Identity, Linear, ReLU, Sigmoid
from nnref.nn.losses import CrossEntropyLoss, MSELoss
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
    "AdaptiveMaxPool2d", "AdaptiveMaxPool3d", "AvgPool1d", "AvgPool2d", "AvgPool3d", "Buffer",
    "Conv1d", "Conv2d", "CrossEntropyLoss", "Dropout", "Flatten", "FractionalMaxPool2d",
    "FractionalMaxPool3d", "Identity", "LPPool1d", "LPPool2d", "LPPool3d", "Linear", "MSELoss",
    "MaxPool1d", "MaxPool2d", "MaxPool3d", "MaxUnpool1d", "MaxUnpool2d", "MaxUnpool3d", "Module",
    "ModuleDict", "ModuleList", "Parameter", "ParameterDict", "ParameterList", "ReLU", "Sequential",
    "Sigmoid", "functional",
]  # fmt: skip
