"""A missing attribute is an error, unless something may have set it."""

from abc import ABC, abstractmethod
from collections.abc import Sized
from typing import Any, Self, assert_type

import torch
from torch import Tensor, nn


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Linear(2, 2)
        print(self)

    def forward(self, x: Tensor) -> Self:
        self.encodr(x)  # error: nn-attribute
        print(self.encoder.in_channels)  # error: nn-attribute
        print(self.ignored)  # type: ignore[nn-attribute]
        print(self.from_subclass)
        if hasattr(self, "optional"):
            print(self.optional)
        return self


class Extended(Net):
    def __init__(self) -> None:
        super().__init__()
        self.from_subclass = 1
        self.in_channels = 1


class Formatted(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        for index in range(2):
            self.add_module(f"layer{index}", nn.ReLU())


class Inherited(Formatted):
    pass


class SetByName(nn.Module):
    def __init__(self, name: str) -> None:
        setattr(self, name, 1)


class ThroughDict(nn.Module):
    def __init__(self, settings: dict[str, int]) -> None:
        self.__dict__.update(settings)


class ThroughTable(nn.Module):
    def __init__(self, name: str) -> None:
        self._modules[name] = nn.ReLU()


class HandedOn(nn.Module):
    def __init__(self, configure: Any) -> None:
        configure(self)


class Delegating(nn.Module):
    def __getattr__(self, name: str) -> int:
        return 1


class Mixin:
    pass


class Mixed(Mixin, nn.Module):
    pass


class Abstract(nn.Module, ABC):
    @abstractmethod
    def forward(self) -> Any:
        return self.set_by_subclasses


class Base(nn.Module):
    def __init__(self, fused: bool) -> None:
        super().__init__()
        self.norm = nn.Identity()
        if not fused:
            self.norm = nn.BatchNorm2d(1)  # error: assignment

    def describe(self) -> None:
        norm = self.norm
        print(self.set_by_subclasses, self.norm.eps, norm.eps)
        print(self.norms)  # error: nn-attribute


def silent(bare: nn.Module, tagged: Net, configured: Net, name: str) -> None:
    assert_type(bare.weight, Any)
    print(Formatted().layer0, Inherited().layer1, SetByName("a").a, ThroughDict({}).a)
    print(ThroughTable("a").a, HandedOn(print).a, Mixed().a)
    assert_type(Delegating().a, int)
    tagged.tag = "a"
    print(Net().tag)
    setattr(configured, name, 1)
    print(configured.a)
    print(nn.utils.weight_norm(nn.Linear(1, 1)).weight_g, torch.compile(Net())._orig_mod)
    print(nn.ModuleDict({"a": nn.ReLU()}).a, nn.ParameterDict().a)


def reported(net: Net, maybe: Net | None, either: Net | nn.Linear) -> None:
    print(net.trainig)  # error: nn-attribute
    print(nn.Conv2d(1, 1, 1).in_features)  # error: nn-attribute
    print(nn.Sequential(nn.ReLU()).weight)  # error: nn-attribute
    print(either.neither)  # error: nn-attribute
    print(either.encoder)
    if maybe:
        print(maybe.trainig)  # error: nn-attribute


def protocols(bare: nn.Module) -> Sized:
    return bare  # error: return-value
