"""`nncheck annotate --static` gives a library back the annotations that were taken from it."""

import ast
import codecs
import importlib.util
import inspect
import re
import sys
from pathlib import Path

import pytest
import torch

from nncheck.cli import main

WANTED = (Path(__file__).parent / "programs" / "library.txt").read_text()
LAYER = """
import torch
from torch import nn


class Layer(nn.Module):
    def __init__(self, width, bias=True):
        super().__init__()
        self.linear = nn.Linear(width, width, bias)

    def forward(self, x):
        return self.linear(x)
"""


class _Stripped(ast.NodeTransformer):
    def visit_FunctionDef(self, node):
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node):
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node):
        return None


def signatures(text):
    """By name. Of a function with overloads, the last."""
    module = ast.parse(text)
    return {
        f"{getattr(owner, 'name', '')}.{getattr(each, 'name', 'buffer')}": (
            ast.unparse(each)
            if isinstance(each, ast.AnnAssign)
            else f"({ast.unparse(each.args)}) -> {each.returns and ast.unparse(each.returns)}"
        )
        for owner in (module, *(each for each in module.body if isinstance(each, ast.ClassDef)))
        for each in owner.body
        if isinstance(each, ast.FunctionDef | ast.AnnAssign)
    }


def loaded(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def annotate(project, monkeypatch, capsys):
    monkeypatch.chdir(project.root)

    def run(*arguments):
        code = main(["annotate", "--static", *arguments])
        return code, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def library(shared_project):
    """Annotated where torch cannot be imported."""
    shared_project.write("pyproject.toml", '[project]\nrequires-python = ">=3.10"\n')
    bare = ast.unparse(_Stripped().visit(ast.parse(WANTED)))
    path = shared_project.write("library.py", bare)
    without_torch = "import sys; sys.modules['torch'] = None; import nncheck.cli as c; c.main()"
    done = shared_project.python("-c", without_torch, "annotate", "--static", "library.py")
    assert re.search(r"Annotated \d+ results, \d+ parameters and 1 buffer in 1 file", done.stderr)
    return path


def test_writes_what_a_maintainer_would(library):
    written = library.read_text().replace("torch.Tensor", "Tensor")
    assert signatures(written) == signatures(WANTED)
    assert re.search(
        r"weights: Literal\[True\].*\s*\)? -> tuple\[Tensor, Tensor\]: \.\.\.", written
    )


def test_a_run_contradicts_nothing(library, shared_project):
    shared_project.write("use.py", "import library\nlibrary.demonstrate()")
    report = shared_project.report("run", "use.py")
    assert (report["exit"], report["findings"]) == (0, [])


def test_a_second_pass_changes_nothing(library, monkeypatch, capsys):
    monkeypatch.chdir(library.parent)
    assert main(["annotate", "--static", "--diff", "library.py"]) == 0
    assert capsys.readouterr().out == ""


def test_diff_changes_no_file(project, annotate):
    path = project.write("layer.py", LAYER)
    code, out, err = annotate("--diff")
    assert code == 1
    assert "+    def forward(self, x: torch.Tensor) -> torch.Tensor:" in out
    assert "Would annotate 2 results, 3 parameters and 0 buffers in 1 file. Left 0 results" in err
    assert path.read_text() == LAYER.lstrip()


def test_an_annotation_that_its_code_contradicts_is_not_believed(project, annotate):
    maybe = """
    def maybe(self, x) -> torch.Tensor:
        if self.training:
            return x.relu()

    def twice(self, x):
        return self.maybe(x * 2)
"""
    path = project.write("layer.py", LAYER + maybe)
    annotate()
    assert signatures(path.read_text())["Layer.twice"].endswith("-> Optional[torch.Tensor]")


def test_declares_a_dict_of_keywords_that_mypy_would_reject(project, annotate):
    text = LAYER.replace("bias=True", "bias=True, device=None").replace(
        "self.linear = nn.Linear(width, width, bias)",
        "options = dict(bias=bias, device=device)\n"
        "        self.linear = nn.Linear(width, width, **options)",
    )
    path = project.write("layer.py", text)
    annotate()
    assert "options: Dict[str, Any] = dict(bias" in path.read_text()
    assert loaded(path).Layer(2).linear.in_features == 2


def test_a_none_that_is_only_passed_on_is_allowed(project, annotate):
    masking = """
    def masked(self, x, mask=None):
        return x.relu() if mask is None else x.masked_fill(mask, 0)

    def middle(self, x, mask):
        return self.masked(x, mask) * mask.any() if self.training else self.masked(x, mask)

    def outer(self, x):
        return self.middle(x, x.isnan() if self.training else None)
"""
    path = project.write("layer.py", LAYER + masking)
    annotate("--no-script")
    assert "mask: Optional[torch.Tensor]" in signatures(path.read_text())["Layer.middle"]


def test_runs_no_code(project, annotate):
    project.write("layer.py", f"open('ran', 'w')\n{LAYER}")
    assert annotate()[0] == 0
    assert not (project.root / "ran").exists()


def test_callers_outside_the_paths_count_and_stay_as_they_are(project, annotate):
    project.write("layer.py", LAYER.replace("(self, x)", "(self, x, gain=1)"))
    user = "from layer import Layer\n\ndef use(x):\n    return Layer(3).forward(x, gain=0.5)\n"
    path = project.write("user.py", user)
    annotate("layer.py")
    assert path.read_text() == user
    assert "gain: float = 1" in (project.root / "layer.py").read_text()


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: f"# coding: latin-1\n{text}".replace("    ", "\t").encode("latin-1"),
    ],
)
def test_keeps_a_file_as_it_was_saved(project, annotate, saved):
    text = LAYER.replace("width", "größe")
    (clean := project.root / "clean.py").write_bytes(text.encode())
    (other := project.root / "other.py").write_bytes(saved(text))
    annotate()
    assert "größe: int" in (written := clean.read_text(encoding="utf-8"))
    assert other.read_bytes() == saved(written)


def test_a_broken_file_is_named_and_the_others_are_annotated(project, annotate):
    project.write("broken.py", "def (:")
    path = project.write("layer.py", LAYER)
    code, _, err = annotate()
    assert (code, "cannot annotate broken.py" in err) == (2, True)
    assert "width: int" in path.read_text()


def test_keeps_to_the_line_length(project, annotate):
    project.write("pyproject.toml", "[tool.ruff]\nline-length = 56\n")
    path = project.write("layer.py", LAYER)
    annotate()
    assert (
        "__init__(\n        self, width: int, bias: bool = True\n    ) -> None:" in path.read_text()
    )


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_what_scripts_still_does(project, annotate):
    path = project.write(
        "pool.py",
        """
        import torch
        from torch import nn


        class Pool(nn.Module):
            __constants__ = ["both"]

            def __init__(self, both=False):
                super().__init__()
                self.both = both

            def forward(self, x):
                if self.both:
                    return x.relu(), x.tanh()
                return x.relu()


        class Parent(nn.Module):
            def __init__(self):
                super().__init__()
                self.pool = Pool()

            def forward(self, x):
                return self.pool(x).sigmoid()
        """,
    )
    _, _, err = annotate()
    assert "`Pool.forward`: its result was left out: TorchScript may compile it" in err
    assert path.read_text().count("(self, x: torch.Tensor)") == 2
    parent = loaded(path).Parent()
    assert torch.jit.script(parent)(torch.ones(2)).equal(parent(torch.ones(2)))
    assert "--no-script writes those types too" in err
    annotate("--no-script")
    assert "Tuple[torch.Tensor, torch.Tensor]]" in path.read_text()


@pytest.mark.parametrize("layer", ["Conv2d", "Linear", "LayerNorm", "LSTM", "Embedding", "Dropout"])
def test_what_is_passed_to_a_layer_allows_torch_s_defaults(project, annotate, layer):
    cls = getattr(torch.nn, layer)
    taken = inspect.signature(torch.nn.RNNBase if layer == "LSTM" else cls).parameters
    names = [name for name in taken if not name.startswith("_") and name != "mode"]
    path = project.write(
        "made.py",
        f"""
        from torch import nn

        def made({", ".join(names)}):
            return nn.{layer}({", ".join(f"{name}={name}" for name in names)})
        """,
    )
    annotate()
    hints = loaded(path).made.__annotations__
    assert hints.pop("return") is cls
    assert len(hints) > len(names) / 2
    for name, hint in hints.items():
        if (default := taken[name].default) is not inspect.Parameter.empty:
            assert type(default) in (hint, *getattr(hint, "__args__", ())), name
