"""Containers keep the class of their elements."""

from collections import OrderedDict

from torch import Tensor, nn
from typing_extensions import assert_type


def count(layers: nn.ModuleList, heads: nn.ModuleDict) -> int:
    assert_type(layers[0], nn.Module)
    return len(layers) + len(heads)


def elements(x: Tensor) -> None:
    layers = nn.ModuleList([nn.Linear(2, 2) for _ in range(3)])
    assert_type(layers[0], nn.Linear)
    assert_type(layers[1:][0](x), Tensor)
    for layer in layers:
        assert_type(layer, nn.Linear)
    heads = nn.ModuleDict({"a": nn.Linear(2, 2)})
    assert_type(heads["a"], nn.Linear)
    for _, head in heads.items():
        assert_type(head(x), Tensor)
    count(layers, heads)


def any_module_can_be_added() -> None:
    layers = nn.ModuleList([nn.Linear(2, 2)])
    layers.append(nn.ReLU())
    layers += [nn.Tanh()]
    heads = nn.ModuleDict([("a", nn.Linear(2, 2))])
    heads["b"] = nn.ReLU()
    heads.update(heads)
    layers.append(3)  # error: arg-type


def sequences(named: OrderedDict[str, nn.Linear]) -> None:
    sequence = nn.Sequential(named)
    assert_type(sequence[0], nn.Module)
    assert_type(sequence[:1], nn.Sequential)
