"""`%load_ext nncheck` and `nncheck.verify`, in a real IPython kernel."""

import json
import re
import sys
from dataclasses import dataclass

import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from tests.notebook_tests.notebooks import IMPORTS, net

SCALED = """\
class Scaled(nn.Module):
    def forward(self, x: torch.Tensor, factor: int = 1) -> torch.Tensor:
        return x * factor"""
UNSCRIPTABLE = """\
class Listed(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = x + 1
        return torch.stack(list({y}))"""


@dataclass
class Ran:
    name: str = ""
    stdout: str = ""
    stderr: str = ""
    error: str = ""

    @property
    def found(self):
        return re.findall(r"^(\S+):(\d+):\d+: \w+\[(\S+)\]", self.stderr + self.error, re.M)


@pytest.fixture(scope="module")
def run(shared_project, tmp_path_factory):
    home = tmp_path_factory.mktemp("jupyter")
    (home / "own").mkdir()
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": command, "display_name": "own", "env": {"IPYTHONDIR": str(home / "ipython")}}
    (home / "own/kernel.json").write_text(json.dumps(spec))
    specs = KernelSpecManager(kernel_dirs=[str(home)])
    manager = KernelManager(kernel_name="own", kernel_spec_manager=specs)
    manager.start_kernel(cwd=shared_project.root)
    client = manager.client()

    def run(cell):
        ran = Ran()

        def hear(message):
            content = message["content"]
            if message["msg_type"] == "stream":
                setattr(ran, content["name"], getattr(ran, content["name"]) + content["text"])
            elif message["msg_type"] == "error":
                ran.error = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(content["traceback"]))

        reply = client.execute_interactive(cell, output_hook=hear, stop_on_error=False, timeout=120)
        ran.name = f"In[{reply['content']['execution_count']}]"
        return ran

    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        run(f"{IMPORTS}\nimport nncheck\nearly = nn.Linear(3, 1)")
        assert run("%load_ext nncheck").error == ""
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_class_is_checked_before_its_cell_runs(run):
    ran = run(f"\n{net(32)}\nimport sys; print('ran', file=sys.stderr)")
    assert ran.found == [(ran.name, "8", "shape-mismatch")]
    assert "8 |         return self.head(self.body(x))" in ran.stderr
    assert f"note: {ran.name}:6: `head` is built here" in ran.stderr
    assert ran.stderr.endswith("\nran\n")
    assert run("model = Net()").found == ran.found
    assert run("model.eval();").stderr == ""
    assert run(net()).stderr == run("Net()(torch.ones(1, 8));").stderr == ""


def test_a_call_is_checked_each_time_with_cells_from_before_the_extension(run):
    run("x = torch.ones(2, 5)")
    for _ in range(2):
        ran = run("early(x)")
        assert ran.found == [(ran.name, "1", "shape-mismatch")]
        assert "RuntimeError" in ran.error
    assert run("early(x[:, :3]);").stderr == ""


@pytest.mark.parametrize(
    "cells",
    [
        ["model[0] = nn.Linear(5, 1)"],
        ["other = model", "other[0] = nn.Linear(5, 1)"],
        ["def widen(m):\n    m[0] = nn.Linear(5, 1)", "widen(model)"],
        ["def widen():\n    model[0] = nn.Linear(5, 1)", "done = widen()"],
        ["model.insert(0, nn.Linear(5, 3))"],
        ["sizes = []", "sizes.append(5)", "sizes.append(1)", "model = nn.Linear(*sizes)"],
        ["model = nn.Linear(5, 1)", "if 1 > 2:\n    model = nn.Linear(3, 1)"],
        ["%%capture\nmodel = nn.Linear(5, 1)"],
        ["%time model = nn.Linear(5, 1)"],
        ["\n\nmodel = nn.Linear(5, 1)\n1 / 0\nmodel = nn.Linear(3, 1)"],
        ["model = nn.Linear(5, 1)", "1 / 0; model = nn.Linear(3, 1)"],
        ["model = nn.Linear(5, 1)", "model = nn.Linear(3, 1)\n("],
    ],
    ids=lambda cells: cells[-1],
)
def test_what_earlier_cells_did_counts_and_no_more(run, cells):
    for cell in ["model = nn.Sequential(nn.Linear(3, 1))", *cells]:
        assert run(cell).stderr == ""
    ran = run("model(torch.ones(5));")
    assert (ran.stderr, ran.error) == ("", "")
    is_known = "1 / 0" not in cells[-1]
    assert len(run("model(torch.ones(4))").found) == is_known


def test_files_settings_and_comments_of_the_project_count(run, shared_project):
    shared_project.write("blocks.py", f"{IMPORTS}\n{net(32, 'Block')}")
    call = "from blocks import Block\nBlock()(torch.ones(8))"
    assert run(call).found == [("blocks.py", "9", "shape-mismatch")]
    shared_project.write("blocks.py", f"{IMPORTS}\n{net(64, 'Block')}")
    assert run(call).stderr == ""
    assert run(f"{net(32)}  # nncheck: ignore[shape]").stderr == ""
    settings = shared_project.write("pyproject.toml", "[tool.nncheck]\nignore = ['shape']")
    assert run(net(32)).stderr == ""
    settings.write_text("[tool.nncheck]\nignore = 1")
    ran = run(f"{net()}\nprint('ran')")
    settings.unlink()
    assert re.fullmatch(r"nncheck did not check this cell: .*list of strings.*\n", ran.stderr)
    assert ran.stdout == "ran\n"


def test_the_extension_unloads(run):
    run("%unload_ext nncheck")
    assert run(net(32)).stderr == ""
    run("%load_ext nncheck")
    assert len(run(net(32)).found) == 1


def test_verify_points_to_the_line_of_the_cell(run):
    cell = run(f"\n\n%env UNUSED=1\n{SCALED}")
    call = run("nncheck.verify(Scaled(), torch.ones(2), 0.5)")
    assert f"\n{cell.name}:5:48: error[annotation-argument]" in call.error
    assert "5 |     def forward(self, x: torch.Tensor, factor: int = 1)" in call.error
    assert f"note: {call.name}:1:" in call.error


def test_verify_finds_the_line_of_the_cell_that_does_not_compile(run):
    cell = run(UNSCRIPTABLE)
    error = run("nncheck.Verifier(script=True)(Listed(), torch.ones(2))").error
    assert re.search(rf"^{re.escape(cell.name)}:4:\d+: error\[script-compile\]", error, re.M)
    assert "outside your code" not in error
