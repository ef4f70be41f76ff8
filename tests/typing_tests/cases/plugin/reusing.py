"""A variable may take a module's result though it held something else."""

from collections.abc import Callable
from typing import Any, assert_type

import torch
from torch import Tensor, nn


class Pyramid(nn.Module):
    def forward(self, x: Tensor) -> list[Tensor]:
        return [x, x]


class Merge(nn.Module):
    def forward(self, features: list[Tensor]) -> Tensor:
        return features[0]


class Untyped(nn.Module):
    def forward(self, x):  # error: no-untyped-def
        return [x]


class Net(nn.Module):
    def __init__(self, x: Tensor) -> None:
        super().__init__()
        self.head = nn.Linear(1, 1)
        self.lstm = nn.LSTM(1, 1)
        self.pyramid = Pyramid()
        self.merge = Merge()
        self.untyped = Untyped()
        self.blocks = nn.ModuleList([nn.Linear(1, 1)])
        self.pyramids = nn.ModuleList([Pyramid()])
        self.register_buffer("mean", torch.zeros(1))
        self.body = nn.Sequential(*self.blocks)
        self.running = 0.0
        self.stated: float = 0.0
        self.cached = self.head(x)
        self.state = torch.zeros(1)

    def sums(self, parts: list[Tensor]) -> None:
        total, shifted = 0.0, 0
        for part in parts:
            total += self.head(part)
            shifted = shifted + self.mean
            self.running += self.head(part)
        self.head(total)
        assert_type(shifted, Any)
        assert_type(sum(self.head(part) for part in parts), Tensor)

    def forward(self, x: Tensor) -> Tensor:
        x = self.pyramid(x)
        assert_type(x, list[Tensor])
        self.head(x)  # error: arg-type
        x = self.merge(x)
        assert_type(x, Tensor)
        h, w = x.shape
        h = x.reshape(h, w)
        return h + w

    def unpacked(self, x: Tensor) -> None:
        state = 0
        x, state = self.lstm(x)
        assert_type(state, tuple[Tensor, Tensor])

    def through_a_generic_function(self, x: Tensor) -> None:
        last = 0
        last = next(iter(self.pyramid(x)))
        assert_type(last, Tensor)

    def by_flag(self, x: Tensor, flag: bool) -> None:
        out = self.head(x)
        if flag:
            out = [out, x]
        assert_type(out, Any)

    def loops(self) -> None:
        for layer in self.blocks:
            assert_type(layer, nn.Linear)
        for layer in self.pyramids:
            assert_type(layer, Pyramid)

    def collections(self, x: Tensor) -> dict[str, Tensor | list[Tensor]]:
        members = [self.blocks[0]]
        members.append(self.lstm)
        members += [self.merge]
        results = {}
        results["features"] = self.pyramid(x)
        results["logits"] = self.head(x)
        return results

    def after_an_untyped_call(self, x: Tensor) -> None:
        x = self.untyped(x)
        self.merge(x)

    def after_an_error_of_mypy(self, x: list[Tensor]) -> None:
        x = torch.cat(x)  # error: assignment
        self.head(x)
        self.head([1])  # error: arg-type

    def clear(self) -> None:
        self.cached = None

    def not_unpacked(self, x: Tensor, flag: bool) -> None:
        y = self.head(x)
        y = self.lstm(y)
        self.head(y)  # error: arg-type
        if flag:
            x = self.lstm(x)  # error: assignment
        outputs = [self.head(x)]
        outputs.append(self.lstm(x))  # error: arg-type
        outputs.append(self.head(outputs))  # error: arg-type
        self.state = self.lstm(x)  # error: assignment

    def declared(self, x: Tensor) -> None:
        y: Tensor = self.head(x)
        y = self.pyramid(y)  # error: assignment
        outputs: list[Tensor] = []
        outputs.append(self.pyramid(x))  # error: arg-type
        self.mean = self.pyramid(x)  # error: assignment
        self.stated = self.head(x)  # error: assignment

    def no_module_involved(self, x: Tensor) -> None:
        x = self.head(x)
        x = "text"  # error: assignment
        count = 0
        count = [count]  # error: assignment
        sizes = [1]
        sizes.append("text")  # error: arg-type

    def errors_of_mypy_alone(self, x: Tensor, names: list[str], count: int) -> None:
        self.running = names[len(self.blocks)]  # error: assignment
        self.running = "on" if self.head(x) else "off"  # error: assignment
        count = str(self.head(x))  # error: assignment
        count = [self.untyped(x)]  # error: assignment
        self.body = "text"  # error: assignment
        print(count)

    def silenced(self, x: Tensor) -> None:
        x = self.pyramid(x)  # type: ignore[assignment]
        self.merge(x)


def convert(state: dict[str, Tensor], net: Net) -> None:
    state["mean"] = net.mean


def load(state: dict[str, Tensor], net: Net) -> None:
    state = state["model"]  # error: assignment
    convert(state, net)


LOSS = 0.0
LOSS += nn.MSELoss()(torch.ones(1), torch.ones(1))


class Activated(nn.Module):
    def __init__(self, kind: str) -> None:
        super().__init__()
        self.act = lambda x: x
        self.make = nn.ReLU
        self.stated: Callable[[Tensor], int] = len
        squash = nn.functional.relu
        if kind == "module":
            self.act = nn.ReLU()
            squash = nn.Tanh()
            self.make = nn.ReLU()  # error: assignment
            self.stated = nn.ReLU()  # error: assignment
        print(squash)
