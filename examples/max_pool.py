"""A max pool whose `forward` has gained `-> Tensor`.

This program still runs. But the annotation is false for a pool that returns its indices, and a
model with such a pool no longer compiles under TorchScript.
"""

from typing import Final

import torch
from torch import Tensor, nn
from torch.nn import functional


class MaxPool2d(nn.Module):
    size: Final[int]
    return_indices: Final[bool]

    def __init__(self, size: int, return_indices: bool = False) -> None:
        super().__init__()
        self.size = size
        self.return_indices = return_indices

    def forward(self, x: Tensor) -> Tensor:
        return functional.max_pool2d(x, self.size, return_indices=self.return_indices)


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(1, 4, 3)
        self.pool = MaxPool2d(2, return_indices=True)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        features, positions = self.pool(self.convolution(image))
        return features.relu(), positions


if __name__ == "__main__":
    Encoder()(torch.randn(1, 1, 10, 10))
