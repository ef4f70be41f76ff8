"""The `module-*` rules, on programs whose harm, or lack of it, torch confirms."""

import re

import pytest

from nncheck.findings import known_codes, page
from tests.wiring_tests.cases import CASES, MARK

CODES = [code for code in known_codes() if code.startswith("module-")]
EXAMPLES = {
    f"{kind}_{code.replace('-', '_')}": text
    for code in CODES
    for kind, text in re.findall(r"## (Bad|Good)\n\n```python\n(.*?)```", page(code), re.DOTALL)
}


@pytest.fixture(scope="module")
def found(shared_project):
    for name, text in (CASES | EXAMPLES).items():
        shared_project.write(f"{name}.py", text)
    report = shared_project.report("check", "--no-cache", "--select", "module")
    assert report["errors"] == []
    by_name = {name: [] for name in CASES | EXAMPLES}
    for finding in report["findings"]:
        by_name[finding["path"].removesuffix(".py")].append(finding)
    return by_name


@pytest.mark.parametrize("name", CASES)
def test_findings_are_the_marks(found, name):
    marks = [
        (number, mark[1], f"module-{mark[2]}")
        for number, line in enumerate(CASES[name].splitlines(), 1)
        if (mark := MARK.search(line))
    ]
    assert [(each["line"], each["severity"], each["code"]) for each in found[name]] == marks


@pytest.mark.parametrize("code", CODES)
def test_examples_of_the_pages(found, code):
    bad, good = (f"{kind}_{code.replace('-', '_')}" for kind in ("Bad", "Good"))
    assert [each["code"] for each in found[bad]] == [code]
    assert found[good] == []
    exec(EXAMPLES[good], {})
    if code == "module-super-init":
        with pytest.raises(AttributeError):
            exec(EXAMPLES[bad], {})
    else:
        exec(EXAMPLES[bad], {})
