"""Registered buffers, parameters and children are attributes."""

from typing import Any, assert_type

import torch
from torch import Tensor, nn


class Early(nn.Module):
    def __init__(self, late: "Everything") -> None:
        super().__init__()
        self.table = late.table

    def forward(self) -> None:
        assert_type(self.table, Tensor)


class Everything(nn.Module):
    declared: nn.Parameter

    def forward(self, x: Tensor) -> None:
        assert_type(self.table, Tensor)
        assert_type(self.by_keyword, Tensor)
        assert_type(self.scale, nn.Parameter)
        assert_type(self.head(x), Tensor)
        assert_type(self.pool(x), tuple[Tensor, Tensor])
        assert_type(self.made, nn.Module)
        assert_type(self.either, nn.Module)
        assert_type(self.steps[0], nn.ReLU)
        assert_type(self.declared, nn.Parameter)
        assert_type(self.in_method, Tensor)
        assert_type(self.in_function, Tensor)
        assert_type(self.in_closure, Tensor)
        print(self.assigned_in_function)
        print(self.tables)  # error: nn-attribute

    def __init__(self, make: Any, flag: bool) -> None:
        super().__init__()
        self.register_buffer("table", torch.zeros(2), persistent=False)
        self.register_buffer(name="by_keyword", tensor=make())
        self.register_parameter("scale", nn.Parameter(torch.ones(1)))
        self.register_parameter("declared", None)
        self.add_module("head", nn.Linear(2, 2))
        pool = nn.MaxPool2d(2, return_indices=True)
        self.register_module("pool", pool)
        self.add_module("made", make())
        self.add_module("either", nn.ReLU() if flag else nn.MSELoss())
        self.add_module("steps", nn.ModuleList())
        self.steps.append(nn.ReLU())
        self.width = self.head.out_features
        self._more()
        add_more(module=self)

        def closure() -> None:
            self.register_buffer("in_closure", torch.zeros(2))

        closure()

    def _more(self) -> None:
        self.register_buffer("in_method", torch.zeros(2))

    def write(self, x: Tensor) -> None:
        self.table = x
        self.table += 1
        self.table = 1.0  # error: assignment
        self.scale = x  # error: assignment


def add_more(module: nn.Module) -> None:
    module.register_buffer("in_function", torch.zeros(2))
    module.assigned_in_function = 3


class Optionals(nn.Module):
    def __init__(self, flag: bool, given: Tensor | None, filled: Tensor | None) -> None:
        super().__init__()
        self.register_buffer("later", None)
        self.register_buffer("given", given)
        self.register_buffer("chosen", torch.ones(1) if flag else None)
        self.register_buffer("cleared", torch.ones(1))
        self.register_module("child", nn.ReLU() if flag else None)
        if filled is None:
            filled = torch.ones(1)
        self.register_buffer("filled", filled)
        if flag:
            self.bias = nn.Parameter(torch.ones(1))
            nn.init.zeros_(self.bias)
            self.register_buffer("branch", torch.ones(1))
            self.branch.add_(1)
            self.register_buffer("factor", torch.ones(1))
            self.learned = nn.Parameter(torch.ones(1))
        else:
            self.register_parameter("bias", None)
            self.register_buffer("branch", None)
            self.factor = 1.0
            self.register_buffer("learned", torch.ones(1))
        self.register_buffer("number", torch.ones(1))
        self.number = 2  # error: assignment

    def fit(self, x: Tensor) -> None:
        self.later = x
        self.cleared = None

    def forward(self) -> None:
        assert_type(self.later, Tensor | None)
        assert_type(self.given, Tensor | None)
        assert_type(self.chosen, Tensor | None)
        assert_type(self.cleared, Tensor | None)
        assert_type(self.child, nn.ReLU | None)
        assert_type(self.filled, Tensor)
        assert_type(self.bias, nn.Parameter | None)
        assert_type(self.branch, Tensor | None)
        assert_type(self.factor, Tensor | float)
        assert_type(self.learned, Tensor)
        if self.later is not None:
            assert_type(self.later, Tensor)


class Unannotated(nn.Module):
    def __init__(self):  # error: no-untyped-def
        super().__init__()
        self.register_buffer("mask", torch.ones(1))


class Derived(Optionals):
    def more(self) -> None:
        assert_type(self.filled, Tensor)
        self.filled = "text"  # error: assignment


def outside(plain: Unannotated, layer: nn.Linear, either: Unannotated | Optionals) -> None:
    assert_type(plain.mask, Tensor)
    plain.mask = 0  # error: assignment
    layer.register_buffer("calls", torch.zeros(()))
    assert_type(layer.calls, Tensor)

    class Local(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.register_buffer("inner", torch.ones(1))

    assert_type(Local().inner, Tensor)
    print(Local().outer)  # error: nn-attribute


class Flagged(nn.Module):
    def __init__(self, affine: bool, track: bool) -> None:
        super().__init__()
        self.is_affine = affine
        self.track = track
        if affine:
            self.weight = nn.Parameter(torch.ones(1))
        else:
            self.register_parameter("weight", None)
        if not self.track:
            self.register_buffer("mean", None)
        else:
            self.register_buffer("mean", torch.ones(1))

    def reset(self) -> None:
        if self.is_affine and self.training:
            assert_type(self.weight, nn.Parameter)
            assert_type(self.mean, Tensor | None)
        if self.track:
            assert_type(self.mean, Tensor)
        else:
            assert_type(self.mean, Tensor | None)


class OnlyTensorsRegistered(nn.Module):
    def __init__(self, steps: Tensor | int | None, learn: bool) -> None:
        super().__init__()
        if isinstance(steps, int):
            steps = torch.arange(steps)
        if steps is None:
            self.steps = steps
        else:
            self.register_buffer("steps", steps)
        if learn:
            self.table = nn.Embedding(2, 2)
        else:
            self.register_buffer("table", torch.ones(2, 2))

    def forward(self) -> None:
        assert_type(self.steps, Tensor | Any)
        assert_type(self.table, Any)
