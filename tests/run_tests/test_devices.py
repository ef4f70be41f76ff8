"""Modules that ran on a GPU. None is needed: see `programs/on_a_gpu.py` for what stands in."""

import pytest
import torch
from torch import nn

from nncheck.runtime.replay import copies, transfers
from nncheck.runtime.replay.devices import as_if_on
from tests.run_tests import marks


@pytest.fixture(scope="module")
def report(shared_project):
    marks.install(shared_project, "on_a_gpu.py")
    return shared_project.report("run", "--export", "--compile", "on_a_gpu.py")


def test_export_judges_the_path_of_the_device(report):
    found = [(line, code) for line, code in marks.found(report) if code.startswith("export")]
    assert found == marks.expected(marks.PROGRAMS / "on_a_gpu.py")


def test_compile_judges_the_path_of_the_device(report):
    found = {each["symbol"] for each in report["findings"] if each["code"].startswith("compile")}
    assert found == {"BranchesThere.forward", "BranchesUnderAutocast.forward"}


def test_says_what_was_compared_only_on_the_cpu_or_not_at_all(report):
    reasons = marks.unchecked(report)
    assert "it ran on `cuda`" in reasons["the values of `Fused` under torch.export"]
    assert "`AsksTheDriver` under torch.export" in reasons
    assert "compared only on the CPU: `BranchesHere`" in report["stdout"] + report["stderr"]


def test_tensors_that_are_sent_to_the_device_stay_on_the_cpu():
    def made(x):
        parts = torch.arange(2, device=x.device), torch.ones(2).cuda(), torch.ones(2).to("cuda:0")
        return sum(parts) if x.is_cuda else None

    with as_if_on("cuda"):
        result = made(torch.ones(2))
    assert result.is_cpu
    assert result.tolist() == [2, 3]


def test_a_snapshot_that_is_written_later_has_the_earlier_values(tmp_path):
    layer, table = nn.Linear(2, 2).half(), torch.arange(6)
    value = {"layer": layer, "tied": layer.weight, "table": table, "view": table[2:]}
    before = layer.weight.clone()
    transfers.write_later(transfers.Snapshot(value), (tmp_path / "draft").open("wb"))
    layer.weight.data.zero_(), table.zero_()
    (tmp_path / "draft").rename(tmp_path / "copy")
    transfers.write_ready()

    loaded = copies.load(tmp_path / "copy")
    assert torch.equal(loaded["layer"].weight, before)
    assert loaded["tied"] is loaded["layer"].weight
    loaded["table"] += 1
    assert loaded["view"].tolist() == [3, 4, 5, 6]
    assert loaded["table"].resize_(100).numel() == 100


@pytest.mark.skipif(torch.__version__ < (2, 10), reason="it has no device written in Python")
@pytest.mark.slow
def test_a_program_that_trains_beside_a_device_still_gets_a_verdict(project):
    project.write(
        "model.py",
        """
        import torch

        torch.utils.backend_registration._setup_privateuseone_for_python_backend()

        class Net(torch.nn.Module):
            def forward(self, x):
                return x * 2 if x.sum() > 0 else x * 3

        Net()(torch.ones(2, requires_grad=True)).sum().backward()
        """,
    )
    report = project.report("run", "--compile", "model.py")
    assert marks.found(report) == [(7, "compile-break")]
    assert (
        "no backward pass" in marks.unchecked(report)["the gradients of `Net` under torch.compile"]
    )
