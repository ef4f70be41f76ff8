"""The shipped tables say what the installed torch says."""

import json
import runpy
from pathlib import Path

import pytest
import torch

from nncheck.facts import library, operators

SCRIPT = Path(__file__).parents[2] / "scripts" / "generate_torch_facts.py"
pytestmark = pytest.mark.skipif(
    not torch.__version__.startswith(library.torch_version()), reason="tabled for another torch"
)


def test_schemas_are_read_as_torch_reads_them():
    table = json.loads(Path(operators.__file__).with_suffix(".json").read_text())
    assert len(table) > 1500
    for name in table:
        real = {str(s).removeprefix(name): s for s in torch._C._jit_get_schemas_for_operator(name)}
        for text, ours in zip(table[name], operators.schemas(name), strict=False):
            theirs = real[text]
            assert len(ours.results) == len(theirs.returns) or text.endswith("..."), name + text
            assert [(a.name, a.has_default, a.keyword_only) for a in ours.arguments] == [
                (a.name, a.has_default_value(), a.kwarg_only) for a in theirs.arguments
            ], name + text
            for one, other in zip(ours.arguments, theirs.arguments, strict=True):
                if other.alias_info is not None and other.alias_info.is_write:
                    assert any(mark.is_written for mark in one.marks), name + text


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["Linear", "Dropout", "MaxPool2d", "MaxUnpool2d"])
def test_layers(name):
    table = json.loads(Path(library.__file__).with_suffix(".json").read_text())

    def name_of(cls):
        return library.public_name(f"{cls.__module__}.{cls.__name__}")

    described = runpy.run_path(SCRIPT)["describe_layer"](getattr(torch.nn, name), name_of)
    assert described == table["layers"][f"torch.nn.{name}"]
