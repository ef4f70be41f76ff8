"""A call has the signature of `forward`."""

from collections.abc import Callable
from functools import partial
from typing import Any, Generic, Literal, TypeVar, overload

import torch
from torch import Tensor, nn
from typing_extensions import Self, assert_type

T = TypeVar("T")


class Masked(nn.Module):
    def forward(self, x: Tensor, mask: Tensor, *, dim: int = 1) -> tuple[Tensor, int]:
        return x * mask, dim

    def twice(self, x: Tensor) -> Self:
        assert_type(self(x, x), tuple[Tensor, int])
        return self


class Inherits(Masked):
    pass


class Router(nn.Module):
    @overload
    def forward(self, x: Tensor, scores: Literal[False] = False) -> Tensor: ...
    @overload
    def forward(self, x: Tensor, scores: Literal[True]) -> list[Tensor]: ...
    def forward(self, x: Tensor, scores: bool = False) -> Tensor | list[Tensor]:
        return [x] if scores else x


class Boxed(nn.Module, Generic[T]):
    def forward(self, x: T) -> list[T]:
        return [x]


class Decorated(nn.Module):
    @torch.no_grad()
    def forward(self, x: Tensor) -> Tensor:
        return x


class OwnCall(nn.Module):
    def __call__(self, x: Tensor, scale: float) -> list[Tensor]:
        return [super().__call__(x * scale)]


class DeclaredCall(nn.Module):
    __call__: Callable[..., Tensor]


def arguments_and_results(x: Tensor, boxed: Boxed[str], text: str) -> None:
    assert_type(Masked()(x, mask=x, dim=0), tuple[Tensor, int])
    assert_type(Inherits()(x, x), tuple[Tensor, int])
    assert_type(Router()(x), Tensor)
    assert_type(Router()(x, True), list[Tensor])
    assert_type(boxed(text), list[str])
    assert_type(OwnCall()(x, 2.0), list[Tensor])
    assert_type(nn.Conv2d(1, 1, 1)(x), Tensor)
    Decorated()(x).sum()
    Masked()(x)  # error: call-arg
    Masked()(x, x, axis=0)  # error: call-arg
    Masked()(x, None)  # error: arg-type
    boxed(x)  # error: arg-type


def identity(x: Tensor, pair: tuple[Tensor, str]) -> None:
    assert_type(nn.Identity()(x), Tensor)
    assert_type(nn.Identity(4, unused=True)(pair), tuple[Tensor, str])


def unions(x: Tensor, layer: nn.Linear | nn.Identity) -> None:
    assert_type(layer(x), Tensor)


def nothing_is_guessed(x: Tensor, bare: nn.Module, sequence: nn.Sequential) -> None:
    assert_type(bare(x, 1, key=2), Any)
    assert_type(sequence(x), Any)
    assert_type(bare.anything, Any)
    bare.settings = {"size": 1}


def the_rest_of_torch_is_still_there(x: Tensor) -> None:
    assert_type(x.shape, torch.Size)
    assert_type(nn.functional.relu(x), Tensor)
    assert_type(nn.Parameter(x), nn.Parameter)


def as_a_callable(x: Tensor) -> None:
    layer = nn.Linear(2, 2)
    step: Callable[[Tensor], Tensor] = layer
    list(map(layer, [step(x)]))
    partial(layer, x)()
    nn.Linear.__call__(layer, x)


def fluent(x: Tensor) -> None:
    assert_type(Router().requires_grad_(False).eval().to("cpu").half(), Router)
    assert_type(Router().to(memory_format=torch.channels_last).apply(print)(x), Tensor)
