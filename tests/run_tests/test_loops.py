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


def test_a_late_hook_is_replayed_on_its_arguments_and_a_call_after_the_replay_is_named(project):
    path = project.write(
        "model.py",
        """
        import atexit

        atexit.register(lambda: net(torch.ones(3)))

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
    report = project.report("run", "--script", "model.py")
    assert marks.found(report) == marks.expected(path)
    assert "replay of the last calls of `Net`" in json.dumps(report)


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


def test_one_wrong_call_is_found_however_late(project):
    path = project.write(
        "model.py",
        """
        import atexit, os, sys

        atexit.register(lambda: net.last("wrong"))  # it runs after torch's own handlers

        import torch

        class Net(torch.nn.Module):
            scale: float  # expect: annotation-attribute
            shift: float  # expect: annotation-attribute

            def __init__(self):
                super().__init__()
                self.scale = self.shift = 1.0

            def forward(
                self,
                x: torch.Tensor,
                step: int,  # expect: annotation-argument
                mask: None = None,  # expect: annotation-argument
            ) -> torch.Tensor:  # expect: annotation-return
                return x if step != -1 and self.scale and self.shift else None

            def last(self, step: int) -> None:  # expect: annotation-argument
                pass

        def loop():
            for step in range(3000):
                net(x, step)

        net, x = Net(), torch.ones(2)
        loop(), net(x, "wrong"), loop(), net(x, -1), loop()
        vars(net)["scale"] = "wrong"
        net(x, 0)
        del net.shift
        Net.shift = "wrong"
        net(x, 0)
        if os.fork() == 0:
            loop(), net(x, 0, x)
            os._exit(0)
        os.wait()
        assert "torch._dynamo" not in sys.modules
        """,
    )
    assert marks.found(project.report("run", "model.py")) == marks.expected(path)
