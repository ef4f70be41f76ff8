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
