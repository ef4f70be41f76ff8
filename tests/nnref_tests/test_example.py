"""The training example, and the manual's code."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "nnref_train.py"


def test_the_example_learns_and_matches_torch_step_for_step(capsys):
    without_torch = "import runpy, sys; sys.modules['torch'] = sys.modules['nncheck'] = None; "
    program = without_torch + "runpy.run_path(sys.argv[1], run_name='__main__')"
    ours = subprocess.check_output([sys.executable, "-E", "-c", program, EXAMPLE], text=True)

    source = EXAMPLE.read_text().replace("\nimport nnref\n", "\nimport torch as nnref\n")
    names = {"__name__": "__main__"}
    exec(source.replace("\nfrom nnref import", "\nfrom torch import"), names)
    assert names["nnref"].__name__ == "torch"

    figures, expected = (
        [float(line.split()[-1]) for line in output.splitlines()]
        for output in (ours, capsys.readouterr().out)
    )
    assert len(figures) == 61
    assert figures == pytest.approx(expected, abs=1e-4)
    assert figures[-1] > 0.95


def test_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual = (ROOT / "docs" / "nnref.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {"__name__": __name__})
