"""Run a program of `programs/`, and read which findings it expects."""

import re
import shutil
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")


def install(project, name):
    return Path(shutil.copy(PROGRAMS / name, project.root / name))


def expected(path):
    lines = path.read_text(encoding="utf-8").splitlines()
    marks = (
        (number, re.search(r"# expect: ([\w-]+)", line)) for number, line in enumerate(lines, 1)
    )
    return [(number, mark[1]) for number, mark in marks if mark]


def found(report):
    return [(finding["line"], finding["code"]) for finding in report["findings"]]


def about(report, symbol):
    (finding,) = (each for each in report["findings"] if each["symbol"] == symbol)
    return finding


def unchecked(report):
    return {item["subject"]: item["reason"] for item in report["unchecked"]}


def line(name, number):
    return (PROGRAMS / name).read_text(encoding="utf-8").splitlines()[number - 1]
