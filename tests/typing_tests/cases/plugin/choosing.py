"""An attribute that holds one module or another, and a buffer that may be None, follow flags."""

from typing import Any, assert_type

import torch
from shelf import Either
from torch import Tensor, nn


def exists(value: object) -> bool:
    return value is not None


class Cross(nn.Module):
    heads = 1

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        return x + context


class Count(nn.Module):
    def forward(self, x: Tensor) -> int:
        return len(x)


class Net(nn.Module):
    def __init__(self, conditioned: bool) -> None:
        super().__init__()
        self.conditioned = conditioned
        self.cross = Cross() if conditioned else nn.Identity()
        self.block = nn.ReLU()
        self.head = nn.Linear(1, 1)
        self.last = nn.ReLU()
        if conditioned:
            self.block = Cross()  # error: assignment
            self.last = Count()  # error: assignment

    def forward(self, x: Tensor) -> None:
        if self.conditioned:
            self.cross(x, context=x)
            assert_type(self.block(x, x), Tensor)
            self.cross(x, contex=x)  # error: call-arg
            self.block(x, x, x)  # error: call-arg
            self.head(x, x)  # error: call-arg
        print(self.cross(x, x) if self.conditioned else None)
        assert_type(self.last(x), Any)

    def after_an_exit(self, x: Tensor) -> None:
        if not self.conditioned:
            return
        self.cross(x, x)

    def under_no_flag(self, x: Tensor) -> None:
        assert x.ndim == 2
        self.cross(x, x)  # error: call-arg
        self.block(x, x)  # error: call-arg


class Replaced(Net):
    def __init__(self) -> None:
        super().__init__(False)
        self.head = Cross()  # error: assignment

    def forward(self, x: Tensor) -> None:
        self.head(x, x)
        self.head(x, x, x)  # error: call-arg


def from_another_file(either: Either) -> None:
    print(either.norm.eps)
    print(either.norm.heads)  # error: nn-attribute


class Whitening(nn.Module):
    def __init__(self, scaled: bool) -> None:
        super().__init__()
        self.fitted = False
        self.verbose = scaled
        self.register_buffer("mean", None)
        if scaled:
            self.register_buffer("scale", torch.ones(1))
            self.register_buffer("shift", torch.ones(1))
        else:
            self.scale = self.shift = None

    def fit(self, x: Tensor) -> None:
        self.mean = x
        self.fitted = True

    def forward(self) -> None:
        if exists(self.mean):
            assert_type(self.mean, Tensor)
        if self.scale is not None:
            assert_type(self.shift, Tensor)
            assert_type(self.mean, Tensor | None)
        else:
            assert_type(self.shift, Tensor | None)
        if self.verbose:
            assert_type(self.mean, Tensor | None)
        if not self.fitted:
            raise ValueError
        assert_type(self.mean, Tensor)


class Modes(nn.Module):
    def __init__(self, mode: str) -> None:
        super().__init__()
        self.mode = mode
        self.cross = Cross()
        self.register_buffer("table", None if mode == "learned" else torch.ones(1))

    def forward(self, x: Tensor, mode: str) -> None:
        if self.mode == "fixed":
            assert_type(self.table, Tensor)
        if self.mode != "fixed":
            assert_type(self.table, Tensor | None)
        mask = None
        if mode != "causal":
            mask = x > 0
        if mode == "full":
            self.cross(x, mask)
            self.cross([x], mask)  # error: arg-type
        if mode != "full":
            self.cross(x, mask)  # error: arg-type
        self.cross(x, mask)  # error: arg-type

    def by_other_tests(self, x: Tensor, given: Tensor | None, flag: bool) -> None:
        if exists(given):
            self.cross(x, given)
        context = x if flag else None
        if flag:
            self.cross(x, context)
            self.cross(x, given)  # error: arg-type
        else:
            self.cross(x, context)  # error: arg-type

    def not_ruled_out(self, x: Tensor, given: Tensor | None, flag: bool, other: bool) -> None:
        looped = passed_on = both = outdated = None
        if flag:
            passed_on = given
            for row in x:
                looped = row
            if len(x) > 1:
                both = x
        if other:
            outdated = x
        other = not other
        if flag and other:
            self.cross(x, looped)  # error: arg-type
            self.cross(x, passed_on)  # error: arg-type
            self.cross(x, both)  # error: arg-type
            self.cross(x, outdated)  # error: arg-type


class Unfinished(nn.Module):
    def forward(self) -> None:
        print(self.set_by_subclasses)
        self.stepp()  # error: nn-attribute

    def step(self) -> None:
        """For subclasses."""
        raise NotImplementedError


class Finished(Unfinished):
    def step(self) -> None:
        print(self.missing)  # error: nn-attribute


def bases(base: Unfinished) -> None:
    print(base.only_in_a_subclass)


class Cached(nn.Module):
    def forward(self, x: Tensor, cache: int = 0) -> Tensor:
        return x


class Guided(nn.Module):
    def forward(self, x: Tensor, guide: Tensor, cache: int = 0) -> Tensor:
        return x


class Forms(nn.Module):
    def __init__(self, guided: bool) -> None:
        super().__init__()
        self.out = nn.ModuleList([nn.Linear(1, 1), nn.Dropout()])
        self.norm = Cached()
        if guided:
            self.norm = Guided()  # error: assignment

    def forward(self, x: Tensor, flag: bool) -> None:
        if flag:
            self.norm(x, x, cache=1)
            self.norm(x, 1, x=x)  # error: misc
        self.norm(x, 1, cache=1)  # error: misc
        self.out(x)  # error: nn-no-forward


class Single(Forms):
    def __init__(self) -> None:
        super().__init__(False)
        self.out = nn.Linear(1, 1)  # error: assignment


def call_replaced(single: Single, x: Tensor) -> None:
    single.out(x)
