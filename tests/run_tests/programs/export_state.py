"""For `--export`: state, and the program's own exports. Only `expect` lines are reported."""

import torch
from torch import Tensor, nn
from torch.export import Dim, export

torch.set_grad_enabled(False)


class WritesAConstant(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.slots = torch.zeros(4)

    def forward(self, x: Tensor) -> Tensor:
        self.slots[:2] = x  # expect: export-compile
        return self.slots + 1


class Remembers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.calls, self.scale = 0, 1.0

    def forward(self, x: Tensor) -> Tensor:
        self.calls += 1
        x = x * self.scale
        self.scale *= 2  # expect: export-mismatch
        return x


class WarmsUp(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.step = 0

    def forward(self, x: Tensor) -> Tensor:
        self.step += 1  # expect: export-mismatch
        return x * 2 if self.step > 1000 else x


class Caches(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.calls, self.length, self.factor = 0, 0, None

    def forward(self, x: Tensor) -> Tensor:
        self.calls += 1
        if self.length != x.size(0):
            self.length, self.factor = x.size(0), 2.0
        return x * self.factor


for module in (WritesAConstant(), Remembers(), WarmsUp(), Caches()):
    module(torch.ones(2))


class Chooses(nn.Module):
    """The branches close over parameters and a tensor, which only Dynamo finds."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(2))

    def forward(self, x: Tensor) -> Tensor:
        shift = x.sin()
        return torch.cond(x.sum() > 0, lambda y: y * self.weight, lambda y: y + shift, (x,))


Chooses()(torch.ones(2))


class ShipsOneLength(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x / int(x.size(1))


module = ShipsOneLength()
module(torch.ones(2, 3)), module(torch.ones(4, 5)), module(torch.ones(20, 3))
export(module.eval(), (torch.ones(2, 3),), dynamic_shapes={"x": {0: Dim("batch", max=8)}})
module(torch.ones(20, 3)), module(torch.ones(1, 3))


class ShipsAuto(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        x = x / int(x.size(1))
        return x * len(x)  # expect: export-size


module = ShipsAuto()
module(torch.ones(3, 3)), module(torch.ones(3, 5))
export(module, (torch.ones(2, 3),), dynamic_shapes=[(Dim.AUTO, Dim.STATIC)], strict=False)


class LeavesItToTorch(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * len(x)


export(LeavesItToTorch(), (torch.ones(2),), dynamic_shapes=[{0: Dim.AUTO}], strict=False)


class TakesAPosition(nn.Module):
    def forward(self, x: Tensor, start: int, scale: float) -> Tensor:
        return x[start:] * scale


module = TakesAPosition()
module(torch.ones(3), 0, 2.0), module(torch.ones(3), 1, 2.0)


class ShipsStrictly(nn.Module):
    """Only Dynamo keeps `len` dynamic."""

    def forward(self, x: Tensor) -> Tensor:
        return x * len(x)


module = ShipsStrictly()
module(torch.ones(2)), module(torch.ones(3))
export(module, (torch.ones(2),), dynamic_shapes=[{0: Dim.AUTO}], strict=True)


class DiesInItsExport(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.reshape(len(x), -1)  # expect: export-size


export(DiesInItsExport(), (torch.ones(2, 3),), dynamic_shapes=[{0: Dim("batch")}], strict=False)
