"""Each page of a code that `run` finds: its bad example gives that code, its good one nothing."""

import re

import pytest

from nncheck.findings import known_codes, page


def pages_found_by(command):
    return [code for code in known_codes() if re.search(f"Found by:.*`{command}`", page(code))]


def examples(code):
    return dict(re.findall(r"## (Bad|Good)\n\n```python\n(.*?)```", page(code), re.S))


def report_on(project, codes, *arguments):
    names = [f"{kind}-{code}" for code in codes for kind in ("Bad", "Good")]
    fatal = "Bad-shape-mismatch"
    names.sort(key=fatal.__eq__)
    for name in names:
        kind, _, code = name.partition("-")
        project.write(f"{name}.py", examples(code)[kind])
    project.write("main.py", "".join(f"__import__({name!r})\n" for name in names))
    report = project.report(*arguments, "main.py")
    assert report["errors"] == ["the program failed with exit code 1"] * (fatal in names)
    assert report["stderr"].count("Traceback") == (fatal in names)
    found = {(finding["path"], finding["code"]) for finding in report["findings"]}
    assert found == {(f"Bad-{code}.py", code) for code in codes} != set()
    return report


@pytest.mark.parametrize("command", ["run", "run --script", "run --export", "run --compile"])
def test_examples(project, command):
    codes = [code for code in pages_found_by(command) if not code.endswith("-crash")]
    report_on(project, codes, *command.split())


@pytest.mark.slow
def test_examples_that_hang(project):
    codes = ["script-crash", "export-crash", "compile-crash"]
    flags = (
        "--script",
        "--export",
        "--compile",
        "--replay-timeout",
        "5",
        "--select",
        ",".join(codes),
    )
    report = report_on(project, codes, "run", *flags)
    assert "did not finish in 5 seconds" in report["findings"][0]["message"]
    assert "nncheck: replay" in report["stderr"], "a long replay shows its progress"


@pytest.mark.slow
def test_examples_against_a_baseline(project):
    codes = pages_found_by("run --baseline")
    project.write("main.py", "".join(f"__import__({code!r})\n" for code in codes))
    flags = ("--script", "--export", "--compile", "--baseline", "baseline.json")
    for kind, update in (("Good", ["--update-baseline"]), ("Bad", [])):
        for code in codes:
            project.write(f"{code}.py", examples(code)[kind])
        report = project.report("run", *flags, *update, "main.py")
    found = {(finding["path"], finding["code"]) for finding in report["findings"]}
    assert found >= {(f"{code}.py", code) for code in codes} != set()
