"""For `--export`: the cause of a difference is named only where it is proved."""

import torch
from torch import Tensor, nn


class Counts(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.calls, self.step = 0, 0


class CalledOnce(Counts):
    def forward(self, x: Tensor) -> Tensor:
        self.calls += 1
        self.step += 1  # expect: export-mismatch
        return x * self.step


class OnlyInTheGradient(Counts):
    def forward(self, x: Tensor) -> Tensor:
        self.calls += 1
        self.step += 1  # expect: export-mismatch
        return x.detach() + (x - x.detach()) * self.step


class Hooks(Counts):
    def forward(self, x: Tensor) -> Tensor:  # expect: export-mismatch
        self.calls += 1
        y = x + 1
        if y.requires_grad:
            y.register_hook(torch.neg)
        return y


class Detaches(Counts):
    def forward(self, x: Tensor) -> Tensor:
        self.calls += 1
        if torch.compiler.is_exporting():  # expect: export-mismatch
            x = x.detach()
        return x + 1


class Inner(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.seen = []

    def forward(self, x: Tensor) -> Tensor:
        self.seen.append(1)  # expect: export-mismatch
        return x * len(self.seen)


class Outer(Counts):
    def forward(self, x: Tensor) -> Tensor:
        self.calls += 1
        return self.inner(x)


outer = Outer()
outer.inner = Inner()
for module in (CalledOnce(), OnlyInTheGradient(), Hooks(), Detaches(), outer, outer):
    module(torch.ones(2))
