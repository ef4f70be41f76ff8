"""A domain that the interpreter knows nothing of: which results depend on a tensor's values."""

from typing import NamedTuple

import pytest

from nncheck.analysis.models import dispatch
from nncheck.analysis.names.project import Project
from nncheck.analysis.python.domain import Domain
from nncheck.analysis.python.instances import Builder
from nncheck.analysis.python.parts import reachable
from nncheck.analysis.python.policies import Following
from nncheck.analysis.python.values import Arguments, Tracked, type_of
from nncheck.source.cache import Cache
from nncheck.source.store import Sources
from nncheck.types import TENSOR

SOURCE = """
    import torch
    from torch import nn

    class Scale(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(nn.Linear(2, 2), nn.ReLU())

        def forward(self, x):
            return self.layers(x) * 2

    def pick(items, name):
        return items[name]

    def through_layers(x): return Scale()(x)
    def through_containers(x): return pick({"a": [x.sum()], "b": 1}, "a")[0]
    def beside_it(x): return pick({"a": [x.sum()], "b": torch.ones(2)}, "b")
    def of_sizes(x): return torch.ones(x.size(0))
    def on_one_path(x, flag): return torch.relu(x) if flag else torch.ones(2)
    def in_a_loop(x):
        rows = []
        for _ in range(3):
            rows.append(x + 1)
        return torch.stack(rows)
"""


class Dependent(NamedTuple):
    def joined(self, other):
        return self

    def outline(self):
        return None


class Dependence(Domain):
    def _result(self, values, known):
        depends = any(isinstance(value, Tracked) for value in reachable(*values))
        return Tracked(type_of(known), Dependent()) if depends else known

    def function(self, name, call, known):
        return self._result(call.values, known)

    def layer(self, module, call, known):
        return self._result(call.values, known)

    def method(self, name, receiver, call, known):
        return known if name == "size" else self._result([receiver], known)

    def operator(self, node, op, operands, known):
        return self._result(operands, known)


@pytest.fixture(scope="module")
def module(shared_project):
    path = shared_project.write("flows.py", SOURCE)
    return Project(Sources(Cache(None)), [path.parent]).module(path)


@pytest.mark.parametrize(
    ("name", "depends"),
    [
        ("through_layers", True),
        ("through_containers", True),
        ("beside_it", False),
        ("of_sizes", False),
        ("on_one_path", True),
        ("in_a_loop", True),
    ],
)
def test_its_facts_follow_the_values(module, name, depends):
    interpreter, function = Following(Builder(dispatch), dispatch, None), module.own(name)
    interpreter.domain = Dependence()
    given = Arguments([Tracked(TENSOR, Dependent())])
    result = interpreter.run(function, function.node, given, {})
    assert any(isinstance(value, Tracked) for value in reachable(result)) == depends
