"""No call, however wrong, makes a rule fail: that would cost the file all its findings."""

import os
import random

import nncheck
from nncheck.analysis.domains.tensors import domain, table  # noqa: F401 - it fills the tables
from tests.shape_tests.torch_oracle import HEADER

SEED, CALLS = (int(os.environ.get(*pair)) for pair in (("SEED", "0"), ("CALLS", "2")))
JUNK = [
    "x", "x", "open_", "torch.ones(())", "torch.ones(0)", "torch.ones(2, 3)", "torch.ones(2, 3, 4)",
    "torch.ones(3).long()", "torch.ones(2, 4, 6, 6)", "torch.ones(3).bool()", "mystery()",
    "*mystery()", "0", "1", "2", "3", "-1", "-7", "10**9", "0.5", "-0.0", "1e400", "True", "None",
    "n", "x.shape", "()", "[]", "(0,)", "(2, 3)", "(1, -1, 0)", "[x, x]", "(n, None)", "''",
    "'same'", "'a b -> b'", "...", "{}", "torch.int64", "nn.ReLU()", "[[1], [2, 3]]",
]  # fmt: skip
KEYWORDS = [
    "dim",
    "size",
    "stride",
    "padding",
    "keepdim",
    "dtype",
    "groups",
    "weight",
    "scale_factor",
]


def arguments(rng):
    listed = rng.choices(JUNK, k=rng.choice([0, 1, 1, 2, 2, 3, 3, 4, 6]))
    named = [
        f"{name}={rng.choice(JUNK).lstrip('*')}"
        for name in rng.sample(KEYWORDS, rng.choice([0, 0, 1]))
    ]
    return ", ".join(listed + named)


def test_wrong_calls_crash_no_rule(tmp_path):
    rng, calls = random.Random(SEED), []
    for _ in range(CALLS):
        for name in table.FUNCTIONS:
            receiver = rng.choice(JUNK[:10])
            calls.append(f"{name.replace('torch.Tensor', receiver)}({arguments(rng)})")
        for name in table.CONSTRUCTORS:
            sane = ", ".join(rng.choices("2346", k=rng.randint(1, 3)))
            calls += [f"{name}({given})({arguments(rng)})" for given in (sane, arguments(rng))]
    head = """from elsewhere import mystery
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.last = nn.Identity()
    def forward(self, x):
        n = x.shape[0]
"""
    body = "".join(f"        open_ = mystery(); {call}\n" for call in calls)
    (path := tmp_path / "model.py").write_text(f"{HEADER}{head}{body}        self.last(x)\n")
    found = nncheck.shapes(path, inputs=["n,4,h"])
    assert found.layers[-1].name == "last"
    assert len(found.problems) > 100
