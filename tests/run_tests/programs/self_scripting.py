"""For `--script`: modules that only compile when they are prepared for it."""

import copy

import torch
from torch import Tensor, nn

x = torch.arange(1.0, 7.0).reshape(2, 3)


class Base(nn.Module):
    converting = False

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.BatchNorm1d(3).eval(), nn.Dropout())

    def __prepare_scriptable__(self):
        assert Base.converting, "use to_torchscript"
        return self

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x)

    def to_torchscript(self):
        Base.converting = True
        try:
            return torch.jit.script(self.eval())
        finally:
            Base.converting = False


class Broken(Base):
    def forward(self, x: Tensor) -> Tensor:
        return x * len({1})  # expect: script-compile


class Differs(Base):
    def forward(self, x: Tensor) -> Tensor:
        count = x.size(0) or 1  # expect: script-mismatch
        return x / count


class Traces(Base):
    def forward(self, x: Tensor) -> Tensor:
        return x * len({1, 2})

    def to_torchscript(self):
        return torch.jit.trace(self, x)


class ShipsAPart(Base):
    def to_torchscript(self):
        return torch.jit.script(copy.deepcopy(self.layers[0]))


class NeedsAPath(Base):
    def to_torchscript(self, path):
        super().to_torchscript().save(path)


class PreparedByTheProgram(nn.Module):
    def __prepare_scriptable__(self):
        assert Base.converting
        return self

    def forward(self, x: Tensor) -> Tensor:
        return x


prepared = PreparedByTheProgram()
prepared(x)
Base.converting = True
torch.jit.script(prepared.eval())
Base.converting = False

for cls in (Base, Broken, Differs, Traces, ShipsAPart, NeedsAPath):
    cls()(x)
