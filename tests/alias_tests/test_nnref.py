"""The rules and `effects` on code that is written for nnref, which confirms the harm."""

import re

import pytest

import nncheck
import nnref

SOURCE = """
import nnref
import nnref as ref
import nnref.nn.functional as F
from nnref import Tensor, nn

class Layers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.one = nn.Linear(4, 4)
        self.relu = nn.ReLU(inplace=True)
        self.gain = nn.Parameter(nnref.ones(4))
        self.table = nn.Buffer(nnref.randn(4, 4))

class Skip(Layers):
    def forward(self, x: Tensor) -> Tensor:
        h = self.one(x)
        return h + self.relu(h)  # stale-read: return h + F.relu(h)

class Input(Layers):
    def forward(self, x: nnref.Tensor) -> Tensor:
        x.view(-1).mul_(2)  # input-write: x = x * 2
        return self.one(x)

class Backward(Layers):
    def forward(self, x):
        h = F.sigmoid(self.one(x))
        h *= 2  # backward-write: h = h * 2
        return h

class Split(Layers):
    def forward(self, x):
        a, b = self.one(x).chunk(2)
        a += 1  # split-write: a = a + 1
        return a * b

class Buffer(Layers):
    def forward(self, x):
        h = self.table[:4]
        h += x.detach()  # buffer-write: h = h + x.detach()
        return h * self.gain

class Leaf(Layers):
    def forward(self, x):
        self.gain.clamp_(0, 1)  # leaf-write: self.gain.detach().clamp_(0, 1)
        with nnref.no_grad():
            self.one.bias.zero_()
        return x * self.gain

class Expanded(Layers):
    def forward(self, x):
        h = self.one(x).mean(0).expand(4, 4)
        h += x  # expanded-write: h = h + x
        return h

class Hook(Layers):
    def __init__(self) -> None:
        super().__init__()
        self.squash = nn.Sigmoid()
        self.squash.register_forward_hook(self._clip)

    def _clip(self, module, args, output):
        args[0].clamp_(min=0)  # hook-write: args[0].clamp(min=0)

    def forward(self, x):
        h = self.one(x)
        return self.squash(h) + h

def moments():
    low = high = ref.zeros(4)
    low += 1  # stale-read: low = low + 1
    return high - low
"""
MARK = re.compile(r"^( *)\S.*  # ([a-z]+-[a-z]+): (.*)$", re.MULTILINE)
MENDED = MARK.sub(r"\1\3", SOURCE)


def observe(source, name):
    namespace = {}
    exec(source, namespace)
    nnref.manual_seed(0)
    module, x = namespace[name](), nnref.randn(4, 4)
    try:
        module(x).sum().backward()
        return module(x).tolist(), x.tolist()
    except RuntimeError:
        return None


def test_each_rule_finds_its_fault(project):
    project.write("harmful.py", SOURCE.lstrip())
    project.write("mended.py", MENDED)
    found = [(f["path"], f["line"], f["code"]) for f in project.report("check")["findings"]]
    lines = ((SOURCE.count("\n", 0, mark.start()), mark[2]) for mark in MARK.finditer(SOURCE))
    assert found == [("harmful.py", line, f"alias-{code}") for line, code in lines]


@pytest.mark.parametrize("name", re.findall(r"class (\w+)\(Layers\)", SOURCE))
def test_nnref_confirms_the_harm(name):
    assert observe(MENDED, name) not in (None, observe(SOURCE, name))


def test_a_write_that_only_torch_refuses_is_no_error(project):
    source = SOURCE.replace("F.sigmoid(self.one(x))", "F.softmax(self.one(x), 1)")
    assert observe(source, "Backward") is not None
    project.write("model.py", source)
    [finding] = project.report("check", "--select", "alias-backward-write")["findings"]
    assert finding["severity"] == "warning" and finding["message"].endswith("under torch")


def test_effects(project):
    path = project.write("model.py", SOURCE)
    found = {name: nncheck.aliases(path, f"{name}.forward").effects for name in ("Input", "Leaf")}
    assert found["Input"] == nncheck.Effects(("x",), (), (), ())
    assert found["Leaf"] == nncheck.Effects(("self.gain", "self.one.bias"), (), (), ())
