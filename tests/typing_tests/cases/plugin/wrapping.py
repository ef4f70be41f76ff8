"""Scripted and compiled modules keep the call signature and the Module methods."""

from typing import Any, assert_type

import torch
from torch import Tensor, nn


class Blend(nn.Module):
    def forward(self, a: Tensor, b: Tensor, amount: float = 0.5) -> list[Tensor]:
        return [a, b]


def double(x: Tensor) -> Tensor:
    return x * 2


class Holder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.blend = torch.jit.script(Blend())

    def forward(self, x: Tensor) -> None:
        assert_type(self.blend(x, x), list[Tensor])


def scripted(x: Tensor, bare: nn.Module) -> None:
    blend = torch.jit.script(Blend()).eval()
    assert_type(blend(x, x, amount=0.1), list[Tensor])
    assert_type(blend.forward(x, x), list[Tensor])
    assert_type(blend.code, str)
    assert_type(torch.jit.script(bare)(x), Any)
    assert_type(torch.jit.script(nn.LSTM(1, 1))(x), tuple[Tensor, tuple[Tensor, Tensor]])
    assert_type(torch.jit.script(nn.Sequential(nn.ReLU()))(x), Tensor)
    blend(x)  # error: call-arg
    either = torch.jit.script(Blend())
    either = torch.jit.script(nn.ReLU())
    assert_type(either(x), Any)


def compiled(x: Tensor) -> None:
    blend = Blend()
    blend = torch.compile(blend, backend="eager")
    assert_type(blend.eval()(x, x), list[Tensor])
    assert_type(torch.compile(model=nn.Sequential(nn.ReLU()))(x), Tensor)
    assert_type(torch.compile(double)(x), Tensor)
    list(blend.parameters())
    blend(x, x, weight=1)  # error: call-arg
