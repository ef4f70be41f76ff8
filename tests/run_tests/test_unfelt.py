"""The observed program does not notice."""

import pytest

from tests.run_tests import marks

pytestmark = pytest.mark.usefixtures("usual_collector")


def test_output_is_the_same(project):
    marks.install(project, "unfelt.py")
    plain = project.python("unfelt.py", "--script", "-m")
    assert plain.stderr.endswith("ZeroDivisionError: integer division or modulo by zero\n")
    report = project.report("run", "--script", "unfelt.py", "--script", "-m")
    assert report["stdout"] == plain.stdout
    assert report["stderr"].startswith(plain.stderr)
    # Only the class that uses `print` and `warnings` is at fault, and only for TorchScript.
    assert {(each["code"], each["symbol"]) for each in report["findings"]} <= {
        ("script-compile", "Noisy.forward"),
        ("script-compile", "Breaks.forward"),
    }
    assert "Checked 4 module classes" in report["stderr"]


def test_runs_a_module_with_its_arguments_and_its_input(project):
    project.write("tool/__init__.py", "")
    project.write(
        "tool/__main__.py",
        """
        import os, sys
        here, loaded = sys.path[0] == os.getcwd(), "torch" in sys.modules
        print(sys.argv[1:], __spec__.name, here, input(), loaded)
        """,
    )
    done = project.nncheck("run", "-m", "tool", "--format", "x", "--", "y", input="typed")
    assert done.stdout.startswith("['--format', 'x', '--', 'y'] tool.__main__ True typed False\n")


def test_another_sitecustomize_still_runs(project, monkeypatch):
    project.write("site/sitecustomize.py", "marker = 7")
    project.write("main.py", "import sitecustomize; print(sitecustomize.marker)")
    monkeypatch.setenv("PYTHONPATH", str(project.root / "site"))
    assert project.nncheck("run", "main.py").stdout.startswith("7\n")


def test_memory_does_not_grow_with_calls(project):
    project.write(
        "loop.py",
        """
        import contextlib, gc, tracemalloc
        from typing import Literal
        import nnref
        from nnref import nn

        class Steps(nn.Module):
            def forward(self, step: int | Literal["end"], items: list[nnref.Tensor]) -> int:
                return 1 // (step % 5)

        def loop(steps):
            for step in steps:
                def hook(module, inputs: tuple, output: int) -> None: ...
                with contextlib.suppress(ZeroDivisionError), model.register_forward_hook(hook):
                    model(step, [nnref.ones(2)])
            gc.collect()
            return tracemalloc.get_traced_memory()[0]

        model = Steps()
        tracemalloc.start()
        before = loop(range(1024))
        print(loop(range(1024, 3072)) - before)
        """,
    )
    report = project.report("run", "loop.py")
    assert report["exit"] == 0
    assert int(report["stdout"]) < 50_000


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_are_observed_even_when_killed(project, method):
    project.write(
        "workers.py",
        f"""
        import multiprocessing
        from nnref import nn

        class Transform(nn.Module):
            def forward(self, item: int) -> int:
                return item / 2

        def work(item):
            return Transform()(item)

        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                pool.map(work, [1, 2])
        """,
    )
    assert marks.found(project.report("run", "workers.py")) == [(5, "annotation-return")]


def test_the_same_lines_run_in_the_same_order(project):
    project.write(
        "lines.py",
        """
        import itertools, sys
        from nnref import nn

        class Ends(nn.Module):
            def branch(self, flag: bool) -> None:
                if flag:
                    self.flag = flag

            def loop(self, count: int) -> None:
                for _ in range(count):
                    self.count = count
                    if count > 1:
                        break

            def choose(self, count: int) -> None:
                match count:
                    case 1:
                        self.count = 1
                    case 2:
                        self.count = 2

            def guarded(self) -> None:
                try:
                    if self.training:
                        self.tried = True
                except ValueError:
                    self.tried = False

        def trace(frame, event, _):
            if frame.f_code.co_filename == __file__:
                lines.append(frame.f_lineno)
                return trace

        lines, ends = [], Ends()
        sys.settrace(trace)
        ends.branch(False), ends.loop(0), ends.loop(2), ends.choose(1), ends.choose(3)
        ends.guarded()
        sys.settrace(None)
        print([line for line, _ in itertools.groupby(lines)])
        """,
    )
    report = project.report("run", "lines.py")
    assert report["stdout"] == project.python("lines.py").stdout
    assert "4 of 4 annotated methods" in report["stderr"]


def test_a_program_that_unloads_nncheck_runs_on_and_gets_no_verdict(project):
    project.write(
        "model.py",
        """
        import sys
        from nnref import nn

        sys.modules["nncheck.runtime.journal"] = None

        class Net(nn.Module):
            def forward(self, x: int) -> int:
                return x

        print(Net()(7))
        """,
    )
    report = project.report("run", "model.py")
    assert (report["stdout"], report["exit"]) == ("7\n", 2)
    assert any("observations were lost" in error for error in report["errors"])


@pytest.mark.parametrize(
    "dumps",
    ["dill.dumps(net)", "dill.dumps(net, recurse=True)", "dill.dumps((net, vars(helper)))"],
)
def test_a_module_pickled_by_value_works_without_nncheck(project, dumps):
    project.write("helper.py", "")
    project.write(
        "save.py",
        f"""
        import dill, helper
        from nnref import nn

        class Net(nn.Module):
            def forward(self, x: int) -> int:
                return sum(self.steps(x))

            def steps(self, x: int):
                yield x * 2

        def hook(module, given: tuple, result: int) -> int:
            return result + 1

        net = Net()
        net.register_forward_hook(hook)
        net(1)
        open("net", "wb").write({dumps})
        """,
    )
    project.write(
        "load.py",
        """
        import dill
        found = dill.load(open("net", "rb"))
        print((found[0] if type(found) is tuple else found)(3))
        """,
    )
    assert project.nncheck("run", "save.py").returncode == 0
    assert b"nncheck" not in (project.root / "net").read_bytes().replace(bytes(project.root), b"")
    assert project.python("load.py").stdout == "7\n"
    assert project.nncheck("run", "load.py").stdout.startswith("7\n")


def test_what_python_flushes_at_exit_is_flushed(project):
    project.write("logs.py", "shared = open('shared', 'w')")
    project.write(
        "train.py",
        """
        import sys
        sys.modules["dill"] = None
        import gzip, logs, os, torch

        class Last:
            def __del__(self, write=os.write, file=os.open("deleted", os.O_CREAT | os.O_WRONLY)):
                write(file, b"gone")

        class Net(torch.nn.Module):
            def forward(self, x: torch.Tensor) -> torch.Tensor:
                return x * 2

        plain, packed, last, net = open("plain", "w"), gzip.open("packed", "wt"), Last(), Net()
        for file in (plain, packed, logs.shared):
            file.write(str(net(torch.ones(1))))
        """,
    )

    def sizes():
        names = ("plain", "packed", "shared", "deleted")
        return {name: (project.root / name).stat().st_size for name in names}

    project.python("train.py")
    alone = sizes()
    assert project.nncheck("run", "--script", "--export", "train.py").returncode == 0
    assert all(size >= alone[name] for name, size in sizes().items()), (alone, sizes())
