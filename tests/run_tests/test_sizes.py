"""The finding for a size error that fails a test. `test_pages.py` has one that ends a program."""

import json
import os
import re

import pytest
import torch
from torch import nn, ones

import nncheck
from tests.run_tests import marks

SECRET = "zqxjkv"


@pytest.fixture(scope="module")
def failures(shared_project):
    path = marks.install(shared_project, "sizes.py")
    flags = ("--tb=no", "--nncheck-format", "json", "--nncheck-output", "report.json")
    done = shared_project.python(
        "-m", "pytest", "sizes.py", *flags, env=os.environ | {"SECRET": SECRET}
    )
    assert done.returncode == 1, done.stdout
    return path.read_text().splitlines(), (shared_project.root / "report.json").read_text()


def test_each_failure_of_sizes_is_explained_and_no_other(failures):
    lines, report = failures
    comments = ((number, re.search("# expect: (.*)", line)) for number, line in enumerate(lines, 2))
    expected = [(number, mark[1]) for number, mark in comments if mark]
    assert [(f["line"], f["message"]) for f in json.loads(report)["findings"]] == expected


def test_notes_lead_to_the_layers(failures):
    lines, report = failures
    notes = json.loads(report)["findings"][1]["notes"]
    assert [(lines[note["line"] - 1].strip(), note["message"]) for note in notes] == [
        ("nn.Linear(24, 2),", "`Sequential.4` (`Linear`) is built here"),
        ("nn.Conv2d(3, 6, 3),", "`Sequential.0` (`Conv2d`) is built here; it gave (2, 6, 6, 6)"),
        ("nn.Flatten(),", "`Sequential.3` then made it (2, 54)"),
    ]


def test_no_data_is_shown(failures):
    assert not re.search(f"{SECRET}|31337", failures[1])


class Caller(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, *arguments):
        return self.layer(*arguments)


def note_on(layer, *arguments, **settings):
    with pytest.raises((RuntimeError, ValueError, IndexError, AssertionError)) as error:
        nncheck.Verifier(**settings)(Caller(layer), *arguments)
    assert not isinstance(error.value, nncheck.VerificationError)
    return "".join(getattr(error.value, "__notes__", ()))


@pytest.mark.parametrize(
    ("layer", "arguments", "words"),
    [
        (nn.Conv1d(4, 4, 1, groups=2), [ones(1, 2, 3)], "takes 4 channels, but gets 2"),
        (nn.BatchNorm2d(3), [ones(2, 3, 8)], "takes 4 axes, but gets (2, 3, 8)"),
        (nn.GRU(3, 4), [ones(2, 5, 3), ones(1, 2, 4)], "takes a state of (1, 5, 4), but gets"),
        (nn.MaxPool2d(4), [ones(1, 1, 2, 2)], "cannot take (1, 1, 2, 2)"),
    ],
)
def test_verify_adds_the_finding_to_the_error(layer, arguments, words):
    assert f"error[shape-mismatch] `layer` {words}" in note_on(layer, *arguments)


@pytest.mark.parametrize(
    ("layer", "arguments"),
    [
        (nn.Linear(3, 2), [ones(3).double()]),
        (nn.Embedding(3, 2), [torch.tensor([7])]),
        (nn.CrossEntropyLoss(), [ones(1, 3), torch.tensor([7])]),
        (lambda x: x[torch.tensor([7])], [ones(2)]),
        (lambda x: x.t().view(6), [ones(2, 3)]),
        (lambda x: torch.distributions.Normal(x, -x), [ones(2)]),
    ],
)
def test_other_errors_get_no_finding(layer, arguments):
    assert not note_on(layer, *arguments)


def test_the_code_can_be_ignored():
    assert not note_on(nn.Linear(3, 2), ones(4), ignore=("shape",))
