"""`nncheck.verify`."""

import pytest
import torch
from torch import Tensor, nn

import nncheck


class Scale(nn.Module):
    factor: int

    def __init__(self, factor) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, x: Tensor, *, module: bool = False) -> Tensor:
        return (x, x) if module else x * self.factor


class Mean(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.sum() / (x.size(0) or 1)


def codes(error):
    return [finding.code for finding in error.value.report.findings]


def test_returns_the_result_and_leaves_no_trace():
    code, names = Scale.forward.__code__, set(globals())
    assert nncheck.verify(Scale(2), torch.ones(1)).item() == 2
    assert Scale.forward.__code__ is code
    assert set(globals()) == names


def test_raises_the_report():
    with pytest.raises(AssertionError, match=r"but it returned `tuple\[Tensor, Tensor\]`") as error:
        nncheck.verify(Scale(2), torch.ones(1), module=True)
    assert codes(error) == ["annotation-return"]


def test_checks_the_attributes_of_submodules():
    with pytest.raises(nncheck.VerificationError) as error:
        nncheck.verify(nn.Sequential(Scale(0.5)), torch.ones(1))
    assert codes(error) == ["annotation-attribute"]


def test_replays_when_asked():
    nncheck.verify(Mean(), torch.ones(3))
    with pytest.raises(nncheck.VerificationError) as error:
        nncheck.Verifier(script=True)(Mean(), torch.ones(3))
    assert codes(error) == ["script-mismatch"]


def test_an_error_of_the_module_is_its_own():
    with pytest.raises(TypeError, match="unsupported operand"):
        nncheck.verify(Scale(2), None)


def test_refuses_what_is_no_module():
    with pytest.raises(TypeError, match=r"takes an nn\.Module"):
        nncheck.verify(len)
