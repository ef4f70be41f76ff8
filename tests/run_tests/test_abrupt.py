"""Programs and test sessions that end with `os._exit`."""

import pytest

from tests.run_tests import marks

pytestmark = pytest.mark.usefixtures("usual_collector")

TESTS = """
import os
from nnref import nn

class Net(nn.Module):
    def forward(self, x: int) -> int:
        return x / 2

def test_net():
    Net()(1)
"""


def test_modules_are_replayed_and_the_program_ends_as_it_would(project):
    project.write(
        "model.py",
        """
        import atexit, os, pickle, threading, time, torch

        class Net(torch.nn.Module):
            def forward(self, x):
                return x, {1}

        def late():
            time.sleep(0.3)
            print("a thread ran on", flush=True)

        Net()(torch.ones(1))
        assert pickle.loads(pickle.dumps(os._exit)) is os._exit
        atexit.register(print, "an exit handler ran")
        log = open("log", "w")
        log.write("never flushed")
        threading.Thread(target=late).start()
        os._exit(3)
        """,
    )
    report = project.report("run", "--script", "model.py")
    assert marks.found(report) == [(5, "script-compile")]
    assert report["errors"] == ["the program failed with exit code 3"]
    assert report["stdout"] == (project.root / "log").read_text() == ""


@pytest.mark.parametrize("hook", ["pytest_sessionfinish", "pytest_unconfigure"])
def test_a_hook_that_exits_gets_one_report_and_its_exit_code(project, hook):
    project.write("test_net.py", TESTS)
    project.write("conftest.py", f"import os\ndef {hook}(): print(flush=True); os._exit(0)")
    done = project.python("-m", "pytest", "--nncheck")
    assert (done.returncode, done.stdout.count("error[annotation-return]")) == (1, 1)


def test_a_test_that_exits_leaves_no_full_verdict(project):
    project.write("test_net.py", TESTS + "    os._exit(0)")
    done = project.python("-m", "pytest", "--nncheck")
    assert done.returncode == 2
    assert "error[annotation-return]" in done.stdout
    assert "before its last test" in done.stdout
