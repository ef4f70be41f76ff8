"""Layers and tensors that a running module keeps without registering them."""

import pytest
import torch
from torch import nn

import nncheck
from tests.run_tests import marks


def test_findings_stand_where_the_attributes_are_set(project):
    path = marks.install(project, "wiring.py")
    report = project.report("run", "wiring.py")
    assert marks.found(report) == marks.expected(path)
    assert (report["exit"], report["unchecked"]) == (1, [])


class Committee(nn.Module):
    def __init__(self):
        super().__init__()
        self.members = [nn.Linear(2, 2), nn.Linear(2, 2)]

    def forward(self, x):
        return sum(member(x) for member in self.members)


def test_verify_sees_a_module_that_is_already_built():
    model = nn.Sequential(Committee())
    with pytest.raises(nncheck.VerificationError, match=r"`members` is a plain list"):
        nncheck.verify(model, torch.ones(2))
    nncheck.Verifier(ignore=("module",))(model, torch.ones(2))
