"""Layers and tensors that are not registered, and more that only look so."""

import copy

import torch
import torch.nn.functional as F
from torch import nn


class Careless(nn.Module):
    def __init__(self, given):
        super().__init__()
        self.members = [nn.Linear(4, 4) for _ in range(2)]  # expect: module-unregistered
        self.by_name = {"deep": [nn.Linear(4, 4)]}  # expect: module-unregistered
        self.biases = (nn.Parameter(torch.ones(4)), None)  # expect: module-unregistered
        self.given = given  # expect: module-unregistered
        self.silenced = [nn.Linear(4, 4)]  # nncheck: ignore[module]
        self.gain = torch.ones(4, requires_grad=True)  # expect: module-untrained
        self.copy = nn.Parameter(torch.ones(4)).to(torch.float64)  # expect: module-parameter-copy
        self.table = torch.ones(8, 4)  # expect: module-plain-tensor
        self.half_moved = torch.ones(4)  # expect: module-plain-tensor
        self.build()

    def build(self):
        self.appended = []  # expect: module-unregistered
        self.appended.append(nn.Linear(4, 4))
        self.kernel = torch.ones(4, 4)  # expect: module-plain-tensor

    def mix(self, y):
        kernel = self.kernel.t()
        return F.linear(y, kernel)

    def forward(self, x):
        return self.mix(x + self.table[: len(x)]) * self.half_moved.to(x.device)


class Child(nn.Module):
    def __init__(self, parent):
        super().__init__()
        self.family = [parent, parent]
        self.adopted = [nn.Linear(4, 4), nn.Linear(4, 4)]
        self(torch.ones(4))

    def forward(self, x):
        return x


class Careful(nn.Module):
    def __init__(self, lent, rival):
        super().__init__()
        self.layer = nn.Linear(4, 4)
        self.order = [self.layer, nn.Sequential(self.layer), nn.ReLU()]
        self.weights = list(self.parameters())
        self.child = Child(self)
        self.adopted = nn.ModuleList(self.child.adopted)
        self.lent = lent
        self.rivals = {"first": rival}
        self.average = [copy.deepcopy(self.layer)]
        self.teachers = [nn.Linear(4, 4) for _ in range(2)]
        self.judges = [nn.Linear(4, 4).eval() for _ in range(2)]
        self.by_hand = torch.ones(4, requires_grad=True)
        self.transposed = self.layer.weight.t()
        self.register_buffer("buffer", torch.ones(4))
        self.scalar = torch.tensor(2.0)
        self.schedule = torch.ones(4)
        self.moved = torch.ones(4)
        self.cast = torch.ones(4)
        self.mask = torch.ones(4, dtype=torch.bool)
        self.index = torch.arange(4)
        self.unused = torch.ones(4)
        self.measured = torch.ones(4)
        self.cache = torch.zeros(4)
        self.activation = None

    def forward(self, x, step=0):
        self.cache = self.cache.to(x)
        self.activation = self.layer(x)
        cast = self.cast[: x.size(0)] * 2
        cast = cast.type_as(x)
        x = x * self.scalar * self.schedule[step] + self.moved.to(x.device, x.dtype) + cast
        x = x.masked_fill(self.mask.to(x.device), 0)[self.index] + self.cache + self.buffer
        return x.view(self.measured.shape) * len(self.measured) + self.activation


class MovesItself(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.ones(4)

    def _apply(self, function):
        vars(self)["table"] = function(self.table)
        return super()._apply(function)

    def forward(self, x):
        return x + self.table


class Field(nn.Module):
    def __init__(self):
        super().__init__()
        self.points = torch.ones(4, requires_grad=True)

    def forward(self):
        return torch.autograd.grad(self.points.square().sum(), self.points)


class NeverCalled(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = [nn.Linear(4, 4)]  # expect: module-unregistered


def main():
    Careless([nn.Linear(4, 4), nn.Linear(4, 4)])(torch.ones(2, 4))
    owner = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
    careful = Careful(list(owner), nn.Linear(4, 4))
    for teacher in careful.teachers:
        teacher.requires_grad_(False)
    groups = torch.optim.Optimizer.__new__(torch.optim.Optimizer)
    groups.param_groups = [{"params": [careful.by_hand]}]
    careful(torch.ones(4))
    MovesItself()(torch.ones(4))
    Field()()


main()
kept = NeverCalled()
