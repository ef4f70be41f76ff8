"""`check --export` and `--compile` report the marked lines of some programs, and no others."""

import re
from pathlib import Path

import pytest

IMPORTS = """\
import math, random, time
from dataclasses import dataclass
from typing import NamedTuple
import numpy as np, pytest, torch
from torch import Tensor, nn
"""
VAST = """
def f30(own, x):
    return x

class Vast(nn.Module):
    def forward(self, x):
        return f0(self, x)

class Endless(nn.Module):
    def forward(self, x):
        for _ in range(10**12):
            while True:
                x = self(x) if x.any() else x
                break
        return x
"""
USER = """
from layers import Noisy

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Noisy()

    def forward(self, x):
        return self.inner(x)
"""
_PARTS = re.split(r"^## (.*)\n", Path(__file__).with_name("programs.txt").read_text(), flags=re.M)
PROGRAMS = {
    head.split()[0]: (tuple(head.split()[1:]), IMPORTS + body)
    for head, body in zip(_PARTS[1::2], _PARTS[2::2], strict=True)
}


def marks(source):
    found = set()
    for number, line in enumerate(source.splitlines(), 1):
        for code, doubt in re.findall(r" ((?:export|compile)-\w+)(\??)", line.partition("  #")[2]):
            found.add((number, code, "warning" if doubt else "error"))
    return found


@pytest.fixture(scope="module")
def findings(shared_project):
    found = {}
    for name, (flags, source) in PROGRAMS.items():
        shared_project.write(f"with{''.join(flags)}/{name}.py", source)
    for flags in {flags for flags, _ in PROGRAMS.values()}:
        arguments = *flags, "--select=export,compile", f"with{''.join(flags)}"
        report = shared_project.report("check", *arguments)
        assert report["errors"] == []
        for finding in report["findings"]:
            found.setdefault(Path(finding["path"]).stem, []).append(finding)
    return found


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gets_the_marked_findings(findings, name):
    found = {(each["line"], each["code"], each["severity"]) for each in findings.get(name, ())}
    assert found == marks(PROGRAMS[name][1])


def test_a_note_stands_at_the_source_of_the_number(findings):
    (finding,) = findings["through_containers_and_calls"]
    lines = PROGRAMS["through_containers_and_calls"][1].splitlines()
    assert [".item()" in lines[note["line"] - 1] for note in finding["notes"]] == [True]
    assert "`kept < 3` depends on a number that comes from a tensor" in finding["message"]
    assert "torch._check" in finding["hint"]


def test_a_warning_names_its_condition(findings):
    finding = findings["flags_of_a_library"][0]
    lines = PROGRAMS["flags_of_a_library"][1].splitlines()
    assert [lines[note["line"] - 1].strip() for note in finding["notes"]] == ["if self.verbose:"]


def test_what_takes_too_long_is_named_and_costs_no_other_finding(project):
    levels = [f"def f{n}(own, x):\n    return f{n + 1}(own, f{n + 1}(own, x))\n" for n in range(30)]
    project.write("net.py", IMPORTS + "".join(levels) + VAST)
    report = project.report("check", "--export", "--select=export")
    assert [each["symbol"] for each in report["findings"]] == ["Endless.forward"]
    assert [each["subject"] for each in report["unchecked"]] == ["export of `Vast`"]


def test_a_fault_in_an_installed_package_stands_at_the_call(project, monkeypatch):
    site = "env/lib/python3.11/site-packages"
    project.write("env/pyvenv.cfg", "")
    project.write(f"{site}/layers.py", PROGRAMS["flags_of_a_library"][1])
    project.write("net.py", IMPORTS + USER)
    monkeypatch.setenv("VIRTUAL_ENV", str(project.root / "env"))
    (finding,) = project.report("check", "--compile")["findings"]
    assert (finding["path"], finding["symbol"]) == ("net.py", "Net.forward")
    assert "x.isnan().any()" in finding["message"]
    assert finding["notes"][0]["path"].endswith("layers.py")
