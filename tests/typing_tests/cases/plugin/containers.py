"""A ModuleList or ModuleDict holds what is put in it, at any point of the file."""

from typing import Any, TypeVar, assert_type

from torch import Tensor, nn


class Block(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x


class Conditioned(Block):
    def forward(self, x: Tensor, shift: Tensor) -> Tensor:
        return x + shift


def fill(layers: nn.ModuleList) -> None:
    layers.append(nn.ReLU())


class Filled(nn.Module):
    def forward(self, x: Tensor) -> None:
        assert_type(self.appended[0], Block)
        assert_type(self.through_local[0], Block)
        assert_type(self.built_first[0], Block)
        assert_type(self.extended[0], Block)
        assert_type(self.from_factory[0], Block)
        assert_type(self.in_other_method[0], Block)
        assert_type(self.nested[0][0], Block)
        assert_type(self.stages[0](x), Tensor)
        assert_type(self.heads["a"], Block)
        assert_type(self.empty[0], nn.Module)
        self.appended(x)  # error: nn-no-forward
        self.heads(x)  # error: nn-no-forward

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.appended = nn.ModuleList()
        self.through_local = nn.ModuleList([])
        self.stages = nn.ModuleList()
        self.nested = nn.ModuleList()
        self.heads = nn.ModuleDict()
        built_first = nn.ModuleList()
        for index in range(depth):
            self.appended.append(Block())
            block = Block().eval()
            self.through_local.append(block)
            built_first.insert(0, Block())
            self.stages.append(nn.Sequential(Block(), nn.ReLU()))
            inner = nn.ModuleList()
            inner.append(Block())
            self.nested.append(inner)
            self.heads[str(index)] = Block()
        self.heads.update({"b": Block()})
        self.built_first = built_first
        self.extended = nn.ModuleList()
        self.extended.extend(Block() for _ in range(depth))
        self.extended += [Block()]
        self.from_factory = nn.ModuleList()
        self.from_factory.append(self.make())
        self.in_other_method = nn.ModuleList()
        self.empty = nn.ModuleList()

    def make(self) -> Block:
        return Block()

    def add(self, block: Block) -> None:
        self.in_other_method.append(block)


class Widened(nn.Module):
    def __init__(self, flag: bool, make: Any) -> None:
        super().__init__()
        self.appended = nn.ModuleList([Block()])
        self.appended.append(nn.MSELoss())
        self.subclass = nn.ModuleList([Block(), Conditioned()])
        self.unknown = nn.ModuleList([Block()])
        self.unknown.append(make())
        self.replaced = nn.ModuleList([Block()])
        self.replaced[0] = nn.ReLU()
        self.named = nn.ModuleList([Block()])
        self.named.add_module("last", nn.ReLU())
        self.by_helper = nn.ModuleList([Block()])
        fill(self.by_helper)
        self.aliased = nn.ModuleList([Block()])
        alias = self.aliased
        alias.append(nn.ReLU())
        self.from_outside = nn.ModuleList([Block()])
        self.inner = nn.ModuleList([nn.ModuleList([Block()])])
        self.inner[0].append(nn.ReLU())
        self.heads = nn.ModuleDict({"a": Block()})
        self.heads["b"] = nn.ReLU()
        self.chained = nn.ModuleList([Block()]).append(nn.ReLU())
        if flag:
            self.branches = nn.ModuleList([Block()])
            self.pool = nn.MaxPool2d(2)
        else:
            self.branches = nn.ModuleList([nn.ReLU()])
            self.pool = nn.MaxPool2d(2, return_indices=True)

    def forward(self, x: Tensor) -> None:
        assert_type(self.appended[0], nn.Module)
        assert_type(self.subclass[0], nn.Module)
        assert_type(self.unknown[0], nn.Module)
        assert_type(self.replaced[0], nn.Module)
        assert_type(self.named[0], nn.Module)
        assert_type(self.by_helper[0], nn.Module)
        assert_type(self.aliased[0], nn.Module)
        assert_type(self.from_outside[0], nn.Module)
        assert_type(self.inner[0][0], nn.Module)
        assert_type(self.heads["a"], nn.Module)
        assert_type(self.chained[0], nn.Module)
        assert_type(self.branches[0], nn.Module)
        assert_type(self.pool(x), Any)


def outside(widened: Widened) -> None:
    widened.from_outside.append(nn.ReLU())


def annotated() -> None:
    blocks: nn.ModuleList[Block] = nn.ModuleList([Block(), Conditioned()])
    assert_type(blocks[0], Block)
    none_yet: nn.ModuleList[Block] = nn.ModuleList()
    assert_type(none_yet[0], Block)


def in_a_plain_list() -> None:
    groups = [nn.ModuleList([Block()])]
    groups.append(nn.ModuleList([nn.ReLU()]))
    assert_type(groups[0][0], nn.Module)


Number = TypeVar("Number", int, float)


def checked_once_for_each_value(number: Number) -> None:
    layers = nn.ModuleList([Block()])
    layers.append(nn.ReLU())
    assert_type(layers[0], nn.Module)


class Awkward(Filled):
    """Expressions that cannot be typed out of place."""

    async def build(self, source: Any) -> None:
        layers = nn.ModuleList()
        layers.append(super().make())
        layers.append(await source)
        layers.append(last := Block())
        layers.append(layers[0])
        layers.extend(*source)
        self.add_module(*source)
        self.register_buffer(**source)
        self.add_module("own", super().make())
        self.add_module("cycle", self.cycle)
        assert_type(layers[0], nn.Module)
        assert_type(last, Block)


class Cyclic(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.add_module("body", nn.Sequential(nn.ReLU()))
        self.add_module("alias", self.body)

    def wrap(self) -> None:
        self.body = nn.Sequential(self.body, nn.ReLU())


GLOBAL = nn.ModuleList()
GLOBAL.append(Block())
assert_type(GLOBAL[0], Block)


class Reused(nn.Module):
    """One variable takes elements of several containers."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([Block()])
        self.middle = nn.ModuleList([Block()])
        self.up = nn.ModuleList([Conditioned()])
        self.heads = nn.ModuleDict({"a": nn.ReLU()})

    def forward(self, x: Tensor) -> None:
        for _, layer in enumerate(self.down[1:]):
            x = layer(x)
        for layer, skip in zip(self.up, [x], strict=True):
            x = layer(x, skip)
        for layer in self.heads.values():
            x = layer(x)
        step = self.down[0]
        step = self.up[0]
        step(x, x)
        everything = list(self.down)
        everything.append(nn.ReLU())
        for block in self.down:
            assert_type(block, Block)
        for block in self.middle:
            assert_type(block, Block)


def reused_locals(x: Tensor) -> None:
    blocks, losses = nn.ModuleList([Block()]), nn.ModuleList([nn.MSELoss()])
    for each in blocks:
        each(x)
    for each in losses:
        each(x, x)
    body = nn.Sequential(Block(), nn.MSELoss())
    layer = body[0]
    layer = body[1]
    layer(x, x)


class ListOrLayer(nn.Module):
    def __init__(self, several: bool) -> None:
        super().__init__()
        if several:
            self.pool = nn.ModuleList([nn.ReLU(), nn.Tanh()])
        else:
            self.pool = nn.ReLU()  # error: assignment

    def forward(self, x: Tensor) -> None:
        assert_type(self.pool(x), Any)
