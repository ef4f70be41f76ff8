"""The plugin gives the expected answers cold, warm, in parallel and under the daemon."""

import re
import shutil
import sysconfig
import venv
from importlib.util import find_spec
from pathlib import Path

import pytest
from filelock import FileLock

from tests.typing_tests.checking import expected, make_project, mypy_errors, run

LIBRARY = """\
from torch import Tensor, nn
class Layer(nn.Module):
    def forward(self, x: Tensor) -> {result}: raise NotImplementedError
def make() -> {made}: raise NotImplementedError
"""
MODEL = """\
import torch
from torch import nn
from edited_library import Layer, make
class Model(nn.Module):
    def forward(self) -> None: ...
    def __init__(self) -> None:
        self.layer = Layer()
        self.body = nn.Sequential(Layer())
        self.blocks = nn.ModuleList()
        self.scripted = torch.jit.script(Layer())
    def build(self, name: str) -> None:
        self.register_buffer({name}, {buffer})
    def grow(self) -> None:
        self.blocks.append(make())
    def attach(self) -> None:
        self.add_module("child", make())
class Changed(Layer):
    def forward(self) -> None: ...
"""
CALLER = """\
from torch import Tensor
from edited_model import Model
def call(model: Model, x: Tensor) -> None: reveal_type(model.layer(x))
def chain(model: Model, x: Tensor) -> None: reveal_type(model.body(x))
def script(model: Model, x: Tensor) -> None: reveal_type(model.scripted(x))
def element(model: Model) -> None: reveal_type(model.blocks[0])
def child(model: Model) -> None: reveal_type(model.child)
def buffer(model: Model) -> None: reveal_type(model.mean)
"""
WITHOUT_STUBS = """\
from typing import Any, assert_type
from torch.nn.modules.container import ModuleList, Sequential
from torch.nn.modules.module import Module
class Layer(Module):
    def forward(self, x: int) -> int: return x
class Model(Module):
    def __init__(self) -> None:
        self.blocks = ModuleList([Layer()])
        self.body = Sequential(Layer())
    def forward(self) -> None:
        assert_type(self.blocks, ModuleList)
        assert_type(self.blocks[0], Module)
        assert_type(self.body(1), Any)
        print(self.missing)
"""
FIRST = {"result": "int", "made": "nn.ReLU", "name": "'mean'", "buffer": "torch.ones(1)"}
# Each edit, made on top of the last, and what the unchanged caller must then see.
EDITS = [
    ({}, "int int int ReLU ReLU Tensor"),
    ({"result": "str"}, "str str str ReLU ReLU Tensor"),
    ({"made": "nn.Tanh"}, "str str str Tanh Tanh Tensor"),
    ({"buffer": "None"}, "str str str Tanh Tanh Tensor|None"),
    ({"name": "name"}, "str str str Tanh Tanh Any"),
    ({"name": "'other'"}, "str str str Tanh Tanh nn-attribute Any"),
    ({"result": "bytes"}, "bytes bytes bytes Tanh Tanh nn-attribute Any"),
]


@pytest.fixture(scope="module")
def cold(tmp_path_factory, worker_id):
    """A project that mypy has checked from an empty cache, once for all workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "cold"
    with FileLock(f"{folder}.lock"):
        if not (folder / "output").exists():
            make_project(folder, "stubs", "plugin", plugin=True, all_of_torch=True)
            (folder / "output").write_text(run(folder, "mypy"))
    return folder


@pytest.fixture
def warm(cold, tmp_path):
    return shutil.copytree(cold, tmp_path / "project")


def assert_as_expected(project, output):
    assert mypy_errors(output) == expected(project, plugin=True), output


def edit_every_case(project):
    for path in project.glob("*.py"):
        path.write_text(path.read_text() + "# edited\n")


def assert_follows_edits(project, check):
    (project / "edited_caller.py").write_text(CALLER)
    settings = {}
    for number, (edit, answers) in enumerate(EDITS):
        settings = FIRST | settings | edit
        for name, template in [("edited_library.py", LIBRARY), ("edited_model.py", MODEL)]:
            path, text = project / name, template.format(**settings)
            if not path.exists() or not path.read_text().startswith(text):
                # mypy takes a file of the same size, saved in the same second, for unchanged.
                path.write_text(text + "#" * 20 * number)
        lines = [line for line in check().splitlines() if line.startswith("edited_")]
        seen = [re.search(r'Revealed type is "(.*)"|\[([\w-]+)\]$', line) for line in lines]
        found = [re.sub(r"\w+\.| ", "", each[1] or each[2]) for each in seen]
        assert found == answers.split(), (edit, lines)


def test_cold(cold):
    assert_as_expected(cold, (cold / "output").read_text())


def test_messages(cold):
    output = (cold / "output").read_text()
    assert '"Net" has no attribute "encodr"; maybe "encoder"?' in output
    assert "Forward hook must take 4 positional arguments: (module, args, kwargs, output)" in output
    assert 'hook takes "tuple[Tensor, Tensor]" as its output, but is passed "Tensor"' in output
    assert 'Layer "MSELoss" of the Sequential cannot be called with "Tensor" alone' in output


def test_warm(warm):
    edit_every_case(warm)
    assert_as_expected(warm, run(warm, "mypy"))


def test_warm_follows_edits(warm):
    assert_follows_edits(warm, lambda: run(warm, "mypy", "edited_caller.py"))


def test_parallel(warm):
    if "--num-workers" not in run(warm, "mypy", "--help"):
        pytest.skip("this mypy has no parallel mode")
    edit_every_case(warm)
    assert_as_expected(warm, run(warm, "mypy", "--num-workers", "2"))


def test_each_code_can_be_switched_off(warm):
    everything = expected(warm, plugin=True)
    own = {code for _, _, code in everything if code.startswith("nn-")}
    assert len(own) == 4
    with (warm / "mypy.ini").open("a") as settings:
        for path in warm.glob("*.py"):
            settings.write(f"[mypy-{path.stem}]\nwarn_unused_ignores = False\n")
            settings.write(f"disable_error_code = {', '.join(own)}\n")
    assert mypy_errors(run(warm, "mypy")) == {each for each in everything if each[2] not in own}


def test_without_the_stubs_mypy_keeps_its_own_answers(tmp_path):
    # A folder that a .pth file names is searched, but the .pth files in it are not read.
    venv.create(tmp_path / "env")
    packages = sysconfig.get_path("purelib", "venv", {"base": str(tmp_path / "env")})
    Path(packages, "torch.pth").write_text(str(Path(find_spec("torch").origin).parents[1]))
    (tmp_path / "model.py").write_text(WITHOUT_STUBS)
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nplugins = nncheck.mypy\n[mypy-torch.*]\nfollow_imports = skip\n"
        "[mypy-torch.nn.modules.module,torch.nn.modules.container]\nfollow_imports = normal\n"
    )
    python = tmp_path / "env" / "bin" / "python"
    note, *rest = run(tmp_path, "mypy", "--python-executable", python, "model.py").splitlines()
    assert "note: nncheck.mypy does nothing for torch" in note
    assert rest == ["Success: no issues found in 1 source file"]


@pytest.mark.slow
def test_daemon(tmp_path):
    project = make_project(tmp_path, "stubs", "plugin", plugin=True, all_of_torch=True)

    def check():
        return run(project, "mypy.dmypy", "check", ".")

    run(project, "mypy.dmypy", "start", "--timeout", "300")
    try:
        assert_as_expected(project, check())
        edit_every_case(project)
        assert_as_expected(project, check())
        assert_follows_edits(project, check)
    finally:
        run(project, "mypy.dmypy", "kill")
