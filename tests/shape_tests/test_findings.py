"""What `check` finds in whole programs, against what torch does with them."""

import re
import warnings
from pathlib import Path

import pytest

HEADER = """import pytest, torch
from dataclasses import dataclass
from functools import partial, wraps
from types import SimpleNamespace
from einops.layers.torch import Rearrange
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F
"""
_, *_PIECES = re.split(
    r"^=== (\w+)\n", Path(__file__).with_name("programs.txt").read_text(), flags=re.M
)
PROGRAMS = {name: HEADER + text for name, text in zip(_PIECES[::2], _PIECES[1::2], strict=True)}
PARTS = """def block(a, b):
    return nn.Sequential(nn.Linear(a, b), nn.ReLU())
"""
WHOLE = """from parts import block
net = nn.Sequential(
    block(2, 3),
    block(4, 5),
)
net(torch.ones(2))
"""
HOSTILE = """
    from torch import nn
    class Deep(nn.Module):
        def __init__(self, a, b, c):
            super().__init__()
            size = a
            for _ in range(200):
                size = (size * size + b) // (c + 1) + size % 7 * b
            self.first, self.second = nn.Linear(a, size), nn.Linear(size + 1, 9 ** 9 ** 9)
            self.rest = [[[nn.ReLU() for _ in range(200)] for _ in range(200)] for _ in range(200)]
        def forward(self, x):
            return self.second(self.first(x))
    class Late(nn.Module):
        def __init__(self):
            super().__init__()
            self.net = nn.Sequential(nn.Linear(1, 2), nn.Linear(3, 4))
        def forward(self, x):
            return self.net(x)
"""


def marks(source):
    found = (re.search(r"# (error|warning) (\w+)$", line) for line in source.splitlines())
    return [(number, *mark.groups()) for number, mark in enumerate(found, 1) if mark]


@pytest.fixture(scope="module")
def findings(shared_project):
    for name, source in PROGRAMS.items():
        shared_project.write(f"{name}.py", source)
    shared_project.write("hostile.py", HOSTILE)
    shared_project.write("parts.py", HEADER + PARTS)
    shared_project.write("whole.py", HEADER + WHOLE)
    report = shared_project.report("check", "--select", "shape,annotation")
    assert report["errors"] == []
    grouped = {}
    for finding in report["findings"]:
        grouped.setdefault(Path(finding["path"]).stem, []).append(finding)
    return grouped


@pytest.mark.parametrize("name", PROGRAMS)
def test_findings_are_where_torch_fails(name, findings):
    found = [(f["line"], f["severity"], f["code"].split("-")[1]) for f in findings.get(name, [])]
    assert found == marks(PROGRAMS[name])
    names = {"__name__": __name__}
    exec(PROGRAMS[name], names)
    is_of_sizes = any(f["code"].startswith("shape") for f in findings.get(name, []))
    with warnings.catch_warnings(action="error", category=UserWarning):
        if is_of_sizes:
            with pytest.raises((RuntimeError, ValueError, TypeError, AssertionError, UserWarning)):
                names["demo"]()
        else:
            names["demo"]()


def test_sizes_have_the_users_own_names(findings):
    [finding] = findings["fields_of_a_config"]
    assert (
        finding["message"]
        == "`c_proj` takes `2 * n_embd` features, but gets `4 * n_embd` from `c_fc`"
    )
    assert [note["message"] for note in finding["notes"]] == [
        "`c_proj` is built here",
        "`c_fc` is built here",
    ]
    [finding] = findings["width_in_a_sequential"]
    assert (
        finding["message"]
        == "`body.2` takes `width` (8) channels, but gets `width * 2` (16) from `body.0`"
    )


def test_an_inherited_method_names_the_class_in_which_it_fails(findings):
    [finding] = findings["method_that_suits_one_heir"]
    assert finding["notes"][-1]["message"] == "this fails in `Deep`, which inherits it"


def test_the_file_that_joins_two_sizes_is_blamed(findings):
    [finding] = findings["whole"]
    assert finding["line"] == HEADER.count("\n") + 4
    assert {note["path"] for note in finding["notes"]} == {"parts.py"}
    assert "parts" not in findings


def test_vast_sizes_and_loops_cost_no_other_finding(findings):
    assert [finding["symbol"] for finding in findings["hostile"]] == ["Late.__init__"]
