"""`--baseline` and `--update-baseline`. Most of these use nnref, which loads faster than torch."""

import json
import shutil
from pathlib import Path

import pytest

from tests.gate_tests import pooling

GATE = ("--baseline", "baseline.json")
UPDATE = (*GATE, "--update-baseline")

MODEL = """\
from nnref import nn


class Halve(nn.Module):
    def forward(self, size: int) -> int:
        return size / 2


class Name(nn.Module):
    def forward(self, name: str):
        return name
"""
TESTS = """\
from model import Halve, Name

def test_halve(): Halve()(1)
def test_none(): Name()(None)
def test_number(): Name()(1)
"""
STATIC = """\
from torch import Tensor, nn


class Both(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x, x
"""


def codes(report):
    return sorted(finding["code"] for finding in report["findings"])


def stored(project):
    return json.loads((project.root / "baseline.json").read_text())


def pytest_run(project, *arguments):
    return project.python("-m", "pytest", "--nncheck-baseline", "baseline.json", *arguments)


@pytest.mark.slow
def test_torch_s_own_pooling_under_a_scripted_parent(project):
    project.write(
        "use.py",
        """
        import torch, pooling

        class Parent(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.pool = pooling.MaxPool2d(2)
                self.peaks = pooling.MaxPool2d(1, return_indices=True)

            def forward(self, x):
                return self.peaks(self.pool(x).relu())[0]

        Parent()(torch.ones(1, 1, 4, 4))
        """,
    )
    project.write("pooling.py", pooling.source())
    assert project.report("run", "--script", *UPDATE, "use.py")["exit"] == 0

    project.write("pooling.py", "# moved\n" * 7 + pooling.source())
    assert project.report("run", "--script", *GATE, "use.py")["exit"] == 0

    def messages(annotation):
        project.write("pooling.py", pooling.with_result(annotation))
        report = project.report("run", "--script", *GATE, "use.py")
        assert report["exit"] == 1
        return "\n".join(finding["message"] for finding in report["findings"])

    said = messages("Tensor")
    assert "return_indices=True, training=True)` no longer scripts" in said
    assert "`Parent(training=True)` no longer scripts" in said
    said = messages("Tensor | tuple[Tensor, Tensor]")
    assert "Before: `(Tensor input) -> Tensor`. After: `(Tensor input) -> Union(" in said
    assert "`Parent(training=True)` no longer scripts" in said


def test_only_new_findings_fail_and_mended_ones_are_removable(project):
    project.write("first.py", STATIC)
    project.write("second.py", STATIC)
    assert project.report("check", *UPDATE)["exit"] == 0
    project.write("first.py", "import os\n\n" + STATIC)
    assert project.report("check", *GATE)["exit"] == 0

    project.write("first.py", STATIC.replace("Both", "Other"))
    report = project.report("check", *GATE)
    assert [finding["symbol"] for finding in report["findings"]] == ["Other.forward"]
    assert "removes it: first.py: annotation-return in Both.forward" in report["stderr"]

    project.write("first.py", "")
    project.write("second.py", "")
    project.report("check", *UPDATE, "first.py")
    assert [entry["path"] for entry in stored(project)["findings"]] == ["second.py"]


def test_a_partial_run_neither_fails_on_nor_erases_the_rest(project):
    project.write("model.py", MODEL)
    project.write("test_model.py", TESTS)
    project.write("static.py", STATIC)
    project.report("check", *UPDATE, "static.py")
    assert pytest_run(project, "--nncheck-update-baseline").returncode == 0
    whole = stored(project)
    assert sorted(entry["by"] for entry in whole["findings"]) == ["check", "pytest", "pytest"]

    done = pytest_run(project, "-k", "number")
    assert done.returncode == 0
    assert "mended" not in done.stdout
    pytest_run(project, "-k", "number", "--nncheck-update-baseline")
    project.report("check", *UPDATE, "static.py")
    assert stored(project) == whole

    project.write("model.py", MODEL.replace("size / 2", "size // 2"))
    done = pytest_run(project)
    assert done.returncode == 1
    assert "so --nncheck-update-baseline removes it" in done.stdout
    assert "removes it: model.py: annotation-return in Halve.forward" in done.stdout
    assert "Before: `float`. After: `int`" in done.stdout


def test_a_further_result_is_not_said_to_replace_the_old_one(project):
    model = MODEL.replace("return name", "return name or None")
    project.write("model.py", model + "Name()('a')")
    project.report("run", *UPDATE, "model.py")
    project.write("model.py", model + "Name()('a'), Name()('')")
    (finding,) = project.report("run", *GATE, "model.py")["findings"]
    assert finding["message"].endswith("returns `str` as before, and now also `None`")


def test_a_new_parameter_does_not_hide_a_changed_result(project):
    project.write("model.py", MODEL + "Name()('a')")
    project.report("run", *UPDATE, "model.py")
    changed = MODEL.replace("name: str)", "name: str, both=False, **rest)").replace(
        "n name", "n name, 1"
    )
    project.write("model.py", changed + "Name()('a')")
    assert codes(project.report("run", *GATE, "model.py")) == ["baseline-call"]


def test_the_file_is_the_same_wherever_the_project_is(project, tmp_path_factory):
    project.write("model.py", MODEL + "Halve()(1), Name()(None)")
    other = type(project)(tmp_path_factory.mktemp("elsewhere"))
    shutil.copy(project.root / "model.py", other.root)
    for each in (project, other):
        each.report("run", *UPDATE, "model.py", "--token", "secret", str(each.root))
    text = (project.root / "baseline.json").read_text()
    assert text == (other.root / "baseline.json").read_text()
    assert "secret" not in text


def restore(project, version):
    """`stored/` pins the released formats. Never regenerate it."""
    source = Path(__file__).with_name("stored") / f"baseline-{version}.json"
    shutil.copy(source, project.root / "baseline.json")
    return stored(project)


@pytest.mark.parametrize("version", [1, 2])
def test_a_baseline_of_each_format_opens_whole(project, version):
    project.write("model.py", MODEL + "Halve()(1), Name()(None)")
    newest = restore(project, 2)
    restore(project, version)
    assert project.report("run", *GATE, "model.py")["exit"] == 0
    project.report("run", *UPDATE, "model.py")
    assert stored(project) == newest


def test_format_1_allows_any_type_until_its_own_command_updates_it(project):
    project.write("model.py", MODEL + "Halve()(1), Name()(None), Name()(1)")
    project.write("static.py", STATIC)
    restore(project, 1)
    project.report("check", *UPDATE, "static.py")
    assert project.report("run", *GATE, "model.py")["exit"] == 0
    project.report("run", *UPDATE, "model.py")
    assert stored(project)["findings"][1]["seen"] == ["None", "int"]


TYPED = """\
import sys
from typing import Literal, overload
from nnref import nn


class Net(nn.Module):
    size: int

    def __init__(self, size=1):
        super().__init__()
        self.size = size

    def plain(self, x: int): ...
    def many(self, x: int): ...
    def items(self, x: list[int]): ...
    def mode(self, x: Literal["mean"]): ...
    def result(self, x) -> int: return x

    @overload
    def either(self, x: int): ...
    @overload
    def either(self, x: str): ...
    def either(self, x): ...


net, sum_, max_ = Net(), "sum", "max"
exec(open("calls").read())
"""
MANY = "[net.many(('a',) * (n // 2) + (None,) * (n %% 2)) for n in range(%d)]"
# The calls that are recorded, then allowed, then refused, and what the refusal names.
ENTRIES = {
    "Net.plain": ("net.plain(0.5)", "net.plain(2.5)", "net.plain(0.5), net.plain('a')", "`str`"),
    "Net.size": ("Net(0.5)", "Net(1.5), Net(1)", "Net(0.5), Net([])", "`list`"),
    "Net.result": (
        "net.result(0.5), net.result(None)",
        "net.result(None)",
        "net.result(b'')",
        "`bytes`",
    ),
    "Net.items": (
        "net.items([0.5, 1, None])",
        "net.items([None])",
        "net.items([0.5, 'a'])",
        "| str]`",
    ),
    "Net.mode": ("net.mode(sum_)", "net.mode(sum_)", "net.mode(max_)", "'max'"),
    "Net.either": (
        "net.either(0.5)",
        "net.either(1.5)",
        "net.either(0.5), net.either([])",
        "x: list",
    ),
    "Net.many": (MANY % 12, MANY % 11, MANY % 13, "str, str, str, str, str, str]`"),
}


def test_an_entry_allows_the_types_that_it_recorded(project):
    def run(calls, *flags):
        project.write("calls", "\n".join(calls))
        return project.report("run", *flags, "model.py")

    recorded, allowed, refused, named = zip(*ENTRIES.values(), strict=True)
    project.write("model.py", TYPED)
    run(recorded, *UPDATE)
    assert run(allowed, *GATE)["exit"] == 0
    findings = run(refused, *GATE)["findings"]
    assert sorted(finding["symbol"] for finding in findings) == sorted(ENTRIES)
    for finding in findings:
        assert dict(zip(ENTRIES, named, strict=True))[finding["symbol"]] in finding["message"]
        assert finding["hint"].startswith("The baseline allows only `")
    run(refused, *UPDATE)
    assert run(refused, *GATE)["exit"] == 0


def test_an_update_drops_a_type_that_is_gone(project):
    project.write("model.py", MODEL + "Name()(None), Name()(1)")
    (finding,) = project.report("run", "model.py")["findings"]
    assert finding["notes"][-1]["message"] == "also seen: `int`"
    project.report("run", *UPDATE, "model.py")
    project.write("model.py", MODEL + "Name()(1)")
    project.report("run", *UPDATE, "model.py")
    (entry,) = stored(project)["findings"]
    assert entry["seen"] == ["int"]
    assert entry["message"].endswith("received `int`")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "damaged"),
        ("<<<<<<< HEAD\n{}", "damaged"),
        ("[" * 100_000, "damaged"),
        ('{"version": 1, "findings": [{"path": 3}], "contracts": []}', "damaged"),
        ('{"version": 1, "findings": []}', "damaged"),
        ('{"version": 3}', "from a newer nncheck"),
    ],
    ids=["empty", "conflict", "deep", "entry", "key", "newer"],
)
def test_a_bad_file_is_refused_and_left(project, text, complaint):
    project.write("model.py", "print('ran')")
    (project.root / "baseline.json").write_text(text)
    done = project.nncheck("run", *UPDATE, "model.py")
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr
    assert (project.root / "baseline.json").read_text() == text


def test_a_missing_file_is_no_empty_baseline(project):
    project.write("static.py", STATIC)
    done = project.nncheck("check", *GATE)
    assert done.returncode == 2
    assert "create it with --update-baseline" in done.stderr


def test_a_reworded_message_is_known_and_another_subject_is_not(project):
    project.write("net.py", "import torch\ndef f(x: int = 0.5): pass")
    check = ("check", "--baseline", "b.json")
    project.nncheck(*check, "--update-baseline")
    stored = project.root / "b.json"
    stored.write_text(stored.read_text().replace("is annotated", "was once said to be"))
    assert "once said" in stored.read_text()
    assert project.nncheck(*check).returncode == 0
    project.write("net.py", "import torch\ndef f(y: int = 0.5): pass")
    assert project.nncheck(*check).returncode == 1
