"""A replay leaves no trace, and reaches a verdict where it can."""

import resource
import sys

import pytest

from tests.run_tests import marks

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="macOS refuses more")


def contents(folder):
    paths = folder.rglob("*")
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def alone(shared_project):
    marks.install(shared_project, "traces.py")
    done = shared_project.python("traces.py", "alone")
    assert done.stdout.splitlines()[1] == "received 1 1 1 1 1", done.stderr
    return done


@pytest.fixture(scope="module")
def replayed(shared_project, alone):
    return shared_project.report("run", "--script", "--export", "traces.py", "replayed")


def test_files_are_as_python_leaves_them(shared_project, replayed):
    root = shared_project.root
    assert contents(root / "replayed") == contents(root / "alone")


def test_pipes_sockets_signals_and_shared_memory_see_nothing_more(alone, replayed):
    assert replayed["stdout"].startswith(alone.stdout)


@pytest.mark.parametrize("title", ["TorchScript", "torch.export"])
def test_what_had_to_be_refused_is_named_and_the_rest_has_a_verdict(replayed, title):
    assert (replayed["exit"], replayed["findings"]) == (0, [])
    reasons = {
        subject.split("`")[1]: reason.removesuffix(", which a replay may not do")
        for subject, reason in marks.unchecked(replayed).items()
        if subject.endswith(title)
    }
    assert reasons == {
        "truncates": "its code changes a file",
        "inserts": "its code changes a file",
        "opens_a_database": "its code changes a file",
        "connects": "its code opens a socket",
        "starts_a_process": "its code starts or signals a process",
        "signals_the_program": "its code starts or signals a process",
    }


def test_a_fault_is_found_in_code_that_writes(project):
    project.write(
        "model.py",
        """
        import torch

        class Dumps(torch.nn.Module):
            def forward(self, x):
                if not torch.jit.is_scripting():
                    self.dump(x)
                return x / (x.size(0) or 1)

            def dump(self, x):
                torch.save(x, "last.pt")

        class Opens(torch.nn.Module):
            def forward(self, x):
                open("log", "a").write("x")
                return x

        Dumps()(torch.ones(3)), Opens()(torch.ones(3))
        """,
    )
    report = project.report("run", "--script", "model.py")
    assert marks.found(report) == [(7, "script-mismatch"), (14, "script-compile")]
    assert "built-in function open" in report["findings"][1]["message"]
    assert (project.root / "log").read_text() == "x"


@pytest.mark.slow
def test_each_run_of_a_module_has_its_own_files(project):
    project.write(
        "model.py",
        """
        import os, torch

        class Claims(torch.nn.Module):
            def forward(self, x):
                os.close(os.open("claim", os.O_CREAT | os.O_EXCL))
                return x

        Claims()(torch.ones(1))
        os.remove("claim")
        """,
    )
    report = project.report("run", "--export", "model.py")
    assert (report["exit"], report["unchecked"]) == (0, [])
    assert not (project.root / "claim").exists()


@pytest.mark.parametrize(
    ("flag", "body"),
    [
        ("--script", "self.big = torch.ones(SIZE)"),
        pytest.param("--script", "self.grows = True", marks=pytest.mark.slow),
        pytest.param("--export", "self.grows = True", marks=pytest.mark.slow),
        pytest.param("--script", "self.register_forward_pre_hook(writes)", marks=pytest.mark.slow),
    ],
    ids=["the module", "the scripted module", "the exported module", "the program's file"],
)
def test_a_copy_that_cannot_be_written_leaves_no_verdict(project, flag, body):
    project.write(
        "model.py",
        f"""
        import os, torch

        SIZE, MAIN = 1 << 20, os.getpid()
        TABLE = torch.ones(SIZE)

        @torch.jit.ignore
        def write() -> None:
            if os.getpid() != MAIN:
                torch.save(TABLE, "table.pt")

        def writes(module, inputs: tuple[torch.Tensor]) -> None:
            write()

        class Small(torch.nn.Module):
            def forward(self, x):
                return x

        class Net(Small):
            grows = False

            def __init__(self):
                super().__init__()
                {body}

            def __setstate__(self, state):
                super().__setstate__(state)
                if self.grows:
                    self.register_buffer("table", TABLE)

        Small()(torch.ones(1)), Net()(torch.ones(1))
        """,
    )
    done = project.nncheck(
        *("run", flag, "model.py"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
    )
    told = done.stdout + done.stderr
    assert done.returncode == 2, told
    assert "a copy for replay cannot be written (File too large)" in told
    assert "error[" not in told
