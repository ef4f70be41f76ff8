"""Calls in places that are easy to miss: other processes, copies by value, exit handlers."""

import pytest

from tests.run_tests import marks

MODEL = """
from nnref import nn

class Net(nn.Module):
    def forward(self, x: int) -> int:
        return x

    def other(self, x: int) -> int:
        return x

Net()(1)
"""
WRONG = "import model; model.Net()('a')"


def run(project, code):
    project.write("model.py", MODEL)
    project.write("main.py", f"import os, subprocess, sys, model\nWRONG = {WRONG!r}\n{code}")
    return project.report("run", "main.py")


@pytest.mark.parametrize(
    "code",
    [
        "subprocess.run([sys.executable, '-c', WRONG], env=os.environ | {'PYTHONPATH': PATH})",
        "subprocess.run([sys.executable, '-c', WRONG], env={'PYTHONPATH': PATH})",
        "os.environ['PYTHONPATH'] = PATH\n"
        "subprocess.run(f'{sys.executable} -c {WRONG!r}', shell=True)",
        "import atexit; atexit.register(model.Net(), 'a')",
    ],
    ids=["own path", "own environment", "shell", "exit handler"],
)
def test_they_are_judged(project, code):
    report = run(project, f"PATH = os.pathsep.join(sys.path)\n{code}")
    assert marks.found(report) == [(4, "annotation-argument"), (4, "annotation-return")]


def test_another_program_gets_the_environment_that_it_was_given(project):
    assert run(project, "subprocess.run('/usr/bin/env', env={'A': '1'})")["stdout"] == "A=1\n"


def test_a_python_that_cannot_be_observed_is_named(project):
    report = run(
        project,
        "subprocess.run([sys.executable, '-I', '-c', ''])\n"
        "late = subprocess.Popen([sys.executable, '-c', 'input()'], stdin=-1, stderr=-3)",
    )
    assert [(each["line"], each["reason"][-18:]) for each in report["unchecked"]] == [
        (3, "cannot be observed"),
        (4, " the program ended"),
    ]


def test_a_copy_by_value_is_judged_here_and_named_elsewhere(project):
    project.write("load.py", "import pickle; pickle.load(open('net', 'rb'))(1)")
    project.write(
        "main.py",
        MODEL
        + "import cloudpickle, gc, pickle, subprocess, sys\n"
        + "open('net', 'wb').write(stored := cloudpickle.dumps(Net()))\n"
        + "pickle.loads(stored), gc.collect(), Net().other('a')\n"
        + "subprocess.run([sys.executable, 'load.py'], check=True)\n",
    )
    report = project.report("run", "main.py")
    assert marks.found(report) == [(7, "annotation-argument"), (7, "annotation-return")]
    assert marks.unchecked(report) == {
        "a copy of `Net.forward`": "it was pickled by value in another process"
    }


def test_a_hook_on_an_nnref_module_is_judged(project):
    report = run(
        project,
        "def hook(module, given, result: str): ...\n"
        "net = model.Net(); net.register_forward_hook(hook); net(1)",
    )
    assert marks.found(report) == [(3, "annotation-argument")]
