"""A verdict follows meaning: another spelling of a program gives the same findings.

`SPELLING_SEED=n` tries other spellings, and `SPELLING_SAMPLE=n` more of the small programs.
"""

import ast
import os
import re
from pathlib import Path
from random import Random

import pytest

from nncheck.findings import known_codes, known_families, page
from tests.lint_tests import respelling
from tests.lint_tests.compiler_oracle import programs
from tests.tracing_tests.test_programs import PROGRAMS

SEED = os.environ.get("SPELLING_SEED", "0")
SAMPLE = int(os.environ.get("SPELLING_SAMPLE", "60"))
SPELLINGS = ["renamed", "other_receiver", "aliased", "swapped", "with_prose", "reformatted"]
FAMILIES = [
    family
    for family in known_families()
    if any(re.search("Found by:.*`check", page(c)) for c in known_codes() if c.startswith(family))
]


def originals():
    # `ast` cannot place a type comment that follows a docstring.
    small = [text for text in programs().values() if not re.search(r'"\s+# type:', text)]
    texts = Random(SEED).sample(small, min(SAMPLE, len(small)))
    for code in known_codes():
        if re.search("Found by:.*`check", page(code)):
            texts += re.findall(r"```python\n(.*?)```", page(code), re.DOTALL)
    folder = Path(__file__).parents[1] / "alias_tests" / "programs"
    texts += [path.read_text() for path in sorted(folder.glob("*.py"))]
    texts += [text for _, text in PROGRAMS.values() if "nncheck:" not in text]
    return [ast.unparse(respelling.parse(text)) for text in texts]


class Program:
    """Statements and definitions go by their number, which no spelling changes."""

    def __init__(self, text):
        nodes = respelling.every(ast.parse(text), ast.stmt)
        self.statements = [node for node in nodes if not respelling.is_string(node)]
        self.names = [getattr(node, "name", None) for node in self.statements]

    def place(self, finding):
        around = [
            number
            for number, node in enumerate(self.statements)
            if min(n.lineno for n in [node, *getattr(node, "decorator_list", [])])
            <= finding["line"]
            <= node.end_lineno
        ]
        symbol = [self.names.index(n) for n in finding["symbol"].split(".") if n in self.names]
        return around[-1], finding["code"], finding["severity"], tuple(symbol)


@pytest.fixture(scope="module", params=[2, pytest.param(len(SPELLINGS), marks=pytest.mark.slow)])
def verdicts(shared_project, request):
    """For each spelling, the findings before and after on the programs that drew it."""
    texts, pairs = {}, {spelling: [] for spelling in SPELLINGS}
    for number, text in enumerate(originals()):
        texts[f"p{number}.py"] = text
        for spelling in Random(f"{SEED} {number}").sample(SPELLINGS, request.param):
            other = getattr(respelling, spelling)(text, Random(f"{SEED} {number}"))
            if other != text:
                texts[f"p{number}_{spelling}.py"] = other
                pairs[spelling].append((f"p{number}.py", f"p{number}_{spelling}.py"))
    for name, text in texts.items():
        (shared_project.root / name).write_bytes(f"{text}\n".encode())
    report = shared_project.report("check", "--no-cache", "--export", "--compile")
    assert report["errors"] == []
    found, parsed = {name: {} for name in texts}, {}
    for finding in report["findings"]:
        name = finding["path"]
        parsed[name] = parsed.get(name) or Program(texts[name])
        shown = "{path}:{line} {severity} {code}: {message}".format(**finding)
        found[name][parsed[name].place(finding)] = f"{shared_project.root}/{shown}"
    assert len(parsed) > len(texts) // 5
    return {name: [(found[a], found[b]) for a, b in listed] for name, listed in pairs.items()}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spelling_changes_no_finding(verdicts, spelling, family):
    differences = [
        f"only {(one | other)[key]}"
        for one, other in verdicts[spelling]
        for key in one.keys() ^ other.keys()
        if key[1].startswith(family)
    ]
    assert not differences, "\n".join(differences)
