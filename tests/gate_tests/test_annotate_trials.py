"""`annotate` runs the program once, and tries its edits on the recorded calls of scripted code."""

import os
import signal
import subprocess
import sys

import pytest

from tests.run_tests.test_endings import until

MODEL = '''
import torch
from torch import nn

with open("imports.log", "a") as log:
    log.write("imported\\n")


class Masked(nn.Module):
    def forward(self, x, scale, mask=None):
        """A docstring
        of two lines."""
        label = """two
lines"""
        return x * len(label) * scale if self.training else x * mask


class Zoom(nn.Module):
    def forward(self, x, ratio):
        return self.zoom(x, ratio), ratio * 2.0

    def zoom(self, x, ratio):
        return x * ratio


class Uncovers(nn.Module):
    def forward(self, x, count):
        return x * (count**-1 + count // 2) if count > 5 else x + round(count / 2)


class Pool(nn.Module):
    __constants__ = ["both"]

    def __init__(self, both):
        super().__init__()
        self.both = both

    def forward(
        self, x
    ):
        if self.both:
            return x, x
        return x


class Cached(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.ones(2))

    def forward(self, x):
        return x - self.mean

    def clear(self):
        self.mean = None


class Uncopyable(nn.Module):
    def __init__(self):
        super().__init__()
        self.items = (each for each in ())

    def forward(self, x):
        return x
'''
UNSCRIPTED = """
import torch

class Plain(torch.nn.Module):
    def forward(self, x, mask=None):
        return x * mask
"""
USE = """
import torch
from model import *
from plain import Plain

x = torch.ones(2)
Masked()(x, 0.5), Masked().eval()(x, 0.5, x), Zoom()(x, 0.25), Uncovers()(x, 8), Cached()(x)
Pool(True)(x), Pool(False)(x), Uncopyable()(x), Plain()(x, x)
"""
DEPLOY = """
import torch
from model import *

def deploy():
    for module in (Masked(), Zoom(), Uncovers(), Pool(False), Cached(), Uncopyable()):
        torch.jit.script(module)
"""
SCRIPTED_USE = """
import torch
from model import *

class Parent(nn.Module):
    def __init__(self):
        super().__init__()
        self.pool = Pool(False)

    def forward(self, x):
        return self.pool(x).relu()

x = torch.ones(2)
assert torch.jit.script(Masked())(x, 0.5)[0] == 4.5
assert torch.jit.script(Zoom())(x, 0.25)[1] == 0.5
torch.jit.script(Parent())(x), torch.jit.script(Cached())(x)
"""


@pytest.fixture(scope="module")
def annotated(shared_project):
    path = shared_project.root / "model.py"
    path.write_text(MODEL)
    for name, text in (("plain", UNSCRIPTED), ("use", USE), ("deploy", DEPLOY)):
        shared_project.write(f"{name}.py", text)
    done = shared_project.nncheck("annotate", "use.py")
    assert done.returncode == 0, done.stderr
    imports = (shared_project.root / "imports.log").read_text()
    return path.read_text(), done.stderr, imports


def test_no_file_runs_twice(annotated):
    assert annotated[2] == "imported\n"


def test_only_the_annotation_that_hurts_is_hidden(annotated):
    text, said, _ = annotated
    assert "`Masked.forward`: the type of `mask` is hidden from TorchScript" in said
    real = "def forward(self, x: torch.Tensor, scale: float, mask=None) -> torch.Tensor:"
    assert f"    else:\n\n        {real}\n" in text
    assert "mask: Optional[torch.Tensor] = ...," in text
    assert "`Cached`: the type of the buffer `mean` is hidden" in said
    assert "class Pool(nn.Module, Generic[_Output_co]):" in text


def test_an_annotation_that_mends_is_not_hidden(annotated):
    text, said, _ = annotated
    assert "\n    def forward(self, x: torch.Tensor, count: int) -> torch.Tensor:" in text
    assert "Zoom" not in said


def test_what_cannot_be_tried_is_left_out(annotated):
    assert "`Uncopyable.forward`: not annotated: the edit could not be tried" in annotated[1]


def test_code_that_is_not_scripted_is_not_protected(shared_project, annotated):
    text = (shared_project.root / "plain.py").read_text()
    assert "mask: Optional[torch.Tensor] = None\n    ) -> torch.Tensor:" in text
    assert "TYPE_CHECKING" not in text


def test_scripted_calls_work_afterwards(shared_project, annotated):
    shared_project.write("scripted.py", SCRIPTED_USE)
    done = shared_project.python("scripted.py")
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_each_worker_tries_what_it_scripted(project):
    for name in ("one", "two"):
        project.write(
            f"test_{name}.py",
            """
            import torch

            def test_it():
                class Local(torch.nn.Module):
                    def forward(self, x, mask=None):
                        return self.double(x, 2) * mask

                    @staticmethod
                    def double(x, times: "int"):
                        return x * times

                x = torch.ones(1)
                Local()(x, x)
                getattr(torch.jit, "SCRIPT".lower())(Local())(x, x)
                with open("runs.log", "a") as log:
                    log.write("ran\\n")
            """,
        )
    done = project.nncheck("annotate", "--diff", "-m", "pytest", "-n", "2")
    assert done.returncode == 1, done.stderr
    assert done.stderr.count("the type of `mask` is hidden") == 2
    assert done.stdout.count('(x: torch.Tensor, times: "int") -> torch.Tensor:') == 2
    assert (project.root / "runs.log").read_text() == "ran\n" * 2


@pytest.mark.parametrize(
    "stop", [signal.SIGTERM, pytest.param(signal.SIGKILL, marks=pytest.mark.slow)]
)
def test_a_stopped_trial_writes_nothing_and_leaves_nothing(project, stop):
    project.write("pyproject.toml", "[tool.nncheck]\nscript = true")
    source = """\
import os, time, torch

PROGRAM = os.getpid()

class Net(torch.nn.Module):
    def forward(self, x):
        time.sleep(60 * (os.getpid() != PROGRAM)) if not torch.jit.is_scripting() else None
        return x

Net()(torch.ones(1))
"""
    path = project.write("model.py", source)
    temporary = project.root / "temporary"
    temporary.mkdir()
    with subprocess.Popen(
        [sys.executable, "-m", "nncheck", "annotate", "model.py"],
        cwd=project.root,
        env=os.environ | {"TMPDIR": str(temporary)},
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert "replaying 1 module" in process.stderr.readline()
        [requests] = temporary.glob("nncheck-*/standby-*/requests")
        answers = os.open(requests.with_name("answers"), os.O_RDONLY | os.O_NONBLOCK)
        process.send_signal(stop)
        said = process.stderr.read()
    assert said == "nncheck: interrupted\n" * (stop == signal.SIGTERM)
    os.set_blocking(answers, True)
    assert os.read(answers, 1) == b""  # the fork that held the recordings has ended
    os.close(answers)
    until(lambda: not list(temporary.glob("nncheck-*")))
    assert path.read_text() == source
