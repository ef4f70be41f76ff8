"""Stands for an installed library, whose function bodies mypy does not keep."""

import torch
from torch import Tensor, nn


def _add_counter(module: nn.Module) -> None:
    module.register_buffer("count", torch.zeros(()))


class Normalize(nn.Module):
    def __init__(self, weight: Tensor | None = None) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(1))
        self.register_buffer("weight", weight)
        self._build()
        _add_counter(self)

    def _build(self) -> None:
        import json

        head = nn.Linear(json.loads("1"), 1)
        self.add_module("head", head)

    def forward(self, x: Tensor) -> Tensor:
        return x - self.mean


class Stack(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.same = nn.ModuleList([nn.Linear(1, 1)])
        self.mixed = nn.ModuleList([nn.Linear(1, 1)])
        self.body = nn.Sequential(Normalize(), nn.LSTM(1, 1))
        self.project = nn.Linear(1, 1, bias=False)

    def grow(self) -> None:
        self.mixed.append(nn.ReLU())


class Computed(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.register_buffer(name, torch.zeros(1))


class HandedOn(nn.Module):
    def build(self) -> None:
        _add_counter(
            self,
        )


class Either(nn.Module):
    def __init__(self, fused: bool) -> None:
        super().__init__()
        if fused:
            self.norm = nn.Identity()
        else:
            self.norm = nn.LayerNorm(1)


def _fill(layers: nn.ModuleList) -> None:
    layers.append(nn.ReLU())


class Indirect(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.by_helper = nn.ModuleList([nn.Linear(1, 1)])
        self.by_alias = nn.ModuleList([nn.Linear(1, 1)])
        self.by_index = nn.ModuleList([nn.Linear(1, 1)])
        self.stages = nn.ModuleList([nn.ModuleList([nn.Linear(1, 1)])])
        _fill(self.by_helper)

    def grow(self) -> None:
        layers = self.by_alias
        layers.append(nn.ReLU())

    def swap(self, flag: bool) -> None:
        if flag:
            self.by_index[0] = nn.ReLU()

    def deepen(self) -> None:
        self.stages[0].append(nn.ReLU())
