"""`run --compile`."""

import shutil

import pytest
import torch

from tests.run_tests import marks

# These refuse `.item()` and masks under `fullgraph=True`, and say less of a guard or an error.
OLD_TORCH = torch.__version__ < (2, 9)


CAUSES = {
    "for_compile.py": {
        "report": "it prints",
        "Block.forward": "a condition depends on a tensor's value",
        "Saves.forward": "it opens a file",
        "Counter.forward": "`self.parts[0].count` keeps changing",
        "History.forward": "the length of `self.seen` keeps changing",
        "Rows.forward": "each new value of `x.size(0)`",
        "LosesGradient.forward": "`x.grad` has other values",
        "Raises.forward": "invalid for input of size 6",
    },
    "recompiled.py": {
        "Collects.__init__.keep": "the length of `outputs` keeps changing",
        "Global.forward": "`steps` keeps changing",
        "Decays.forward": "`self.scale` keeps changing",
        "Levels.forward": "each new value of `len(x)`",
        "Rounds.forward": "each new value of `rounds`",
    },
}


@pytest.fixture(
    scope="module", params=["for_compile.py", pytest.param("recompiled.py", marks=pytest.mark.slow)]
)
def program(request):
    return request.param


@pytest.fixture(scope="module")
def report(shared_project, program):
    marks.install(shared_project, program)
    return shared_project.report("run", "--compile", program)


def test_every_fault_is_on_its_line(program, report):
    found, expected = marks.found(report), marks.expected(marks.PROGRAMS / program)
    assert [code for _, code in found] == [code for _, code in expected]
    # Where torch does not tell which line read a value, the finding stands at `forward`.
    assert {code for _, code in {*found} - {*expected}} <= (
        {"compile-recompile"} if OLD_TORCH else set()
    )
    assert report["unchecked"] == report["errors"] == []


@pytest.mark.skipif(OLD_TORCH, reason="every break is an error")
def test_a_break_is_an_error_if_fullgraph_refuses_it(program, report):
    for finding in report["findings"]:
        mild = "# mild" in marks.line(program, finding["line"])
        assert finding["severity"] == ("warning" if mild else "error"), finding


def test_the_causes_are_named(program, report):
    for symbol, said in CAUSES[program].items():
        if not (OLD_TORCH and symbol.startswith("Collects")):  # which does not tell
            assert said in marks.about(report, symbol)["message"]


def test_a_program_that_compiles_is_replayed_with_its_own_options(project):
    path = project.write(
        "model.py",
        """
        import torch
        from torch import nn

        torch._dynamo.config.capture_scalar_outputs = True

        class Reads(nn.Module):
            def forward(self, x):
                return x * x.long().sum().item()

        class Static(nn.Module):
            def forward(self, x):  # expect: compile-recompile
                return x + 1

        class Inside(nn.Module):
            def forward(self, x):
                print()  # expect: compile-break
                return x + 1

        class Spoilt(nn.Module):
            def forward(self, x):  # expect: compile-mismatch
                return x + 1

        def doubling(graph, inputs):
            return lambda *given: [each * 2 for each in graph(*given)]

        static, x = Static(), torch.ones(2)
        static.compile(backend="eager", dynamic=False)
        static(x), static(torch.ones(3))
        torch.compile(Reads(), backend="eager", fullgraph=True)(x)
        torch.compile(backend="eager")(nn.Sequential(Inside()))(x)
        torch.compile(Spoilt(), backend=doubling)(x)
        """,
    )
    report = project.report("run", "--compile", "model.py")
    assert (marks.found(report), report["unchecked"]) == (marks.expected(path), [])
    assert "`dynamic=False`" in marks.about(report, "Static.forward")["hint"]


NET = """
import torch

class Net(torch.nn.Module):
    def forward(self, x):
        return x * (2 if torch.compiler.is_compiling() else 3)

def test_net():
    with torch.no_grad():
        Net()(torch.ones(2))
"""


@pytest.mark.skipif(not shutil.which("g++"), reason="Inductor needs a C++ compiler")
@pytest.mark.slow
def test_inductor_compiles_in_a_replay_and_leaves_no_cache(project, monkeypatch):
    project.write("test_net.py", NET)
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(project.root / "cache"))
    done = project.python("-m", "pytest", "--nncheck-compile", "--nncheck-compile-backend=inductor")
    assert (done.returncode, done.stdout.count("error[compile-mismatch]")) == (1, 1), done.stdout
    assert not any(path.is_file() for path in (project.root / "cache").rglob("*"))


@pytest.mark.slow
def test_a_backend_that_cannot_work_gives_no_verdict(project, monkeypatch):
    project.write("model.py", NET + "test_net()")
    monkeypatch.setenv("CXX", "no-such-compiler")
    report = project.report("run", "--compile", "--compile-backend", "inductor", "model.py")
    assert (report["exit"], report["findings"]) == (2, [])
    assert "cannot compile anything here" in marks.unchecked(report)["`Net` under torch.compile"]
    report = project.report("run", "--compile", "--compile-backend", "nothing", "model.py")
    assert "backend is unknown" in report["errors"][0]
