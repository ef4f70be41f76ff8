"""No data of the run reaches a report or a stored file, and the messages stay useful."""

import os
import re

import pytest

from tests.run_tests import marks

# Ordinary words are the hard case: torch's own messages and source have these too.
DATA = {"WORD": "Zq9secret", "TEXT": "negative attention window password", "NUMBER": "48151"}
LEAK = re.compile("|".join(" ".join(DATA.values()).split()), re.IGNORECASE)


@pytest.fixture(autouse=True, scope="module")
def environment():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in DATA.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="module")
def report(shared_project):
    marks.install(shared_project, "private.py")
    baseline = ("--baseline", "baseline.json")
    found = shared_project.report("run", "--script", "--export", "private.py")
    shared_project.nncheck("run", "--script", *baseline, "--update-baseline", "private.py")
    shared_project.nncheck("check", "--script", "private.py")
    return found


def test_the_report_has_no_data(report):
    assert len(report["findings"]) > 20
    assert not LEAK.findall(str(report))


def test_the_baseline_and_the_cache_have_no_data(shared_project, report):
    assert "Looks" in (shared_project.root / "baseline.json").read_text()
    files = [path for path in shared_project.root.rglob("*") if path.is_file()]
    assert [path.name for path in files if LEAK.search(path.read_text("latin-1"))] == []


@pytest.mark.parametrize(
    "text",
    [
        "but it received `Literal['max']`",
        "but it received `{'…': Tensor | int}`",
        "but it received `int` of another value",
        "`result['…']` has other values",
        "`self.heads.….weight.grad` is None",
        "with `kind='fancy'`",
        "once scripted: cannot read … near …",
        "index … is out of bounds for dimension 0 with size 2",
        "once scripted: KeyError: …",
        "(ValueError: … is not a valid value for reduction)",
        "(ValueError: wrong shape torch.Size([2, 3]) or torch.float32 for …)",
        "(RuntimeError: kept for …)",
        "(FileNotFoundError: No such file or directory)",
    ],
)
def test_all_else_is_shown(report, text):
    notes = [note for finding in report["findings"] for note in finding["notes"]]
    told = [each["message"] for each in (*report["findings"], *notes)]
    assert any(text in each for each in (*told, *marks.unchecked(report).values()))


@pytest.mark.parametrize("form", ["text", "concise", "github", "sarif"])
def test_no_format_has_data(project, form):
    project.write(
        "model.py",
        """
        import os, typing
        from nnref import nn

        class Net(nn.Module):
            def forward(self, mode: typing.Literal["sum"], table: int) -> None:
                pass

        Net()(os.environ["TEXT"], {os.environ["WORD"]: int(os.environ["NUMBER"])})
        """,
    )
    done = project.nncheck("run", "--format", form, "model.py")
    assert done.returncode == 1
    assert not LEAK.findall(done.stdout + done.stderr)


CLASSES = """
import os, torch

class Base(torch.nn.Module):
    def forward(self, x):
        return x, {1}

for name in (os.environ["WORD"], "Small" + Base.__name__):
    cls = type(name, (Base,), {})
    cls()(torch.ones(1))
type(os.environ["WORD"] * 2, (Base,), {})()
"""
CONTRACTS = """
import collections, os, torch

class Net(torch.nn.Module):
    def __init__(self, owner):
        super().__init__()
        self.owner = owner

    def forward(self, row):
        return row if self.owner else {1}

Row = collections.namedtuple(os.environ["WORD"], "first")
for owner in (int(os.environ["ACCOUNT"]), int(os.environ["ACCOUNT"]) + 1):
    Net(owner)(Row(torch.ones(1)))
"""


def test_no_name_or_long_number_from_data_is_in_a_class_a_contract_or_a_note(project, monkeypatch):
    monkeypatch.setenv("ACCOUNT", "48151623")
    project.write("classes.py", CLASSES)
    project.write("model.py", CONTRACTS + "import classes")
    report = str(project.report("run", "--script", "model.py"))
    project.report("run", "--baseline", "b.json", "--update-baseline", "model.py")
    stored = (project.root / "b.json").read_text()
    assert "`SmallBase`" in report
    assert "`…`" in report
    assert "SmallBase" in stored
    told = report + stored + project.nncheck("annotate", "--diff", "model.py").stdout
    assert "forward(row: …)" in told
    assert "row: …):" not in told
    assert os.environ["WORD"] not in told
    assert "4815162" not in told
