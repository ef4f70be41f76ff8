"""A flag such as `bias=False` leaves a parameter as None."""

from typing import Any, assert_type

import torch
from torch import Tensor, nn


class Layers(nn.Module):
    def __init__(self, flag: bool, options: dict[str, Any]) -> None:
        super().__init__()
        self.without = nn.Linear(1, 1, bias=False).to("cpu")
        self.by_position = nn.Bilinear(1, 1, 1, False)
        self.default = nn.Linear(1, 1)
        self.conv_without = nn.Conv2d(1, 1, 1, bias=False)
        self.conv = nn.Conv2d(1, 1, 1)
        self.conv_unknown = nn.Conv2d(1, 1, 1, bias=flag)
        self.conv_options = nn.Conv2d(1, 1, 1, **options)
        self.norm = nn.LayerNorm(1, elementwise_affine=False)
        self.batch_norm = nn.BatchNorm2d(1)
        self.given_later = nn.Linear(1, 1, bias=False)
        self.given_later.bias = nn.Parameter(torch.ones(1))
        self.layers = nn.ModuleList([nn.Linear(1, 1, bias=False), nn.Linear(1, 1)])
        self.branches = nn.Linear(1, 1, bias=False)
        if flag:
            self.branches = nn.Linear(1, 1)

    def reset(self) -> None:
        nn.init.zeros_(self.without.bias)  # error: arg-type
        assert_type(self.without, nn.Linear)
        assert_type(self.without.weight, Tensor)
        assert_type(self.by_position.bias, None)
        assert_type(self.default.bias, nn.Parameter)
        assert_type(self.conv_without.bias, None)
        assert_type(self.conv.bias, Tensor)
        assert_type(self.conv_unknown.bias, Tensor | None)
        assert_type(self.conv_options.bias, Tensor | None)
        assert_type(self.norm.weight, None)
        assert_type(self.batch_norm.weight, nn.Parameter)
        assert_type(self.given_later.bias, nn.Parameter)
        assert_type(self.layers[1].bias, nn.Parameter)
        assert_type(self.branches.bias, nn.Parameter)

    def choose(self, flag: bool) -> None:
        assert_type((self.without if flag else self.default).bias, nn.Parameter)
        assert_type(self.without.bias, None)
