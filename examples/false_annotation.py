"""`forward` promises a tensor, but an LSTM returns its state too."""

import torch
from torch import Tensor, nn


class Reader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(8, 16)

    def forward(self, words: Tensor) -> Tensor:
        return self.lstm(words)


if __name__ == "__main__":
    Reader()(torch.randn(5, 8))
