"""`--format github` and `--format sarif`."""

import json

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
