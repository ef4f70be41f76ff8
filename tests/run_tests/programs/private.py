"""Lets data get wherever a report might pick it up. The data come from the environment."""

import collections
import enum
import os
from typing import Literal, TypedDict

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WORD, TEXT = os.environ["WORD"], os.environ["TEXT"]
NUMBER = int(os.environ["NUMBER"])
MAIN = os.getpid()
x = torch.full((2, 3), float(NUMBER))


class Batch(TypedDict):
    image: Tensor


class Typed(nn.Module):
    limit: int

    def __init__(self, mode: Literal["sum", "mean"], **options: int) -> None:
        super().__init__()
        self.limit = TEXT
        setattr(self, WORD, True)

    def forward(self, x: Tensor, **named: Tensor) -> Tensor:
        for value in named.values():
            value.add_(1)
        return x

    def keyed(self, batch: Batch, table: dict[str, int], level: Literal[1, 2]) -> Literal["ok"]:
        return TEXT

    def made(self, row: int, member: Literal[1], cls: int, raw: Literal[b"x"]) -> None:
        pass


typed = Typed(WORD, **{WORD: TEXT})
typed(x, **{WORD: x.clone()})
typed.keyed({WORD: x, TEXT: NUMBER}, {WORD: TEXT}, NUMBER)
Row, Kind = collections.namedtuple(WORD, [WORD]), enum.Enum(WORD, [WORD])
typed.made(Row(TEXT), Kind[WORD], Row, WORD.encode())
Typed("max")


class Keys(nn.Module):
    def forward(self, x: Tensor, key: str):
        return {key: x * (x.size(0) or 1)}


class Heads(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.heads = nn.ModuleDict({WORD: nn.Linear(3, 3)})

    def forward(self, x: Tensor):
        for head in self.heads.values():
            x = head(x) if not torch.jit.is_scripting() else head(x).detach() + x - x.detach()
        return x


class Configured(nn.Module):
    def __init__(self, text: str, kind: str) -> None:
        super().__init__()
        self.owner, self.owners, self.kind = text, [text], kind

    def forward(self, x: Tensor, tag: str = WORD):
        return x, {1}


class Defaults(nn.Module):
    def forward(self, x: Tensor, tag: str = WORD):
        return x


class Raises(nn.Module):
    def forward(self, x: Tensor, text: str):
        if torch.jit.is_scripting():
            raise ValueError(f"cannot read {text} near {x}")
        return x


class TorchQuotes(nn.Module):
    def forward(self, x: Tensor, text: str):
        if torch.jit.is_scripting():
            return F.gelu(x, approximate="tanh").div(2, rounding_mode=text)
        return x


class TorchRepeats(nn.Module):
    def forward(self, x: Tensor, text: str):
        if not torch.jit.is_scripting():
            self.elsewhere(x, text)
        return x

    @torch.jit.unused
    def elsewhere(self, x: Tensor, text: str) -> None:
        if os.getpid() != MAIN:
            F.mse_loss(x, x, reduction=text)


class Indexes(nn.Module):
    def forward(self, x: Tensor):
        return x[x.long()] if torch.jit.is_scripting() else x


class Looks(nn.Module):
    def forward(self, x: Tensor, key: str):
        return {"known": x}[key] if torch.jit.is_scripting() else x


class Uncopiable(nn.Module):
    def __getstate__(self):
        raise RuntimeError(f"kept for {TEXT}, {NUMBER}")

    def forward(self, x: Tensor):
        return x


class Reads(nn.Module):
    def __setstate__(self, state):
        os.stat(f"/{WORD}/{TEXT}")  # noqa: PTH116

    def forward(self, x: Tensor):
        return x


class Complains(nn.Module):
    def forward(self, x: Tensor):
        if not torch.jit.is_scripting():
            self.elsewhere(x)
        return x

    @torch.jit.unused
    def elsewhere(self, x: Tensor) -> None:
        if os.getpid() != MAIN:
            message = f"wrong shape {x.shape} or {x.dtype} for {os.environ['TEXT']}"
            raise ValueError(message)


for module in (Keys(), Raises(), TorchQuotes(), TorchRepeats(), Looks()):
    module(x, TEXT)
for module in (Heads(), Defaults(), Indexes(), Uncopiable(), Reads(), Complains()):
    module(x)
Configured(WORD, "plain")(x), Configured(WORD * 2, "fancy")(x)
