"""For `--export`. Each line that ends in an `expect` comment must be reported, and no other."""

import random
from dataclasses import dataclass

import torch
from torch import Tensor, nn

x = torch.arange(1.0, 7.0).reshape(2, 3)


class Sound(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Dropout())
        self.layers.extend([nn.Linear(3, 3), nn.Linear(3, 3)])
        self.layers[-1].weight = self.layers[0].weight
        self.calls = 0
        self.register_forward_hook(lambda module, inputs, output: {"value": output})

    def forward(self, x: Tensor, scale: float = 1.0) -> Tensor:
        self.calls += 1
        return self.layers(x.mul_(scale))  # expect: alias-input-write


sound = Sound()
sound(x.clone()), sound(x.clone()), sound(torch.cat([x, x]), scale=2.0)


class Compares(nn.Module):
    def forward(self, query: Tensor, key: Tensor) -> Tensor:
        return query - key


compares = Compares()
compares(x, x), compares(x, x + 1)


@dataclass
class Box:
    value: Tensor


class Boxes(nn.Module):
    def forward(self, x: Tensor) -> Box:
        return Box(x)


class Branches(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if x.sum() > 0:  # expect: export-compile
            return x
        return -x


class ExactType(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if type(x) is not Tensor:  # expect: export-mismatch
            x = x[-1]
        return x


class Parent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.boxes, self.branches, self.exact = Boxes(), Branches(), ExactType()

    def forward(self, x: Tensor) -> Tensor:
        return self.exact(self.branches(self.boxes(x).value))


Parent()(x)


class Counts(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.step = 0

    def forward(self, x: Tensor) -> Tensor:
        self.step += 1  # expect: export-mismatch
        return x * self.step


counts = Counts()
counts(x), counts(x)


class Draws(nn.Module):
    def forward(self, x: Tensor) -> Tensor:  # expect: export-mismatch
        return x * random.random()


Draws()(x)


class ReplacesBuffer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight, self.scale = nn.Parameter(torch.ones(3)), nn.Buffer(torch.ones(3))

    def forward(self, x: Tensor) -> Tensor:
        y = self.weight * self.scale + x
        self.scale = self.scale + 1
        return y


ReplacesBuffer()(x)


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        return -gradient


class Reverses(nn.Module):
    def forward(self, x: Tensor) -> Tensor:  # expect: export-mismatch
        return Reverse.apply(x)


Reverses()(x)


class ReversesForItsWeight(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight, self.norm = nn.Parameter(torch.ones(3)), nn.BatchNorm1d(3)

    def forward(self, x: Tensor) -> Tensor:  # expect: export-mismatch
        return self.norm(x) * Reverse.apply(self.weight)


ReversesForItsWeight()(x)


class Uniform(nn.Module):
    def forward(self, x: Tensor) -> Tensor:  # expect: export-save
        return x.clone().uniform_(0.0, 1.0)


Uniform()(x)


class Casts(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return nn.Linear(x.size(-1), 2).to(x)(x)  # expect: export-compile


Casts()(x)
