"""What the `module-*` rules believe of torch."""

import inspect
from functools import reduce

import pytest
import torch
from torch import nn

from nncheck.facts import wiring

LAYERS = [
    cls
    for cls in vars(nn).values()
    if isinstance(cls, type)
    and issubclass(cls, nn.Module)
    and cls.__module__.startswith("torch.nn.m")
]
WRAPPERS = (nn.TransformerEncoder, nn.TransformerDecoder, nn.RNNBase, nn.RNNCellBase, nn.Container)


def named(name):
    return reduce(getattr, name.split(".")[1:], torch)


def built(cls, **named):
    sizes = [p for p in inspect.signature(cls).parameters.values() if p.default is p.empty]
    sizes = [p.name for p in sizes if p.kind is p.POSITIONAL_OR_KEYWORD]
    given = {"cutoffs": [1], "unflattened_size": (2,)}
    sizes = ["input_size", "hidden_size"] if issubclass(cls, nn.RNNBase) else sizes
    with torch.device("meta"):
        return cls(**{size: given.get(size, 16) for size in sizes}, **named)


@pytest.mark.filterwarnings("ignore")
def test_which_layers_have_weights():
    for cls in set(LAYERS) - {*WRAPPERS, nn.FractionalMaxPool2d, nn.FractionalMaxPool3d}:
        name = f"torch.nn.{cls.__name__}"
        flag, default = wiring.weights_flag(name) or (None, True)
        believed = wiring.may_have_weights(name) and default
        assert believed == bool(list(built(cls).parameters())), name
        if flag:
            assert bool(list(built(cls, **{flag: not default}).parameters())) != default, name


def test_the_names_are_torchs():
    for name in (*wiring.FACTORIES, *wiring.SQUASHES, *wiring.LOSSES, *wiring.FLOATS):
        named(name)
    operations = wiring.ELEMENTWISE | wiring.ONE_DEVICE | wiring.RESHAPES | wiring.POINTWISE
    owners = torch, torch.Tensor, nn.functional
    assert [name for name in operations if not any(hasattr(o, name) for o in owners)] == []


def test_which_dropouts_are_on_by_default():
    names = [name for name in dir(nn.functional) if "dropout" in name or "multi_head" in name]
    dropouts = {f"torch.nn.functional.{name}" for name in names}
    defaults = {n: inspect.signature(named(n)).parameters["training"].default for n in dropouts}
    assert {name for name, is_on in defaults.items() if is_on} == set(wiring.DROPOUTS)
    for name, where in wiring.DROPOUTS.items():
        order = list(inspect.signature(named(name)).parameters)
        assert order[where.rate_position] == where.rate_name
        assert order[where.mode_position] == "training"
