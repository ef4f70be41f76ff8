"""For `--script`. Each line that ends in an `expect` comment must be reported, and no other."""

import enum
import itertools
import textwrap
import threading
from typing import Final, NamedTuple, Optional

import numpy as np
import torch
from torch import Tensor, nn

x = torch.arange(1.0, 7.0).reshape(2, 3)


class Pair(NamedTuple):
    low: Tensor
    high: Tensor


def halve(module, inputs: tuple[Tensor]) -> tuple[Tensor]:
    return (inputs[0] / 2,)


class Sound(nn.Module):
    flag: Final[bool]

    def __init__(self) -> None:
        super().__init__()
        self.flag, self.dtype, self.calls = True, torch.float32, 0
        self.layers = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Dropout())
        self.register_forward_pre_hook(halve)

    def forward(self, x: Tensor) -> Pair:
        self.calls += 1
        return Pair(self.layers(x), (x - 2).log())

    @torch.jit.export
    def scaled(self, scale: float = 1) -> float:
        return scale


sound = Sound()
for _ in range(3):
    sound(x * torch.ones(1, requires_grad=True))
sound.scaled(2)
sound.eval()(x)


class Mode(enum.Enum):
    SUM = 1


class Mixed(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mode, self.traced = Mode.SUM, torch.jit.trace(nn.Linear(3, 3), x)

    def forward(self, x: Tensor) -> Tensor:
        return self.traced(x).sum() if self.mode == Mode.SUM else x


Mixed()(x)
with torch.autocast("cpu", torch.bfloat16):
    sound(x.bfloat16())


class Lazy(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.LazyLinear(2)

    def forward(self, x: Tensor) -> Tensor:
        return self.layer(x)


Lazy()(x)


class FalseResult(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x, x  # expect: script-compile


FalseResult()(x)


class Variadic(nn.Module):
    def forward(self, *parts: Tensor) -> Tensor:  # expect: script-compile
        return torch.cat(parts)


class Unannotated(nn.Module):
    def forward(self, x, axis=0):
        return x.sum(axis, keepdim=True)  # expect: script-compile


class Parent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.join = Variadic()
        self.pool = nn.MaxPool1d(2, return_indices=True)
        self.unpool = nn.MaxUnpool1d(2)  # expect: script-compile
        self.total = Unannotated()

    def forward(self, x: Tensor) -> Tensor:
        values, indices = self.pool(self.join(x, x))
        parts = []
        parts.append(x.size(0))  # expect: script-compile
        return self.total(self.unpool(values, indices))


Parent()(x)


class Masked(nn.Module):
    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return x


class PassesNone(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.masked = Masked()

    def forward(self, x: Tensor, mask: Optional[Tensor] = None) -> Tensor:
        return self.masked(x, mask)  # expect: script-compile


PassesNone()(x)


class RejectsCall(nn.Module):
    def forward(self, x: Tensor, size: tuple[int]) -> Tensor:  # expect: annotation-argument
        return x.reshape(size)


RejectsCall()(x, (3, 2))


class FailsWhenCalled(nn.Module):
    def forward(self, x: Tensor):
        return 64 // x  # expect: script-call


FailsWhenCalled().forward(x)


class OrIsBool(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        count = x.size(0) or 1  # expect: script-mismatch
        return x / count


class OnlyItsChildDiffers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.child = OrIsBool()

    def forward(self, x: Tensor) -> Tensor:
        return self.child(x) + 1


class DiffersToo(OnlyItsChildDiffers):
    def forward(self, x: Tensor) -> Tensor:
        keep = x > 1
        row = keep[0]
        row &= x[0] > 2  # expect: script-mismatch
        return self.child(x) * keep


OnlyItsChildDiffers()(x), DiffersToo()(x)


class Accumulates(nn.Module):
    def forward(self, parts: list[Tensor]):
        total = 0.0
        for part in parts:
            total += part.sum()  # expect: script-mismatch
        return total


Accumulates()([x, x])


class FillsCache(nn.Module):
    def forward(self, x: Tensor, cache: dict[str, Tensor]) -> Tensor:
        cache["x"] = x  # expect: script-mismatch
        return x


FillsCache()(x, {})


class SharesList(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.all = self.active = [1.0]

    def forward(self, x: Tensor) -> Tensor:
        self.active[0] *= 2  # expect: script-mismatch
        return x


SharesList()(x)


class LosesGradient(nn.Module):
    def forward(self, x: Tensor) -> Tensor:  # expect: script-mismatch
        return x.detach() if torch.jit.is_scripting() else x


LosesGradient()(x)


class OnlyInEval(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            return x
        return x * (x.size(0) or 1)  # expect: script-mismatch


only_in_eval = OnlyInEval()
for _ in range(20):
    only_in_eval(x)
only_in_eval.eval()(x)


class CallsPython(nn.Module):
    @torch.jit.ignore
    def helper(self, x: Tensor) -> Tensor:
        return x

    def forward(self, x: Tensor) -> Tensor:
        return self.helper(x)  # expect: script-save


CallsPython()(x)


class NoneForATensor(nn.Module):
    def forward(self, x, context=None):  # expect: script-save
        return x


NoneForATensor()(x)


class CallsLibrary(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        x = x + 1
        return x + len(textwrap.fill("a"))  # expect: script-compile


CallsLibrary()(x)


class OnlyHeld(nn.Module):
    def helper(self, x):
        return x

    @torch.jit.unused
    def forward(self, x):
        return self.helper(x)


OnlyHeld()(x)


def untyped_hook(module, inputs, output):  # expect: script-compile
    return output


hooked = Masked()
hooked.register_forward_hook(untyped_hook)
hooked(x, x)


def namesake(number):
    if number % 2:

        class Block(nn.Module):
            def forward(self, x: Tensor) -> Tensor:
                return x + 1

    else:

        class Block(nn.Module):
            def forward(self, x: Tensor) -> Tensor:
                return (lambda: x)()  # expect: script-compile

    return Block()


for number in range(4):
    namesake(number)(x)


class Locked(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lock = threading.Lock()
        self.child = InsideLocked()

    def forward(self, x: Tensor) -> Tensor:
        return self.child(x)


class InsideLocked(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * len({1, 2})  # expect: script-compile


Locked()(x)

counter = itertools.count()


class Unrepeatable(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if torch.jit.is_scripting():
            return x
        return x + next(counter)


class NeverCalled(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x


Unrepeatable()(x), NeverCalled()


class LosesWeightGradient(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.ones(3))

    def forward(self, index: Tensor) -> Tensor:  # expect: script-mismatch
        return (self.table.detach() if torch.jit.is_scripting() else self.table)[index]


LosesWeightGradient()(torch.tensor([0, 2]))


class RoundsOtherwise(nn.Module):
    """The bias has no gradient in theory, so what each side computes for it is noise."""

    def __init__(self) -> None:
        super().__init__()
        self.linear, self.tied = nn.Linear(3, 3), nn.Linear(3, 3)
        self.tied.weight = self.linear.weight

    def forward(self, x: Tensor) -> Tensor:
        y = self.linear(self.tied(x))
        return (y * 3 - y.mean(0) * 3) / 3 if torch.jit.is_scripting() else y - y.mean(0)


RoundsOtherwise()(torch.cat([x, x * x, -x]))


class Watched(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x


watched = Watched()
with watched.register_forward_hook(lambda *_: None):
    watched(x)


class CallsNumpyFunction(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * np.prod([1, 2])  # expect: script-compile


class CallsNumpyBuiltin(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * len(np.zeros(2))  # expect: script-compile


class CallsSuper(Watched):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x)  # expect: script-compile


CallsNumpyFunction()(x), CallsNumpyBuiltin()(x), CallsSuper()(x)


class NumpyAnnotation(nn.Module):
    def forward(self, x: Tensor, table: np.ndarray | None = None):  # expect: script-compile
        return x


NumpyAnnotation()(x)
