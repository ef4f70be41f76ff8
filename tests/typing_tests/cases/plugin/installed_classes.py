"""What a class registers is known when it comes from an installed package, too."""

from typing import Any, assert_type

from shelf import Computed, HandedOn, Indirect, Normalize, Stack
from torch import Tensor, nn


def read(norm: Normalize, stack: Stack, x: Tensor) -> None:
    assert_type(norm.mean, Tensor)
    assert_type(norm.count, Tensor)
    assert_type(norm.weight, Tensor | None)
    assert_type(norm.head, nn.Linear)
    assert_type(stack.same[0], nn.Linear)
    assert_type(stack.mixed[0], nn.Module)
    assert_type(stack.body(x), tuple[Tensor, tuple[Tensor, Tensor]])
    assert_type(stack.project.bias, None)
    assert_type(Computed("a").a, Any)
    assert_type(HandedOn().count, Tensor)
    norm.mean = 1.0  # error: assignment
    print(norm.means)  # error: nn-attribute


def replace(stack: Stack) -> None:
    stack.same = nn.ModuleList([nn.ReLU()])
    stack.project = nn.Linear(1, 1)
    assert_type(stack.project.bias, nn.Parameter)


class Taller(Stack):
    def __init__(self) -> None:
        super().__init__()
        self.same.append(nn.ReLU())
        self.body = nn.Sequential(nn.ReLU())

    def forward(self, x: Tensor) -> None:
        assert_type(self.same[0], nn.Module)
        assert_type(self.body(x), Any)


class Shifted(Normalize):
    def clear(self) -> None:
        self.register_buffer("mean", None)

    def read(self) -> None:
        assert_type(self.mean, Tensor | None)
        assert_type(self.count, Tensor)


def changed_indirectly(module: Indirect) -> None:
    assert_type(module.by_helper[0], nn.Module)
    assert_type(module.by_alias[0], nn.Module)
    assert_type(module.by_index[0], nn.Module)
    assert_type(module.stages[0][0], nn.Module)


class Part(nn.Module):
    """A package that this file builds on sets `recompute` on all submodules."""

    def forward(self) -> None:
        print(self.recompute)
        print(self.on_the_root)  # error: nn-attribute
