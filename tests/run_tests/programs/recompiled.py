"""Further causes of recompilation, marked as in `for_compile.py`. Each takes eight graphs to show."""

import torch
from torch import nn

steps = 0


class Collects(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.outputs = nn.Identity(), []

        def keep(layer, given, result):
            self.outputs.append(result)  # expect: compile-recompile

        self.layer.register_forward_hook(keep)

    def forward(self, x):
        return self.layer(x + 1)


class Global(nn.Module):
    def forward(self, x):
        global steps
        steps += 1  # expect: compile-recompile
        return x * min(steps, 1)


class Decays(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = 1.0

    def forward(self, x):
        self.scale *= 0.9  # expect: compile-recompile
        return x * self.scale


class Levels(nn.Module):
    def forward(self, x):
        return torch.cat(x) * 2  # expect: compile-recompile  # mild


class Rounds(nn.Module):
    def forward(self, x, rounds):
        for _ in range(rounds):  # expect: compile-recompile  # mild
            x = x.sin()
        return x


x = torch.ones(3, 2)
for cls in (Global, Decays, Collects):
    cls()(x)
levels, rounds = Levels(), Rounds()
for size in (3, 5):
    levels([x + index for index in range(size)]), rounds(x, size)
