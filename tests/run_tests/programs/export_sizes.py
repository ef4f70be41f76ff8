"""For `--export`, with sizes that vary. Lines with an `expect` comment are reported, no others."""

import math

import numpy as np
import torch
from torch import Tensor, nn


def run(module, *sizes):
    with torch.no_grad():
        for size in sizes:
            module(torch.randn(size))


class FixesBoth(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        x = x.reshape(len(x), -1)  # expect: export-size
        return x / int(x.size(1))  # expect: export-size


run(FixesBoth(), (2, 5), (3, 7), (4, 7))


class Loops(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        rows = [x[row] for row in range(x.size(0))]  # expect: export-size
        return torch.stack(rows) / math.sqrt(x.size(1))  # expect: export-size


run(Loops(), (1, 5), (3, 1))


class Narrows(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if x.size(1) > 100:
            raise ValueError("too long")
        if x.size(1) > 5:  # expect: export-size
            x = x[:, :5]
        return x


run(Narrows(), (2, 3), (2, 7))


class Iterates(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        total = 0
        for row in x:  # expect: export-size
            total = total + row
        return total


run(Iterates(), (1, 2), (3, 2))


class UsesNumpy(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x / np.sqrt(x.size(1))  # expect: export-size


run(UsesNumpy(), (2, 2), (3, 3))


class SkipsOne(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if x.size(0) == 1:  # expect: export-mismatch
            return x
        return x - x.mean(0)


run(SkipsOne(), (4, 2), (1, 2))


class FixesAndDraws(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        x = x * len(x)  # expect: export-size
        if torch.compiler.is_exporting():  # expect: export-mismatch
            x = x + 1
        return x


run(FixesAndDraws(), 2, 3)


class Sound(nn.Module):
    """The first call fills the table, and has equal sizes, both by chance."""

    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Buffer(torch.ones(4, 4).tril())

    def forward(self, x: Tensor) -> Tensor:
        length = x.size(1)
        return x @ self.table[:length, :length] / length**0.5


run(Sound(), (4, 4), (2, 3), (1, 2), (3, 1))


class TiedToAWeight(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(4))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.scale


run(TiedToAWeight(), 4, 1)


class Level(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x / int(x.size(2))


run(nn.Sequential(Level(), nn.AvgPool1d(2), Level()), (2, 1, 8), (3, 1, 8))


class Child(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        x = x / int(x.size(1))
        return x * len(x)  # expect: export-size


class FailingParent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.child = Child()

    def forward(self, x: Tensor) -> Tensor:
        count = (x > 0).sum().item()
        if count > 100:  # expect: export-compile
            return x
        return self.child(x).sum() + self.child(x[:, :2]).sum()


run(FailingParent(), (2, 4), (3, 4))


class Selects(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        chosen = x[x > 0]
        return x * len(chosen)  # expect: export-compile


run(Selects(), 3)


class Converts(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * float(x.sum())  # expect: export-compile


run(Converts(), 3)


class TakesKeywords(nn.Module):
    def forward(self, x: Tensor, **more: Tensor) -> Tensor:
        return x + more["shift"]


takes = TakesKeywords()
for size in (2, 3):
    takes(torch.ones(size), shift=torch.ones(size))


class SmallInEveryCall(nn.Module):
    """Only a call that is enlarged for export takes the other branch."""

    def forward(self, x: Tensor) -> Tensor:
        return x if x.numel() < 10 else -x


run(SmallInEveryCall(), (1, 5), (3, 1))
