NET = """\
import torch
from torch import Tensor, nn


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.one = nn.Linear(4, 8)
        self.two = nn.Linear(16, 2)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.one(x)
        return self.two(hidden)
"""
GOOD_NET = NET.replace("(16, 2)", "(8, 2)")
PAIR = """\
from torch import Tensor, nn


class Pair(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x, x
"""
FIXED_PAIR = "from typing import Tuple\n" + PAIR.replace("-> Tensor", "-> Tuple[Tensor, Tensor]")
MISMATCH = ["shape-mismatch"]
