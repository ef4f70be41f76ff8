"""A loop that has settled is observed cheaply. What is new in it must still be noticed."""

import json

from tests.run_tests import marks

LOOP = """
import time, torch
from torch import jit, nn

class Inner(nn.Module):
    def forward(self, x):
        return x + int(jit.is_scripting()) if x.dim() == 3 else x  # expect: script-mismatch

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner, self.flag, self.hidden, self.names = Inner(), False, False, ("a",)
        self.weight = nn.Parameter(torch.ones(1))

    def forward(self, x):
        if self.flag:
            return x + int(jit.is_scripting())  # expect: script-mismatch
        if self.hidden:
            return x + int(jit.is_scripting())  # expect: script-mismatch
        if x.size(0) == 1:
            return x + int(jit.is_scripting())  # expect: script-mismatch
        if self.weight.dtype == torch.float64:
            return x + int(jit.is_scripting())  # expect: script-mismatch
        return self.inner(x)

class Layers(nn.Sequential):
    @torch.jit.export
    def broken(self):
        return {1}  # expect: script-compile

def loop(count=600):
    for _ in range(count):
        net(x)

net, x = Net(), torch.ones(2)
loop(1500)
net.flag = True
net(x)
net.flag = False
loop()
net(torch.ones(1))
try:
    net(None)
except AttributeError:
    net.inner(torch.ones(2, 2, 2))
vars(net)["hidden"] = True
time.sleep(0.02)  # no hook tells of this, so it shows only at the next look
loop()
net.hidden = False
loop()
net.double()(x)
Layers(nn.ReLU())(x)
"""


def test_a_change_and_a_new_call_are_replayed(project):
    path = project.write("model.py", LOOP)
    assert marks.found(project.report("run", "--script", "model.py")) == marks.expected(path)


def test_a_late_hook_is_replayed_on_the_arguments_that_it_got(project):
    path = project.write(
        "model.py",
        """
        import torch
        from torch import Tensor

        class Net(torch.nn.Module):
            def forward(self, x):
                return x + int(torch.jit.is_scripting() and x.dim() == 2)  # expect: script-mismatch

        def widen(module, given: tuple[Tensor]) -> tuple[Tensor]:
            return (given[0][None],)

        net = Net()
        for _ in range(400):
            net(torch.ones(2))
        net.register_forward_pre_hook(widen)
        net(torch.ones(2))
        """,
    )
    assert marks.found(project.report("run", "--script", "model.py")) == marks.expected(path)


def test_the_baseline_gets_a_late_flag_and_a_late_result(project):
    project.write(
        "model.py",
        """
        import torch

        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.flag = False

            def forward(self, x, step):
                return None if step == 25_000 else x

        net, x = Net(), torch.ones(2)
        for step in range(30_000):
            net(x, step)
        net.flag = True
        net(x, 0)
        net(x, 0.5)
        """,
    )
    project.nncheck("run", "--baseline", "known.json", "--update-baseline", "model.py")
    held = json.dumps(json.loads((project.root / "known.json").read_text())["contracts"])
    unset, _, rest = held.partition('"flag": true')
    assert "None" in unset
    assert "step: int" in rest
    assert "step: float" in rest
