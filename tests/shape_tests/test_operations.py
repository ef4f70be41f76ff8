"""The rules for torch's functions, methods and operators agree with torch on generated cases."""

import os
import re

import pytest

import nncheck
from nncheck.analysis.domains.tensors import ops
from nncheck.analysis.domains.tensors.table import FUNCTIONS, PROPERTIES
from tests.shape_tests.drawing import Draw, blurred
from tests.shape_tests.operation_cases import CALLS, EXPRESSIONS, PARTLY_KNOWN
from tests.shape_tests.torch_oracle import judge

SEEDS = range(int(os.environ.get("SEEDS", "1")))
NAMES = sorted(
    name
    for name, rule in (FUNCTIONS | PROPERTIES).items()
    if rule.__module__.rpartition(".")[0] == ops.__name__ and name.startswith("torch.")
)
NEEDS_A_GPU = {"cuda", "pin_memory"}
IN_WHOLE_PROGRAMS = {"DataLoader", "FloatFunctional", "TensorDataset"}
NOT_LOOKED_FOR = re.compile(
    r"not implemented for|bool tensor|Boolean inputs|support bool|number of data points"
    r"|tensor has no dimensions|no larger than self \[\]|output type Bool"
)
"""What torch refuses that has nothing to do with sizes."""


def templates():
    for names, listed in CALLS.items():
        for whole in NAMES:
            owner, _, name = whole.rpartition(".")
            for arguments in listed if name in names.split() and whole in FUNCTIONS else ():
                if owner == "torch.Tensor":
                    yield re.sub(r"(\{.*?\}|.*?\))(?:, )?(.*)", rf"\1.{name}(\2)", arguments)
                else:
                    yield f"{whole}({arguments})"
    yield from EXPRESSIONS * 3


@pytest.mark.parametrize("seed", SEEDS)
def test_sizes_dtypes_and_refusals_are_those_of_torch(seed, tmp_path):
    verdicts = judge(map(Draw(seed).fill, templates()), tmp_path)
    assert verdicts.wrong == []
    assert verdicts.unknown == []
    assert [text for text in verdicts.missed if not NOT_LOOKED_FOR.search(text)] == []
    assert verdicts.accepted > 3 * verdicts.refused > 300


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_is_wrong_where_some_arguments_are_not_known(seed, tmp_path):
    filled = map(Draw(-1 - seed).fill, [*templates()][seed % 2 :: 2])
    verdicts = judge((blurred(text, f"{seed} {text}") for text in filled), tmp_path)
    assert verdicts.wrong == []
    assert 0 < len(verdicts.unknown) < verdicts.accepted


@pytest.mark.parametrize("seed", SEEDS)
def test_a_size_that_depends_on_the_elements_is_left_unknown(seed, tmp_path):
    verdicts = judge(map(Draw(seed).fill, PARTLY_KNOWN * 4), tmp_path)
    assert verdicts.wrong == verdicts.missed == []
    assert len(verdicts.unknown) == verdicts.accepted > 0


def test_every_rule_has_a_case():
    text = " ".join([*templates(), *PARTLY_KNOWN])
    called = set(re.findall(r"torch(?:\.\w+)+", text))
    called |= {f"torch.Tensor.{name}" for name in re.findall(r"[})\]]\.(\w+)", text)}
    untested = {name.rpartition(".")[2] for name in NAMES if name not in called}
    assert {
        name for name in untested if not name.startswith("__")
    } == NEEDS_A_GPU | IN_WHOLE_PROGRAMS


def test_an_unknown_value_that_is_converted_may_be_a_module(tmp_path):
    (path := tmp_path / "model.py").write_text(
        "import elsewhere\n"
        "from torch import nn\n"
        "class Model(nn.Module):\n"
        "    def __init__(self):\n"
        "        super().__init__()\n"
        "        self.body = elsewhere.load().to('cpu').float().cpu()\n"
        "    def forward(self, x):\n"
        "        return self.body(x)\n"
    )
    assert nncheck.shapes(path, inputs=["2,3"]).layers[0].parameters is None
