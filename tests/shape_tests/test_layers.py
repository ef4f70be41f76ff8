"""The rules for the layers and functions of `torch.nn` agree with torch on generated cases."""

import ast
import inspect
import os
import re
import warnings

import pytest
import torch
from torch import nn

import nncheck
from nncheck.analysis.domains.tensors import layers  # noqa: F401 - it fills the tables
from nncheck.analysis.domains.tensors.table import CONSTRUCTORS, FUNCTIONS, LAYERS
from tests.shape_tests.drawing import blurred
from tests.shape_tests.layer_cases import FAMILIES, WRITTEN, cases
from tests.shape_tests.torch_oracle import HEADER, judge

SEEDS = range(40 * int(os.environ.get("SEEDS", "1")))
NOT_LOOKED_FOR = re.compile(
    r"not implemented for|same dtype|scalar type|should be the same|mixed dtype|can't be cast"
    r"|Type promoting|Integral inputs|input dtype|floating-point dtypes|Feature dropout requires"
    r"|more than 1 spatial element|dot_product_attention.*Dimension out of range"
)
"""What depends on the kernel, on what the weights are converted to, or on training."""
NOT_KEPT = re.compile(
    r"_.*|training|name|mode|process_group|m(in|ax)_val|.*nested_tensor|mask_check|activation_.*"
    r"|shortlist_size|n_clusters|head_size|.*_l[1-9].*"
)
"""Attributes that stay unknown in some layers."""
WITHOUT_A_RULE = {
    "holds other modules": "Container DataParallel ModuleDict ModuleList ParameterDict "
    "ParameterList Sequential",
    "is only a base": "Module RNNBase RNNCellBase",
    "is a helper": "assert_int_or_pair boolean_dispatch handle_torch_function has_torch_function "
    "has_torch_function_unary has_torch_function_variadic",
    "is for particular GPUs": "grouped_mm scaled_grouped_mm scaled_mm",
}


@pytest.mark.parametrize("family", FAMILIES)
def test_sizes_and_refusals_are_those_of_torch(family, tmp_path):
    verdicts = judge(cases(family, SEEDS), tmp_path)
    assert verdicts.wrong == verdicts.unknown == []
    assert [text for text in verdicts.missed if not NOT_LOOKED_FOR.search(text)] == []
    assert verdicts.accepted > 10 and verdicts.refused > len(verdicts.missed)


def test_rarer_calls(tmp_path):
    verdicts = judge(WRITTEN, tmp_path)
    assert verdicts.wrong == verdicts.unknown == verdicts.missed == []
    assert verdicts.accepted > 10 < verdicts.refused


def test_nothing_that_works_is_refused_where_some_arguments_are_not_known(tmp_path):
    texts = [blurred(text, text) for family in FAMILIES for text in cases(family, SEEDS[::2])]
    verdicts = judge(texts, tmp_path)
    # A tensor of unknown rank is taken to have a batch, so some results have an axis too many.
    assert [text for text in verdicts.wrong if not re.search(r"sizes=\((None|1),", text)] == []
    assert 0 < len(verdicts.unknown) < verdicts.accepted


def test_every_layer_and_function_has_a_rule():
    classes = inspect.getmembers(nn, lambda c: isinstance(c, type) and issubclass(c, nn.Module))
    lacking = {n for n, _ in classes if f"torch.nn.{n}" not in LAYERS.keys() & CONSTRUCTORS.keys()}
    lacking |= {
        name
        for name, _ in inspect.getmembers(nn.functional, inspect.isroutine)
        if name[0] != "_" and f"torch.nn.functional.{name.rstrip('_')}" not in FUNCTIONS
    }
    assert lacking == set(" ".join(WITHOUT_A_RULE.values()).split())


@pytest.fixture(scope="module")
def built():
    """Up to three of each class, by the expression that builds them."""
    found, counts = {}, {}
    for text in (text for family in FAMILIES for text in cases(family, range(150))):
        if not text.startswith("nn.") or counts.get(name := text.partition("(")[0], 0) == 3:
            continue
        callee = ast.parse(text, mode="eval").body.func
        source = ast.unparse(getattr(callee, "value", callee))
        try:
            with warnings.catch_warnings(action="ignore"):
                module = eval(source, {"nn": nn, "torch": torch})
        except (AssertionError, RuntimeError, TypeError, ValueError):
            continue
        if "Lazy" not in name and not re.search("Transpose.*padding='", source):
            found[source], counts[name] = module, counts.get(name, 0) + 1
    assert len(counts) > 120
    return found


def test_the_numbers_of_parameters_are_those_of_torch(built, tmp_path):
    text = f"{HEADER}class Model(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
    text += "".join(f"        self.m{n} = {source}\n" for n, source in enumerate(built))
    text += "    def forward(self):\n"
    text += "".join(f"        self.m{n}(*eval('[]'))\n" for n in range(len(built)))
    (path := tmp_path / "model.py").write_text(text)
    told = {layer.name: layer.parameters for layer in nncheck.shapes(path).layers}
    real = {text: sum(p.numel() for p in module.parameters()) for text, module in built.items()}
    assert {source: told[f"m{n}"] for n, source in enumerate(built)} == real


def _attributes(module):
    """An expression that is known only if all plain attributes and own weights of `m` are."""
    own = vars(module) | module._parameters | module._buffers
    own = {name: v for name, v in own.items() if not (NOT_KEPT.fullmatch(name) or callable(v))}
    held = [f"m.{name}" for name, value in own.items() if torch.is_tensor(value)]
    claims = [f"m.{name} == {value!r}" for name, value in own.items() if f"m.{name}" not in held]
    return ", ".join([f"torch.zeros(1 if {' and '.join(claims) or True} else 2)", *held])


def test_attributes_are_those_of_torch(built, tmp_path):
    verdicts = judge((f"m = {text}; {_attributes(m)}," for text, m in built.items()), tmp_path)
    assert verdicts.wrong == verdicts.unknown == []
    assert verdicts.refused == 0
