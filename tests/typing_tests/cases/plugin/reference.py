"""nnref gets what torch gets."""

from typing import Any, assert_type

import nnref
from nnref import Tensor, nn


class Count(nn.Module):
    def forward(self, x: Tensor) -> int:
        return len(x)


class Shifted(Count):
    def forward(self, x: Tensor, shift: int) -> int:
        return len(x) + shift


class Net(nn.Module):
    def __init__(self, flag: bool) -> None:
        super().__init__()
        self.register_buffer("mean", nnref.zeros(1))
        self.register_buffer("later", None)
        self.register_parameter("scale", nn.Parameter(nnref.ones(1)))
        self.add_module("head", nn.Linear(1, 1, bias=False))
        self.conv = nn.Conv2d(1, 1, 1)
        self.body = nn.Sequential(nn.Linear(1, 1), nn.ReLU(), Count())
        self.grown = nn.Sequential()
        self.grown.append(Count())
        self.blocks = nn.ModuleList()
        self.blocks.append(nn.Linear(1, 1))
        self.mixed = nn.ModuleList([nn.Linear(1, 1)])
        self.mixed.append(nn.ReLU())
        self.heads = nn.ModuleDict()
        self.heads["a"] = Count()

    def forward(self, x: Tensor) -> None:
        assert_type(self.mean, Tensor)
        assert_type(self.later, Tensor | None)
        assert_type(self.scale, nn.Parameter)
        assert_type(self.head.bias, None)
        assert_type(nn.LayerNorm(1).weight, nn.Parameter)
        assert_type(nn.BatchNorm1d(1, affine=False).weight, None)
        assert_type(self.conv.bias, nn.Parameter)
        assert_type(self.body(x), int)
        assert_type(self.body[:2](x), Tensor)
        assert_type(self.grown(x), Any)
        assert_type(self.blocks[0], nn.Linear)
        assert_type(self.mixed[0], nn.Module)
        assert_type(self.heads["a"](x), int)
        assert_type(Shifted()(x, 1), int)
        takes_any(self.blocks, self.heads)
        self.mean = 1.0  # error: assignment
        print(self.maen)  # error: nn-attribute
        self.blocks(x)  # error: nn-no-forward


class Computed(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.register_buffer(name, nnref.zeros(1))


def takes_any(blocks: nn.ModuleList, heads: nn.ModuleDict) -> None:
    assert_type(blocks[0].weight, Any)
    assert_type(Computed("a").a, Any)


def hook(module: nn.Module, args: tuple[Tensor], output: Tensor) -> None: ...


nn.Linear(1, 1).register_forward_hook(hook)
Count().register_forward_hook(hook)  # error: nn-hook


def on_output(module: nn.Linear, args: tuple[Tensor], output: Tensor) -> None: ...


def hooks_for_every_module() -> None:
    nn.modules.module.register_module_forward_hook(on_output)
    nn.modules.module.register_module_forward_pre_hook(on_output)  # error: nn-hook
