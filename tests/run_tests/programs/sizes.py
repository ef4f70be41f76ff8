"""Tests that fail. A comment after `expect` has the message of the finding on its line."""

import os

import pytest
import torch
import torch.nn.functional as F
from torch import nn, ones


class MLP(nn.Module):
    def __init__(self, hidden):
        super().__init__()
        self.fc1 = nn.Linear(4, hidden)
        self.act = nn.GELU()
        self.fc2 = nn.Linear(8, 4)

    def forward(self, x):
        # expect: `blocks.1.fc2` takes 8 features, but gets 16 from `blocks.1.fc1`
        return self.fc2(self.act(self.fc1(x)))


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList([MLP(8), MLP(16)])

    def forward(self, x):
        for block in self.blocks:
            x = x + block(x)
        return x


class Net(nn.Module):
    """Its `forward` is the function that it is given."""

    def __init__(self):
        super().__init__()
        self.narrow = nn.Linear(4, 3)
        self.wide = nn.Linear(4, 5)
        self.position = nn.Parameter(torch.zeros(1, 7, 4))
        self.heads = nn.ModuleDict({os.environ["SECRET"]: nn.Linear(9, 1)})
        self.calls = 0

    def forward(self, step, x):
        self.calls += 1
        return step(self, x)


def test_nested():
    with torch.no_grad():
        Encoder()(ones(2, 4))


def test_sequential():
    model = nn.Sequential(
        nn.Conv2d(3, 6, 3),
        nn.BatchNorm2d(6),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(24, 2),
    )
    # expect: `Sequential.4` takes 24 features, but gets 54 from `Sequential.0`
    model(ones(2, 3, 8, 8))


def test_sum():
    # expect: `+` in `Net` cannot broadcast (2, 3) from `narrow` with (2, 5) from `wide`: 3 is not 5
    Net()(lambda m, x: m.narrow(x) + m.wide(x).relu(), ones(2, 4))


def test_parameter():
    # expect: `+` in `Net` cannot broadcast (2, 6, 4) with (1, 7, 4) from `position`: 6 is not 7
    Net()(lambda m, x: x + m.position, ones(2, 6, 4))


def test_cat():
    # expect: `cat` in `Net` cannot join (2, 3) from `narrow` and (2, 4): axis 1 has 3 and 4
    Net()(lambda m, x: torch.cat([m.narrow(x), x], dim=0), ones(2, 4))


def test_after_cat():
    # expect: `wide` takes 4 features, but gets 7 from `cat`
    Net()(lambda m, x: m.wide(torch.cat([m.narrow(x), x], -1)), ones(2, 4))


def test_view():
    # expect: `view` in `Net` takes a multiple of 4 elements for (-1, 4), but gets 6 in (2, 3) from `narrow`
    Net()(lambda m, x: m.narrow(x).view(-1, x.size(1)), ones(2, 4))


def test_product():
    # expect: `@` in `Net` cannot multiply (2, 3) from `narrow` by (5, 2) from `wide`: 3 is not 5
    Net()(lambda m, x: m.narrow(x) @ m.wide(x).T, ones(2, 4))


def test_without_a_rule():
    # expect: `einsum` in `Net` cannot take (2, 3) from `narrow` and (2, 4)
    Net()(lambda m, x: torch.einsum("bi,bi->b", m.narrow(x), x), ones(2, 4))


def test_unpacking():
    def step(_, x):
        # expect: Unpacking in `Net` takes 3 axes, but gets (2, 4)
        _, _, _ = x.shape

    Net()(step, ones(2, 4))


def test_loss_outside_the_model():
    model = Net()
    scores = model(lambda m, x: m.wide(x).relu(), ones(2, 4))
    # expect: `cross_entropy` gets an input of (2, 5) from `wide` and a target of (3,), but needs (2,)
    F.cross_entropy(scores, ones(3).long())


def test_a_failure_that_does_not_repeat():
    def step(m, x):
        y = m.narrow(x) if m.calls == 1 else x
        # expect: `*` in `Net` cannot broadcast (2, 3) from `narrow` with (2, 4): 3 is not 4
        return y * x

    Net()(step, ones(2, 4))


def test_a_name_that_is_data():
    # expect: `heads.…` takes 9 features, but gets 4
    Net()(lambda m, x: m.heads[os.environ["SECRET"]](x), torch.full((2, 4), 31337.0))


def test_raised_from():
    try:
        # expect: `Linear` takes 3 features, but gets 4
        nn.Linear(3, 2)(ones(4))
    except RuntimeError as error:
        raise SystemError from error


def test_caught():
    try:
        nn.Linear(3, 2)(ones(4))
    except RuntimeError:
        pytest.fail("something else")


def test_expected():
    with pytest.raises(RuntimeError):
        nn.Linear(3, 2)(ones(4))


def test_own_assertion():
    def step(_, x):
        raise RuntimeError("the sizes must match")

    Net()(step, ones(2, 4))


def test_no_layer_is_involved():
    ones(2) + ones(3)


@pytest.mark.xfail
def test_known_to_fail():
    nn.Linear(3, 2)(ones(4))
