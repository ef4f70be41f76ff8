"""A subclass may change the signature of `forward`, and of nothing else."""

from typing import assert_type, overload

import torch
from torch import Tensor, nn


class Block(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x

    def width(self) -> int:
        return 1


class MoreArguments(Block):
    def forward(self, x: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
        return super().forward(x), shift

    def width(self) -> str:  # error: override
        return ""


class OtherTypes(nn.Linear):
    def forward(
        self,
        x: list[Tensor],
    ) -> int:
        return ""  # error: return-value


class Decorated(Block):
    @torch.no_grad()
    def forward(self) -> None: ...


class Overloaded(Block):
    @overload
    def forward(self, x: int) -> int: ...
    @overload
    def forward(self, x: str) -> str: ...
    def forward(self, x: int | str) -> int | str:
        return x


class AlreadySilenced(Block):
    def forward(self) -> None:  # type: ignore[override]
        pass


class OwnCall(Block):
    def __call__(self, x: Tensor, scale: float) -> Tensor:
        return self.forward(x * scale)


class CallIsForward(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x

    __call__ = forward


class NoModule:
    def forward(self) -> None: ...


class StillChecked(NoModule):
    def forward(self, x: int) -> None: ...  # error: override


def call(x: Tensor) -> None:
    assert_type(MoreArguments()(x, x), tuple[Tensor, Tensor])
    MoreArguments()(x)  # error: call-arg


class UnannotatedInTorch(nn.Module):
    def _apply(self, fn: object, skipped: str = "") -> nn.Module:
        return self
