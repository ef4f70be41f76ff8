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


def test_checks_the_module_inside_a_compiled_one():
    with pytest.raises(nncheck.VerificationError, match="Checked 1 module class,"):
        nncheck.verify(torch.compile(Scale(2), backend="eager"), torch.ones(1), module=True)


def test_an_error_of_the_module_is_its_own():
    with pytest.raises(TypeError, match="unsupported operand"):
        nncheck.verify(Scale(2), None)


def test_refuses_what_is_no_module():
    with pytest.raises(TypeError, match=r"takes an nn\.Module"):
        nncheck.verify(len)


class Writes(nn.Module):
    def __init__(self, write) -> None:
        super().__init__()
        self.write = write

    def forward(self, x: Tensor) -> None:
        self.write(x)


@pytest.mark.parametrize("size", [3, 100_000])
@pytest.mark.parametrize(
    "write", [lambda x: x.data[-1].add_(1), lambda x: x.numpy().fill(2)], ids=["data", "numpy"]
)
def test_finds_writes_that_the_version_does_not_count(write, size):
    with pytest.raises(nncheck.VerificationError) as error:
        nncheck.verify(Writes(write), torch.ones(size, 2).T)
    assert codes(error) == ["alias-input-write"]


def test_finds_writes_in_inference_mode():
    with torch.inference_mode(), pytest.raises(nncheck.VerificationError, match="writes to"):
        nncheck.verify(Writes(Tensor.zero_), torch.ones(3))


def test_reads_no_memory_that_is_not_the_argument_s():
    whole, freed = torch.ones(4, 4), torch.ones(1000)
    freed.untyped_storage().resize_(0)
    odd = [whole.to_sparse(), whole.to("meta"), whole.to_mkldnn(), torch.ones(0), freed]
    module = Writes(lambda _: whole.data[:, 1].add_(1))
    for x in (whole[:, 0], whole[:2, 2:3].expand(2, 100), *odd):
        assert nncheck.verify(module, x) is None
    torch.vmap(lambda x: nncheck.verify(module, x) or x)(torch.ones(2, 2))


class Base(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.relu_()


class KeepsFlag(Base):
    def __init__(self, flag) -> None:
        super().__init__()
        self.use_inplace = flag


class PassesFlagOn(Base):
    def __init__(self, inplace=True) -> None:
        super().__init__()


class ClassFlag(Base):
    in_place = True


def test_a_flag_declares_a_write():
    for module in (KeepsFlag(True), PassesFlagOn(), ClassFlag()):
        nncheck.verify(module, torch.ones(1))
    with pytest.raises(nncheck.VerificationError):
        nncheck.verify(KeepsFlag(False), torch.ones(1))
