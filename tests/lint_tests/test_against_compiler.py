"""`check` gives the verdict of the real compiler, on small programs and on each page's examples."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

from nncheck.findings import known_codes, page
from tests.lint_tests.compiler_oracle import programs

# The compiler rejects these, and `check` cannot tell that it will.
KNOWN_MISSES = (
    "@dataclasses.dataclass",  # depends on the version of Python
    "self.sizes = range(2)",
    "def __init__(self):\n        self.scale = 1.0",  # no `super().__init__()`
    "nn.LazyLinear",  # a warning, as a call that is not seen may have initialised it
)


def test_errors_are_where_the_compiler_fails(lint, torch_verdicts):
    names = {}
    for number, (short, source) in enumerate(programs().items()):
        names[lint.project.write(f"p{number}.py", source).name] = short
    verdicts = torch_verdicts(lint.project.root)
    flagged = {p for p, _, severity in lint.found("--select", "script") if severity == "error"}
    rejected = {name for name, failure in verdicts.items() if failure}
    assert 200 < len(rejected) < len(names) - 200
    assert [names[name] for name in flagged - rejected] == []
    known = {name for name, short in names.items() if any(text in short for text in KNOWN_MISSES)}
    assert {names[name] for name in rejected - flagged} == {names[name] for name in known}


def test_examples_of_the_pages(lint, torch_verdicts):
    finders = {code: re.search(r"Found by: .*", page(code))[0] for code in known_codes()}
    codes = [
        c
        for c in known_codes()
        if "`check`" in finders[c] and not c.startswith(("alias-", "module-"))
    ]
    for number, code in enumerate(codes):
        bad, good = re.findall(r"```python\n(.*?)```", page(code), re.DOTALL)
        lint.project.write(f"bad{number}.py", bad)
        lint.project.write(f"good{number}.py", good)
    verdicts, found = torch_verdicts(lint.project.root), lint.found("--ignore", "alias,module")
    for number, code in enumerate(codes):
        assert [c for path, c, _ in found if path == f"bad{number}.py"] == [code]
        assert [c for path, c, _ in found if path == f"good{number}.py"] == [], code
        assert verdicts[f"good{number}.py"] is None, code
        # A wrong annotation does not stop Python; the tests of `run` show those to be wrong.
        raises = code.startswith(("script-", "shape-")) or code == "annotation-subscript"
        raises &= code != "shape-broadcast"
        assert bool(verdicts[f"bad{number}.py"]) == raises, code


def test_rule_docs_are_current():
    script = runpy.run_path(Path(__file__).parents[2] / "scripts" / "generate_rule_docs.py")
    assert script["TARGET"].read_text(encoding="utf-8") == script["render"]()


def test_says_nothing_when_the_reader_of_its_output_has_left():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as output:
        command = [sys.executable, "-m", "nncheck", "explain"]
        done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, done.stderr) == (2, b"")


def test_explain(lint):
    assert lint.run("explain", "script-super")[:2] == (0, page("script-super"))
    assert [line.split()[0] for line in lint.run("explain")[1].splitlines()] == list(known_codes())
    assert {line.split("-")[0] for line in lint.run("explain", "alias")[1].splitlines()} == {
        "alias"
    }
    assert "typing.md" in lint.run("explain", "nn-attribute")[2]
    code, _, error = lint.run("explain", "script-supper")
    assert code == 2
    assert "did you mean 'script-super'" in error
