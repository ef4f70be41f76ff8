"""However a run ends, its temporary folder goes, and the program gets its signals as it would."""

import os
import signal
import subprocess
import sys
import time

import pytest

WAITS = """
import os, pathlib, time
import nncheck
from nnref import nn

class Net(nn.Module):
    def forward(self, x):
        pathlib.Path("ready").touch()
        while not os.path.exists("go"):
            time.sleep(0.02)
        os._exit(3)

def test_it():
    Net()(1)
"""
COMMANDS = {
    "run": ("-m", "nncheck", "run", "main.py"),
    "annotate": ("-m", "nncheck", "annotate", "main.py"),
    "pytest": ("-m", "pytest", "--nncheck"),
    "xdist": ("-m", "pytest", "--nncheck", "-n", "1"),
    "verify": ("-c", "from test_net import *; nncheck.verify(Net(), 1)"),
}


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def started(project, arguments, ignored=()):
    def set_signals():
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, signal.SIG_IGN if number in ignored else signal.SIG_DFL)

    (project.root / "tmp dir").mkdir()
    process = subprocess.Popen(
        [sys.executable, *arguments],
        cwd=project.root,
        env=os.environ | {"TMPDIR": str(project.root / "tmp dir")},
        start_new_session=True,
        preexec_fn=set_signals,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    until((project.root / "ready").exists)
    return process


def left(project):
    return list((project.root / "tmp dir").glob("nncheck-*"))


@pytest.mark.parametrize(
    ("command", "ending"),
    [
        ("run", "SIGHUP"),
        ("run", "SIGKILL"),
        ("annotate", "SIGQUIT"),
        ("pytest", "SIGTERM"),
        ("pytest", "_exit"),
        ("xdist", "SIGHUP"),
        ("verify", "SIGKILL"),
    ],
)
def test_the_folder_goes(project, command, ending):
    project.write("test_net.py", WAITS)
    project.write("main.py", "import test_net; test_net.test_it()")
    process = started(project, COMMANDS[command])
    assert left(project)
    if ending == "_exit":
        (project.root / "go").touch()
    else:
        os.killpg(process.pid, signal.Signals[ending])
    process.communicate()
    assert process.returncode
    until(lambda: not left(project))


def test_a_program_that_outlives_the_command_leaves_no_copy(project):
    project.write(
        "main.py",
        """
        import os, pathlib, time, torch

        class Net(torch.nn.Module):
            def forward(self, x):
                return x

        pathlib.Path("ready").touch()
        while not os.path.exists("go"):
            time.sleep(0.02)
        print(Net()(torch.ones(1)), flush=True)
        os._exit(0)
        """,
    )
    process = started(project, ("-m", "nncheck", "run", "--script", "main.py"))
    process.kill()
    until(lambda: not left(project))
    (project.root / "go").touch()
    assert process.communicate()[0] == "tensor([1.])\n"
    assert not left(project)


def test_each_signal_reaches_the_program_once_and_nohup_holds(project):
    project.write(
        "main.py",
        """
        import pathlib, signal, time
        from nnref import nn

        class Net(nn.Module):
            pass

        Net()
        heard = []
        for number in (signal.SIGUSR1, signal.SIGUSR2):
            signal.signal(number, lambda number, _: heard.append(signal.Signals(number).name))
        pathlib.Path("ready").touch()
        while len(heard) < 2:
            time.sleep(0.02)
            pathlib.Path(f"heard{len(heard)}").touch()
        print(*heard)
        """,
    )
    process = started(project, COMMANDS["run"], ignored=[signal.SIGHUP])
    os.killpg(process.pid, signal.SIGHUP)
    os.killpg(process.pid, signal.SIGUSR1)
    until((project.root / "heard1").exists)
    while process.poll() is None and not (project.root / "heard2").exists():
        time.sleep(0.3)
        process.send_signal(signal.SIGUSR2)
        time.sleep(0.3)
    assert process.communicate()[0].startswith("SIGUSR1 SIGUSR2\n")
    assert process.returncode == 0


def test_the_janitor_is_no_child_of_the_program(project):
    project.write(
        "main.py",
        """
        import os, nncheck
        from nnref import nn

        class Net(nn.Module):
            def forward(self, x: int) -> int:
                try:
                    os.waitpid(-1, os.WNOHANG)
                except ChildProcessError:
                    print("no child")
                return x

        nncheck.verify(Net(), 1)
        """,
    )
    assert project.python("main.py").stdout == "no child\n"
