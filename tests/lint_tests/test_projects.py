"""Analysis across files, the severity of faults that depend on the build, and the cache."""

import subprocess
import sys

import pytest

BLOCK = """
    def scale(x, factor: float):
        return x * factor

    class Block(nn.Module):
        def __init__(self, factor=0.5):
            super().__init__()
            self.factor = factor

        def forward(self, x):
            return scale(x, self.factor)  # error: script-number
"""


@pytest.fixture
def library(lint):
    lint.project.write("pyproject.toml", "")
    lint.project.write("src/lib/__init__.py", "from .layers import *")
    lint.project.write("src/lib/layers/__init__.py", "from .block import Block as Block")
    lint.module(BLOCK, "src/lib/layers/block.py")
    lint.module("import lib\ntorch.jit.script(nn.Sequential(lib.Block(2)))", "tools/export.py")
    return lint


def test_an_argument_in_another_file_breaks_a_module(library):
    library.assert_marks()


def test_one_file_gets_the_findings_of_the_whole_project(library):
    alone = library.report("--no-cache", "src/lib/layers/block.py")
    assert alone["findings"] == library.report()["findings"] != []
    assert library.found("tools") == []


def test_only_what_is_scripted_is_checked_against_torchscript(lint):
    lint.module("class Net(nn.Module):\n    def forward(self, *xs): return xs")
    code, out, _ = lint.run("check")
    assert code == 0
    assert out == "No findings. Checked 1 file.\n"
    assert "no module was checked against TorchScript" in lint.run("check", "--select", "script")[1]
    assert lint.found("--script") == [("net.py", "script-variadic", "error")]


def test_scripting_through_a_helper_and_a_factory(lint):
    lint.module("def save(model, path): torch.jit.script(model).save(path)", "tools.py")
    lint.module("""
        from tools import save
        class Net(nn.Module):
            def forward(self, x):
                return x.numpy()  # error: script-attribute
        def main():
            save(Net().eval(), "net.pt")
        if __name__ == "__main__":
            main()
    """)
    lint.assert_marks()


def test_severity_says_whether_the_build_matters(lint):
    lint.module("""
        class Base(nn.Module):
            def __init__(self, skip: Optional[nn.Module] = None, gated: bool = True):
                super().__init__()
                self.skip, self.gated = skip, gated
                if gated:
                    self.gate = nn.Sigmoid()
        class Guarded(Base):
            def forward(self, x):
                return x if self.skip is None else self.skip(x)
        class Unguarded(Base):
            def forward(self, x):
                return self.skip(x)  # error: script-attribute
        class Flagged(Base):
            def forward(self, x):
                if self.gated:
                    x = self.gate(x)  # warning: script-constant
                return x
        class OnlyWithSkip(Base):
            def forward(self, x):
                if self.skip is not None:
                    x = x.flaten()  # error: script-attribute
                return x
    """)
    lint.assert_marks("--script")


def test_what_is_unknown_is_silent(lint):
    lint.module("""
        from absent import Base, make, helper
        class Net(Base, nn.Module):
            def __init__(self, names, **options):
                super().__init__(**options)
                self.body = make()
                for name in names:
                    setattr(self, name, nn.ReLU())
            def forward(self, x) -> Tensor:
                a, b = self.body(x).anything
                if self.inherited is not None:
                    a = [a]
                return helper(self.first(a), b)[0]
    """)
    lint.assert_marks("--script")


def test_a_fault_in_an_installed_package_is_reported_at_the_call(
    lint, tmp_path_factory, monkeypatch
):
    site = tmp_path_factory.mktemp("site")
    (site / "shapes.py").write_text("def flat(x, **sizes):\n    return x\n")
    monkeypatch.syspath_prepend(site)
    lint.module("""
        from shapes import flat
        @torch.jit.script
        def f(x):
            return flat(x)  # error: script-variadic
    """)
    lint.assert_marks()


def test_the_cache_follows_edits_and_new_files(library):
    before = library.found()
    library.module("import lib\ntorch.jit.script(lib.Block(2.0))", "tools/export.py")
    assert library.found() == []
    library.module(
        "from extra import N\nimport lib\ntorch.jit.script(lib.Block(N))", "tools/export.py"
    )
    assert library.found() == []
    library.project.write("tools/extra.py", "N = 2")
    assert library.found() == before != []


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-9], lambda data: data.replace(b"script-n", b"script-x"), lambda _: b""],
)
def test_a_damaged_cache_changes_nothing(library, damage):
    before = library.report()
    for entry in (library.project.root / ".nncheck_cache").glob("[!.]*"):
        entry.write_bytes(damage(entry.read_bytes()))
    assert library.report() == before


def test_two_runs_at_once_without_torch(library):
    program = "import sys; sys.modules['torch'] = None; import nncheck.__main__"
    command = [sys.executable, "-c", program, "check", "--format", "concise"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    outputs = {run.communicate()[0] for run in runs}
    assert outputs == {library.run("check", "--format", "concise")[1]}
    assert (library.project.root / ".nncheck_cache" / ".gitignore").read_text() == "*\n"


def test_cycles_end(lint):
    lint.project.write("a.py", "from b import *\nfrom b import Late\nclass Early(Late): pass")
    lint.project.write("b.py", "from a import *\nfrom a import Early\nclass Late(Early): pass")
    lint.module("""
        from a import Early
        Tree = List["Tree"]
        FIRST = SECOND
        SECOND = FIRST
        class Nest(nn.Module):
            def __init__(self, depth: int = 1000, size: int = FIRST):
                super().__init__()
                self.children_ = nn.ModuleList([Nest(depth - 1) for _ in range(10**9)])
                self.itself, self.other = [self], Early()
                self.itself.append(self.itself)
                while depth:
                    self.itself = self.itself * 1000 + [self.itself]
            def forward(self, x):
                for child in self.children_:
                    x = child(x)
                return x
            def plain(self, x: Tree) -> Tensor:
                return self.forward(x)
    """)
    lint.assert_marks("--script")


def test_a_wrapper_hides_globals_unless_it_names_what_it_wraps(lint, torch_verdicts, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(lint.project.root))
    wrapping = """
        import functools
        def plain(function):
            @functools.wraps(function)
            def wrapper(*args): return function(*args)
            return wrapper
        def marked(function):
            @functools.wraps(function)
            def wrapper(*args): return function(*args)
            wrapper.__original_fn, wrapper.__script_if_tracing_wrapper = function, True
            return wrapper
    """
    lint.project.write("wrapping.py", wrapping)
    for name in ("plain", "marked"):
        source = f"import wrapping\n@wrapping.{name}\ndef f(x): return F.relu(x)\n"
        lint.module(source + "@torch.jit.script\ndef g(x): return f(x)", f"{name}.py")
    (finding,) = lint.report()["findings"]
    assert (finding["path"], "without the decorator" in finding["hint"]) == ("plain.py", True)
    verdicts = torch_verdicts(lint.project.root)
    assert "undefined value F" in verdicts["plain.py"]
    assert verdicts["marked.py"] is None


def test_a_class_that_is_silenced_holds_nothing_to_torchscript(lint):
    lint.module(
        "def only(x): return {x}\ndef shared(x): return {x}  # error: script-syntax", "aid.py"
    )
    lint.module("""
        from aid import only, shared
        class Quiet(nn.Module):  # nncheck: ignore[script]
            def forward(self, x): return only(x), shared(x)
        class Loud(nn.Module):
            def forward(self, x): return shared(x)
    """)
    lint.module("from net import Quiet\ndef make(): return Quiet()", "factory.py")
    lint.assert_marks("--script")
