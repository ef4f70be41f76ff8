"""Modules for `run --compile`. `# expect` marks an error or a warning, `# mild` a warning."""

import logging
import time
import warnings

import torch
from torch import nn

log = logging.getLogger(__name__)


def report(x):
    print(x.shape)  # expect: compile-break


class Many(nn.Module):
    def forward(self, x):
        y = x + 1
        self.last = y.sum().item()  # expect: compile-break  # mild
        log.info("half way")  # expect: compile-break
        y = y[y > 0]  # expect: compile-break  # mild
        report(y)
        warnings.warn("old", stacklevel=1)  # expect: compile-break
        time.time()  # expect: compile-break
        torch.manual_seed(0)  # expect: compile-break
        if x.sum() > 0:  # expect: compile-break
            y = y + 1
        return y


class ReadsThenBranches(nn.Module):
    def forward(self, x):
        count = x.sum().item()  # expect: compile-break  # mild
        return x + 1 if count > 0 else x  # expect: compile-break


class Block(nn.Module):
    def forward(self, x):
        return x + 1 if x.max() > 0 else x  # expect: compile-break


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList([Block(), Block()])

    def forward(self, x):
        total: float = 0.0
        for block in self.blocks:
            x = block(x)
            total += x.sum().item()  # expect: compile-break  # mild
        print(total)  # expect: compile-break
        return x


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRU(2, 2)

    def forward(self, x):
        y = self.cell(x)[0]  # expect: compile-break
        try:
            log.info("tried")  # expect: compile-break
        finally:
            y = y + 1
        return y, time.time() > 0  # expect: compile-break


class Saves(nn.Module):
    def forward(self, x):
        with open("log.txt", "w") as file:  # noqa: PTH123  # expect: compile-break
            file.write("a")
        return x + 1


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.count = 0

    def forward(self, x):
        y = x * self.count
        self.count += 1  # expect: compile-recompile
        return y


class HoldsCounter(nn.Module):
    def __init__(self):
        super().__init__()
        self.parts = nn.Sequential(Counter())

    def forward(self, x):
        return self.parts(x)


class History(nn.Module):
    def __init__(self):
        super().__init__()
        self.seen = []

    def forward(self, x):
        self.seen.append(x.sum())  # expect: compile-recompile
        return x + len(self.seen)


class Rows(nn.Module):
    def forward(self, x):
        y = x * 2
        for index in range(x.size(0)):  # expect: compile-recompile  # mild
            y = y + x[index]
        return y


class Differs(nn.Module):
    def forward(self, x):  # expect: compile-mismatch
        return x * (2 if torch.compiler.is_compiling() else 3)


class LosesGradient(nn.Module):
    def forward(self, x):  # expect: compile-mismatch
        return x + (x.detach() if torch.compiler.is_compiling() else x)


class Raises(nn.Module):
    def forward(self, x):
        y = x * 2
        return y.view(7) if torch.compiler.is_compiling() else y  # expect: compile-call


class Cycles(nn.Module):
    """It has three phases, and a warm-up."""

    def __init__(self):
        super().__init__()
        self.phase, self.is_warm = 0, False

    def forward(self, x):
        self.phase, self.is_warm = (self.phase + 1) % 3, True
        return x * self.phase


class Sound(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Dropout())

    def forward(self, x, step):
        if len(x) == 4:
            x = x + 1
        return self.layers(x).reshape(len(x), -1) * step


x = torch.ones(3, 2)
for cls in (Many, ReadsThenBranches, Stack, Recurrent, Saves, HoldsCounter, History):
    cls()(x)
for cls in (Differs, LosesGradient, Raises, Cycles):
    cls()(x)
rows, sound = Rows(), Sound()
for size in (3, 5):
    rows(torch.ones(size, 2))
    sound(torch.rand(size, 2), size)
