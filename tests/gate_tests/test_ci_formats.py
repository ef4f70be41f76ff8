"""`--format github` and `--format sarif`."""

import json
import ntpath
from types import SimpleNamespace

import pytest

from nncheck.findings import Finding, Report, Span, Unchecked, finding, known_codes, render
from nncheck.findings.pages import page

SOURCE = """\
from typing import Annotated
from nnref import nn


class Odd(nn.Module):
    def forward(self) -> Annotated[int, "100%0A {0} [a](b) ##[error]"]:
        return None


Odd()()
"""
NAME = "a,b: ü%.py"


def test_github_escapes_users_text(project):
    project.write(NAME, SOURCE)
    command, closing = project.nncheck("run", "--format", "github", NAME).stdout.splitlines()
    properties, message = command.removeprefix("::error ").split("::", 1)
    assert dict(pair.split("=") for pair in properties.split(",")) == {
        "title": "annotation-return",
        "file": "a%2Cb%3A ü%25.py",
        "line": "6",
        "endLine": "6",
        "col": "26",
        "endColumn": "71",
    }
    assert "100%250A" in message
    assert "##[" not in message
    assert closing.startswith("1 finding.")


def test_sarif_escapes_users_text(project):
    project.write(NAME, SOURCE)
    (run,) = json.loads(project.nncheck("run", "--format", "sarif", NAME).stdout)["runs"]
    (result,) = run["results"]
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == "annotation-return"
    assert "{{0}} [a\\](b)" in result["message"]["text"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%2Cb%3A%20%C3%BC%25.py"},
        "region": {"startLine": 6, "endLine": 6, "startColumn": 26, "endColumn": 71},
    }
    assert run["invocations"][0]["executionSuccessful"]


def test_paths_start_at_the_top_of_the_repository(project):
    project.write(".git/HEAD", "")
    project.write("packages/models/net.py", "import torch\ndef f(x: int = 0.5): pass")
    inner = type(project)(project.root / "packages" / "models")
    assert "file=packages/models/net.py," in inner.nncheck("check", "--format", "github").stdout
    assert '"uri": "packages/models/net.py"' in inner.nncheck("check", "--format", "sarif").stdout


def found(code="annotation-return", path="net.py", line=1):
    return Finding(Span(path, line, 1, line, 2), code, "it is wrong", "Mend it.", "Net.forward")


def test_the_log_has_what_github_does_not_annotate():
    findings = [found(line=line) for line in range(1, 13)]
    report = Report(findings, [Unchecked("net.py", 40, "Net", "too long")], errors=["bad.py"])
    *commands, remark, _ = render(report, "github").splitlines()
    assert [command.split("::", 2)[2] for command in commands] == [
        "bad.py",
        *(f"net.py:{line}:1: [annotation-return] it is wrong%0AMend it." for line in range(1, 13)),
        "net.py:40: not checked: Net: too long",
    ]
    assert "only 10" in remark
    assert "all 14" in remark
    assert "only 10" not in render(Report(findings[:10]), "github")


def test_sarif_help_is_the_page_as_it_is():
    (run,) = json.loads(render(Report(list(map(found, known_codes()))), "sarif"))["runs"]
    helps = {rule["id"]: rule["help"] for rule in run["tool"]["driver"]["rules"]}
    assert helps == {code: {"text": page(code), "markdown": page(code)} for code in known_codes()}


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        (r"C:\work\lib\net.py", "lib/net.py"),
        (r"c:\net.py", "../net.py"),
        (r"D:\my lib\..\net.py", "D:/net.py"),
        (r"\\server\share\net.py", "//server/share/net.py"),
    ],
)
def test_paths_on_windows(monkeypatch, path, shown):
    monkeypatch.setattr(finding, "os", SimpleNamespace(path=ntpath))
    assert finding.shown_path(path, r"C:\work") == shown


def test_a_file_on_another_drive_is_reported(monkeypatch):
    monkeypatch.setattr(finding, "os", SimpleNamespace(path=ntpath))
    report = Report([found(path="D:/my lib/net.py")])
    assert "file=D%3A/my lib/net.py," in render(report, "github")
    assert '"uri": "file:///D:/my%20lib/net.py"' in render(report, "sarif")
