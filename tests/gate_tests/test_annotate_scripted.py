"""Which code `annotate` takes for scripted, and what it does for scripted calls."""

import textwrap

import pytest

MODEL = """
import torch
from torch import nn


class Masked(nn.Module):
    def forward(self, x, times, mask=None):
        return x.repeat(times) * mask


class Other(nn.Module):
    def forward(self, x, mask=None):
        return x * mask


class Holder(nn.Module):
    def __init__(self, child):
        super().__init__()
        self.child = child

    def forward(self, x):
        return self.child(x, 1, x)


def build(name):
    return globals()[name]()
"""
USE = """
from model import *

x = torch.ones(2)
Holder(build("Masked"))(x), Other()(x, x)
"""
CURED = """
import torch
from torch import nn

class Sizes(nn.Module):
    def forward(self, x, sizes, name="a"):
        return x.view(sizes), len(name)

class Maybe(nn.Module):
    def forward(self, x, mask=None):
        return x if mask is None else x * mask

class Inner(nn.Module):
    def forward(self, x, ratio):
        return x * ratio, ratio + 1.0

class Outer(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Inner()

    def forward(self, x, ratio):
        return self.inner(x, ratio)

class Wrong(nn.Module):
    def forward(self, x: torch.Tensor, ratio: int) -> int:
        return x * ratio

class Ignoring(nn.Module):
    def forward(self, x, ratio):
        return x * self.helper(ratio)

    @torch.jit.ignore
    def helper(self, ratio):
        return ratio + 1.0

def call_all(convert):
    x = torch.ones(4)
    convert(Sizes())(x, [2, 2], "bc"), convert(Maybe())(x, None), convert(Maybe())(x, x)
    convert(Outer())(x, 0.5), convert(Wrong())(x, 0.5), convert(Ignoring())(x, 0.5)

call_all(lambda module: module)
"""


def annotated(project, *, deploy="", use=""):
    """The text of `Masked`, the text of `Other`, and what was said."""
    path = project.write("model.py", MODEL)
    project.write("deploy.py", f"from model import *\n{textwrap.dedent(deploy)}")
    project.write("use.py", USE + use)
    done = project.nncheck("annotate", "use.py")
    assert done.returncode == 0, done.stderr
    _, masked, other, _ = path.read_text().split("\nclass ")
    return masked, other, done.stderr


def test_a_child_of_a_scripted_class_is_protected(project):
    deploy = """
        from torch.jit import script

        def deploy(name):
            return script(Holder(build(name)))
    """
    masked, other, _ = annotated(project, deploy=deploy)
    assert "TYPE_CHECKING" in masked
    assert "mask: Optional[torch.Tensor] = None" in other


@pytest.mark.parametrize(
    "call",
    [
        "torch.jit.script(build(name))",
        pytest.param("build(name).to_torchscript()", marks=pytest.mark.slow),
    ],
)
def test_where_any_module_may_be_scripted_nothing_is_split_or_broken(project, call):
    masked, other, said = annotated(project, deploy=f"def deploy(name):\n    return {call}")
    assert "(self, x: torch.Tensor, times: int, mask=None) -> torch.Tensor:" in masked
    assert "TYPE_CHECKING" not in masked + other
    assert "deploy.py:3: this may script any module" in said
    assert "`Other.forward`: the type of `mask` was left out" in said


def test_a_call_that_the_run_made_shows_what_it_scripts(project):
    masked, other, said = annotated(project, use='torch.jit.script(\n    build("Masked")\n)')
    assert "TYPE_CHECKING" in masked
    assert "mask: Optional[torch.Tensor] = None" in other
    assert "any module" not in said


def test_annotations_that_make_scripted_calls_work_stay_visible(project):
    path = project.write("model.py", CURED)
    done = project.nncheck("annotate", "--script", "model.py")
    assert done.returncode == 0, done.stderr
    assert "TYPE_CHECKING" not in path.read_text()
    done = project.python("-c", "from model import *; call_all(torch.jit.script)")
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_the_calls_that_only_the_scripted_module_gets_count(project):
    project.write(
        "model.py",
        """
        import torch

        class Scale(torch.nn.Module):
            def forward(self, x, by):
                return x * by

        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.scale = Scale()

            def forward(self, x, by):
                return self.scale(x, by)

        net, x = Net(), torch.ones(2)
        print(net(x, 2), torch.jit.script(net)(x, torch.tensor(0.5)))
        """,
    )
    before = project.python("model.py").stdout
    assert project.nncheck("annotate", "model.py").returncode == 0
    assert (project.root / "model.py").read_text().count("by: Union[int, torch.Tensor]") == 2
    assert project.python("model.py").stdout == before != ""
