"""After `--fix`, a program does what it did on real torch, and no annotation is less true."""

import re
from pathlib import Path

import pytest
import torch

from nncheck.facts.numbers import TAKEN_AS_FLOAT
from tests.lint_tests.compiler_oracle import PRELUDE


def test_programs_that_a_careless_fix_breaks_still_work(lint, torch_verdicts):
    titles = {}
    traps = Path(__file__).with_name("programs").joinpath("fix_traps.txt").read_text()
    for number, text in enumerate(traps.strip().split("\n\n")):
        head = "" if text.startswith("# Without the usual imports") else PRELUDE
        titles[lint.project.write(f"p{number}.py", f"{head}{text}\n").name] = text.splitlines()[0]
    assert {path for path, _, _ in lint.found("--script")} == set(titles)
    for flags in ([], ["--script"]):
        assert lint.run("check", "--fix", *flags)[0] == 1
    verdicts = torch_verdicts(lint.project.root)
    assert {titles[name]: failure for name, failure in verdicts.items() if failure} == {}


TRUE_RESULTS = [
    "def a(low: float, high: float) -> Tensor: return (low + high) / 2",
    "def b(n: int) -> Tensor:\n    m = n + 1\n    return m",
    "def c(pair: Tuple[int, int]) -> Tensor: return pair",
    "def wrong(x) -> int: return eval('x')\ndef d(x) -> Tensor: return wrong(x)",
    "def e(x: Tensor) -> float: return x.sum()",
    "def f(x: Tensor) -> Tuple[Tensor, Tensor]: return torch.nonzero(x, as_tuple=True)",
    "def g(x: Tensor, b: bool) -> Tensor:\n    if b:\n        return x, x",
    "def h(x: Tensor) -> Tensor:\n    if False:\n        return x\n    return x, x",
    "def i(x: Tensor) -> Tensor: return x, range(2)",
    "def j(n: int) -> Tensor:  # nncheck: ignore[annotation-argument]\n    return n, n",
    "def k(n: int) -> Tensor: return n, n\ndef call(x: Tensor): k(x)",
    "def m(parts: List[Tensor]) -> Sequence[Tensor]: return parts",
    "def n(x: Tensor) -> Tensor:\n    y = 1\n    (y := x)\n    return y",
    "class O(nn.Module):\n    def forward(self, x) -> Tensor: return None",
    "class P(nn.Module):\n    def __init__(self, k: int = 1):\n        super().__init__()\n"
    "        self.k = k\n    def forward(self) -> Tensor: return self.k",
    "class Q(nn.Module):\n    def forward(self, x) -> Tensor: return 0\n"
    "class Q2(Q):\n    def forward(self, x): return x",
    "class R(nn.Module):\n    def forward(self, x) -> Sequence[Tensor]: return [x]\n"
    "class R2(R):\n    def forward(self, x): return (x,)",
    "class Box:\n    def __torch_function__(*arguments): return Box()\n"
    "def s(x: Tensor, box) -> Box: return torch.add(x, box)",
]
UNPROVED = [
    # The annotation and the argument disagree, and either may be the wrong one.
    "class A(nn.Module):\n    def __init__(self, n: int): ...\ndef build(): A(0.5), A(None)",
    "def b(x, n: int): return x\ndef call(x): return b(x, None)",
    "def c(x, n: int = None): return x\ndef call(x): return c(x, 'all')",
    "class D(nn.Module):\n    def __init__(self, k: float):\n        self.k: int = k",
    # A caller shows that the type of the default is not the whole truth.
    "def e(x, act='relu'): return x\ndef call(x): return e(x, None)",
    "def f(x, act='relu'): return x if act is None else -x",
    "def g(x, scale=0): return np.sin(x) * scale",
    "def h(x, size=(2, 2)): return x",
    "def k(x):\n    found = {}\n    for i in reversed(range(2)):\n        found[i] = x",
    # To the compiler, and only to it, a dtype is an int.
    "def i(x):\n    kinds = []\n    kinds.append(x.dtype)\n    return kinds",
    "def j(x):\n    y = None\n    if x.dim():\n        y = x\n    if x.numel():\n"
    "        y = eval('x')\n    return y",
]


@pytest.mark.parametrize("flags", [[], ["--script"]])
def test_an_annotation_that_may_be_false_is_not_written(lint, flags):
    for number, source in enumerate(TRUE_RESULTS + UNPROVED):
        names = re.findall(r"^def (\w+)", source, re.M) if flags else []
        scripting = "".join(f"\ntorch.jit.script({name})" for name in names)
        lint.module(f"import numpy as np\n{source}{scripting}", f"p{number}.py")
    assert len({path for path, _, _ in lint.found(*flags)}) > 15
    code, patch, _ = lint.run("check", "--diff", *flags)
    assert (code, patch) == (0, "")


@pytest.mark.parametrize("annotation", ["Literal['a', 'b']", "Optional[Literal[1, 2]]"])
def test_the_values_of_a_literal_are_dropped_only_on_request(lint, annotation):
    source = f"from typing import Literal\ndef f(x, mode: {annotation}): return x"
    lint.module(f"{source}\ntorch.jit.script(f)")
    assert lint.run("check", "--diff")[:2] == (0, "")
    assert "+def f(x, mode: " in lint.run("check", "--diff", "--unsafe-fixes")[1]


MENDED = """
    def grid(x, sizes: List[int], gain: int = 0.5, mode="near") -> Tensor:
        found = []
        for size in sizes:
            found.append(size * 2)
        return F.interpolate(x, scale_factor=2).view(2 ** 2), found

    def latest(x):
        last = None
        if x.dim() > 1:
            last = x + 1
        return last

    class Net(nn.Module):
        def __init__(self, depths: Tuple[int] = (2, 2), rate: float = None):
            super().__init__()
            self.mix = nn.Linear(2, 2)

        def forward(self, x, mask: Tensor = None):
            if mask is not None:
                x = x + mask
            return self.mix(x)

    torch.jit.script(grid), torch.jit.script(latest)
    torch.jit.script(Net())(torch.ones(2, 2))
"""


def test_what_is_proved_is_fixed(lint, torch_verdicts):
    path = lint.module(MENDED)
    assert lint.run("check", "--fix")[0] == 0
    for text in (
        'gain: float = 0.5, mode: str = "near") -> Tuple[Tensor, List[int]]:',
        "found: List[int] = []",
        "scale_factor=2.0).view(int(2 ** 2))",
        "last: Optional[Tensor] = None",
        "depths: Tuple[int, ...] = (2, 2), rate: Optional[float] = None",
        "mask: Optional[Tensor] = None",
    ):
        assert text in path.read_text()
    assert torch_verdicts(lint.project.root) == {"net.py": None}


@pytest.mark.parametrize(
    ("source", "user"),
    [
        (
            "import torch\ndef f(n: int = None): ...",
            "Optional = 3\nfrom net import *\nassert Optional == 3",
        ),
        (
            "import torch\ndef f(n: int = None): ...",
            "from no_such_package import *\nfrom net import *\nOptional('a')",
        ),
        (
            "import torch\ndef f(ratio: int = 0.5): ...",
            "import typing, net\ntyping.get_type_hints(net.f)['ratio'](2.5)",
        ),
        (
            "import torch\ndef f(n: int) -> torch.Tensor: return n, n",
            "import torch, net\ndef g(x: torch.Tensor): net.f(x)  # nncheck: ignore",
        ),
        (
            "import torch\nclass M(torch.nn.Module):\n  def loss(self) -> torch.Tensor: return 0",
            "import torch, net\nclass Sub(net.M):\n  def loss(self): return torch.ones(())",
        ),
        (
            "import torch\nclass M(torch.nn.Module):\n"
            "  def forward(self, x: torch.Tensor = None): return 1",
            "import torch, net\ndef hook(module, inputs: tuple[torch.Tensor]) -> None: ...\n"
            "def attach(m): m.register_forward_pre_hook(hook)",
        ),
    ],
)
def test_a_fix_waits_that_another_file_would_feel(lint, source, user):
    lint.project.write("pyproject.toml", "")
    lint.project.write("net.py", source)
    assert lint.run("check", "--diff", "net.py")[1] != ""
    lint.project.write("user.py", user)
    _, patch, said = lint.run("check", "--diff", "net.py")
    assert patch == ""
    assert "can be fixed with --fix --unsafe-fixes" in said


HELPERS = """
    import inspect
    from torch import nn
    def _kinds(f): return [p.annotation for p in inspect.signature(f).parameters.values()]
    def convert(f): return _kinds(f)
    def describe(f): return f.__name__
    class Typed(nn.Module):
        def __call__(self, *values): return convert(self.forward)
    class Plain(nn.Module): ...
"""


@pytest.mark.parametrize(
    ("base", "use", "is_fixed"),
    [
        ("Plain", "helpers.describe(M)", True),
        ("Plain", "torch.jit.script(M())", True),
        ("Plain", "helpers.convert(M().forward)", False),
        ("Plain", "import typer\ntyper.run(M)", False),
        ("Plain", "import typer\ntyper.run(M().forward)", False),
        ("Typed", "", False),
    ],
)
def test_a_fix_waits_if_code_that_its_file_uses_reads_annotations(lint, base, use, is_fixed):
    lint.project.write("pyproject.toml", "")
    lint.project.write("helpers.py", HELPERS)
    source = f"class M(helpers.{base}):\n  def forward(self, ratio: int = 0.5): ...\n"
    lint.module(f"import helpers\n{source}{use}")
    assert lint.found("net.py")
    assert ("ratio: float" in lint.run("check", "--diff", "net.py")[1]) == is_fixed


def test_torch_is_not_imported_earlier_than_it_was(lint):
    head = "import os\nos.environ['OMP_NUM_THREADS'] = '1'\n"
    body = "class M(nn.Module):\n  def forward(self, x, mask=None):\n"
    body += "    return x if mask is None else mask\n"
    path = lint.project.write("net.py", f"{head}from torch import nn\n{body}")
    assert lint.run("check", "--script", "--fix")[0] == 0
    assert f"{head}import torch\nfrom torch import nn\n" in path.read_text()


def _outcome(function, arguments):
    torch.manual_seed(0)
    try:
        result = function(**arguments)
    except Exception as error:
        return type(error)
    return result.dtype, repr(result.tolist())


@pytest.mark.parametrize("name", TAKEN_AS_FLOAT)
def test_torch_takes_these_ints_as_floats(name):
    function = eval(name)
    inputs = {
        "cdist": ["x1", "x2"],
        "cosine_similarity": ["x1", "x2"],
        "pairwise_distance": ["x1", "x2"],
        "gumbel_softmax": ["logits"],
        "scaled_dot_product_attention": ["query", "key", "value"],
    }.get(name.rpartition(".")[2], ["input"])
    results = []
    for dtype in (torch.float32, torch.bfloat16, torch.int64, torch.uint8, torch.bool):
        given = dict.fromkeys(inputs, torch.arange(8).view(1, 2, 2, 2).to(dtype))
        given |= {"pad": (1, 1)} if name.endswith(".pad") else {}
        for parameter in TAKEN_AS_FLOAT[name]:
            for n in (0, 1, 2, 3):
                results.append(_outcome(function, given | {parameter: n}))
                assert results[-1] == _outcome(function, given | {parameter: float(n)})
    assert any(isinstance(result, tuple) for result in results)
