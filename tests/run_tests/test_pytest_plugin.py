"""`pytest --nncheck`."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

TESTS = """
import pytest
from nnref import nn


class Halve(nn.Module):
    def forward(self, size: int) -> int:
        assert size, "rewritten by pytest"
        return size / 2 if size % 2 else size // 2


@pytest.mark.parametrize("size", [2, 3, 4, 5])
def test_halve(size):
    assert Halve()(size) * 2 == size


def test_refuses():
    with pytest.raises(AssertionError, match="assert None"):
        Halve()(None)
"""


@pytest.mark.parametrize("workers", [(), ("-n", "2")], ids=["alone", "xdist"])
def test_findings_fail_a_passing_session(project, workers):
    project.write("test_model.py", TESTS)
    output = ("--nncheck-format", "json", "--nncheck-output", "report.json")
    done = project.python("-m", "pytest", "--nncheck", *output, *workers)
    assert done.returncode == 1, done.stdout
    assert "5 passed" in done.stdout
    assert "1 finding. Checked 1 module class, 1 of 1 annotated method." in done.stdout
    (finding,) = json.loads((project.root / "report.json").read_text())["findings"]
    assert (finding["code"], finding["line"]) == ("annotation-return", 6)


def test_run_with_pytest_as_the_program_raises_no_warning(project):
    project.write("test_model.py", TESTS)
    report = project.report("run", "-m", "pytest", "-W", "error")
    assert (report["exit"], len(report["findings"])) == (1, 1), report["stderr"]


def test_exit_codes(project):
    project.write("test_model.py", TESTS + "\ndef test_nothing(): pass")
    assert project.python("-m", "pytest").returncode == 0
    assert project.python("-m", "pytest", "--nncheck", "-k", "2").returncode == 0
    assert project.python("-m", "pytest", "--nncheck", "-k", "nothing").returncode == 2


def test_a_session_that_fails_has_no_full_verdict(project):
    project.write("test_model.py", TESTS + "\ndef test_fails(): assert Halve()(2) == 2")
    done = project.python("-m", "pytest", "--nncheck", "-k", "fails")
    assert done.returncode == 1
    assert "No full verdict. Checked 1 module class, 1 of 1 annotated method." in done.stdout


@pytest.mark.parametrize("workers", [(), ("-n", "1")], ids=["alone", "xdist"])
def test_spawned_workers_are_observed(project, workers):
    project.write("model.py", TESTS.partition("@pytest")[0].replace("import pytest", ""))
    project.write(
        "test_spawn.py",
        """
        import multiprocessing
        from model import Halve

        def test_spawn():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.map(Halve(), [3]) == [1.5]
        """,
    )
    done = project.python("-m", "pytest", "--nncheck", *workers)
    assert "error[annotation-return]" in done.stdout


def test_replays_what_conftest_builds_and_workers_call(project):
    project.write(
        "conftest.py",
        """
        import pytest, torch

        class Count(torch.nn.Module):
            def forward(self, x):
                return x / (x.size(0) or 1)

        MODEL = Count()

        @pytest.fixture
        def data():
            items = [torch.ones(3)]
            return torch.utils.data.DataLoader(items, None, num_workers=1, collate_fn=MODEL)
        """,
    )
    project.write(
        "test_data.py",
        """
        import torch, conftest

        def test_data(data):
            assert len(list(data)) == 1

        def test_spies_with_a_hook():
            model, seen = conftest.Count(), []
            model.register_forward_hook(lambda *call: seen.append(call))
            model(torch.ones(1))
        """,
    )
    done = project.python("-m", "pytest", "--nncheck-script", "--nncheck-format", "concise")
    assert "conftest.py:5:9: error[script-mismatch]" in done.stdout
    assert "1 finding." in done.stdout


def test_a_stop_that_comes_during_a_fork_is_not_lost(project):
    project.write(
        "test_model.py",
        """
        import os, signal, torch

        class Net(torch.nn.Module):
            def forward(self, x):
                return x

        def test_it():
            Net()(torch.ones(1))
            os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGTERM))
        """,
    )
    done = project.python("-m", "pytest", "--nncheck-script")
    assert done.returncode == 2
    assert "was interrupted" in done.stdout


@pytest.mark.parametrize(
    ("stop", "workers"),
    [(signal.SIGTERM, ()), pytest.param(signal.SIGINT, ("-n", "1"), marks=pytest.mark.slow)],
)
def test_a_stopped_replay_reports_and_leaves_nothing(project, stop, workers):
    project.write(
        "test_model.py",
        """
        import os, signal, tempfile, time, torch

        TESTER = os.getpid()

        class Broken(torch.nn.Module):
            def forward(self, x) -> int:
                return x

        class Stops(torch.nn.Module):
            @torch.jit.ignore
            def wait(self) -> None:
                if os.getpid() != TESTER:
                    tempfile.mkstemp(f".{os.getpid()}", "replayer-")
                    time.sleep(60)

            def forward(self, x):
                self.wait()
                return x

        def test_both():
            assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
            Broken()(torch.ones(1)), Stops()(torch.ones(1))
        """,
    )
    temporary = project.root / "temporary"
    temporary.mkdir()
    with subprocess.Popen(
        [sys.executable, "-m", "pytest", "--nncheck-script", *workers],
        cwd=project.root,
        env=os.environ | {"TMPDIR": str(temporary)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        marks = []
        while process.poll() is None and not marks:
            time.sleep(0.05)
            marks = [n for *_, names in os.walk(temporary) for n in names if "replayer-" in n]
        process.send_signal(stop)
        output = process.communicate(timeout=50)[0]
    assert process.returncode == 2, output
    for text in ("1 passed", "`Broken.forward` is annotated `int`", "was interrupted", "No full"):
        assert text in output
    assert not list(temporary.glob("nncheck-*"))
    with pytest.raises(ProcessLookupError):
        os.kill(int(marks[0].rpartition(".")[2]), 0)
