"""For `--script`. Each line that ends in an `expect` comment must be reported, and no other."""

import os

import torch
from torch import Tensor, nn


@torch.jit.ignore
def abort() -> None:
    os.abort()


class Aborts(nn.Module):  # expect: script-crash
    def forward(self, x: Tensor) -> Tensor:
        if torch.jit.is_scripting():
            abort()
        return x


class Large(nn.Linear):
    pass


class Later(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.size(0)  # expect: script-compile


for module in (Aborts(), Large(1000, 1000), Later()):
    module(torch.ones(1000))
