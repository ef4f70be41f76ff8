"""A Sequential call passes its input through the layers."""

from collections import OrderedDict
from typing import Any, assert_type

from torch import Tensor, nn

State = tuple[Tensor, tuple[Tensor, Tensor]]


class Count(nn.Module):
    def forward(self, x: Tensor) -> int:
        return len(x)


def known(x: Tensor, blocks: list[nn.Linear], unknown: nn.Module, flag: bool) -> None:
    body = nn.Sequential(nn.Linear(2, 2), nn.MaxPool1d(1), nn.Identity(), Count())
    assert_type(body(x), int)
    assert_type(body.eval().forward(x), int)
    assert_type(body[:-1](x), Tensor)
    assert_type(body[0], nn.Linear)
    assert_type(body[-1](x), int)
    assert_type(body, nn.Sequential)
    assert_type(nn.Sequential()(x), Tensor)
    assert_type(nn.Sequential(nn.ReLU(), body)(x), int)
    assert_type(nn.Sequential(nn.Linear(2, 2), nn.LSTM(2, 2))(x), State)
    assert_type(nn.Sequential(*blocks)(x), Tensor)
    assert_type(nn.Sequential(*[nn.ReLU() for _ in range(2)], Count())(x), int)
    assert_type(nn.Sequential(unknown, nn.ReLU())(x), Tensor)
    assert_type(nn.Sequential(nn.ReLU() if flag else nn.Identity())(x), Tensor)
    named = nn.Sequential(OrderedDict([("act", nn.ReLU()), ("count", Count())]))
    assert_type(named(x), int)
    assert_type(named.act, nn.ReLU)
    assert_type(nn.Sequential(OrderedDict(act=nn.ReLU(), count=Count()))(x), int)


def unknown(x: Tensor, layers: list[nn.Module], counts: list[Count], make: Any, i: int) -> None:
    assert_type(nn.Sequential(*layers)(x), Any)
    assert_type(nn.Sequential(*counts)(x), Any)
    assert_type(nn.Sequential(nn.ReLU(), make())(x), Any)
    assert_type(nn.Sequential(make())(x), Any)
    assert_type(nn.Sequential(nn.ReLU(), Count())[:i](x), Any)
    assert_type(nn.Sequential(nn.ReLU(), Count())[i], nn.Module)
    assert_type(nn.Sequential(nn.ReLU()).append(Count())(x), Any)
    assert_type((nn.Sequential(nn.ReLU()) + nn.Sequential(Count()))(x), Any)
    assert_type((nn.Sequential(nn.ReLU()) if i else nn.Sequential(Count()))(x), Any)
    for each in [nn.Sequential(nn.ReLU()), nn.Sequential(Count())]:
        assert_type(each(x), Any)


def untyped_input(x: Any, blocks: list[nn.Linear], either: nn.Linear | nn.Identity) -> None:
    assert_type(nn.Sequential(*blocks)(x), Tensor)
    assert_type(either(x), Tensor)
    assert_type(nn.Identity()(x), Any)
    assert_type(nn.Sequential()(x), Any)


def mistakes(x: Tensor) -> None:
    nn.Sequential(nn.LSTM(2, 2), nn.ReLU())(x)  # error: nn-sequential
    nn.Sequential(nn.MSELoss())(x)  # error: nn-sequential
    nn.Sequential(nn.ReLU())("text")  # error: nn-sequential
    nn.Sequential(nn.ReLU())(x, x)  # error: call-arg


class Changed(nn.Module):
    def __init__(self, flag: bool) -> None:
        super().__init__()
        self.grown = nn.Sequential(nn.ReLU())
        self.grown.append(nn.Tanh())
        self.named = nn.Sequential()
        self.named.add_module("act", nn.ReLU())
        self.ended = nn.Sequential(nn.ReLU())
        self.ended.append(Count())
        self.cut = nn.Sequential(nn.ReLU(), Count())
        del self.cut[1]
        self.swapped = nn.Sequential(nn.ReLU())
        self.swapped[0] = Count()
        self.shortcut = nn.Sequential()
        self.differs = nn.Sequential(nn.ReLU())
        self.pruned = nn.Sequential(nn.ReLU(), nn.Tanh())
        self.pruned = self.pruned[:1]
        self.skipped = nn.Sequential(nn.ReLU()) if flag else nn.Identity()
        self.optional = None
        if flag:
            self.shortcut = nn.Sequential(nn.Conv2d(1, 1, 1), nn.BatchNorm2d(1))
            self.differs = nn.Sequential(Count())
            self.optional = nn.Sequential(Count())

    def forward(self, x: Tensor) -> None:
        assert_type(self.grown(x), Tensor)
        assert_type(self.named(x), Tensor)
        assert_type(self.named.act, nn.ReLU)
        assert_type(self.shortcut(x), Tensor)
        assert_type(self.pruned(x), Tensor)
        assert_type(self.skipped(x), Tensor)
        assert_type(self.ended(x), Any)
        assert_type(self.cut(x), Any)
        assert_type(self.swapped(x), Any)
        assert_type(self.differs(x), Any)
        if self.optional:
            assert_type(self.optional(x), int)


class Stem(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(nn.Conv2d(1, 1, 1), nn.ReLU())


class Counted(Stem):
    def __init__(self) -> None:
        super().__init__()
        self.count = Count()


class OwnForward(Stem):
    def forward(self, x: Tensor, y: Tensor) -> str:
        return ""


class Both(Counted, OwnForward):
    pass


class Renamed(nn.Sequential):
    pass


def subclasses(x: Tensor) -> None:
    assert_type(Stem()(x), Tensor)
    assert_type(Counted()(x), Any)
    assert_type(OwnForward()(x, x), str)
    assert_type(Renamed(Count())(x), Any)


def stages_of_different_layers(x: Tensor) -> None:
    body = nn.Sequential()
    body.append(nn.Sequential(nn.Linear(1, 1), nn.ReLU()))
    body.append(nn.Sequential(nn.Tanh()))
    assert_type(body(x), Tensor)
    mixed = nn.Sequential()
    mixed.append(nn.Sequential(nn.Tanh()))
    mixed.append(nn.Sequential(nn.LSTM(1, 1)))
    assert_type(mixed(x), Any)


class Stages(nn.Module):
    def __init__(self, depth: int, size: Any) -> None:
        super().__init__()
        self.stages = nn.Sequential()
        stages = []
        for _ in range(depth):
            stages += [nn.Tanh()]
        self.stages = nn.Sequential(*stages)
        layers: list[nn.Module] = [nn.Linear(1, 1), nn.ReLU()]
        layers.append(nn.MaxPool1d(size))
        self.mixed = nn.Sequential(*layers)
        counted: list[nn.Module] = [nn.ReLU()]
        counted.append(Count())
        self.counted = nn.Sequential(*counted)
        self.gaps = nn.ModuleList([nn.ReLU() if depth else None, Count()])

    def freeze(self) -> None:
        for stage in self.stages:
            stage.training = False

    def forward(self, x: Tensor, last: int) -> None:
        assert_type(self.stages(x), Tensor)
        assert_type(self.mixed(x), Tensor)
        assert_type(self.counted(x), Any)
        assert_type(self.stages[last], nn.Tanh)
        stages = self.stages
        if last:
            stages = self.stages[:last]
        for _, stage in enumerate(stages):
            assert_type(stage, nn.Tanh)
        for first, second in zip(self.stages, self.mixed, strict=True):
            assert_type(first, nn.Tanh)
            assert_type(second, nn.Module)
